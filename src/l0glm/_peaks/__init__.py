"""From the readings of a spectrum or an image to peaks with continuous centres."""
