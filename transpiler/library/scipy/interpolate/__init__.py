"""Library code for `scipy.interpolate`. `library/installed.py` says how its objects are kept."""

from . import bsplines, cubic, fitpack, fitting, global_fits, grids, interp1d, piecewise, scattered  # noqa: F401 (they fill the registry)
