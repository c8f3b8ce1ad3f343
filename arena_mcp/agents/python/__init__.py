"""The user's own Python agents. Each lane gets a child process, so that none can take the manager down."""
