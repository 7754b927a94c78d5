"""Compile unmodified NumPy functions, in-place writes and all."""
