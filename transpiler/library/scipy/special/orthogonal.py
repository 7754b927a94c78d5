"""The polynomial objects of `scipy.special`, which can only be called, and their Gaussian rules."""

from typing import Any

import numpy as np
from scipy import special

from tostatic.transpiler.registry import decomposition, polyfill
from ...intrinsics import precomputed
from ...python.containers import PolyfillClass

# For each family, the bounds that its parameters must exceed.
_BOUNDS = dict.fromkeys("legendre chebyt chebyu hermite hermitenorm laguerre".split(), ())
_FAMILIES: dict[str, tuple[int, ...]] = {**_BOUNDS, "genlaguerre": (-1,), "jacobi": (-1, -1)}


class Orthogonal(PolyfillClass):
    real = type(special.legendre(0))

    def __init__(self, name: str, degree: Any, parameters: tuple[Any, ...]) -> None:
        self._name, self.order, self._parameters = name, degree, parameters

    def __call__(self, x: Any) -> Any:
        return getattr(special, f"eval_{self._name}")(self.order, *self._parameters, x)

    def realised(self) -> Any:
        return getattr(special, self._name)(self.order, *self._parameters)


def _make(n: Any, /, *parameters: Any, name: str, bounds: tuple[int, ...]) -> Orthogonal:
    if len(parameters) != len(bounds) or not isinstance(n, int | np.integer):
        raise NotImplementedError
    if n < 0 or any(each <= bound for each, bound in zip(parameters, bounds)):
        raise ValueError("n must be nonnegative, and each parameter greater than -1.")
    return Orthogonal(name, n, parameters)


for _name, _bounds in _FAMILIES.items():
    polyfill(getattr(special, _name), name=_name, bounds=_bounds)(_make)


def gaussian_rule(*args: Any, rule: Any) -> Any:
    """Nodes and weights of a fixed order are computed while recording."""
    found = precomputed(rule, *args)
    if found is None:
        raise NotImplementedError
    return found


for _name in _FAMILIES:
    _rule = getattr(special, f"roots_{_name}")
    decomposition(_rule, rule=_rule)(gaussian_rule)
