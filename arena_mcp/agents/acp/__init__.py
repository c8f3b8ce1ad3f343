"""Outside agents, which run inside the sandbox and speak the Agent Client Protocol (ACP)."""
