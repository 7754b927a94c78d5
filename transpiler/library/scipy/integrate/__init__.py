"""Library code for `scipy.integrate`. Importing a module here registers what it has."""

from . import quadrature  # noqa: F401
