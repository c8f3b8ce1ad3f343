"""The types that every layer shares: requests, results, events and blame. Nothing here does I/O."""
