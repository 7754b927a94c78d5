"""The functions that make a `recarray`."""

from __future__ import annotations

from typing import Any

import numpy as np

from tostatic.transpiler.registry import primitive
from ..core.errors import Declined
from ..core.recorder import current
from ..values.array import SymArray
from ..values.dispatch import call, items_of, length_of, set_item
from ..values.folding import fold
from ..values.lists import SymList
from ..values.scalars import integers_of
from . import functions
from .calls import literal, real_dtype
from .dates import SymDates
from .records import SymRecords


@primitive(np.recarray)
def _recarray(shape: object, dtype: object) -> Any:
    return functions.view(functions.empty(shape, real_dtype(dtype)), type=np.recarray)


@primitive(np.rec.array)
def _array(obj: object, dtype: object = None) -> Any:
    """A copy of a structured array, or an array of a list of tuples."""
    rows = obj.representatives() if isinstance(obj, SymList) else ()
    if isinstance(obj, SymRecords) and not obj.is_element and dtype is None:
        return functions.view(functions.copy(obj), type=np.recarray)
    if not rows or not all(isinstance(row, tuple) for row in rows) or dtype is None:
        raise Declined
    is_filled = current().at_least(length_of(obj), 1)
    current().check_with_message(is_filled, IndexError, "list index out of range")
    return functions.view(call(np.array, obj, dtype), type=np.recarray)


@primitive(np.rec.fromarrays)
def _fromarrays(arrayList: object, dtype: object = None, *, names: object = None) -> Any:
    """One field for each array. All have the same shape."""
    columns, rec = items_of(arrayList), current()
    if not all(isinstance(each, SymArray | SymDates) and each.ndim for each in columns):
        raise Declined
    specimens = [each.specimen() for each in columns]
    shown = fold(np.rec.fromarrays, specimens, literal(dtype), names=literal(names))
    if any(shown.dtype[name].shape for name in shown.dtype.names):
        raise Declined
    for each in columns:
        alike = rec.both(*map(rec.equal, each.shape, columns[0].shape))
        rec.check_with_message(alike, ValueError, "array-shape mismatch")
    made = _recarray(integers_of(columns[0].shape), shown.dtype)
    for name, each in zip(shown.dtype.names, columns, strict=True):
        set_item(made, name, each)
    return made
