"""`arena install`: adding Arena to an MCP client's configuration."""
