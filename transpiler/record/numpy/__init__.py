"""The primitives of NumPy: the few functions that emit array ops. The library has the rest."""

from . import flat, layouts, nditer, reductions, shapes, special, traps, ufunc_at  # noqa: F401 (they fill the registry)
