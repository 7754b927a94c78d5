"""Type inference by probing: a function on the allow list runs on small invented arguments.

The type that is found in this way is checked again at every call.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tostatic.program.ir import Affine, Const, Operand
from tostatic.program.ops import Map
from tostatic.program.ops.memory import allocate
from tostatic.program.recipes import Call
from tostatic.program.types import INT, Array, ListOf, Scalar
from tostatic.program.values import array_type, dtype_of, is_array
from tostatic.transpiler.quiet import quietly
from ..core.errors import Unsupported
from ..core.recorder import current

_SMALL = 8


class _Guess:
    """One guess at the operands: `length` for the sizes that are large or unknown.

    With `alike`, every size that is computed from the data is `length`, whatever its terms.
    Integers up to `small` stay as they are.
    """

    def __init__(
        self, length: int | None, number: int, alike: bool = False, small: int = _SMALL
    ) -> None:
        self.length, self.number, self.alike, self.small = length, number, alike, small

    def scalar(self, operand: Operand) -> Any:
        """Computed from the guesses for what it depends on, so that related sizes stay related."""
        if isinstance(operand, Affine):
            size = operand.resolved()
            if self.alike and current().example(size) is None:
                return self.length
            return sum((int(self.scalar(value)) * n for value, n in size.terms), size.constant)
        if isinstance(operand, Const):
            return operand.value
        example, node = current().examples.get(operand), operand.node
        if node is not None and isinstance(node.op, Map):
            return node.op.run(np, *map(self.scalar, node.operands))[0]
        if example is not None:
            large = self.length and operand.type == INT and example > self.small
            return self.length if large else example
        if operand.length_of is not None:
            return self.length or _SMALL
        return dtype_of(operand).type(self.number or 0.5)

    def value(self, operand: Operand, writable: bool) -> Any:
        type_ = operand.type
        if isinstance(type_, Scalar):
            return type_.dtype.type(self.scalar(operand)).item()
        if isinstance(type_, ListOf):
            return [self._item(type_.item) for _ in range(self.length or 4)]
        array = self._array(array_type(operand), [max(self.scalar(n), 0) for n in operand.shape])
        array.setflags(write=writable)
        return array

    def _item(self, type_: Scalar | Array) -> Any:
        return (
            self._array(type_, [self.length or 4] * type_.ndim)
            if isinstance(type_, Array)
            else type_.dtype.type(self.number).item()
        )

    def _array(self, type_: Array, shape: list[int]) -> Any:
        """Rising along the last axis; of full rank; positive definite if it is square."""
        array = allocate(np, type_, shape)
        ramp = np.arange(shape[-1]) if shape else 0
        total = np.sum(ramp + 1) if self.number == 2 else 16  # Some take only probabilities.
        array[...] = (ramp + 1) / max(total, 1) if type_.dtype.kind in "fc" else ramp * self.number
        if len(shape) > 1 and shape[-1] == shape[-2]:
            array[...] = np.eye(shape[-1]) + (0.125 if type_.dtype.kind in "fc" else 0)
        elif len(shape) > 1 and type_.dtype.kind in "fc" and self.number == 1:
            array += np.eye(*shape[-2:], dtype=type_.dtype) / 32
        return array


def probe(
    call: Call, operands: Sequence[Operand], declared: Sequence[int]
) -> tuple[Any, list[Any], tuple[int, ...]]:
    """The result on invented arguments, those arguments, and the positions that the call writes.

    Only the `declared` ones can be written at first. A call that refuses this is taken to write
    all that it can: some of NumPy's functions do not tell which of their parameters is `out`.
    """
    writable = [k for k, o in enumerate(operands) if is_array(o) and array_type(o).writable]
    declared = [k for k in declared if is_array(operands[k])]
    if not set(declared) <= set(writable):
        raise Unsupported(f"{call} is to write a read-only array", "give it a copy")
    fixed = {size.known for o in operands for size in o.shape if size.known}
    fixed |= {n for o in operands for n in map(current().example, o.shape) if n and n < _SMALL}
    guesses: list[tuple[Any, ...]] = [
        *[(8, 1, True)] * current().exact,  # Only long axes show the layout of the result.
        (8, 1),
        (8, 0),
        (3, 2),
        (8, 2),
        *((n, 1) for n in fixed),
        (2, 1),
        (None, 1),
        (None, 0),
        (None, 2),
        *((n, 1, True) for n in (8, *fixed)),
        (8, 1, True, 0),  # The sizes of this call do not fit, which a check before it will find.
    ]
    failure: Exception | None = None
    for guess in guesses:
        for written in (declared, writable):
            try:
                values = [_Guess(*guess).value(o, k in written) for k, o in enumerate(operands)]
                with quietly():
                    return call.fill(values, {}), values, tuple(written)
            except Exception as error:
                failure = error
    assert failure is not None
    if not operands:
        current().reraise(failure)
    raise Unsupported(
        f"the result type of {call} cannot be found: {failure}", "check its arguments"
    )
