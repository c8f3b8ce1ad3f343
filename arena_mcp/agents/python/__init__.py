"""Users' own Python agents. Each lane runs its agent in a child process, so that a crash cannot stop the manager."""
