"""Building, storing and reusing the snapshot that forks start from."""
