"""The derivatives of the Fourier transforms along one axis, which NumPy and SciPy both have."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from tostatic.transpiler.library.arguments import Array
from tostatic.transpiler.library.axes import oriented, replaced
from ..core.context import NumPyCode, Rule, Rules


def _opposite(norm: Any) -> Any:
    return "ortho" if norm == "ortho" else "backward" if norm == "forward" else "forward"


def fitted(g: Array, a: Array, axis: int) -> Array:
    """Undo the padding or the cropping that a transform did to `a`."""
    found = np.zeros(replaced(g.shape, axis, a.shape[axis]), g.dtype)
    common = (slice(None),) * axis + (slice(min(g.shape[axis], a.shape[axis])),)
    found[common] = g[common]
    return found


def _weights(g: Array, n: int, axis: int, weight: float) -> Array:
    """For half the spectrum of `n` real points: 1 for a frequency that is real, else `weight`."""
    k = np.arange(n // 2 + 1)
    return oriented(np.where((k == 0) | (2 * k == n), 1, weight).astype(g.real.dtype), axis, g.ndim)


def _rules(transform: NumPyCode, adjoint: NumPyCode) -> tuple[Rule]:
    def push(t: Array, y: Array, a: Array, n: Any, axis: int, norm: Any, workers: Any = 1) -> Array:
        return transform(t, n, axis, norm)

    def pull(g: Array, y: Array, a: Array, n: Any, axis: int, norm: Any, workers: Any = 1) -> Array:
        return fitted(adjoint(g, a.shape[axis] if n is None else n, axis, norm), a, axis)

    return (Rule(push, pull),)


def fourier_rules(module: ModuleType) -> dict[Callable[..., Any], Rules]:
    """Each adjoint is a transform of the same module."""
    fft, ifft, rfft = module.fft, module.ifft, module.rfft

    def inverse(g: Array, n: Any, axis: int, norm: Any) -> Array:
        return ifft(g, n, axis, _opposite(norm))

    def unfolded(g: Array, axis: int, norm: Any) -> Array:
        """The adjoint of `irfft`, in which every frequency but the two real ones counts twice."""
        return rfft(g, None, axis, norm) * _weights(g, g.shape[axis], axis, 2.0)

    def folded(g: Array, n: Any, axis: int, norm: Any) -> Array:
        """The adjoint of `rfft`, which makes up for that."""
        return module.irfft(g * _weights(g, n, axis, 0.5), n, axis, _opposite(norm))

    adjoints: dict[NumPyCode, NumPyCode] = {
        fft: inverse,
        rfft: folded,
        ifft: lambda g, n, axis, norm: fft(g, n, axis, _opposite(norm)),
        module.ihfft: lambda g, n, axis, norm: ifft(np.conj(g), n, axis, norm),
        module.irfft: lambda g, n, axis, norm: unfolded(g, axis, _opposite(norm)),
        module.hfft: lambda g, n, axis, norm: np.conj(unfolded(g, axis, norm)),
    }
    return {transform: _rules(transform, adjoint) for transform, adjoint in adjoints.items()}
