"""Starting commands and holding them to their limits."""
