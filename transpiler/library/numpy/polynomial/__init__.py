"""Library code for `numpy.polynomial`. It is loaded on first use, as that package is."""

from . import classes, series  # noqa: F401 (they fill the registry)
