"""Graph breaks and exits: what a program leaves to Python. See docs/deoptimisation.md."""
