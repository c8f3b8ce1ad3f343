"""The subcommands of `arena`. Each is a thin call to the manager."""
