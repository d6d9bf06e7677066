"""What is to be solved: the options, the checked problem and its objective."""
