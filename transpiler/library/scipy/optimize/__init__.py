"""Library code for `scipy.optimize`. Importing a module here registers what it has."""

from . import brackets, newton  # noqa: F401
