"""`ufunc.at`: a write that applies a function once for each index, repeated ones included."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tostatic.program.ir import Affine, Operand, Shape, as_affine
from tostatic.program.ops import GetElement, IndexPut, SetElement
from tostatic.program.values import dtype_of
from tostatic.transpiler.registry import primitive
from ..core.errors import Declined, Unsupported
from ..core.recorder import current
from ..values.array import SymArray, numeric
from ..values.dispatch import distribute
from ..values.scalars import as_symbol
from . import arrays, exact, indexing, ufuncs, views

_WRAPPING = ("add", "subtract", "multiply")  # Their low bits do not depend on the integer type.


@primitive(np.ufunc.at)
def at(ufunc: np.ufunc, a: object, indices: object, /, *others: object) -> None:
    if not isinstance(a, SymArray) or ufunc.nout != 1 or ufunc.nin != 1 + len(others):
        raise Declined
    if not a.type.writable:
        raise Unsupported("`ufunc.at` is applied to a read-only array", "pass a copy")
    distribute(_at, ufunc, a, indices, *map(arrays.as_array, others))


def _at(ufunc: np.ufunc, a: SymArray, indices: object, *given: SymArray) -> None:
    selection = indexing.Selection(a, indices, force_advanced=True)
    checked, window = selection.checked_indices(), selection.window()
    loop = ufuncs.resolve(ufunc, [a, *given], None)
    if exact.may_round_differently(ufunc.__name__, loop[0]):
        raise Declined
    for value in given:
        text = "array is not broadcastable to correct shape: {} and {}"
        views.require_broadcastable(value.shape, selection.shape, text)

    def spread(operand: Operand) -> Operand:
        return selection.to_gathered(views.stretched(operand, selection.shape))

    name = ufunc.__name__
    wraps = name in _WRAPPING and {loop[0].kind, a.dtype.kind} <= {"i", "u"}
    if given and len(set(loop)) == 1 and (loop[0] == a.dtype or wraps) and "power" not in name:
        op = IndexPut(ufuncs.name_of(ufunc, loop))
        current().emit(op, window, spread(arrays.operand_as(given[0], a.dtype)), *checked)
    else:
        values = [spread(arrays.copy(value.operand)) for value in given]
        _step_by_step(ufunc, window, [*map(arrays.copy, checked)], values)


def _step_by_step(
    ufunc: np.ufunc, window: Operand, indices: Sequence[Operand], values: Sequence[Operand]
) -> None:
    """What `IndexPut` cannot do, such as rounding from a wider type at each step."""
    rec, picked = current(), indices[0].shape

    def step(at: Shape) -> None:
        rows = [as_affine(rec.one(GetElement(), index, *at[: len(picked)])) for index in indices]
        position = [*rows, *at[len(picked) :]]
        items = [rec.one(GetElement(), value, *at) for value in values]
        old = rec.one(GetElement(), window, *position)
        new = as_symbol(ufuncs.call_ufunc(ufunc, *map(numeric, (old, *items))))
        rec.emit(SetElement(), window, rec.cast(new.operand, dtype_of(window)), *position)

    _for_each(picked + window.shape[len(indices) :], step)


def _for_each(shape: Shape, step: Callable[[Shape], None], at: tuple[Affine, ...] = ()) -> None:
    if shape:
        current().repeat(shape[0], lambda k: _for_each(shape[1:], step, (*at, k)))
    else:
        step(at)
