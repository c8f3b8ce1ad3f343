"""Getting runs and lanes executed on some worker, and restarted after a crash."""
