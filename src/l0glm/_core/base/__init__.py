"""Vector maths, BLAS, memory and threads. It knows nothing of statistics."""
