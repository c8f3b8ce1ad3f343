"""Preparing an agent's conversation for a model server."""
