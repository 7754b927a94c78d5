"""Library code for `scipy.linalg`.

SciPy computes the factorisations and solves. This code gives it arrays of one dtype, tells the
recorder the shapes of the results, and takes care of the flags such as `overwrite_b`.
"""

from . import constructors, functions, spectra, systems  # noqa: F401
