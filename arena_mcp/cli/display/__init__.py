"""Drawing runs, reports and tables in a terminal."""
