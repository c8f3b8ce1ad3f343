"""The sandbox backends and their helpers. A backend is imported only when it is needed."""
