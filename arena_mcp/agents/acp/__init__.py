"""Outside agents, spoken to over the Agent Client Protocol while they run inside the sandbox."""
