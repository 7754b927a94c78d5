"""Library code for `scipy.optimize`. Importing a module here registers what it has."""

from . import brackets, fitting, minima, newton, scalar_minima, systems  # noqa: F401
