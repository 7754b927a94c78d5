"""What may be done to the loops of a reduction: reorder them, vectorise them, or end them early."""

from __future__ import annotations

from tostatic.program.ops.exact import IN_ORDER
from tostatic.program.types import DType
from .expressions import ARG_REDUCTIONS, Reduction
from .ir import Kernel, Mode

RUN_OF_TERMS = 1024  # A sum of doubles is compensated after so many terms; see `ts_carry`.


class Reducer:
    """The reduction of values of `dtype` by `function`."""

    def __init__(self, function: str, dtype: DType) -> None:
        self.function, self.dtype = function, dtype
        self.finds_position = function in ARG_REDUCTIONS
        self.is_compensated = function == "add" and dtype.char in "dD"
        # In any other order than NumPy's, a partial product could overflow where its own does not.
        self.keeps_order = function in ("multiply", IN_ORDER) and dtype.kind in "fc"

    @property
    def stops_early(self) -> bool:
        """Whether one value can settle the result, as a true one does for `any`."""
        return self.dtype.kind == "b" and not self.function.endswith("_xor")

    @property
    def is_vectorised(self) -> bool:
        """Whether each lane of a vector can reduce a share of the values."""
        is_struct = self.dtype.kind == "c" and self.function != "add"
        return not (self.finds_position or self.keeps_order or is_struct)


def reducer_of(reduction: Reduction) -> Reducer:
    return Reducer(reduction.function, reduction.value.dtype)


def reducers_of(kernel: Kernel) -> list[Reducer]:
    reductions = [write for write in kernel.writes if write.mode is Mode.REDUCE]
    return [Reducer(write.function, write.value.dtype) for write in reductions if write.function]
