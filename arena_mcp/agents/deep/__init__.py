"""The `deepagents` agent: LangChain's Deep Agents harness, running on the lane's model and workspace."""
