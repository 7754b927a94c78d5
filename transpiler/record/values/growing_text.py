"""The carried type of all strings, for a variable whose text takes ever new forms."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tostatic.program.ir import Operand, Spec
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import INT
from .carried import CarriedType, Joiner
from .characters import BUFFER, Characters
from .join import COARSENINGS, ConstantType, StructType
from .text import MadeBy, characters_of, text_of
from .union import UnionType, alternatives_of

_LAST_PATIENT_ROUND = 8


@dataclass(frozen=True)
class _AnyText(CarriedType):
    def specs(self) -> list[Spec]:
        return [Spec(BUFFER, (None,)), Spec(INT), Spec(INT)]

    def build(self, operands: Iterator[Operand]) -> Any:
        return text_of(Characters.carried(next(operands), next(operands), next(operands)))

    def flatten(self, value: object, joiner: Joiner) -> list[Operand]:
        return list(characters_of(value).owned())

    def unify(self, other: CarriedType, joiner: Joiner) -> CarriedType | None:
        return self if _is_text(other) else None


def _is_text(carried: CarriedType) -> bool:
    if isinstance(carried, ConstantType):
        return type(carried.value) is str
    is_made = isinstance(carried, StructType) and isinstance(carried.key, MadeBy)
    return is_made or isinstance(carried, _AnyText) or getattr(carried, "cls", None) is str


def _with_any_text(union: UnionType) -> UnionType:
    others = [each for each in union.alternatives if not _is_text(each)]
    return union if len(others) == len(union.alternatives) else UnionType((_AnyText(), *others))


COARSENINGS.append(_with_any_text)


def _depth(carried: CarriedType) -> int:
    """Of the nesting of a text's pieces."""
    if isinstance(carried, UnionType):
        return max(map(_depth, carried.alternatives))
    parts = carried.children if isinstance(carried, StructType) else ()
    return max(map(_depth, parts), default=0) + (bool(parts) and _is_text(carried))


def _constants(carried: CarriedType) -> set[str]:
    values = (each.value for each in alternatives_of(carried) if isinstance(each, ConstantType))
    return {value for value in values if type(value) is str}


def widened(before: CarriedType, after: CarriedType, round_number: int) -> CarriedType:
    """The next type of a loop's variable: any text, if its text has been seen to feed on itself."""
    if not (round_number and isinstance(after, UnionType)):
        return after
    old, new = _constants(before), _constants(after)
    extends = any(a in b for a in old - {""} for b in new - old)
    is_endless = bool(new - old) and round_number > _LAST_PATIENT_ROUND
    deepens = 0 < _depth(before) < _depth(after)
    return _with_any_text(after) if extends or is_endless or deepens else after
