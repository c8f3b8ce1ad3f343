"""The manager and its operations. `race.py` is the place to start reading."""
