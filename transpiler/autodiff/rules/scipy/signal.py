"""The derivatives of the calls of `scipy.signal` that SciPy runs: recursive designs and medians.

Every family of recursive filters is an analog prototype, in whose variable a quotient `P / Q` of
the filter's own is substituted. Only that quotient depends on the cut-off. So as the cut-off moves,
each zero, each pole and any other point moves such that `P / Q` stays what it was.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import signal

from tostatic.transpiler.library.arguments import Array
from tostatic.transpiler.library.differentiation import detached, implicit
from tostatic.transpiler.library.intrinsics import on_host
from tostatic.transpiler.library.scipy.signal.design import remembered_iirfilter
from ...core.context import Rule, Rules
from .ndimage import push_selection

_ANYWHERE = 0.3 + 1.1j  # Neither a zero nor a pole of a stable filter.


def _quotient(z: Array, edges: Array, analog: bool) -> tuple[Any, Any, Any, Any]:
    """`P` and `Q`, and their slopes by `z`. The edges are already warped."""
    u, v, dv = (z, 1.0, 0.0) if analog else (z - 1, z + 1, 1.0)
    if len(edges) == 1:
        return u, edges[0] * v, 1.0, edges[0] * dv
    centre, width = edges[0] * edges[1], edges[1] - edges[0]
    return u * u + centre * v * v, width * u * v, 2 * (u + centre * v * dv), width * (v + u * dv)


def _moved(z: Array, edges: Array, analog: bool) -> Array:
    z = z.astype(np.complex128)
    p, q, dp, dq = _quotient(z, detached(edges), analog)

    def residual(z: Array) -> Array:
        top, bottom = _quotient(z, edges, analog)[:2]
        return top * q - bottom * p

    return implicit(z, residual, lambda r: r / (dp * q - dq * p))


def _follow(zeros: Array, poles: Array, edges: Array, analog: bool, is_padding: Any = False) -> Any:
    """The moved zeros and poles, and the factor by which the gain must change with them."""
    point = np.full(1, _ANYWHERE * (detached(edges[0]) if analog else 1))
    moved = [_moved(each, edges, analog) for each in (zeros, poles, point)]
    if is_padding:  # A section of first order has a zero and a pole at the origin.
        moved[:2] = [np.where(old == 0, 0, new) for old, new in zip((zeros, poles), moved)]
    changes = [np.prod((moved[2] - new) / (point - old)) for old, new in zip((zeros, poles), moved)]
    return moved[0], moved[1], (changes[1] / changes[0]).real


def _expanded(roots: Array) -> Array:
    found = np.zeros(len(roots) + 1, np.complex128)
    found[0] = 1
    for root in roots:
        found[1:] = found[1:] - root * found[:-1]
    return found.real


def _roots_of_sections(c: Array) -> Array:
    """The smaller root comes from their product, so that it is exactly zero where it should be."""
    half, product = -c[:, 1] / c[:, 0] / 2, c[:, 2] / c[:, 0]
    larger = half + np.where(half < 0, -1, 1) * np.sqrt(half * half - product + 0j)
    return np.stack([larger, np.where(larger == 0, 0, product / larger)], 1)


def _sections_of_roots(roots: Array) -> Array:
    first, second = roots[:, 0], roots[:, 1]
    return np.stack([np.ones(len(roots)), -(first + second).real, (first * second).real], 1)


def _iirfilter(
    N: int, Wn: Any, rp: Any, rs: Any, btype: str, analog: bool, ftype: str, output: str, fs: Any
) -> Any:
    """The design is made again by its family's function, which has no derivative by a ripple."""
    family, _, norm = ftype.partition("_")
    if family not in ("butter", "cheby1", "cheby2", "ellip", "bessel") or (
        analog and output == "sos"
    ):
        raise NotImplementedError
    ripples = [rp] * (family in ("cheby1", "ellip")) + [rs] * (family in ("cheby2", "ellip"))
    given = (
        N,
        *ripples,
        detached(np.asarray(Wn)),
        btype,
        analog,
        "sos" if output == "sos" else "zpk",
    )
    options = {"fs": detached(fs), **({"norm": norm} if norm else {})}
    found = on_host(getattr(signal, family), None, *given, **options)
    edges = np.ravel(Wn) if analog else np.tan(np.pi * np.ravel(Wn) / (2.0 if fs is None else fs))
    if output == "sos":
        roots = [_roots_of_sections(found[:, part]) for part in (slice(3), slice(3, 6))]
        zeros, poles, factor = _follow(roots[0], roots[1], edges, analog, is_padding=True)
        gains = found[:, :1] * np.where(np.arange(len(found)) == 0, factor, 1)[:, None]
        return np.concatenate([gains * _sections_of_roots(zeros), _sections_of_roots(poles)], 1)
    zeros, poles, factor = _follow(found[0], found[1], edges, analog)
    gain = found[2] * factor
    return (zeros, poles, gain) if output == "zpk" else (gain * _expanded(zeros), _expanded(poles))


def _push_median(t: Array, y: Array, volume: Array, kernel_size: Any = 3) -> Array:
    return push_selection(t, y, volume, kernel_size, mode="constant")


RULES: dict[Callable[..., Any], Rules] = {
    signal.iirfilter: _iirfilter,
    remembered_iirfilter: _iirfilter,
    signal.medfilt: (Rule(_push_median),),
    signal.medfilt2d: (Rule(_push_median),),
}
