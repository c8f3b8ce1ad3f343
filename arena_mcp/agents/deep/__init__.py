"""The `deepagents` entrant: the real harness, on the lane's model and workspace."""
