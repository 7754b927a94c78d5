"""The CPU back end: a whole program as one C function, built by the system's compiler.

`build` makes a library of a program. `executor` runs one, and imports nothing that compiles.
"""
