"""Ops that compute each element on its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..ir import Effects, Op, Spec
from ..loops import Loops
from ..types import INT, Array, DType, Scalar
from ..values import Operand, Size, is_array
from .functions import FUNCTIONS
from .memory import allocate


@dataclass(frozen=True)
class Map(Op):
    """One of `FUNCTIONS`, on operands that have the dtypes of NumPy's inner loop already.

    On scalars it gives a scalar. Otherwise its array operands have one shape, and it gives a new
    array of the type `result`.
    """

    name = "map"
    function: str
    result: Scalar | Array

    def infer(self, *operands: Operand) -> Sequence[Spec]:
        shapes = [operand.shape for operand in operands if is_array(operand)]
        assert self.function in FUNCTIONS and bool(shapes) == isinstance(self.result, Array)
        assert len({len(shape) for shape in shapes}) <= 1
        return [Spec(self.result, shapes[0] if shapes else ())]

    def effects(self, *operands: Operand) -> Effects:
        return Effects(reads=[operand for operand in operands if is_array(operand)])

    def run(self, xp: Any, *arguments: Any) -> Sequence[Any]:
        operands = [np.int64(a) if type(a) is int else a for a in arguments]
        if isinstance(self.result, Scalar):
            return [_convert(np.asarray(self._compute(np, operands)), self.result.dtype)[()]]
        shape = next(a.shape for a in operands if not isinstance(a, np.generic))
        result = allocate(xp, self.result, shape)
        result[...] = _convert(self._compute(xp, operands), self.result.dtype)
        return [result]

    def _compute(self, xp: Any, operands: Sequence[Any]) -> Any:
        kernel = FUNCTIONS[self.function].kernel
        return kernel(xp, *operands) if kernel else getattr(xp, self.function)(*operands)

    def lower(self, loops: Loops, *operands: Operand) -> None:
        (result,) = loops.results
        at = loops.over(result.shape)
        elements = [loops.load(operand, at) for operand in operands]
        loops.store(result, at, loops.apply(self.function, self.result.dtype, *elements))

    def show(self, *operands: str) -> str:
        return f"{self.function} {', '.join(operands)}"


def _convert(values: Any, dtype: DType) -> Any:
    drops_imaginary = values.dtype.kind == "c" and dtype.kind not in "bc"
    return (values.real if drops_imaginary else values).astype(dtype, copy=False)


@dataclass(frozen=True)
class Iota(Op):
    """The int64 array `0, 1, ..., length - 1`."""

    name = "iota"

    def infer(self, length: Size) -> Sequence[Spec]:
        return [Spec(Array(INT.dtype, (0,)), (length,))]

    def run(self, xp: Any, length: int) -> Sequence[Any]:
        return [xp.arange(length, dtype=INT.dtype)]

    def lower(self, loops: Loops, length: Size) -> None:
        at = loops.over((length,))
        loops.store(loops.results[0], at, loops.load(at[0], at))
