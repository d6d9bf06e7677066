"""The compiled solver. docs/contributing.md maps its modules."""
