"""Finding a provider's models, their abilities and their prices."""
