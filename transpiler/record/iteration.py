"""Iteration. Sequences are indexed by a loop; generators push their items into its body."""

from __future__ import annotations

import enum
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tostatic.program import bounds, integers
from tostatic.program.ir import Affine, Operand, as_affine
from tostatic.program.ops.control import FOREVER
from tostatic.program.types import INT
from tostatic.program.values import TRUE
from ..library import intrinsics
from . import access, calls, containers, control, indexing, keys, mixed, numbers, objects, operators
from .context import current, give_up, primitive
from .state import UNSET, Box, now
from .symbols import SymArray, Symbolic, SymUnion, describe, is_number, kind_of, scalar

Body = Callable[[Any], Any]
Stop = Callable[[], Any] | None

_UNROLLED = 32  # The most passes that a constant range is unrolled to, where it is at all.


@dataclass(eq=False, repr=False)
class Range(Symbolic):
    what = "range"
    start: Any
    stop: Any
    step: Any
    rolled: bool = False


class OneShot(Symbolic):
    """An iterator. It can be consumed once, and not in a loop that it was made before."""

    what = "iterator"

    def __init__(self) -> None:
        self.scopes, self.consumed = list(current().scopes), False

    def consume(self) -> None:
        loops = [scope for scope in current().scopes if scope.loop]
        if self.consumed or not all(scope in self.scopes for scope in loops):
            give_up(
                "an iterator is resumed after a first use", "make it a list, or loop over it once"
            )
        self.consumed = True


@dataclass(eq=False)
class Indexed:
    """Items by position. `static` ones differ in type, so their loop is always unrolled."""

    length: Affine  # Not positive if there are none.
    item: Callable[[Any], Any]
    static: bool = False
    lists: list[containers.Mutable] = field(default_factory=list)  # These must keep their length.
    rolled: bool = False
    made: int = field(default_factory=now)


class IndexedIterator(OneShot):
    def __init__(self, items: Indexed) -> None:
        super().__init__()
        self.items = items


class Pushed(OneShot):
    """`run(body, stop)` calls `body` on each item until `stop()` is true."""

    def __init__(self, run: Callable[[Body, Stop], None]) -> None:
        super().__init__()
        self.run = run


def _arithmetic(start: Affine, step: Affine, count: Affine, rolled: bool = False) -> Indexed:
    def item(k: Any) -> Any:
        return scalar(start + integers.multiply(current(), keys.integer(k), step), True)

    return Indexed(count, item, rolled=rolled)


def _range_items(steps: Range) -> Indexed:
    rec = current()
    start, step = keys.integer(steps.start), keys.integer(steps.step)
    distance = keys.integer(numbers.python_binary("subtract", steps.stop, steps.start))
    if bounds.nonnegative(step - 1) or bounds.nonnegative(-step - 1):
        sign = 1 if bounds.nonnegative(step - 1) else -1
        return _arithmetic(
            start, step, keys.steps_within(distance * sign, step * sign), steps.rolled
        )
    counts = keys.steps_within(distance, step), keys.steps_within(-distance, -step)
    return _arithmetic(start, step, as_affine(rec.select(integers.at_least(rec, step, 1), *counts)))


def indexed(value: Any) -> Indexed:
    found = _source(value)
    return found if isinstance(found, Indexed) else indexed(calls.call(list, found))


def _source(value: Any) -> Indexed | Pushed:
    rec = current()
    if isinstance(value, IndexedIterator):
        value.consume()
        return value.items
    if isinstance(value, Pushed):
        return value
    if isinstance(value, Range):
        return _range_items(value)
    if isinstance(value, SymArray) and value.ndim:
        return Indexed(value.shape[0], lambda k: indexing.read(value, k))
    if isinstance(value, objects.Flat):
        array = value.array
        value.iterator.consume()
        if array.ndim < 2:
            return _source(array if array.ndim else calls.call(np.ravel, array))
        count = integers.element_count(rec, array.shape)
        return Indexed(count, lambda k: access.get_item(value, k))
    if isinstance(value, containers.SymList):
        return Indexed(keys.integer(value.length()), value.get, not value.is_dynamic, [value])
    if isinstance(value, containers.SymDict):
        return replace(indexed(tuple(value.entries())), lists=[value])
    if isinstance(value, containers.DictView):
        names, table = tuple(value.table.entries()), value.table
        item = lambda k: value.row(names[k], table.get(names[k]))  # noqa: E731
        return Indexed(Affine(len(names)), item, True, [table])
    if isinstance(value, containers.Instance):
        return _source(objects.call_special(value, "__iter__"))
    if isinstance(value, SymUnion):
        return _either(value)
    if isinstance(value, str) and len(value) > _UNROLLED:
        return Indexed(Affine(len(value)), lambda k: access.get_item(value, k))
    if isinstance(value, tuple | list | str | frozenset | enum.EnumType):
        items = tuple(value)
        return Indexed(Affine(len(items)), lambda k: access.get_item(items, k), static=True)
    if value is None or isinstance(value, SymArray) or is_number(value):
        rec.raises(TypeError, f"{describe(value)} is not iterable")
    give_up(f"{describe(value)} is iterated over", "loop over a range, an array, a list or a tuple")


