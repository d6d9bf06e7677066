"""What is asked: the data, the goals, and the blocks in view."""
