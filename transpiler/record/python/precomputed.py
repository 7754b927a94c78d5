"""Constant folding of pure calls that give arrays: quadrature nodes, windows and filter designs."""

from __future__ import annotations

from typing import Any

import numpy as np

from tostatic.program.host_ops import leaves
from tostatic.program.ir import Value
from tostatic.transpiler.calltime.guards.sources import Derived, Known
from tostatic.transpiler.calltime.numbers import kind_of
from tostatic.transpiler.library import intrinsics
from tostatic.transpiler.quiet import quietly
from tostatic.transpiler.registry import primitive
from ..core.errors import Declined
from ..core.recorder import current
from ..core.transaction import Transaction
from ..foreign.host_calls import rebuilt
from ..values.dispatch import call, integer
from ..values.folding import is_constant
from ..values.function import SymFunction
from ..values.lists import SymList

_MOST_ELEMENTS = 1 << 14


@primitive(intrinsics.precomputed)
def _precomputed(function: Any, /, *args: object, **kwargs: object) -> Any:
    real = function.real if isinstance(function, SymFunction) else function
    transaction = Transaction()
    try:
        fixed, named = _fixed(args), {key: _fixed(arg) for key, arg in kwargs.items()}
        with quietly():
            result = real(*fixed, **named)
        found = list(leaves(result))
        if not all(type(leaf) is np.ndarray and leaf.size <= _MOST_ELEMENTS for leaf in found):
            raise Declined
    except Exception:  # SciPy raises it again when the program runs.
        transaction.rollback()
        return None
    return rebuilt(result, map(_new_copy, found))


@primitive(intrinsics.constant_if_small)
def _constant_if_small(n: object, limit: int) -> Any:
    rec, size = current(), integer(n)
    example = rec.example(size.resolved()) if rec.options.speculate else size.known
    return n if example is None or example > limit else int(rec.specialize(size))


def _fixed(value: object) -> Any:
    """The value as a constant, behind a guard if it is an integer."""
    if isinstance(value, SymList) and not value.is_dynamic:
        return [*map(_fixed, value.items())]
    if isinstance(value, tuple):
        return tuple(map(_fixed, value))
    if is_constant(value) and not callable(value):
        return value
    rec, kind = current(), kind_of(value)
    is_integer = kind is not None and kind.dtype.kind == "i" and rec.options.speculate
    if not is_integer or (number := rec.specialize(integer(value))) is None:
        raise Declined
    return int(number)


def _new_copy(array: Any) -> Any:
    """The program takes the elements as an input, from bytes that its guards hold."""
    data, dtype = array.tobytes(), array.dtype.str
    source = Derived(np.frombuffer, (Known(data), Known(dtype)))
    flat = current().wrap(np.frombuffer(data, dtype), source)
    return call(np.ndarray.copy, call(np.reshape, flat, array.shape))


def is_precomputed(array: Value) -> bool:
    """Whether it is such an input, which nothing can change."""
    found = current().inputs.arrays.get(array)
    return bool(
        found and isinstance(found.source, Derived) and found.source.function is np.frombuffer
    )