def _either(choice: SymUnion) -> Indexed | Pushed:
    """The items of whichever sequence the choice holds."""
    held = choice.alternatives.values()
    if not all(
        one is None or isinstance(one, containers.SymList | SymArray | tuple) for one in held
    ):
        return _each_alternative(choice)
    length = control.split(choice, lambda one: scalar(indexed(one).length, True))
    return Indexed(
        keys.integer(length),
        lambda k: control.split(choice, lambda one: indexed(one).item(k)),
        lists=[one for one in held if isinstance(one, containers.SymList)],
    )


def _each_alternative(choice: SymUnion) -> Pushed:
    return Pushed(lambda body, stop: control.split(choice, lambda one: run(one, body, stop)))


def length_of(value: Any) -> Affine:
    return integers.maximum(current(), indexed(value).length, Affine(0))


def items_of(value: Any) -> Sequence[Any]:
    """All the items, whose number has to be known while recording."""
    if isinstance(value, tuple | list):
        return value
    items = indexed(value)
    current().could_retry = True
    count = keys.pinned(scalar(items.length, True), "the number of these items")
    return [items.item(k) for k in range(count)]


def run(iterable: Any, body: Body, stop: Stop = None, eager: bool = False) -> None:
    """A `for` loop. With `eager` a short constant range is unrolled."""
    rec = current()
    items = _each_alternative(iterable) if isinstance(iterable, SymUnion) else _source(iterable)
    if isinstance(items, Pushed):
        items.consume()
        return items.run(body, stop)
    count = items.length.known
    short = rec.example(items.length) is not None and rec.example(items.length) <= _UNROLLED
    if short and rec.hints.unroll and not items.rolled:
        count = rec.specialize(items.length)
    rec.could_retry |= short
    unrolls = short and (eager or rec.hints.unroll or rec.in_library()) and not items.rolled
    if count is not None and (items.static or unrolls or count <= 0):
        for k in range(count):
            control.branch(k and stop and stop(), lambda: None, lambda k=k: _pass(items, body, k))  # type: ignore[misc]
    elif rec.peels_loop() and control.decide(integers.at_least(rec, items.length, 1)):
        _pass(items, body, 0)
        control.branch(stop and stop(), lambda: None, lambda: _loop(items, body, stop, 1))
    else:
        _loop(items, body, stop, 0)
    _require_same_lengths(items)


def _loop(items: Indexed, body: Body, stop: Stop, first: int) -> None:
    def step(index: Affine) -> Operand:
        _pass(items, body, scalar(index + first, True))
        return current().negate(operators.truth(stop())) if stop else TRUE

    control.loop(items.length - first, step, may_break=stop is not None)


def _require_same_lengths(items: Indexed) -> None:
    if any(source.resized_at > items.made for source in items.lists):
        give_up(
            "a list or a dict changes its length while it is iterated over", "use a `while` loop"
        )


def _pass(items: Indexed, body: Body, position: Any) -> None:
    body(items.item(position))


def run_while(test: Callable[[], Any], body: Callable[[], Any]) -> None:
    rec = current()
    for _ in range(_UNROLLED if rec.hints.unroll or rec.in_library() else rec.peels_loop()):
        if control.foresee(test) is None:
            break
        if not control.decide(operators.truth(test())):
            return
        body()
    rec.could_retry = True

    def once() -> bool:
        body()
        return True

    control.loop(FOREVER, lambda _: operators.truth(control.branch(test(), once, lambda: False)))


def mapped(function: Callable[[Any], Any], iterable: Any) -> Pushed:
    return Pushed(lambda body, stop: run(iterable, lambda item: body(function(item)), stop, True))


def _python_int(value: Any) -> Any:
    return value if type(value) is int else scalar(keys.integer(value), True)


@primitive(range)
def make_range(first: Any, stop: Any = None, step: Any = 1, /) -> Range:
    ends = map(_python_int, (0, first) if stop is None else (first, stop))
    text = "range() arg 3 must not be zero"
    current().check_with_message(numbers.nonzero(keys.integer(step)), ValueError, text)
    return Range(next(ends), next(ends), _python_int(step))


@primitive(intrinsics.counted)
def _counted(start: Any, stop: Any) -> Range:
    return Range(_python_int(start), _python_int(stop), 1, rolled=True)


@primitive(iter)
def _iter(iterable: Any, /) -> OneShot:
    items = _source(iterable)
    return items if isinstance(items, Pushed) else IndexedIterator(items)


@primitive(reversed)
def _reversed(sequence: Any, /) -> Any:
    if isinstance(sequence, containers.Instance):
        return objects.call_special(sequence, "__reversed__")
    if isinstance(sequence, OneShot):
        give_up(f"{describe(sequence)} is reversed")
    items = indexed(sequence)

    def item(k: Any) -> Any:
        return items.item(scalar(items.length - 1 - keys.integer(k), True))

    return IndexedIterator(Indexed(items.length, item, items.static, items.lists, items.rolled))


