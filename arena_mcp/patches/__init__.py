"""Making, reading and applying diffs."""
