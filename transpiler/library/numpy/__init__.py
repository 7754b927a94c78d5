"""Decompositions of NumPy's functions."""

from . import (  # noqa: F401 (they fill the registry)
    callbacks,
    creation,
    einsum,
    elementwise,
    histograms,
    index_tricks,
    joining,
    linalg,
    ordering,
    padding,
    polynomials,
    products,
    reductions,
    repeating,
    selection,
    sets,
    signals,
    spectra,
    views,
    writing,
)
