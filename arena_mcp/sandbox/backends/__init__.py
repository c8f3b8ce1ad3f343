"""One file a backend. Each is imported only once the settings choose it."""
