"""Accumulators: the C variables that hold the running state of a reduction, and their updates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tostatic.program.ops.reductions import identity
from tostatic.program.types import INT, DType
from ..loops.expressions import Reduction
from ..loops.ir import Kernel, Mode, Write
from ..loops.reducers import Reducer
from .scalars import c_type, call, convert, element_type, literal

_OPERATORS = {  # In an OpenMP `reduction` clause.
    "add": "+",
    "multiply": "*",
    **dict.fromkeys(["minimum", "fmin", "argmin"], "min"),
    **dict.fromkeys(["maximum", "fmax", "argmax"], "max"),
    **dict.fromkeys(["bitwise_and", "logical_and"], "&"),
    **dict.fromkeys(["bitwise_or", "logical_or"], "|"),
    **dict.fromkeys(["bitwise_xor", "logical_xor"], "^"),
}
_ON_BOOLEANS = {"+": "|", "*": "&", "min": "&", "max": "|"}


class Accumulator(Reducer):
    """Reduces values of `dtype`. The state is one variable, or two.

    The second is a position, the imaginary part of a sum, or any NaN that a minimum or maximum has
    met: without a test for NaN in it, the first takes a single instruction for each value. For the
    same reason `fmin` and `fmax` keep both extremes, which cross only if all values were NaN.
    """

    def __init__(self, function: str, dtype: DType) -> None:
        super().__init__(function, dtype)
        self.wide = dtype
        if dtype.kind in "fc":  # Sums in double are as exact as NumPy's pairwise ones.
            self.wide = np.promote_types(dtype, np.float64 if function == "add" else np.float32)
        first = element_type(self.wide) if dtype.kind == "b" else c_type(self.wide)
        self.sets_nan_apart = dtype.kind == "f" and function in ("minimum", "maximum")
        self.skips_nan = dtype.kind == "f" and function in ("fmin", "fmax")
        self.c_types = [first] * (1 + (self.sets_nan_apart or self.skips_nan))
        self.c_types += ["int64_t"] * self.finds_position
        self.in_parts = dtype.kind == "c" and function == "add"
        if self.in_parts:
            self.c_types = ["double", "double"]

    @property
    def _operator(self) -> str:
        operator = _OPERATORS[self.function]
        return _ON_BOOLEANS.get(operator, operator) if self.dtype.kind == "b" else operator

    def _identity(self) -> Any:
        if self.function == "add" and self.dtype.kind == "f":
            return -0.0  # Unlike +0.0, it keeps the sign of a zero that it is added to.
        return identity((self.extreme() if self.finds_position else self).function, self.wide)

    def start(self, initial: str | None = None) -> list[str]:
        """The state before the first value; with no `initial`, one that changes no result."""
        if initial is None and self.in_parts:
            return ["-0.0", "-0.0"]
        if self.skips_nan:
            ends = literal(self.wide, np.inf), literal(self.wide, -np.inf)
            return [f"({initial} == {initial} ? {initial} : {e})" if initial else e for e in ends]
        if initial is None or self.finds_position:
            return [literal(self.wide, self._identity()), "0"][: len(self.c_types)]
        return self.state_of(initial, "0")

    def state_of(self, value: str, position: str) -> list[str]:
        """The state of one value alone."""
        if self.in_parts:
            return [f"{value}.re", f"{value}.im"]
        if self.skips_nan:
            return [value, value]
        second = f"({value} != {value} ? {value} : 0)" if self.sets_nan_apart else position
        return [convert(value, self.dtype, self.wide), second][: len(self.c_types)]

    def extreme(self) -> Accumulator:
        """The reduction to the value whose position this one finds."""
        return Accumulator("minimum" if self.function == "argmin" else "maximum", self.dtype)

    def improves(self, best: str, value: str) -> str:
        """Whether a value takes the place of the best so far. The first NaN stays."""
        stays = f"{best} {'<=' if self.function == 'argmin' else '>='} {value}"
        return f"!({stays}) & ({best} == {best})"

    def update(self, state: Sequence[str], new: Sequence[str]) -> str:
        """The statement that combines the state `new` into `state`."""
        best, value = state[0], new[0]
        if self.finds_position:
            # An `if` would become masked stores, with a branch around them that often misses.
            choices = ((state[1], new[1]), (best, value))
            better = self.improves(best, value)
            return ", ".join(f"{old} = {better} ? {won} : {old}" for old, won in choices) + ";"
        if self.sets_nan_apart:
            wins = "<" if self.function == "minimum" else ">"
            return f"{best} = {best} {wins} {value} ? {best} : {value}, {state[1]} += {new[1]};"
        if self.skips_nan:
            pairs = zip(state, "<>", new, strict=True)
            return ", ".join(f"{a} = {b} {wins} {a} ? {b} : {a}" for a, wins, b in pairs) + ";"
        if self.in_parts:
            return f"{best} += {value}, {state[1]} += {new[1]};"
        if self.dtype.kind == "b":
            return f"{best} {self._operator}= {value};"
        return f"{best} = {call(self.function, self.wide, [self.wide] * 2, [best, value])};"

    def is_settled(self, state: Sequence[str]) -> str:
        """The test that no later value can change the state, for one that `stops_early`."""
        return state[0] if self._operator == "|" else f"!{state[0]}"

    def result(self, state: Sequence[str]) -> str:
        if self.sets_nan_apart:
            return f"{state[1]} != {state[1]} ? {state[1]} : {state[0]}"
        if self.skips_nan:
            nan = literal(self.wide, np.nan)
            return f"{state[0]} > {state[1]} ? {nan} : {state[self.function == 'fmax']}"
        if self.in_parts:
            return convert(f"ts_make({state[0]}, {state[1]})", self.wide, self.dtype)
        return state[1] if self.finds_position else convert(state[0], self.wide, self.dtype)

    @property
    def result_dtype(self) -> DType:
        return INT.dtype if self.finds_position else self.dtype

    def clause(self, state: Sequence[str]) -> str:
        """What OpenMP must be told to vectorise the loop, for one that `is_vectorised`."""
        operators = [self.function if self.sets_nan_apart else self._operator, "+"]
        if self.skips_nan:
            operators = ["minimum", "maximum"]
        return "".join(f" reduction({operator}:{part})" for operator, part in zip(operators, state))


def accumulator_of(reduction: Reduction) -> Accumulator:
    return Accumulator(reduction.function, reduction.value.dtype)


def accumulators_of(kernel: Kernel) -> dict[Write, Accumulator]:
    reductions = [write for write in kernel.writes if write.mode is Mode.REDUCE]
    return {w: Accumulator(w.function, w.value.dtype) for w in reductions if w.function}
