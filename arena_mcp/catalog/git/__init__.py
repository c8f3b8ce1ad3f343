"""Reading users' repositories with git."""
