"""Records `vmap` as a loop whose iterations store their results in rows of their own.

The scheduler finds such a loop independent, and absorbs it into its kernels or threads it. Some are
batched first; see `batching/loops.py`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tostatic.program import integers, ops
from tostatic.program.ir import Affine, Operand, Region, Spec
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.recipes import message
from tostatic.program.types import Array, ListOf, c_order
from tostatic.program.values import TRUE, dtype_of, is_array
from tostatic.transpiler.record import current
from tostatic.transpiler.record.control.call_graph import SelfCall
from tostatic.transpiler.record.control.interrupts import record_users_loop
from tostatic.transpiler.record.control.throws import Throw
from tostatic.transpiler.record.core.errors import Unsupported
from tostatic.transpiler.record.numpy import arrays
from tostatic.transpiler.record.python.purity_trial import without_exits
from tostatic.transpiler.record.values.array import SymArray, numeric, without_subclass
from tostatic.transpiler.record.values.dicts import SymDict
from tostatic.transpiler.record.values.dispatch import (
    call,
    get_attribute,
    get_item,
    integer,
    specialized,
)
from tostatic.transpiler.record.values.lists import SymList
from tostatic.transpiler.record.values.numbers import is_number
from tostatic.transpiler.record.values.protocol import describe
from tostatic.transpiler.record.values.scalars import as_symbol, scalar
from tostatic.transpiler.record.view_casts.base import ViewCast
from ..batching.loops import batch_loop
from ..core.algebra import Arithmetic
from . import plain_mapping as plain
from .nesting import Axes, AxesError, Nesting, checked_axis
from .tracing import editing, recording_context
from .trees import SYMBOLIC, children, container


def _by_items(value: object) -> tuple[type, dict[Any, Any]] | None:
    """A list among the arguments is always a container, as it is in plain Python."""
    if isinstance(value, SymList):
        return list, dict(enumerate(value.items()))
    return children(value)


_ARGUMENTS = Nesting(_by_items, container)


def constant_axes(given: object) -> Axes:
    """The hashable form of axes that recorded code has made."""
    return _ARGUMENTS.axes(given, lambda axis: specialized(axis, "an axis of `vmap`"))


def _constants(axes: Any) -> Any:
    """The numbers in a compiled function's options are inputs until they are specialised."""
    if isinstance(axes, tuple):
        return tuple(map(_constants, axes))
    return axes if axes is None or isinstance(axes, str) else specialized(axes, "an axis")


@contextmanager
def _raising() -> Iterator[None]:
    try:
        yield
    except AxesError as error:
        current().reraise(ValueError(str(error)))


