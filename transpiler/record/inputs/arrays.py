"""External arrays as inputs. One of another dtype or class comes in as its plain view."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from tostatic.program import undo
from tostatic.program.ir import Affine
from tostatic.program.types import DTYPES, INT
from tostatic.program.values import as_operand
from tostatic.transpiler.calltime import plain_views
from tostatic.transpiler.calltime.guards.predicates import Equals, Satisfies
from tostatic.transpiler.calltime.guards.sources import Attribute, Derived, Known, Source
from ..core.inputs import ArrayInput
from ..core.recorder import current
from ..numpy import alignment, contiguity
from ..values.array import SymArray
from ..values.instance import Instance
from ..values.opaque import SymOpaque
from ..values.protocol import SymbolicValue, wraps
from ..values.scalars import SymScalar
from ..view_casts.dates import SymDates
from ..view_casts.records import SymRecords
from ..view_casts.subclasses import SymSubclass
from .external_state import RealObject

_SHORT_AXIS = 4  # Specialised until it is seen to vary.


def wrap_array(value: Any, source: Source, label: str) -> SymArray | SymOpaque:
    if value.dtype not in DTYPES:
        current().guards.require(Attribute(source, "dtype"), Equals(value.dtype))
        problem = f"arrays of dtype {value.dtype.str} are not compiled"
        return SymOpaque(value, source, problem, "convert it to a native numeric dtype")
    return _input(value, source, label, may_copy=True)


def _input(value: Any, source: Source, label: str, may_copy: bool) -> SymArray:
    rec = current()
    array = rec.inputs.add(source, alignment.input_type(value, source, may_copy), value.ndim, label)
    undo.put(rec.inputs.arrays, array, ArrayInput(source, value))
    specializes = rec.options.speculate and rec.options.specialize_short_axes
    for axis, length in array.binds:
        rec.examples[length] = example = value.shape[axis]
        has_varied = rec.profile.has_varied((len(rec.inputs.arrays), value.ndim, axis), example)
        if specializes and example <= _SHORT_AXIS and not has_varied:
            rec.specialize(Affine.of(length))
    return SymArray(array)


def wrap_view_cast(value: Any, source: Source, label: str) -> SymbolicValue:
    rec, dtype, word = current(), value.dtype, plain_views.word_of(value.dtype)
    rec.guards.require(Attribute(source, "dtype"), Satisfies(plain_views.is_same, (dtype,)))
    view = Derived(plain_views.plain_view, (source, Known(word)))
    # A copy may have gaps between its elements, which the words of a record must not.
    plain = _input(plain_views.plain_view(value, word), view, label, may_copy=dtype.names is None)
    if plain_views.is_date(dtype):
        return SymDates(plain, dtype)
    if not plain_views.is_record(dtype):
        return SymSubclass(plain, type(value), Instance(SimpleNamespace, RealObject(value, source)))
    rec.specialize(plain.shape[-1])
    if not plain.shape[-1].same(1) and plain.type.order[-1] != value.ndim:  # It is a broadcast.
        contiguity.refuse_unknown_layout()
    records = SymRecords(plain, dtype, isinstance(value, np.void), isinstance(value, np.recarray))
    records.source = source if records.is_element else None
    return records


@wraps(np.datetime64, np.timedelta64)
def _wrap_date(value: Any, source: Source, label: str) -> SymDates:
    rec = current()
    rec.guards.require(Attribute(source, "dtype"), Equals(value.dtype))
    ticks = rec.inputs.add(Derived(plain_views.ticks, (source,)), INT, 0, label)
    rec.examples[ticks] = plain_views.ticks(value)
    rec.from_arguments.add(ticks)
    return SymDates(SymScalar(as_operand(ticks), False), value.dtype, True)
