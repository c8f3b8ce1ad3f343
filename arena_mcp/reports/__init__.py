"""What is read back from stored runs: status, reports, Markdown, trajectories, exports and the leaderboard."""
