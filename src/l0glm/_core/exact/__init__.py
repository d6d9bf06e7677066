"""Branch and bound: proofs that no support is better."""
