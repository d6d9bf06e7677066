"""A task from start to report: dispersions, vetoes and threads."""
