"""What is known of a number on each of the paths that meet, and which dtype holds them all exactly.

A number has one *case* for each kind that it may have. If one of those kinds can hold the values of
all the cases, the number is *promoted* to it. Otherwise it has to be a union.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tostatic.program.ir import Operand
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import BOOL, FLOAT, INT, DType
from tostatic.program.values import constant, known
from tostatic.transpiler.calltime.numbers import ScalarKind, is_huge, kind_of
from .arithmetic import COMPARISONS
from .counts import LONGEST_STEP, is_count

PYTHON_INT = ScalarKind(INT.dtype, True)
_PYTHON_COMPLEX, _FLOAT64 = ScalarKind(np.dtype(complex), True), ScalarKind(FLOAT.dtype, False)
_COMPLEX_OPERATORS = ("add", "subtract", "multiply", "divide", "power", "equal", "not_equal")
_UNCHECKED = ("add", "subtract", "multiply", "negative", "positive", "absolute")  # For floats.
_DIVISIONS = ("divide", "floor_divide", "remainder")


class Case(NamedTuple):
    kind: ScalarKind
    constant: Operand | None = None
    is_count: bool = False

    @staticmethod
    def of(operand: Operand, kind: ScalarKind) -> Case:
        value = known(operand)
        fixed = None if value is None else constant(value, kind.dtype)
        return Case(kind, fixed, kind == PYTHON_INT and is_count(operand))

    @property
    def value(self) -> Any:
        """The real number, if it is a constant; else None."""
        return None if self.constant is None else self.kind.cls(known(self.constant))

    def join(self, other: Case) -> Case:
        fixed = self.constant if self.constant == other.constant else None
        return Case(self.kind, fixed, self.is_count and other.is_count)

    def fits(self, dtype: DType) -> bool:
        """Whether the dtype holds each of its values. A bool or a real number stays one."""
        own, letters = self.kind.dtype, self.kind.dtype.kind + dtype.kind
        if own == dtype:
            return True
        if letters not in ("ii", "iu", "ui", "uu", "if", "uf", "ff", "cc"):
            return False
        if self.constant is not None:
            real = known(self.constant)
            return bool(real != real or real.astype(dtype).item() == real.item())
        is_long = own.itemsize == 8 and own.kind in "iu"
        return self.is_count and dtype == FLOAT.dtype if is_long else np.can_cast(own, dtype)


def merged(cases: Iterable[Case]) -> list[Case]:
    """One case for each kind, in a fixed order."""
    by_kind: dict[ScalarKind, Case] = {}
    for case in cases:
        by_kind[case.kind] = case.join(by_kind.get(case.kind, case))
    return sorted(by_kind.values(), key=lambda case: (case.kind.weak, case.kind.dtype.num))


def holder(cases: Sequence[Case]) -> Case | None:
    """The case whose kind holds them all. NumPy's common kind has the first turn."""
    common = promoted_dtype(*(case.kind for case in cases))
    turns = sorted(cases, key=lambda case: case.kind.dtype != common)
    return next((own for own in turns if all(case.fits(own.kind.dtype) for case in cases)), None)


def promoted_dtype(*kinds: ScalarKind) -> DType:
    return np.result_type(*(kind.cls() if kind.weak else kind.dtype for kind in kinds))


def resolve_loop(
    ufunc: np.ufunc, kinds: Sequence[ScalarKind], out: DType | None, **options: Any
) -> list[DType]:
    """The dtypes of the inner loop that NumPy picks."""
    all_python = all(weak for _, weak in kinds) and ufunc.__name__ in COMPARISONS
    given = [k.cls if k.weak and k.dtype.kind != "b" and not all_python else k.dtype for k in kinds]
    return list(ufunc.resolve_dtypes((*given, out), **options))


def loop_or_none(
    ufunc: np.ufunc, *kinds: ScalarKind, out: DType | None = None, **options: Any
) -> tuple[DType, ...] | None:
    """`resolve_loop`, or None where NumPy raises."""
    try:
        return tuple(resolve_loop(ufunc, kinds, out, **options))
    except TypeError:
        return None


def is_pythons(ufunc: np.ufunc, *kinds: ScalarKind) -> bool:
    """Whether Python itself applies an operator. To its `complex`, a `float64` is a `float`."""
    is_complex = kinds == (_PYTHON_COMPLEX, _FLOAT64) and ufunc.__name__ in _COMPLEX_OPERATORS
    return is_complex or all(kind.weak for kind in kinds)


def outcome(
    name: str, ufunc: np.ufunc, cases: Sequence[Case], held: Sequence[ScalarKind]
) -> Case | None:
    """The result of an operator in these cases, if it is the same number in the `held` kinds."""
    kinds = [case.kind for case in cases]
    if all(case.constant is not None for case in cases):
        values = [case.value for case in cases]
        real = _folded(name, values)
        stored = _folded(name, [kind.cls(value) for kind, value in zip(held, values)])
        return real if real and stored and _are_equal(real, stored) else None
    loop, in_python = loop_or_none(ufunc, *kinds), is_pythons(ufunc, *kinds)
    if loop is None or loop != loop_or_none(ufunc, *held):
        return None
    result = Case(ScalarKind(loop[-1], in_python))
    if in_python == is_pythons(ufunc, *held):
        return result
    return _without_checks(ufunc.__name__, cases, loop[0], result) if in_python else None


def _folded(name: str, values: Sequence[Any]) -> Case | None:
    if name in ("pow", "lshift") and abs(values[1]) > 64:
        return None  # The result may be huge.
    try:
        result = getattr(operator, f"__{name}__")(*values)
    except (ArithmeticError, TypeError, ValueError):
        return None
    kind = kind_of(result)
    return Case.of(constant(result, kind.dtype), kind) if kind and not is_huge(result) else None


def _are_equal(real: Case, stored: Case) -> bool:
    """Bit for bit, since the int 0 must not become -0.0."""
    dtype = stored.kind.dtype
    return real.fits(dtype) and constant(real.value, dtype) == stored.constant


def _without_checks(
    function: str, cases: Sequence[Case], dtype: DType, result: Case
) -> Case | None:
    """The result of Python's operator, if it cannot raise or overflow where NumPy's goes on."""
    if dtype == BOOL.dtype or (dtype.kind == "c" and function not in _UNCHECKED[:-1]):
        return result if function in ("equal", "not_equal") else None
    if function in _DIVISIONS:
        is_exact = dtype.kind == "i" or any(case.kind.dtype.kind == "f" for case in cases)
        return result if (cases[1].value or 0) > 0 and is_exact else None
    if function in COMPARISONS:
        return result if all(case.fits(dtype) for case in cases) else None
    if dtype.kind != "i":
        return result if function in _UNCHECKED else None
    if function in ("add", "subtract") and all(case.is_count for case in cases):
        steps = (case.value for case in cases if case.constant is not None)
        return result._replace(is_count=any(abs(step) <= LONGEST_STEP for step in steps))
    return result if function.startswith("bitwise") else None
