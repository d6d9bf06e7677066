"""The best support so far, fitted in each of its channels."""
