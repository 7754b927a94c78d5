"""Control flow: branches and loops on run-time values become regions of the program."""
