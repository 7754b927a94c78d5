"""Runs scripts, their modules and notebook cells unedited, and compiles what proves to be hot.

CPython runs the user's code, with probes in its loops and functions. A probe counts work, and hands
a hot loop or function over to the Python tier. Nothing else of the compiler is imported until then.
"""
