"""Functions that are Python around a private ufunc. A program calls the ufunc's loop itself."""

from typing import Any

import numpy as np
from scipy import special

from tostatic.transpiler.registry import decomposition
from ...arguments import as_values, pick
from ..installed import private


def _order_and_point(order: Any, point: Any) -> tuple[Any, Any]:
    order, point = as_values(order), as_values(point)
    if order.dtype != np.int64 or point.dtype not in (np.float64, np.complex128):
        raise NotImplementedError
    return order, point


def _spherical(v: Any, /, z: Any, derivative: Any = False, *, loops: Any, parity: int) -> Any:
    """`parity` is 0 if the function of order 0 is even, by which a negative point is reflected."""
    if not isinstance(derivative, bool):
        raise NotImplementedError
    (order, z), ufunc = _order_and_point(v, z), loops[1 if derivative else 0]
    if np.iscomplexobj(z):
        return ufunc(order, z)
    found = ufunc(order, pick(z < 0, -z, z))
    return pick((z < 0) & ((order + parity + derivative) % 2 == 1), -found, found)


for _kind, _parity in (("jn", 0), ("yn", 1), ("in", 0)):
    _loops = tuple(private(f"special._ufuncs._spherical_{_kind}{end}") for end in ("", "_d"))
    if None not in _loops:
        _target = getattr(special, f"spherical_{_kind}")
        decomposition(_target, loops=_loops, parity=_parity)(_spherical)

_LAMBERTW = private("special._ufuncs._lambertw")


@decomposition(_LAMBERTW and special.lambertw)
def _lambertw(z: Any, k: Any = 0, tol: Any = 1e-8) -> Any:
    k, z = _order_and_point(k, z)
    return _LAMBERTW(z.astype(np.complex128), k, tol)
