"""Stop flags: external variables that a signal handler or another thread sets to end a loop."""
