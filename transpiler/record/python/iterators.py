"""The builtins and the functions of `itertools` that make iterators without a loop of their own."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tostatic.program import integers
from tostatic.program.ir import Affine, as_affine
from tostatic.program.ops.control import FOREVER
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import INT
from tostatic.transpiler.calltime.iterables import SHORT_LOOP
from tostatic.transpiler.calltime.markers import UNSET
from tostatic.transpiler.calltime.numbers import kind_of
from tostatic.transpiler.library.python import standard
from tostatic.transpiler.registry import primitive
from ..core.errors import Declined, Unsupported
from ..core.journal import Box, now
from ..core.recorder import Body, Stop, current
from ..values import indices
from ..values.cursor import Cursor
from ..values.dispatch import branch, call, indexed, inline, integer, truth
from ..values.instance import Instance
from ..values.items import Indexed, Producer
from ..values.iterator import Generator, OneShot, mapped
from ..values.lists import SymList
from ..values.long_tuples import LongTuple
from ..values.protocol import SymbolicValue, describe, symbolic
from ..values.ranges import SymRange, make_range, python_int
from ..values.scalars import may_be_promoted, scalar
from ..values.union import SymUnion


@primitive(iter)
def _iter(iterable: object, /) -> Cursor | Producer:
    if isinstance(iterable, Cursor):
        return iterable
    items = symbolic(iterable).iterate()
    return Cursor(items, iter, iterable) if isinstance(items, Indexed) else items


@primitive(next)
def _next(iterator: object, default: object = UNSET, /) -> Any:
    """The prelude has that of a generator."""

    def at_end() -> Any:
        return current().reraise(StopIteration()) if default is UNSET else default

    if isinstance(iterator, Instance) and iterator.defines("__next__") and default is UNSET:
        return iterator.call_special("__next__")
    if not isinstance(iterator, Cursor):
        raise Declined
    return iterator.advance(lambda item: item, at_end)


def _is_resumable(iterable: object) -> bool:
    return isinstance(iterable, Cursor) and iterable.is_resumable


@primitive(reversed)
def _reversed(sequence: object, /) -> Any:
    if isinstance(sequence, Instance):
        return sequence.call_special("__reversed__")
    if isinstance(sequence, OneShot | frozenset):
        raise Unsupported(f"{describe(sequence)} is reversed")
    items = indexed(sequence)

    def item(k: object) -> Any:
        return items.item(scalar(items.length - 1 - integer(k), True))

    return Cursor(items.rearranged(items.length, item), reversed, sequence)


@primitive(enumerate)
def _enumerate(iterable: object, start: object = 0) -> OneShot:
    items, first = symbolic(iterable).iterate(), python_int(start)
    if isinstance(items, Indexed):
        numbered = items.shifted(Affine(0), lambda k: (first + k, items.item(k)))
        return Cursor(numbered, enumerate, iterable, first)
    counter = Box(first, now())

    def number(item: object) -> tuple[Any, Any]:
        position = counter.get()
        current().journal.set(counter, position + 1)
        return position, item

    return mapped(number, items)


@dataclass(frozen=True, eq=False)
class _Rows(SymbolicValue):
    """It stands for all the arguments of `zip(*rows)`, whose number the data decide."""

    rows: SymList


def spread(function: object, rows: Any) -> Any:
    """What `zip(*rows)` unpacks."""
    own = symbolic(rows)
    if function is not zip or not (own.is_dynamic or own.is_array or isinstance(rows, OneShot)):
        return rows
    if own.is_array and (current().example(indexed(rows).length) or SHORT_LOOP) < SHORT_LOOP:
        return rows
    rows = call(list, rows)
    return (_Rows(rows),) if rows.is_dynamic else rows


def _transposed(rows: SymList) -> Cursor:
    rec, (row,) = current(), rows.representatives()
    rec.speculate(truth(rows), ValueError, "`zip(*rows)` is given no rows")
    is_static = isinstance(row, tuple)
    width = Affine(len(row)) if is_static else integer(inline(standard.shortest, rows))
    return Cursor(Indexed(width, lambda k: LongTuple(inline(standard.column, rows, k)), is_static))


@primitive(zip)
def _zip(*iterables: object, strict: object = False) -> Any:
    if iterables and isinstance(iterables[0], _Rows):
        if strict and not isinstance(iterables[0].rows.representatives()[0], tuple):
            raise Unsupported("a run-time number of rows is zipped strictly")
        return _transposed(iterables[0].rows)
    if any(map(_is_resumable, iterables)) and not strict:
        return _zip_by_steps([*map(_iter, iterables)])
    sources = [symbolic(iterable).iterate() for iterable in iterables]
    parts = [source for source in sources if isinstance(source, Indexed)]
    if len(parts) == len(sources):
        made_by = () if strict else (zip, *iterables)
        return Cursor(_abreast(parts, strict) if parts else indexed(()), *made_by)
    if strict or len(parts) < len(sources) - 1:
        raise Unsupported("several generators are zipped, or one strictly", "make them lists first")
    at = next(k for k, source in enumerate(sources) if isinstance(source, Producer))
    return _around(_abreast(parts[:at]), sources[at], _abreast(parts[at:]))


def _zip_by_steps(cursors: Sequence[Any]) -> Generator:
    """Each is advanced in its turn, as two of them may be one iterator."""
    if not all(isinstance(each, Cursor) for each in cursors):
        raise Unsupported("a generator is zipped with an iterator that is resumed")

    def run(body: Body, stop: Stop) -> None:
        rec, done = current(), Box(False, now())

        def pull(*row: object) -> object:
            if len(row) == len(cursors):
                return body(row)
            return cursors[len(row)].advance(
                partial(pull, *row), partial(rec.journal.set, done, True)
            )

        def ends() -> Any:
            return branch(done.get(), lambda: True, stop or bool)

        rec.for_each(cursors[0].steps_left(), lambda _: pull(), ends)

    return Generator(run)


def _abreast(parts: Sequence[Indexed], strict: object = False) -> Indexed:
    rec, length = current(), parts[0].length if parts else FOREVER
    for part in parts[1:]:
        if strict and not rec.prove_or_guard_equal(length, part.length):
            rec.speculate(
                integers.equal(rec, length, part.length),
                ValueError,
                "zip() arguments differ in length",
            )
        length = (
            length
            if rec.prove_or_guard_equal(length, part.length)
            else indices.least(length, part.length)
        )
    static = any(part.static for part in parts)
    if static:
        rec.specialize(length)
    containers = [each for part in parts for each in part.containers]
    return Indexed(length, lambda k: tuple(part.item(k) for part in parts), static, containers)


def _around(before: Indexed, generator: object, after: Indexed) -> Generator:
    """A `zip` with one generator, which is advanced only once the parts before it have an item."""

    def run_all(body: Body, stop: Stop) -> None:
        rec, position, head = current(), Box(0, now()), Box(UNSET, now())

        def has_item(rows: Indexed) -> Any:
            return position.get() < scalar(rows.length, True)

        def advance() -> bool:
            rec.journal.set(head, before.item(position.get()))
            return False

        def give(item: object) -> Any:
            body((*head.get(), item, *after.item(position.get())))
            rec.journal.set(position, position.get() + 1)
            return branch(stop and stop(), lambda: True, is_exhausted)

        def is_exhausted() -> Any:
            return branch(has_item(before), advance, lambda: True)

        def take(item: object) -> None:
            rec.journal.set(done, branch(has_item(after), lambda: give(item), lambda: True))

        done = Box(is_exhausted(), now())
        branch(done.get(), lambda: None, lambda: rec.for_each(generator, take, done.get))
        before.require_same_lengths()
        after.require_same_lengths()

    return Generator(run_all)


@primitive(itertools.islice)
def _islice(iterable: object, first: object, stop: object = ..., /) -> Cursor:
    """Of a sequence. The prelude has that of a generator."""
    if isinstance(iterable, Generator | Instance | SymUnion) or _is_resumable(iterable):
        raise Declined
    rec, items = current(), indexed(iterable)
    start, stop = (0, first) if stop is ... else (0 if first is None else first, stop)
    ends = [integer(start), FOREVER if stop is None else integer(stop)]
    rec.check_with_message(
        rec.both(*(rec.at_least(end, 0) for end in ends)), ValueError, "negative index"
    )
    part = items.shifted(ends[0], lambda k: items.item(scalar(ends[0] + integer(k), True)))
    if stop is not None:
        part = part.rearranged(indices.least(items.length, ends[1]) - ends[0], part.item)
    return Cursor(part, itertools.islice, iterable, start, stop)


@primitive(itertools.product)
def _product(*iterables: object, repeat: int = 1) -> Generator:
    fixed = (SymRange, tuple, str)  # The others are read at once, as they may change.
    pools = [it if isinstance(it, fixed) else call(list, it) for it in iterables] * repeat

    def nest(chosen: tuple[Any, ...], body: Body, stop: Stop) -> None:
        if len(chosen) == len(pools):
            body(chosen)
        else:
            current().for_each(
                pools[len(chosen)], lambda item: nest((*chosen, item), body, stop), stop
            )

    return Generator(lambda body, stop: nest((), body, stop))


@primitive(np.ndindex)
def _ndindex(*shape: object) -> Generator:
    sizes = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    ranges = [make_range(size) for size in sizes]
    count = math.prod(integer(each.stop).known or 1 for each in ranges)
    for each in ranges:
        each.rolled = count > SHORT_LOOP and current().frames.in_library
    return _product(*ranges)


@primitive(itertools.count)
def _count(start: object = 0, step: object = 1) -> Cursor:
    """Of Python's integers. Other numbers round or wrap as they are added, as in the prelude."""
    if not all(kind_of(n) == (INT.dtype, True) and not may_be_promoted(n) for n in (start, step)):
        raise Declined
    return Cursor(Indexed(FOREVER, lambda k: start + k * step), itertools.count, start, step)


@primitive(itertools.cycle)
def _cycle(iterable: object, /) -> Cursor:
    """Python copies each item when it first passes, so the sequence must not change."""
    if not isinstance(iterable, tuple | str | SymRange | SymList):
        raise Unsupported(f"{describe(iterable)} is cycled through", "make it a tuple")
    rec, items, made = current(), indexed(iterable), now()

    def item(k: object) -> Any:
        if isinstance(iterable, SymList) and iterable.changed_at > made:
            raise Unsupported("a list is changed while it is cycled through", "make it a tuple")
        return items.item(scalar(integers.remainder(rec, integer(k), items.length), True))

    is_filled = integers.at_least(rec, items.length, 1)
    length = as_affine(rec.select(is_filled, Affine(2**62), Affine(0)))
    return Cursor(Indexed(FOREVER if length.known else length, item), itertools.cycle, iterable)
