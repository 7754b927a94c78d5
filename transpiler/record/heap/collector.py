"""Emits the calls of the garbage collector, in loops that make containers and drop them.

The program counts the numbers that it adds to the heap. When there are enough, the head of such a
loop hands Python the references that are live there, and gets back the rows that are free.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from tostatic.program import integers
from tostatic.program.builder import Builder, Scope
from tostatic.program.editing import loops_in, nested_uses
from tostatic.program.ir import Affine, Node, Operand, Region, Value, as_affine, values_in
from tostatic.program.ops import GetElement, Loop, PureCall
from tostatic.program.ops.lists import ListAppend, ListGet, ListLength, ListPop, ListSet
from tostatic.program.program import Program
from tostatic.program.recipes import Call, Literal, Slot, make_tuple
from tostatic.program.types import INT, Array, ListOf
from tostatic.program.values import as_operand
from tostatic.transpiler.calltime.heap.collector import Collector
from tostatic.transpiler.calltime.heap.schemas import EXTENTS, Books
from ..core.recorder import current
from .pools import Pool, reach
from .storage import ADDED, ALLOWED, Storage

_ROWS = Array(INT.dtype, (0,))


def add_collections(program: Program, heap: Storage) -> None:
    """At the head of each loop that makes a container, other than in a loop inside it."""
    free = {made[0] for (_, key, _), made in heap.columns.items() if key is Books.FREE}
    if not any(_allocates(loop.body, free) for loop, _ in loops_in(program.body)):
        return
    for loop, live in list(_loops(program.body, set(), set(), heap.is_kept_outside)):
        if _allocates(loop.body, free):
            rest, loop.body.nodes = loop.body.nodes, []
            _emit_collection(loop, heap, _roots(heap, live))
            loop.body.nodes += rest


def _allocates(region: Region, free: set[Operand]) -> bool:
    return any(
        any(_allocates(arm, free) for arm in node.regions)
        or (isinstance(node.op, ListPop) and node.operands[0] in free)
        for node in region.nodes
        if not isinstance(node.op, Loop)
    )


def _loops(
    region: Region, outer: set[Value], after: set[Value], keeps_all: bool
) -> Iterator[tuple[Node, set[Value]]]:
    """Each loop, with the values that are live at its head. Those `after` outlive the region.

    A pending store holds references that the program may not use again. So it `keeps_all` then.
    """
    visible = outer.union(region.params, *(node.results for node in region.nodes))
    live = after.union(values_in(*region.results))
    for node in reversed(region.nodes):
        visible.difference_update(node.results)
        if isinstance(node.op, Loop):
            inside = {value for each in node.body.nodes for value in nested_uses(each)}
            across = visible & live.union(inside, values_in(*node.body.results))
            yield node, (visible if keeps_all else across).union(node.body.carried)
            yield from _loops(node.body, visible, across, keeps_all)
        else:
            for arm in node.regions:
                yield from _loops(arm, visible, live, keeps_all)
        live.update(nested_uses(node))


def _roots(heap: Storage, live: set[Value]) -> list[tuple[Pool | None, Operand]]:
    """The values that may hold references, each with its pool if that is known."""
    lists = [value for value in live if value.type == ListOf(INT)]
    numbers = [v for v in live if v.type == INT and (v in heap.references or heap.is_untyped)]
    return [
        (None if heap.is_untyped else heap.references.get(value), as_operand(value))
        for value in sorted([*lists, *numbers], key=lambda value: value.serial)
    ]


def _emit_collection(loop: Node, heap: Storage, roots: list[tuple[Pool | None, Operand]]) -> None:
    pools = reach(heap.plan.used)
    links, columns = [], []
    for pool in pools:
        for key in list(pool.layouts):
            if any(targets := pool.layouts[key].targets):
                found = [(t, c) for t, c in zip(targets, heap.field(pool, key)[1]) if t]
                links += [(pool, target) for target, _ in found]
                columns += [column for _, column in found]
    books = [heap.book(pool, Books.SIZES) for pool in pools]
    books += [heap.book(pool, key) for pool in pools if pool.cls is list for key in EXTENTS[:2]]
    operands = [current().inputs.object_at(heap.image), *(o for _, o in roots), *books, *columns]
    slots = map(Slot, range(len(operands)))
    image = next(slots)
    pairs = tuple(
        Call(make_tuple, (Literal(pool and pool.find()), next(slots))) for pool, _ in roots
    )
    groups = pairs, tuple(itertools.islice(slots, len(books))), tuple(slots)
    call = Call(Collector(pools, links), (image, *(Call(make_tuple, group) for group in groups)))
    op = PureCall(call, (INT, *[_ROWS] * len(pools)), ((), *[(None,)] * len(pools)))

    builder, tally = Builder(), heap.tally
    builder.scopes, builder.at = [Scope(loop.body)], loop.at
    added, allowed = (as_affine(builder.one(ListGet(), tally, k)) for k in (ADDED, ALLOWED))
    is_due = integers.at_least(builder, added, allowed)
    with builder.inside(Scope(Region())) as collecting:
        limit, *free = builder.emit(op, *operands)
        builder.emit(ListSet(), tally, ADDED, Affine(0))
        builder.emit(ListSet(), tally, ALLOWED, limit)
        for pool, rows in zip(pools, free, strict=True):
            if pool.has_new_rows:
                _refill(builder, heap.book(pool, Books.FREE), rows)
    builder.branch(is_due, collecting, Region())


def _refill(builder: Builder, free: Operand, rows: Operand) -> None:
    count = as_affine(builder.one(ListLength(), free))
    builder.repeat(count, lambda k: builder.emit(ListPop(), free, count - 1 - k))
    builder.repeat(
        rows.shape[0],
        lambda k: builder.emit(ListAppend(), free, builder.one(GetElement(), rows, k)),
    )
