"""Reading source code and the changes that a patch makes to it."""
