"""Maximum likelihood on a given list of columns."""
