"""Numbers whose kinds have met at a merge, such as `0` and a sum of floats.

They are computed in their common type. A run-time flag tells when plain Python would have had
another, so that results, and the dtypes of the arrays that they meet, are still Python's.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from tostatic.program.ir import Operand
from tostatic.program.values import TRUE
from . import control
from .context import current, give_up
from .symbols import ScalarKind, SymScalar, as_symbol, is_number, kind_of

PROBLEM = "what happens here depends on the type of a number, and that on the path taken"
HINT = "give the variable its final type where it is first assigned"


def is_mixed(value: Any) -> bool:
    return isinstance(value, SymScalar) and bool(value.other_kinds)


def kind(value: Any) -> ScalarKind:
    """The kind of a number or of an array's elements."""
    return kind_of(value) or (value.dtype, False)


def _cases(value: Any) -> list[tuple[Operand, list[ScalarKind]]]:
    if not is_mixed(value):
        return [(TRUE, [kind(value)])]
    return [
        (current().negate(value.was_promoted), [kind(value)]),
        (value.was_promoted, value.other_kinds),
    ]


def propagated(result: Any, outcome: Callable[..., ScalarKind], values: Sequence[Any]) -> Any:
    """The result of scalar arithmetic, whose kind is `outcome` of the operands' kinds."""
    if not any(map(is_mixed, values)) or not is_number(result):
        return result
    rec, own = current(), kind(result)
    possible_types, promoted = {own}, []
    for case in itertools.product(*map(_cases, values)):
        found = {outcome(*kinds) for kinds in itertools.product(*(kinds for _, kinds in case))}
        if own not in found:
            possible_types |= found
            promoted.append(rec.both(*(test for test, _ in case)))
    if not promoted:
        return result
    return SymScalar(
        as_symbol(result).operand, own[1], frozenset(possible_types), rec.either(*promoted)
    )


def matters(outcome: Callable[..., Any], values: Sequence[Any]) -> bool:
    """Whether `outcome` of the values' kinds depends on the path taken."""
    if not any(map(is_mixed, values)):
        return False
    options = [value.possible_types if is_mixed(value) else [kind(value)] for value in values]
    return len({outcome(*kinds) for kinds in itertools.product(*options)}) > 1


def split(use: Callable[..., Any], outcome: Callable[..., Any], values: Sequence[Any]) -> Any:
    """`use(*values)`, recorded for each type that the first mixed number may have."""
    position, number = next((k, v) for k, v in enumerate(values) if is_mixed(v))

    def given(as_kind: ScalarKind) -> list[Any]:
        settled = SymScalar(current().cast(number.operand, as_kind[0]), as_kind[1])
        return [*values[:position], settled, *values[position + 1 :]]

    others = sorted(number.other_kinds, key=lambda other: (other[0].kind in "fc", other[0].num))
    kinds = [*map(kind, values)]
    if len({outcome(*kinds[:position], other, *kinds[position + 1 :]) for other in others}) > 1:
        give_up(PROBLEM, HINT)
    return control.branch_on(
        number.was_promoted, lambda: use(*given(others[-1])), lambda: use(*given(kind(number)))
    )
