"""Plans the core's goals and runs them."""
