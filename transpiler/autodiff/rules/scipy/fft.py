"""The derivatives of `scipy.fft`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import fft

from tostatic.transpiler.library.arguments import Array
from tostatic.transpiler.library.axes import oriented
from ...core.context import NumPyCode, Rule, Rules
from ..common import with_signature
from ..fourier import fitted, fourier_rules

_TRANSPOSED_TYPE = {1: 1, 2: 3, 3: 2, 4: 4}


def _ends_scaled(a: Array, axis: int, ends: tuple[int, ...], factor: float) -> Array:
    weights = np.ones(a.shape[axis], a.real.dtype)
    for end in ends:
        weights[end] = factor
    return a * oriented(weights, axis, a.ndim) if ends else a


def _arguments(
    x: Array, type: int, n: Any, axis: int, norm: Any, *, workers: Any, orthogonalize: Any
) -> Any:
    if orthogonalize is None or x.dtype.kind == "c":  # SciPy ignores it for complex numbers.
        orthogonalize = norm == "ortho"
    return x, type, n, axis, norm, orthogonalize


def _trigonometric(transform: NumPyCode, halved: dict[int, tuple[int, ...]]) -> Rules:
    """Unless it is orthogonalised, a transform of each type gives the `halved` inputs half weight.

    Those weights aside, the matrices of the types 2 and 3 are transposes, and the others symmetric.
    """

    def push(t: Array, y: Array, x: Array, type: int, n: Any, axis: int, *scaling: Any) -> Array:
        return transform(t, type, n, axis, scaling[0], orthogonalize=scaling[1])

    def pull(g: Array, y: Array, x: Array, type: int, n: Any, axis: int, *scaling: Any) -> Array:
        other, (norm, is_orthogonal) = _TRANSPOSED_TYPE[type], scaling
        g = _ends_scaled(g, axis, () if is_orthogonal else halved.get(other, ()), 2.0)
        found = transform(g, other, None, axis, norm, orthogonalize=is_orthogonal)
        found = _ends_scaled(found, axis, () if is_orthogonal else halved.get(type, ()), 0.5)
        return found if n is None else fitted(found, x, axis)

    return with_signature((Rule(push, pull),), _arguments)


def _hankel(transform: NumPyCode) -> Rules:
    """Without a bias, the transform's matrix is symmetric."""

    def apply(t: Array, y: Array, a: Array, /, dln: Any, mu: Any, offset: Any = 0.0) -> Array:
        return transform(t, dln, mu, offset).reshape(a.shape)

    return (Rule(apply, apply),)


RULES: dict[Callable[..., Any], Rules] = {
    **fourier_rules(fft),
    fft.fht: _hankel(fft.fht),
    fft.ifht: _hankel(fft.ifht),
    fft.dct: _trigonometric(fft.dct, {1: (0, -1), 3: (0,)}),
    fft.idct: _trigonometric(fft.idct, {1: (0, -1), 2: (0,)}),
    fft.dst: _trigonometric(fft.dst, {3: (-1,)}),
    fft.idst: _trigonometric(fft.idst, {2: (-1,)}),
}
