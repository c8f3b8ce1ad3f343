"""Scripts that run in a sandbox or around one. They use only the standard library and support old Pythons."""
