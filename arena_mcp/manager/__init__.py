"""The operations behind every front: starting, reading and deleting runs, and checking the setup."""
