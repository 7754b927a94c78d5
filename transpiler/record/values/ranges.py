"""Ranges, whose ends may be run-time integers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tostatic.program import bounds, integers
from tostatic.program.ir import Operand
from tostatic.program.recipes import ObjectRecipe
from tostatic.program.types import INT
from tostatic.transpiler.calltime.guards.sources import Attribute, Source
from tostatic.transpiler.calltime.numbers import kind_of
from tostatic.transpiler.library import intrinsics
from tostatic.transpiler.library.python import prelude
from tostatic.transpiler.registry import primitive
from ..core.recorder import current
from . import arithmetic, indices
from .carried import Parts
from .dispatch import call, compare_unrelated, inline, integer, length_of, truth
from .items import Indexed
from .protocol import Reconstructor, wraps
from .proxy import Proxy
from .scalars import as_bool, as_symbol, integers_of, may_be_promoted, scalar


@dataclass(eq=False, repr=False)
class SymRange(Proxy):
    what = "range"
    is_sequence, has_identity = True, False
    start: Any
    stop: Any
    step: Any
    rolled: bool = False  # Its loop is never unrolled.

    @property
    def is_dynamic(self) -> bool:
        return True

    def representatives(self) -> Sequence[int]:
        return [0]

    def python_types(self) -> set[type]:
        return {range}

    def getitem(self, key: object) -> Any:
        if isinstance(key, slice):
            first, last, step = integers_of(indices.slice_indices(key, length_of(self)))
            start, stop = (self.start + self.step * end for end in (first, last))
            return SymRange(start, stop, self.step * step)
        at = indices.position(integer(key), length_of(self), "range index {} of {}")
        return self.iterate().item(scalar(at, True))

    def getattr(self, name: str) -> Any:
        return getattr(self, name) if name in _ENDS else super().getattr(name)

    def iterate(self) -> Indexed:
        rec, start, step = current(), integer(self.start), integer(self.step)
        distance = integer(as_symbol(self.stop) - self.start)

        def item(k: object) -> Any:
            return scalar(start + integers.multiply(rec, integer(k), step), True)

        for sign in (1, -1):
            if bounds.nonnegative(step * sign - 1) and bounds.fits(step * 2**8):
                return Indexed(
                    indices.steps_within(distance * sign, step * sign), item, rolled=self.rolled
                )
        back = integer(as_symbol(self.start) - self.stop)  # To round up by this cannot overflow.
        return Indexed(-integers.floor_divide(rec, back, step), item, rolled=self.rolled)

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        if name not in ("eq", "ne") or not isinstance(other, SymRange):
            return compare_unrelated(name, self, other)
        same = truth(inline(prelude.equal_ranges, self, other))
        return as_bool(same if name == "eq" else current().negate(same))

    def contains(self, item: object) -> Any:
        is_int = kind_of(item) == (INT.dtype, True) and not may_be_promoted(item)
        return inline(prelude.range_contains, self, item) if is_int else NotImplemented

    def truth(self) -> Operand:
        return truth(call(len, self))

    def specimen(self) -> object:
        return [0]

    def parts(self, since: int) -> Parts:
        return Parts(SymRange, (self.start, self.stop, self.step), lambda ends: SymRange(*ends))

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        return into.call(range, (self.start, self.stop, self.step), {})


_ENDS = ("start", "stop", "step")


def python_int(value: object) -> Any:
    return value if type(value) is int else scalar(integer(value), True)


@primitive(range)
def make_range(first: object, stop: object = None, step: object = 1, /) -> SymRange:
    ends = map(python_int, (0, first) if stop is None else (first, stop))
    text = "range() arg 3 must not be zero"
    current().check_with_message(arithmetic.nonzero(integer(step)), ValueError, text)
    return SymRange(next(ends), next(ends), python_int(step))


@primitive(intrinsics.counted)
def _counted(start: object, stop: object) -> SymRange:
    return SymRange(python_int(start), python_int(stop), 1, rolled=True)


@wraps(range, slice)
def _wrap(real: range | slice, source: Source, label: str) -> SymRange | slice:
    ends = [current().wrap(getattr(real, end), Attribute(source, end)) for end in _ENDS]
    if isinstance(real, range) and real.step == 1:
        current().specialize(ends[2].operand)
    return SymRange(*ends) if isinstance(real, range) else slice(*ends)
