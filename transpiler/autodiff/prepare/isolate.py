"""Copy-in: a differentiated region gets private copies of the outer arrays that it writes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tostatic.program.alias import AliasAnalysis
from tostatic.program.derivatives import zero
from tostatic.program.editing import (
    Editor,
    ValueMap,
    as_program,
    captures,
    previous,
    regions_in,
    replace_uses,
)
from tostatic.program.host_ops import PureCall
from tostatic.program.ir import Affine, NoDerivative, Operand, Region, Spec, Value, as_affine
from tostatic.program.ops import ListAppend, ListGet, NewList, Reduce, Reshape, View
from tostatic.program.program import Program
from tostatic.program.recipes import Call, Slot, message
from tostatic.program.types import INT, ListOf, Packing
from tostatic.program.values import TRUE, array_type, dtype_of, is_array
from tostatic.program.views import is_view
from ..core.algebra import Arithmetic


def isolate(builder: Editor, region: Region, outside: Surroundings) -> ValueMap:
    """Rewrite a region so that it writes none of its free variables. Give their replacements.

    The caller's arrays then stay unchanged, and `MemoryTimeline` may take the free variables not to
    overlap. Arrays that may share memory with a written one become views of one new buffer.
    """
    d, mapped = Arithmetic(builder), ValueMap()
    for items in captures(region):
        if isinstance(items.type, ListOf):
            with builder.inserting(region, None):
                replace_uses(region, {items: (copy := _copy_list(d, items))})
                mapped[items] = copy
    roots = AliasAnalysis(as_program(region)).written()
    arrays = [value for value in captures(region) if is_array(value)]
    written = [array for array in arrays if array in roots]
    strides_matter = any(isinstance(n.op, Reshape) and not is_view(n) for n in region.walk())
    for array in written:
        if array not in mapped:
            group = outside.overlapping(array, arrays)
            if len(group) > 1 or (strides_matter and array_type(array).packing != Packing.DENSE):
                mapped.update(zip(group, _copy_together(d, region, group), strict=True))
            else:
                mapped[array] = d.snapshot(array)
        if array.shape:  # An empty write has the entry guard test what overlaps the array.
            d.store(d.window(array, (Affine(0),) * len(array.shape)), zero(dtype_of(array)))
    replace_uses(region, {old: new for old, new in mapped.items() if is_array(old)})
    _watch_python(d, region, arrays)
    return mapped


def _watch_python(d: Arithmetic, region: Region, outer: Sequence[Value]) -> None:
    """Check at run time that calls of Python code write no array: no derivative could follow."""
    text = "Python code has changed an array of a function that is being differentiated"
    for home in list(regions_in(region)):
        for node in list(home.nodes):
            if not node.effects.clobbers:
                continue
            arrays = [each for each in dict.fromkeys([*node.operands, *outer]) if is_array(each)]
            d.builder.at = node.at
            with d.builder.inserting(home, previous(home, node)):
                copies = [*map(d.copy, arrays)]
            with d.builder.inserting(home, node):
                for old, new in zip(copies, arrays, strict=True):
                    nans = d.map("logical_and", d.map("isnan", old), d.map("isnan", new))
                    kept = d.map("logical_or", d.map("equal", old, new), nans)
                    every = Reduce.of("logical_and", kept, range(len(kept.shape)))
                    d.builder.check(d.one(every, kept, TRUE), message(RuntimeError, text))


def _copy_list(d: Arithmetic, items: Operand) -> Operand:
    assert isinstance(items.type, ListOf)
    copy = d.one(NewList(items.type))
    count = d.length(items)
    d.repeat((count,), lambda k: d.emit(ListAppend(), copy, d.snapshot(d.one(ListGet(), items, k))))
    return copy


class Surroundings:
    """Alias analysis of the code before a region. `regions` are open, so loops are unfinished."""

    def __init__(
        self, entry: Region, regions: Sequence[Region], overlapping: frozenset[tuple[int, int]]
    ) -> None:
        self.carried = tuple(param for region in regions for param in region.params)
        body = Region(self.carried, [node for region in regions for node in region.nodes])
        self.memory = AliasAnalysis(Program("", entry, body, overlapping=overlapping))

    def overlapping(self, array: Value, others: Sequence[Value]) -> list[Value]:
        """The array, and those `others` that may overlap it directly or through one another."""
        group = [array]
        for member in group:
            group += [o for o in others if o not in group and self._may_alias(member, o)]
        return group

    def _may_alias(self, a: Value, b: Value) -> bool:
        """An open loop's phi has no update yet, so it may alias any older array of its dtype."""
        pairs = itertools.product(self.memory.roots(a), self.memory.roots(b))
        newer = (max(pair, key=lambda root: root.serial) for pair in pairs)
        unsettled = dtype_of(a) == dtype_of(b) and any(root in self.carried for root in newer)
        return unsettled or self.memory.may_alias(a, b)


def _copy_together(d: Arithmetic, region: Region, arrays: Sequence[Value]) -> list[Operand]:
    """Copy arrays to views of one new buffer, with the same strides and overlaps.

    Only the run time knows those, so the program asks `layout` for them by a host call.
    """
    if len({dtype_of(array) for array in arrays}) > 1:
        raise NoDerivative("a write to an argument that overlaps one of another dtype")
    count = 1 + sum(1 + len(array.shape) for array in arrays)
    call = Call(layout, tuple(Slot(k) for k in range(len(arrays))))
    numbers = iter(d.emit(PureCall(call, (INT,) * count, ((),) * count), *arrays))
    buffer = d.empty((as_affine(next(numbers)),), dtype_of(arrays[0]))
    copies: list[Operand] = []
    for array in arrays:
        type_ = array_type(array)
        op = View(type_.ndim, tuple((axis, 0) for axis in range(type_.ndim)))
        operands = [buffer, *array.shape, *itertools.islice(numbers, type_.ndim + 1)]
        d.store(d.one(op, *operands), array)
        with d.builder.inserting(region, None):
            op = replace(op, read_only=not type_.writable)
            copies += d.builder.append(op, operands, [Spec(type_, array.shape)])
    return copies


def layout(*arrays: Any) -> list[int]:
    """Give the length of a buffer that can mimic the arrays, then the steps and start of each.

    The buffer is the union of the arrays' byte ranges, with the gaps between them closed.
    """
    size = arrays[0].itemsize
    spans = [np.lib.array_utils.byte_bounds(array) for array in arrays]
    total, end, shifts = 0, 0, {}
    for low, high in sorted(spans):
        total, end = total + max(high, end) - max(low, end), max(high, end)
        shifts[low, high] = total - end
    found = [total // size]
    for array, span in zip(arrays, spans, strict=True):
        offsets = [*array.strides, array.__array_interface__["data"][0] + shifts[span]]
        if any(offset % size for offset in offsets):
            raise ValueError("a gradient cannot follow arrays whose elements overlap in part")
        found += [offset // size for offset in offsets]
    return found
