"""Passes over X, and the standardised copy of some columns. It never sees a family."""
