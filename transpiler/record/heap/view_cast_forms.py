"""The forms of dates, of structured arrays and their rows, and of arrays of a subclass."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tostatic.program.ir import Operand
from tostatic.program.types import INT
from tostatic.transpiler.calltime import plain_views
from tostatic.transpiler.calltime.heap.forms import ViewCastCodec, plain_view_of
from tostatic.transpiler.calltime.numbers import ScalarKind
from ..core.errors import Unsupported
from ..values.mutable import Table
from ..view_casts.calls import is_view_cast
from ..view_casts.dates import SymDates
from ..view_casts.encoded import Encoded
from ..view_casts.records import SymRecords
from ..view_casts.subclasses import SymSubclass
from .forms import ArrayForm, CodedForm, NumberForm
from .layouts import Form

_TICKS = NumberForm(np.int64, ScalarKind(INT.dtype, False))


class ViewCastForm(ViewCastCodec, Form):
    plain: Form

    def join(self, other: Form) -> Form | None:
        if not (isinstance(other, ViewCastForm) and plain_views.is_same(other.dtype, self.dtype)):
            return None
        both = self.plain.join(other.plain)
        return self if both is self.plain else both and replace(self, plain=both)

    def holds(self, value: Any) -> bool:
        is_cast = isinstance(value, Encoded | SymSubclass) and value.python_types() == {self.cls}
        return (
            is_cast
            and plain_views.is_same(value.dtype, self.dtype)
            and self.plain.holds(value.plain)
        )

    def build(self, operands: Iterator[Operand]) -> Any:
        plain = self.plain.build(operands)
        if self._is_subclass:
            return SymSubclass(plain, self.cls, None)
        proxy = SymDates if plain_views.is_date(self.dtype) else SymRecords
        return proxy(plain, self.dtype, self._is_element, self.cls is np.recarray)

    def flatten(self, value: Any) -> Sequence[Operand | None]:
        if self._is_subclass and (attributes := value.attributes) is not None:
            if not isinstance(attributes, Table) or attributes.entries():
                raise Unsupported(
                    "an array with attributes is put in a container that is run-time data"
                )
            attributes.freeze()
        return self.plain.flatten(value.plain)


def has_form(real: object) -> bool:
    """A single record from outside stays there, as its identity could not be kept."""
    is_array = isinstance(real, np.ndarray) and is_view_cast(real)
    return is_array or type(real) in (np.datetime64, np.timedelta64)


def form_of_proxy(value: Any, form_of: Callable[[Any], Form]) -> Form:
    (cls,) = value.python_types()
    if cls in (np.str_, np.bytes_):
        raise Unsupported("a string of a field is put in a container that is run-time data")
    is_date = cls in (np.datetime64, np.timedelta64)
    return ViewCastForm(cls, value.dtype, _TICKS if is_date else form_of(value.plain))


def forms_of_reals(
    cls: type, reals: list[Any], array_forms: Callable[[list[Any]], list[Form]]
) -> list[Form]:
    forms: list[Form] = []
    for dtype in dict.fromkeys(real.dtype for real in reals):
        own = [real for real in reals if real.dtype == dtype]
        plain = array_forms([*map(plain_view_of, own)]) if issubclass(cls, np.ndarray) else [_TICKS]
        is_plain = all(isinstance(form, ArrayForm | NumberForm) for form in plain)
        if not is_plain or any(getattr(real, "__dict__", None) for real in own):
            return [CodedForm(cls)]
        forms += [ViewCastForm(cls, dtype, form) for form in plain]
    return forms
