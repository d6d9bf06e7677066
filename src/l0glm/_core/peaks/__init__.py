"""Peaks with continuous centres, refined in small windows of a spectrum or an image."""
