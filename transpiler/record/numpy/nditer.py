"""`np.nditer` over single elements, without buffering. Each element is a 0-d view."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tostatic.program import bounds, integers
from tostatic.program.ir import Affine, Operand, Shape, Value, as_affine
from tostatic.program.ops import Bitcast, Empty, Reinterpret, View
from tostatic.program.types import Array, Packing, c_order
from tostatic.program.values import array_type
from tostatic.transpiler.calltime.guards.arrays import rising_axes
from tostatic.transpiler.calltime.guards.predicates import Equals
from tostatic.transpiler.calltime.guards.sources import Derived
from tostatic.transpiler.registry import primitive
from ..core.errors import Declined, Unsupported
from ..core.journal import Box, now
from ..core.recorder import Body, Stop, current
from ..values.array import SymArray
from ..values.bound import Bound
from ..values.dispatch import branch, get_item, integer, is_sequence, items_of, set_item, truth
from ..values.items import Producer
from ..values.proxy import Proxy
from ..values.ranges import make_range
from ..values.scalars import as_bool, integers_of, scalar
from . import alignment, arrays, contiguity, indexing, views

_FLAGS = {"multi_index", "c_index", "f_index", "zerosize_ok", "refs_ok"}
_ACCESS = {"readonly": False, "readwrite": True, "writeonly": True}  # Whether it is written.


class SymNditer(Proxy, Producer):
    """Its place is a count of steps along each axis, and a count of the elements passed."""

    what = "`nditer`"

    def __init__(
        self, operands: Sequence[SymArray], written: Sequence[bool], shape: Shape, flags: set[str]
    ) -> None:
        self.operands, self.written, self.shape, self.flags = operands, written, shape, flags
        self.axes, self.reversed = c_order(len(shape)), set[int]()  # From the slowest axis on.
        self.size = scalar(integers.element_count(current(), shape), True)
        self.steps, self.passed = Box((0,) * len(shape), now()), Box(0, now())
        self.is_new, self.is_open = Box(True, now()), Box(True, now())

    def python_types(self) -> set[type]:
        return {np.nditer}

    def require_open(self) -> None:
        current().check_with_message(truth(self.is_open.get()), ValueError, "Iterator is invalid")

    def _position(self) -> list[Affine]:
        rec, steps = current(), map(integer, self.steps.get())
        self.require_open()
        inside = truth(self.passed.get() < self.size)
        rec.check_with_message(inside, ValueError, "Iterator is past the end")
        return [
            self.shape[axis] - 1 - step if axis in self.reversed else step
            for axis, step in enumerate(steps)
        ]

    def _elements(self, at: Sequence[Affine]) -> tuple[SymArray, ...]:
        whole = (views.stretched(each.operand, self.shape) for each in self.operands)
        return tuple(
            SymArray(views.view(array, (), (), at, read_only=not is_written))
            for array, is_written in zip(whole, self.written, strict=True)
        )

    def _value(self, at: Sequence[Affine]) -> Any:
        elements = self._elements(at)
        return elements if len(elements) > 1 else elements[0]

    def _index(self) -> Any:
        index = 0
        axes = zip(integers_of(self._position()), integers_of(self.shape), strict=True)
        for position, length in [*axes][:: -1 if "f_index" in self.flags else 1]:
            index = index * length + position
        return index

    def getitem(self, key: object) -> Any:
        return get_item(self._elements(self._position()), scalar(integer(key), True))

    def setitem(self, key: object, value: object) -> None:
        element = self.getitem(key)
        if not isinstance(element, SymArray) or not element.type.writable:
            super().setitem(key, value)
        set_item(element, ..., value)

    def getattr(self, name: str) -> Any:
        if name in _METHODS:
            return Bound(_METHODS[name], (self,))
        if name == "multi_index" and name in self.flags:
            return integers_of(self._position())
        if name == "index" and self.flags & {"c_index", "f_index"}:
            return self._index()
        if name == "value":
            return self._value(self._position())
        if name == "finished":
            return self.is_open.get() & (self.passed.get() >= self.size)
        if name == "iterindex":
            self._position()
            return self.passed.get()
        self.require_open()
        fixed = {"operands": tuple(self.operands), "itersize": self.size, "nop": len(self.operands)}
        return fixed[name] if name in fixed else super().getattr(name)

    def length(self) -> Any:
        return self.is_open.get() * len(self.operands)

    def iterate(self) -> Producer:
        return self

    def produce(self, body: Body, stop: Stop) -> None:
        """A nest of loops, one for each axis."""
        rec, journal = current(), current().journal
        if self.is_new.get() is not True or self.is_open.get() is not True:
            raise Unsupported("a loop resumes an `nditer`", "call its `reset` first")
        journal.set(self.is_new, False)

        def nest(steps: dict[int, Any], passed: Any) -> None:
            if len(steps) < len(self.axes):
                axis = self.axes[len(steps)]
                length = scalar(self.shape[axis], True)
                return rec.for_each(
                    make_range(length), lambda k: nest(steps | {axis: k}, passed * length + k), stop
                )
            journal.set(self.steps, tuple(steps[axis] for axis in sorted(steps)))
            journal.set(self.passed, passed)
            rec.scopes[-1].memo[truth(passed < self.size)] = True
            body(self._value(self._position()))
            if self.passed.get() is not passed:
                raise Unsupported("an `nditer` is moved inside its own loop")

        nest({}, 0)
        branch(stop and stop(), lambda: None, lambda: journal.set(self.passed, self.size))


@primitive()
def _iternext(iterator: SymNditer) -> Any:
    rec, steps, carry = current(), [*iterator.steps.get()], True
    for axis in reversed(iterator.axes):
        moved = integer(steps[axis]) + integer(carry)
        wraps = integers.at_least(rec, moved, iterator.shape[axis])
        steps[axis], carry = scalar(rec.select(wraps, Affine(0), moved), True), as_bool(wraps)
    passed = iterator.passed.get() + 1
    rec.journal.set(iterator.steps, tuple(steps))
    rec.journal.set(iterator.passed, passed)
    rec.journal.set(iterator.is_new, False)
    return iterator.is_open.get() & (passed < iterator.size)


@primitive()
def _reset(iterator: SymNditer) -> None:
    iterator.require_open()
    current().journal.set(iterator.steps, (0,) * len(iterator.shape))
    current().journal.set(iterator.passed, 0)
    current().journal.set(iterator.is_new, True)


@primitive()
def _enter(iterator: SymNditer) -> SymNditer:
    text = "operation on non-initialized iterator"
    current().check_with_message(truth(iterator.is_open.get()), RuntimeError, text)
    return iterator


@primitive()
def _close(iterator: SymNditer, *error: object) -> None:
    current().journal.set(iterator.is_open, False)


_METHODS = {"iternext": _iternext, "reset": _reset, "close": _close}
_METHODS |= {"__enter__": _enter, "__exit__": _close}


def _direction(array: Operand, axis: int) -> int:
    """The sign of a stride that is not zero."""
    rec, node = current(), array.node if isinstance(array, Value) else None
    if array_type(array).packing == Packing.DENSE:
        return 1
    if node is not None and isinstance(node.op, Reinterpret | Bitcast):
        is_regrouped = isinstance(node.op, Bitcast) and axis == len(array.shape) - 1
        return 1 if is_regrouped else _direction(node.operands[0], axis)
    if node is not None and isinstance(node.op, View):
        steps = node.op.window([*map(as_affine, node.operands[1:])]).steps
        links = [(to, step) for (at, to), step in zip(node.op.links, steps) if at == axis]
        for sign in (1, -1) if len(links) == 1 else ():
            if bounds.nonnegative(links[0][1] * sign - 1):
                return sign * _direction(node.operands[0], links[0][0])
    if array in rec.inputs.arrays:
        source, real = rec.inputs.arrays[array]
        rec.guards.require(Derived(rising_axes, (source,)), Equals(rising_axes(real)))
        if sign := rising_axes(real)[axis]:
            return sign
    contiguity.refuse_unknown_layout('give the order as "C" or "F"')


def _reversed_axes(given: Sequence[SymArray], shape: Shape) -> set[int]:
    """In the order "K", NumPy walks backwards along an axis on which no operand moves forwards."""
    found = set()
    for axis, length in enumerate(shape):
        own = [(each, axis - len(shape) + each.ndim) for each in given]
        moving = [(a, k) for a, k in own if k >= 0 and not a.shape[k].same(1)]
        forwards = [a.shape[k] for a, k in moving if _direction(a.operand, k) > 0]
        if forwards and len(forwards) < len(moving) and not any(map(length.same, forwards)):
            contiguity.refuse_unknown_layout('give the order as "C" or "F"')
        if moving and not forwards:
            found.add(axis)
    return found


def _names(flags: object) -> set[str]:
    if flags is None:
        return set()
    if not is_sequence(flags) or not all(isinstance(name, str) for name in items_of(flags)):
        raise Declined
    return {*items_of(flags)}


def _are_written(operands: Sequence[object], op_flags: object) -> list[bool]:
    if op_flags is None:
        return [each is None for each in operands]
    rows = items_of(op_flags) if is_sequence(op_flags) else ()
    rows = rows if rows and is_sequence(rows[0]) else [op_flags] * len(operands)
    if len(rows) != len(operands):
        raise Declined
    written = []
    for operand, names in zip(operands, map(_names, rows), strict=True):
        further = {"allocate"} if operand is None else set()
        access = next(iter(names - further), "")
        if (
            names != {access, *further}
            or access not in _ACCESS
            or (further and not _ACCESS[access])
        ):
            raise Declined
        written.append(_ACCESS[access])
    return written


@primitive(np.nditer)
def _nditer(op: object, flags: object = None, op_flags: object = None, *, order: str = "K") -> Any:
    rec, names = current(), _names(flags)
    listed = items_of(op) if is_sequence(op) else [op]
    written = _are_written(listed, op_flags)
    operands = [None if each is None else arrays.as_array(each) for each in listed]
    given = [each for each in operands if each is not None]
    are_arrays = given and all(isinstance(each, SymArray) for each in given)
    is_copy = any(w and a is not b for w, a, b in zip(written, listed, operands, strict=True))
    has_two_indices = names >= {"c_index", "f_index"}
    if (
        not (are_arrays and names <= _FLAGS and order in ("C", "F", "K"))
        or is_copy
        or has_two_indices
    ):
        raise Declined
    shape = views.broadcast_shapes([each.shape for each in given])
    for each in (a for a, w in zip(operands, written, strict=True) if w and a is not None):
        indexing.require_writable(each, "operand array with iterator write flag set is read-only")
        if each.ndim != len(shape):
            raise Declined
        whole = rec.both(*map(rec.equal, each.shape, shape))
        rec.check_with_message(whole, ValueError, "non-broadcastable output operand")
    if "zerosize_ok" not in names:
        filled = rec.both(*(rec.at_least(length, 1) for length in shape))
        rec.check_with_message(
            filled, ValueError, "Iteration of zero-sized operands is not enabled"
        )
    read = [a.dtype for a, w in zip(operands, written, strict=True) if a is not None and not w]
    if len(given) < len(operands) and len(read) < len(given):
        raise Declined  # The dtype of a new operand goes by which of the others are read.
    new = views.result_type(np.result_type(*read or [bool]), shape, given)
    axes = new.order if order == "K" else c_order(len(shape))[:: 1 if order == "C" else -1]
    for each in given if order == "K" else ():
        alignment.require_original(each.operand)
    if order == "K" and not new.certain:
        contiguity.refuse_unknown_layout('give the order as "C" or "F"')
    allocate = Empty(Array(new.dtype, axes))
    complete = [SymArray(rec.one(allocate, *shape)) if a is None else a for a in operands]
    iterator = SymNditer(complete, written, shape, names)
    iterator.axes = axes
    if order == "K" and len(given) == len(operands):
        iterator.reversed = _reversed_axes(given, shape)
    return iterator
