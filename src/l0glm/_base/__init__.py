"""Argument checks, optional imports and warnings, which every layer uses."""
