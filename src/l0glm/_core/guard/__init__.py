"""Tests a member against the residuals' own distribution."""
