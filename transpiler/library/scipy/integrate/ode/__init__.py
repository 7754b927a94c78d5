"""Initial value problems.

A solver gives the values, which are SciPy's. `sensitivities.py` then integrates the problem once
more, as the model that gives the derivatives.
"""
