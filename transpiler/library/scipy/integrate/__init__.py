"""Library code for `scipy.integrate`. Importing a module here registers what it has."""

from . import quadrature, samples  # noqa: F401