@primitive(enumerate)
def _enumerate(iterable: Any, start: Any = 0) -> OneShot:
    items, first = _source(iterable), _python_int(start)
    if isinstance(items, Indexed):
        pair = lambda k: (first + k, items.item(k))  # noqa: E731
        return IndexedIterator(Indexed(items.length, pair, items.static, items.lists, items.rolled))
    counter = Box(first, now())

    def number(item: Any) -> tuple[Any, Any]:
        position = counter.get()
        current().journal.set(counter, position + 1)
        return position, item

    return mapped(number, items)


@primitive(zip)
def _zip(*iterables: Any, strict: Any = False) -> Any:
    sources = [_source(iterable) for iterable in iterables]
    parts = [source for source in sources if isinstance(source, Indexed)]
    if len(parts) == len(sources):
        return IndexedIterator(_abreast(parts, strict) if parts else indexed(()))
    if strict or len(parts) < len(sources) - 1:
        give_up("several generators are zipped, or one strictly", "make them lists first")
    at = next(k for k, source in enumerate(sources) if isinstance(source, Pushed))
    return _around(_abreast(parts[:at]), sources[at], _abreast(parts[at:]))


def _abreast(parts: Sequence[Indexed], strict: Any = False) -> Indexed:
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
            else keys.least(length, part.length)
        )
    static = any(part.static for part in parts)
    if static:
        rec.specialize(length)
    lists = [source for part in parts for source in part.lists]
    row = lambda k: tuple(part.item(k) for part in parts)  # noqa: E731
    return Indexed(length, row, static, lists)


def _around(before: Indexed, generator: Any, after: Indexed) -> Pushed:
    """A `zip` with one generator, which is advanced only once the parts before it have an item."""

    def run_all(body: Body, stop: Stop) -> None:
        rec, position, head = current(), Box(0, now()), Box(UNSET, now())

        def has_item(rows: Indexed) -> Any:
            return position.get() < scalar(rows.length, True)

        def advance() -> bool:
            rec.journal.set(head, before.item(position.get()))
            return False

        def give(item: Any) -> Any:
            body((*head.get(), item, *after.item(position.get())))
            rec.journal.set(position, position.get() + 1)
            return control.branch(stop and stop(), lambda: True, is_exhausted)

        def is_exhausted() -> Any:
            return control.branch(has_item(before), advance, lambda: True)

        def take(item: Any) -> None:
            rec.journal.set(done, control.branch(has_item(after), lambda: give(item), lambda: True))

        done = Box(is_exhausted(), now())
        control.branch(done.get(), lambda: None, lambda: run(generator, take, done.get))
        _require_same_lengths(before)
        _require_same_lengths(after)

    return Pushed(run_all)


@primitive(itertools.islice)
def _islice(iterable: Any, first: Any, stop: Any = ..., /) -> IndexedIterator:
    """Of a sequence. The prelude has that of a generator."""
    if isinstance(iterable, Pushed | containers.Instance | SymUnion):
        raise NotImplementedError
    rec, items = current(), indexed(iterable)
    start, stop = (0, first) if stop is ... else (0 if first is None else first, stop)
    ends = [keys.integer(start), FOREVER if stop is None else keys.integer(stop)]
    rec.check_with_message(
        rec.both(*(rec.at_least(end, 0) for end in ends)), ValueError, "negative index"
    )
    length = (items.length if stop is None else keys.least(items.length, ends[1])) - ends[0]
    item = lambda k: items.item(scalar(ends[0] + keys.integer(k), True))  # noqa: E731
    return IndexedIterator(Indexed(length, item, items.static, items.lists, items.rolled))


@primitive(itertools.product)
def _product(*iterables: Any, repeat: int = 1) -> Pushed:
    fixed = (Range, tuple, str)  # The others are read at once, as they may change.
    pools = [it if isinstance(it, fixed) else calls.call(list, it) for it in iterables] * repeat

    def nest(chosen: tuple[Any, ...], body: Body, stop: Stop) -> None:
        if len(chosen) == len(pools):
            body(chosen)
        else:
            run(pools[len(chosen)], lambda item: nest((*chosen, item), body, stop), stop)

    return Pushed(lambda body, stop: nest((), body, stop))


@primitive(np.ndindex)
def _ndindex(*shape: Any) -> Pushed:
    sizes = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    ranges = [make_range(size) for size in sizes]
    count = math.prod(keys.integer(each.stop).known or 1 for each in ranges)
    for each in ranges:
        each.rolled = count > _UNROLLED and current().in_library()
    return _product(*ranges)


@primitive(itertools.count)
def _count(start: Any = 0, step: Any = 1) -> IndexedIterator:
    """Of Python's integers. Other numbers round or wrap as they are added, as in the prelude."""
    if not all(kind_of(n) == (INT.dtype, True) and not mixed.is_mixed(n) for n in (start, step)):
        raise NotImplementedError
    return IndexedIterator(Indexed(FOREVER, lambda k: start + k * step))
