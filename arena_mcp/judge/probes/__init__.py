"""Code that runs inside a challenge's test processes. It is copied there, never imported by the arena."""
