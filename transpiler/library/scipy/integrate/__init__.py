"""Library code for `scipy.integrate`. Importing a module here registers what it has."""

import contextlib

from . import quadrature, samples, vector_quadrature  # noqa: F401

with contextlib.suppress(ImportError, AttributeError):  # They need private names of SciPy's.
    from .ode import odeint, solve_bvp, solve_ivp  # noqa: F401
