"""What a finished fit says: its quadratic model, and intervals given selection."""
