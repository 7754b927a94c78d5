"""Helpers for writing rules, which keep a zero derivative zero beside NaN and infinity."""

from typing import Any

import numpy as np

from tostatic.transpiler.library.intrinsics import counted, known
from ..core.context import NumPyCode, Rule
from .intrinsics import scale_alike


def scale(derivative: Any, slope: Any) -> Any:
    """The product, which is zero wherever `derivative` is."""
    shape = np.broadcast_shapes(np.shape(derivative), np.shape(slope))
    return scale_alike(np.broadcast_to(derivative, shape), np.broadcast_to(slope, shape))


def product(a: Any, b: Any) -> Any:
    """`a @ b` of matrices, in which a zero times NaN or infinity is zero.

    Such a factor spoils a whole row or column, so a look at the first of each rules it out.
    """
    if known(a.shape[-1]) == 1:  # An outer product, which fuses with what uses it.
        return scale(a.astype(np.result_type(a, b), copy=False), b)
    found = a @ b
    finite = np.all(np.isfinite(found[..., :1, :])) & np.all(np.isfinite(found[..., :1]))
    if not finite and np.any(np.isnan(found)):
        for row in counted(0, found.shape[-2]):
            found[..., row, :] = np.sum(scale(a[..., row, :, None].astype(found.dtype), b), -2)
    return found


def unless_idle(found: Any, g: Any, axes: Any = (-2, -1)) -> Any:
    """Replace what is not finite by zero, where the cotangent `g` is zero all along `axes`."""
    return np.where(np.isfinite(found) | np.any(g != 0, axes, keepdims=True), found, 0)


def elementwise(*slopes: NumPyCode) -> tuple[Rule, ...]:
    """The rules of a ufunc, from its slope by each argument: `slope(y, *arguments)`."""

    def rule(slope: NumPyCode) -> Rule:
        def push(t: Any, y: Any, *args: Any) -> Any:
            if len(args) != len(slopes):
                raise NotImplementedError
            return scale(t, np.broadcast_to(slope(y, *args), np.shape(y)))

        return Rule(push)

    return tuple(map(rule, slopes))
