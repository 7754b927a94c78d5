"""The functions of `np.emath`, whose result is complex if a real argument leaves the domain."""

from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import as_values
from ..intrinsics import real_or_complex


@decomposition(np.emath.sqrt, ufunc=np.sqrt, low=0, high=np.inf)
@decomposition(np.emath.log, ufunc=np.log, low=0, high=np.inf)
@decomposition(np.emath.log2, ufunc=np.log2, low=0, high=np.inf)
@decomposition(np.emath.log10, ufunc=np.log10, low=0, high=np.inf)
@decomposition(np.emath.arcsin, ufunc=np.arcsin, low=-1, high=1)
@decomposition(np.emath.arccos, ufunc=np.arccos, low=-1, high=1)
@decomposition(np.emath.arctanh, ufunc=np.arctanh, low=-1, high=1)
def continued(x: Any, *, ufunc: np.ufunc, low: float, high: float) -> Any:
    x = as_values(x)
    if x.dtype.kind == "c" or real_or_complex(~np.any((x < low) | (x > high))):
        return ufunc(x)
    return ufunc(x.astype(np.complex64 if x.dtype.char in "fbBhH" else np.complex128))
