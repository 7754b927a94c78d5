"""Functions in files: `save` records and writes one, and `load` gives it back compiled."""
