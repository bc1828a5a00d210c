"""Time-lapses: reading, caching, splitting, simulating and writing them."""
