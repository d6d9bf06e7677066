"""Which blocks of X the search should look at."""
