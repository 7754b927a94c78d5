"""Transforms of the program's own loops: they make kernels of them, or give them to threads."""
