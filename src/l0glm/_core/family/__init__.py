"""Likelihoods. They never see X."""
