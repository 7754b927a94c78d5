"""The adjoint of a stencil is a stencil: one sum of shifted arrays, not one pass for each point."""

from __future__ import annotations

from typing import TypeAlias

from tostatic.program.ops import SetValue, View
from tostatic.program.types import Array
from tostatic.program.values import Operand, Shape
from tostatic.program.views import nearly_covers
from ..core.algebra import Arithmetic
from .windows import WHOLE, Axes, Window, are_apart, look

Pending: TypeAlias = dict[Window, list[Operand]]


def pad_slices(d: Arithmetic, type_: Array, shape: Shape, pending: Pending) -> None:
    """Turn each term for a wide slice into one for the whole, by a rim of zeros.

    The loop IR computes such a padded array where it is used. Terms for slices that lie in the rim
    go there, as the wrapped ends of `np.roll` do.
    """
    slices = [window for window in pending if _is_slice(window)]
    wide = [window for window in slices if nearly_covers(Axes.of(window[0]).shape, shape)]
    if len(wide) + (WHOLE in pending) < 2:
        return
    thin = [window for window in slices if window not in wide]
    for window in wide:
        rim = next((other for other in thin if other in pending and are_apart(window, other)), None)
        padded = d.new(type_, shape)
        for part in filter(None, [rim, window]):
            d.emit(SetValue(), look(d, padded, part), d.total(pending.pop(part)))
        pending.setdefault(WHOLE, []).append(padded)


def _is_slice(window: Window) -> bool:
    return len(window) == 1 and isinstance(window[0].op, View) and Axes.of(window[0]).is_slice()
