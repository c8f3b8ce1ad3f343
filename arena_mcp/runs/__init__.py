"""What each kind of run does. `race/race.py` and `lane.py` are the places to start reading."""
