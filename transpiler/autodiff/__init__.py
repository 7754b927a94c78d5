"""Automatic differentiation by source transformation, in forward and in reverse mode.

Only `frontend/` and `rules/intrinsics.py` import the recorder. `programs.py` is the entry to the
rest, which gets all that it needs from a recording through `core/context.py`.
"""
