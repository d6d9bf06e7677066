"""Reads X and y in the forms that they come in."""
