"""The inner part of the loop tree: how a CPU runs the loops of one kernel.

`tree.py` has its statements. `kernel.py` builds the plain nest and applies the transforms in order.
"""
