"""`scipy.sparse`: polyfills of its classes, whose values move by gathers and scatters.

Which value goes where is planned on the host, by `host/plans.py`, once for each pattern.
"""

from scipy import sparse

if hasattr(sparse.coo_matrix((1, 1)), "coords"):  # Before SciPy 1.13, Python runs all of it.
    from . import construction, direct, functions, iterative, spectra  # noqa: F401
