"""The process that a home runs in the background: the manager, wired to its socket and its dashboard."""
