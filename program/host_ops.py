"""Ops that hand values to Python. Scalars cross the boundary as Python numbers.

They lie outside `ops/` because a compiled program holds them, and needs no other op to run.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import field
from typing import Any, ClassVar

import numpy as np

from .errors import SpeculationFailed
from .float_errors import Traps, raising_only
from .ir import Effects, Op, Operand, Spec
from .recipes import Call, ObjectRecipe
from .types import INT, INT64_RANGE, Array, Packing, Scalar, describes, may_overlap
from .values import is_array


def leaves(result: Any) -> Iterator[Any]:
    """The arrays and numbers in nested tuples and lists."""
    if isinstance(result, tuple | list):
        for item in result:
            yield from leaves(item)
    elif result is not None:
        yield result


class HostCall(Op):
    """A call that the interpreter makes: filling `call` from the operands calls the function.

    The results are the `leaves` of what it returns. `shapes` gives, for each axis of each result,
    the position of the operand that is its length, or None. The subclasses differ in their effects.
    """

    syntax = "{name} {call}{0: of }"
    call: Call
    results: tuple[Scalar | Array, ...] = ()
    shapes: tuple[tuple[int | None, ...], ...] = ()
    writes: tuple[int, ...] = ()  # The positions of the operands that it writes.
    views: bool = False  # Its results may share memory with its operands.
    quiet: bool = False  # Floating-point warnings are off, as under `np.errstate`.
    keeps_layouts: bool = False  # No copy may stand in for a result that has another layout.
    # The floating-point errors that raise even so. None if the caller had set none to raise.
    traps: Traps | None = field(default=None, kw_only=True)
    verdict: ClassVar[tuple[bool, ...]] = ()  # The results that it adds if the call's conform.

    def infer(self, *operands: Operand) -> Sequence[Spec]:
        return [
            Spec(type_, tuple(None if at is None else operands[at] for at in shape))
            for type_, shape in zip(self.results, self.shapes, strict=True)
        ]

    def effects(self, *operands: Operand) -> Effects:
        stored = [operand for operand in operands if not isinstance(operand.type, Scalar)]
        writes = [operands[at] for at in self.writes]
        return Effects(stored, writes, shares=stored if self.views else [], raises=True)

    def invoke(self, *values: Any) -> tuple[Any, ...]:
        """Make the call, and hold each of its results to the recorded type."""
        return self.conformed(self.returned(values), values)

    def returned(self, values: Sequence[Any]) -> Any:
        with raising_only(self.traps) if self.quiet else nullcontext():
            return self.call.fill(values, {})

    def conformed(self, returned: Any, values: Sequence[Any]) -> tuple[Any, ...]:
        found = list(leaves(returned)) if self.results else []
        if len(found) != len(self.results):
            raise self._mismatch(f"{len(found)} values, not {len(self.results)}")
        results = zip(found, self.results, self.shapes, strict=True)
        return tuple(self._conform(*result, values) for result in results)

    def _conform(
        self, found: Any, type_: Scalar | Array, shape: Sequence[int | None], values: Sequence[Any]
    ) -> Any:
        """One result as the program expects it. A new array in another layout is copied."""
        if type(found) is int and type_ == INT and INT64_RANGE[0] <= found <= INT64_RANGE[1]:
            return found
        is_number = isinstance(found, int | float | complex | np.generic)
        array: Any = np.asarray(found) if is_number else found
        if (
            is_number != isinstance(type_, Scalar)
            or type(array).__name__ != "ndarray"
            or (array.dtype, array.ndim) != (type_.dtype, len(shape))
            or any(at is not None and values[at] != n for at, n in zip(shape, array.shape))
        ):
            raise self._mismatch(f"{_describe(found)}, not the recorded {type_.dtype}")
        if isinstance(type_, Scalar):
            return array.item()
        arguments = (value for value in values if type(value) is type(array))
        if not self.views and any(may_overlap(argument, array) for argument in arguments):
            raise self._mismatch("a view of an argument")
        if describes(type_, array):
            return array
        may_be_view = self.views or not array.size  # An empty view overlaps nothing.
        if not (may_be_view or self.keeps_layouts) and type_.packing == Packing.DENSE:
            copy = array.copy("C" if type_.c_contiguous else "F")
            if describes(type_, copy):
                return copy
        raise self._mismatch("an array with other strides or flags than the recorded ones")

    def _mismatch(self, what: str) -> SpeculationFailed:
        return SpeculationFailed(TypeError(f"in a compiled function, {self.call} returned {what}"))


class PureCall(HostCall):
    """A function on the allow list. It touches nothing but its operands."""

    name = "pure_call"


class LibraryCall(PureCall):
    """A numerical routine, such as BLAS, LAPACK, an FFT or a sort, that our library code names.

    It only reads its operands, and gives new arrays whose shapes are known beforehand.
    """

    name = "library_call"


class PythonCall(HostCall):
    """A call with side effects, such as `print`. It may keep the arrays it gets.

    With `views` it calls back into the user's own code, which may touch any array in its reach.
    """

    name = "python_call"

    def effects(self, *operands: Operand) -> Effects:
        kept = [*filter(is_array, operands)]
        effects = super().effects(*operands)._replace(keeps=kept, clobbers=self.views)
        return effects._replace(has_side_effects=True, runs_python=True)


class Draw(PythonCall):
    """A method of a random generator, whose class is named by `family`.

    The generator is the call's first argument. A back end may make the draw without Python.
    """

    name = "draw"
    family: str = "Generator"

    def effects(self, *operands: Operand) -> Effects:
        """No code of the user's runs, so it keeps no array and finds no outside state."""
        return HostCall.effects(self, *operands)._replace(has_side_effects=True, draws=True)


def _describe(found: Any) -> str:
    is_array_like = hasattr(found, "dtype") and hasattr(found, "shape")
    return type(found).__name__ + (f" of {found.dtype} {found.shape}" if is_array_like else "")


class StoreExternal(Op):
    """A deferred store to external state, such as an attribute: `store`, filled from the operands.

    Only the last one for each `slot` is made: on any exit, and before a `PythonCall`, in the
    order of the slots. Those in the slots from `AT_EXIT` down wait for the exit.
    """

    AT_EXIT: ClassVar[int] = -1
    name = "store_external"
    syntax = "store_external {store}{0: of }"
    slot: int
    store: ObjectRecipe

    def infer(self, *operands: Operand) -> Sequence[Spec]:
        return []

    def effects(self, *operands: Operand) -> Effects:
        stored = [operand for operand in operands if not isinstance(operand.type, Scalar)]
        return Effects(keeps=stored, has_side_effects=True)
