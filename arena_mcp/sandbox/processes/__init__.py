"""Starting commands and enforcing their limits."""
