"""The ways of minimising one fixed criterion."""
