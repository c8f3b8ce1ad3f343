"""Finding a provider's models, their capabilities and their prices."""