def record(function: object, in_axes: Any, out_axes: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    rec, given = current(), (args, container(dict, kwargs))
    with _raising():
        axes = plain.argument_axes(_constants(in_axes), len(args))
        count = _common_length(given, axes)
    rounds: dict[Region, _Rows] = {}  # The body is recorded until its types settle.
    outside = len(rec.scopes) - 1

    def step(index: Affine) -> Operand:
        def item(leaf: Any, axis: int) -> Any:
            return get_item(leaf, (*[slice(None)] * (axis % _rank(leaf)), scalar(index, True)))

        items, keywords = _ARGUMENTS.map_axes(item, given, axes, "in_axes")
        assert isinstance(keywords, SymDict)
        result = call(function, *items, **keywords.entries())
        with _raising():
            stored = _Rows(outside, count, index).store_all(result, _constants(out_axes))
        rounds[rec.scopes[outside + 1].region] = stored
        return TRUE

    with without_exits():
        record_users_loop(count, step)
    if not rounds:  # The function always raises, so only an empty loop gets here.
        rec.raises(ValueError, plain.NO_RESULTS)
    nodes = rec.scopes[-1].region.nodes
    loop = next(node for node in reversed(nodes) if isinstance(node.op, ops.Loop))
    # An enclosing loop's early round may get a stand-in for this loop, and is then discarded.
    kept = rounds.get(loop.body, [*rounds.values()][-1])
    # A `try` or a recursion around the loop has yet to rewrite these nodes.
    is_finished = not any(isinstance(node.op, Throw | SelfCall) for node in loop.body.walk())
    if loop.body in rounds and loop is nodes[-1] and is_finished and not rec.exact:
        with editing() as d:
            outputs = [each.rows for each in kept.outputs]
            if batch_loop(d, loop, outputs, recording_context(), rec.inputs.on_device):
                nodes.pop()
    return kept.finish(count)


def _rank(leaf: object) -> int:
    return int(get_attribute(leaf, "ndim")) if isinstance(leaf, SymArray | ViewCast) else 0


def _common_length(given: object, axes: Axes) -> Affine:
    rec, lengths = current(), list[Affine]()

    def measure(leaf: object, axis: int) -> None:
        axis = checked_axis(axis, _rank(leaf), "in_axes")
        lengths.append(integer(get_attribute(leaf, "shape")[axis]))
        pair = lengths[0], lengths[-1]
        rec.check_with_message(rec.equal(*pair), ValueError, plain.UNEQUAL_LENGTHS, *pair)

    _ARGUMENTS.map_axes(measure, given, axes, "in_axes")
    if not lengths:
        raise AxesError(plain.NOTHING_MAPPED)
    return lengths[0]


class _Output(NamedTuple):
    """Where one leaf of the results goes."""

    rows: Operand  # The result; or a list, if the iterations compute the lengths of their leaves.
    axis: int
    is_mapped: bool
    is_list: bool  # The leaf is a list of run-time length, whose items lie along the first axis.


class _Rows:
    """Stores the results of one iteration, in memory that it allocates before the loop."""

    def __init__(self, outside: int, count: Affine, index: Affine) -> None:
        self.rec, self.outside, self.count, self.index = current(), outside, count, index
        self.outputs: list[_Output] = []
        self.structure: Any = None  # With the position of its output for each leaf.

    def store_all(self, result: object, out_axes: Axes) -> "_Rows":
        def unmapped(part: object) -> Any:
            return SYMBOLIC.map(lambda x: x if x is None else self._store(x, None), part)

        found = SYMBOLIC.map_axes(self._store, result, out_axes, "out_axes", unmapped)
        self.structure = _Frozen.of(found)
        return self

    def _store(self, leaf: object, axis: int | None) -> int:
        rec, operand, is_list = self.rec, _operand_of(leaf), isinstance(leaf, SymList)
        shape, ndim = operand.shape, len(operand.shape)
        place = is_list + checked_axis(axis or 0, ndim + 1 - is_list, "out_axes")
        if rec.depth(*(n.resolved() for n in shape)) <= self.outside:
            type_ = Array(dtype_of(operand), c_order(ndim + 1))
            sizes = tuple(n.resolved() for n in (*shape[:place], self.count, *shape[place:]))
            rows = self._before_loop(ops.Empty(type_), sizes, Spec(type_, sizes))
            with editing() as d:
                _store_row(d, rows, place, self.index, operand)
        else:
            items = ListOf(Array(dtype_of(operand), c_order(ndim)))
            rows = self._before_loop(ops.NewList(items), (), Spec(items))
            rec.emit(ops.ListAppend(), rows, arrays.copy(operand, order="C"))
        self.outputs.append(_Output(rows, place, axis is not None, is_list))
        return len(self.outputs) - 1

    def _before_loop(self, op: ops.Empty | ops.NewList, sizes: Any, spec: Spec) -> Operand:
        return self.rec.append(op, sizes, [spec], depth=self.outside)[0]

    def finish(self, count: Affine) -> Any:
        return self.structure.build([_finished(output, count) for output in self.outputs])


class _Frozen(NamedTuple):
    """A structure that outlasts the round of the loop in which its containers were made."""

    cls: type | None
    content: Any

    @staticmethod
    def of(value: object) -> "_Frozen":
        if (found := children(value)) is None:
            return _Frozen(None, value)
        return _Frozen(found[0], {key: _Frozen.of(item) for key, item in found[1].items()})

    def build(self, leaves: list[Any]) -> Any:
        if self.cls is None:
            return None if self.content is None else leaves[self.content]
        return container(self.cls, {key: each.build(leaves) for key, each in self.content.items()})


def _operand_of(leaf: object) -> Operand:
    leaf = without_subclass(leaf)
    if arrays.is_number_union(leaf):
        leaf = call(np.result_type(*arrays.possible_dtypes(leaf)).type, leaf)
    if is_number(leaf):
        return as_symbol(leaf).operand
    samples = leaf.representatives() if isinstance(leaf, SymList) else [leaf]
    if not all(isinstance(each, SymArray) or is_number(each) for each in samples):
        hint = "return arrays and numbers, or tuples, lists, dicts or dataclasses of them"
        raise Unsupported(f"a mapped function returns {describe(samples[0])}", hint)
    is_stack = isinstance(leaf, SymList) and isinstance(samples[0], SymArray)
    dtype = as_symbol(samples[0]).dtype if is_number(samples[0]) else None
    found: Operand = (call(np.stack, leaf) if is_stack else arrays.as_array(leaf, dtype)).operand
    return found


def _row(d: Arithmetic, rows: Operand, axis: int, index: Affine) -> Operand:
    kept = [k for k in range(len(rows.shape)) if k != axis]
    starts = [index if k == axis else Affine(0) for k in range(len(rows.shape))]
    op = ops.View(len(kept), tuple(enumerate(kept)))
    return d.one(op, rows, *(rows.shape[k] for k in kept), *[Affine(1)] * len(kept), *starts)


def _store_row(d: Arithmetic, rows: Operand, axis: int, index: Affine, value: Operand) -> None:
    if is_array(value):
        d.store(_row(d, rows, axis, index), value)
    else:
        d.emit(ops.SetElement(), rows, value, index)


def _finished(output: _Output, count: Affine) -> Any:
    rows, axis = output.rows, output.axis
    with editing() as d:
        if not (is_array(rows) and output.is_mapped):
            has_rows = integers.at_least(d.builder, count, 1)
            d.builder.check(has_rows, message(ValueError, plain.NO_RESULTS))
        rows = rows if is_array(rows) else _stacked(d, rows, axis, count)
        rows = rows if output.is_mapped else _common_row(d, rows, axis)
    return call(list, SymArray(rows)) if output.is_list else numeric(rows)


def _stacked(d: Arithmetic, items: Operand, axis: int, count: Affine) -> Operand:
    shape = d.one(ops.ListGet(), items, Affine(0)).shape
    rows = d.empty((*shape[:axis], count, *shape[axis:]), dtype_of(items))

    def step(index: Affine) -> None:
        item = d.one(ops.ListGet(), items, index)
        tests = [integers.equal(d.builder, m, n) for m, n in zip(item.shape, shape, strict=True)]
        d.builder.check(d.builder.both(*tests), message(ValueError, plain.UNEQUAL_RESULTS))
        _store_row(d, rows, axis, index, d.resized(item, shape))

    d.repeat((count,), step)
    return rows


def _common_row(d: Arithmetic, rows: Operand, axis: int) -> Operand:
    """The first row, which all the others must equal."""
    first = _row(d, rows, axis, Affine(0))
    repeated = d.spread(first, rows.shape, [axis])
    same = d.map("equal", rows, repeated)
    if dtype_of(rows).kind in "fc":
        nans = d.map("logical_and", d.map("isnan", rows), d.map("isnan", repeated))
        same = d.map("logical_or", same, nans)
    holds = d.one(ops.Reduce.of("logical_and", same, range(len(rows.shape))), same, TRUE)
    d.builder.check(holds, message(ValueError, plain.VARYING_RESULT))
    return d.copy(first) if first.shape else d.one(ops.GetElement(), first)
