"""What a sandbox takes from the host: programs, readable paths and package indexes."""
