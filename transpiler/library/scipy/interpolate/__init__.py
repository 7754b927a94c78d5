"""Library code for `scipy.interpolate`. `library/installed.py` says how its objects are kept."""

from . import bsplines, cubic, interp1d, piecewise  # noqa: F401 (they fill the registry)
