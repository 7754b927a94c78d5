"""The breadth of NumPy, as ordinary NumPy code on top of the recorder's few primitives.

The recorder inlines a lowering as it does user code, so each one inherits fusion and gradients.
Dtypes, ranks and axes are constants there; sizes and Python numbers are run-time values.
`operator.index` turns such a value into a constant, behind a guard. A call whose arguments do not
bind, or that reaches `raise NotImplementedError`, becomes a host call into NumPy.
"""

from . import (  # noqa: F401 (each module registers its lowerings)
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
    products,
    reductions,
    selection,
    signals,
    spectra,
    views,
    writing,
)
from .registry import DECOMPOSITIONS, table_for

__all__ = ["DECOMPOSITIONS", "table_for"]
