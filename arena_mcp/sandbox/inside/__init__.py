"""Scripts that run in a sandbox or around one. They use the standard library alone, and old Pythons run them."""
