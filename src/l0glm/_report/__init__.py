"""What is read from a finished fit: predictions, tables, plots and pickles."""
