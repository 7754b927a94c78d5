"""Counts: the Python ints that need no check for overflow, and that a float holds exactly.

A count starts from a moderate number, and each step of the Python code moves it by at most 16. No
call is taken to make 2**48 steps, which would take Python months. So a count stays below 2**53.
The property is part of a number's carried type, and so is found by a loop's fixed point.
"""

from __future__ import annotations

from tostatic.program import bounds
from tostatic.program.ir import Affine, Operand, Value
from ..core.facts import Fact

LONGEST_STEP = 16
_MODERATE, _GREATEST = 2**52, 2**53
_IS_COUNT = Fact[bool]()


def is_count(number: Operand) -> bool:
    if not isinstance(number, Affine):
        return False
    number = number.resolved()
    counts = (Affine(0, (term,)) for term in number.terms if _is_signed_count(*term))
    return _is_within(number, _MODERATE) or any(
        _is_within(number - count, LONGEST_STEP) for count in counts
    )


def note_count(number: Operand) -> None:
    """Note that a phi, or an item of a list, is a count wherever it is defined."""
    if isinstance(number, Affine) and not is_count(number):
        bounds.learn_between(number, -_GREATEST, _GREATEST)
        if len(number.terms) == 1 and number == Affine.of(value := number.terms[0][0]):
            _IS_COUNT.note(value, True, everywhere=True)


def _is_signed_count(value: Value, factor: int) -> bool:
    return abs(factor) == 1 and bool(_IS_COUNT.recall(value))


def _is_within(number: Affine, greatest: int) -> bool:
    low, high = bounds.limits(number)
    return -greatest <= low and high <= greatest
