"""The heap inside the program: the ops that make rows, and that read and write their fields."""

from __future__ import annotations

import abc
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NoReturn, cast

from tostatic.program import bounds, integers, undo
from tostatic.program.builder import Scope
from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.ir import (
    AXIS_RANGE,
    Affine,
    Operand,
    Region,
    Spec,
    Value,
    as_affine,
    values_in,
)
from tostatic.program.ops.lists import ListAppend, ListGet, ListLength, ListPop, ListSet
from tostatic.program.types import INT, Array, ListOf, Scalar
from tostatic.program.values import undefined
from tostatic.transpiler.calltime.guards.sources import Derived, Known, Source
from tostatic.transpiler.calltime.heap.collector import LEAST_GROWTH
from tostatic.transpiler.calltime.heap.image import Image, NewImage
from tostatic.transpiler.calltime.heap.schemas import EXTENTS, Books, Hidden
from ..core.errors import Unsupported
from ..core.recorder import current
from ..values.heap import Heap, heap
from .layouts import Form, Layout, merged
from .pools import Plan, Pool

ROWS, ITEMS = map(Affine, range(2))  # Positions in `Books.SIZES`.
ADDED, ALLOWED, CLOCK = map(Affine, range(3))  # Positions in the `tally`.


class Storage(Heap, abc.ABC):
    """The columns of one attempt. The abstract methods are what it needs of the layers above."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.columns: dict[tuple[Pool, Hashable, object], tuple[Operand, ...]] = {}
        self.resized_at: dict[Pool, int] = {}  # When a list of the pool last changed its length.
        self.handed: set[Pool] = set()  # Python is given containers of these.
        self.differentiated_arrays: set[tuple[Pool, Hashable]] = set()  # Read from outside it.
        self.is_kept_outside = False  # Python keeps one of them while the program runs.
        self.references: dict[Value, Pool] = {}  # The integers that are rows.
        self.lengths: dict[Value, Pool] = {}  # The integers that are lengths of lists.
        self.is_untyped = False  # Any integer may be one, since a recursion renames its values.
        self._image: list[Source] = []
        self._tally: list[Operand] = []

    @abc.abstractmethod
    def forms_of(self, value: object) -> list[Form]:
        """The forms that a value of recorded code needs."""

    @abc.abstractmethod
    def touch(self, pool: Pool, key: Hashable) -> None:
        """Give the pool that field, with what the containers that it has already hold in it."""

    @abc.abstractmethod
    def read_keys(self, pool: Pool) -> None:
        """Have the keys of its external containers loaded."""

    @abc.abstractmethod
    def merge(self, a: Pool, b: Pool) -> None: ...

    @abc.abstractmethod
    def row_in(self, pool: Pool, container: Any) -> Affine:
        """The row of a container, which is moved into that pool if it is virtual."""

    @abc.abstractmethod
    def adopt(self, key: Hashable) -> NoReturn:
        """Record again, with this external container in the heap."""

    @abc.abstractmethod
    def key_of(self, value: object) -> Hashable:
        """What stands for an external object in every attempt. None for any other value."""

    @abc.abstractmethod
    def single(self, key: Hashable) -> Any:
        """The proxy of the external object with that key."""

    @abc.abstractmethod
    def code_of(self, value: object) -> Affine:
        """The position of a constant or an external object in the image's table."""

    @property
    def image(self) -> Source:
        """The `Image` of each call."""
        if not self._image:
            undo.append(self._image, current().guards.read(NewImage()))
        return self._image[0]

    def ask(self, method: Callable[..., object], *operands: object) -> Source:
        """What a method of the image gives. An operand may be a source."""
        given = (each if isinstance(each, Source) else Known(each) for each in operands)
        return Derived(method, (self.image, *given))

    # Counters, and what the garbage collector needs.

    @property
    def tally(self) -> Operand:
        if not self._tally:
            source = Derived(list, (Known((0, LEAST_GROWTH, 0)),))
            undo.append(self._tally, current().inputs.add(source, ListOf(INT), 0, "tally"))
        return self._tally[0]

    def note_growth(self, size: Affine) -> None:
        """Count so many new numbers towards the next collection."""
        rec = current()
        if rec.in_loop():
            rec.emit(
                ListSet(),
                self.tally,
                ADDED,
                size + as_affine(rec.one(ListGet(), self.tally, ADDED)),
            )

    def next_moment(self) -> Affine:
        """A positive number that is greater than any before it in this call."""
        rec = current()
        moment = as_affine(rec.one(ListGet(), self.tally, CLOCK)) + 1
        rec.emit(ListSet(), self.tally, CLOCK, moment)
        return bounds.learn_between(moment, 1, 2**62)

    def note_reference(self, pool: Pool, at: Affine) -> None:
        self.plan.used.add(pool.find())
        self.references.update(dict.fromkeys(values_in(at), pool))
        self.is_untyped |= current().frames.opaque_depth > 0

    # Columns.

    def _inputs(
        self, pool: Pool, key: Hashable, version: object, specs: Sequence[Spec]
    ) -> tuple[Operand, ...]:
        self.plan.used.add(pool)
        if (pool, key, version) not in self.columns:
            label = key if isinstance(key, str) else getattr(key, "value", "")
            made = tuple(
                current().inputs.add(self.ask(Image.column, pool, key, k), _list_of(spec), 0, label)
                for k, spec in enumerate(specs)
            )
            undo.put(self.columns, (pool, key, version), made)
        return self.columns[pool, key, version]

    def book(self, pool: Pool, key: Books) -> Operand:
        return self._inputs(pool.find(), key, None, [Spec(INT)])[0]

    def layout(self, pool: Pool, key: Hashable) -> Layout:
        """The code that is recorded from now on relies on it."""
        self.touch(pool, key)
        self.plan.used_fields.add((pool := pool.find(), key))
        self.plan.used.add(pool)
        return pool.layouts[key]

    def field(self, pool: Pool, key: Hashable) -> tuple[Layout, tuple[Operand, ...]]:
        layout = self.layout(pool, key)
        return layout, self._inputs(pool.find(), key, layout, layout.specs)

    def number(self, pool: Pool, key: Books, at: Affine) -> Affine:
        found = as_affine(current().one(ListGet(), self.book(pool, key), at))
        return bounds.learn_between(found, *AXIS_RANGE)

    def set_number(self, pool: Pool, key: Books, at: Affine, number: Affine) -> None:
        require_changeable(pool)
        current().emit(ListSet(), self.book(pool, key), at, number)

    # Fields.

    def read(self, pool: Pool, key: Hashable, at: Affine) -> Any:
        layout, columns = self.field(pool, key)
        if pool.depth < differentiations() and any(spec.shape for spec in layout.specs):
            self.differentiated_arrays.add((pool, key))
        if not layout.forms and not (current().scopes[-1].opened or len(current().scopes) == 2):
            return 0.0  # This never runs, and a region that is emitted directly cannot end early.
        if not layout.forms:
            current().raises(IndexError, "list index out of range")
        return merged(layout.build(iter(_elements(layout, columns, at))))

    def admit(self, pool: Pool, key: Hashable, value: object) -> None:
        self.touch(pool, key)
        self.plan.widen(pool, key, self.forms_of(value))

    def write(self, pool: Pool, key: Hashable, at: Affine, value: object) -> None:
        require_changeable(pool)
        self.admit(pool, key, value)
        layout, columns = self.field(pool, key)
        for column, operand in zip(columns, layout.flatten(value), strict=True):
            if operand is not None:
                current().emit(ListSet(), column, at, operand)
                if operand.shape:
                    self.note_growth(integers.element_count(current(), operand.shape))

    # Rows.

    def allocate(self, pool: Pool) -> Affine:
        """A row whose fields are yet to be written. A list's row keeps the room that it had."""
        rec, pool = current(), pool.find()
        free = self.book(pool, Books.FREE)
        last = as_affine(rec.one(ListLength(), free)) - 1
        keys = [key for key in pool.layouts if key is not Hidden.ITEMS]
        columns = [column for key in keys for column in self.field(pool, key)[1]]
        columns += [self.book(pool, key) for key in EXTENTS if pool.cls is list]
        self.plan.allocating.add(pool)
        self.note_growth(Affine(len(columns) + 1))
        with rec.inside(Scope(Region())) as reused:
            reused.results = (rec.one(ListGet(), free, last),)
            rec.emit(ListPop(), free, last)
        with rec.inside(Scope(Region())) as added:
            added.results = (row := self.number(pool, Books.SIZES, ROWS),)
            self.set_number(pool, Books.SIZES, ROWS, row + 1)
            _lengthen(columns)
        (at,) = rec.branch(integers.at_least(rec, last, 0), reused, added)
        return bounds.learn_between(as_affine(at), *AXIS_RANGE)

    def reserve(self, pool: Pool, at: Affine, needed: Affine, kept: Affine) -> None:
        """Unless a list has room for `needed` items, move its first `kept` to a larger place."""
        rec, (layout, columns) = current(), self.field(pool, Hidden.ITEMS)
        room = self.number(pool, Books.CAPACITY, at)
        with rec.inside(Scope(Region())) as grown:
            capacity = integers.maximum(rec, needed, room * 2)
            old, new = self.number(pool, Books.START, at), self.number(pool, Books.SIZES, ITEMS)

            def move(k: Affine) -> None:
                for column, operand in zip(columns, _elements(layout, columns, old + k)):
                    rec.emit(ListSet(), column, new + k, operand)

            rec.repeat(capacity, lambda _: _lengthen(columns))
            if kept.known != 0:
                rec.repeat(kept, move)
            self.set_number(pool, Books.SIZES, ITEMS, new + capacity)
            self.set_number(pool, Books.START, at, new)
            self.set_number(pool, Books.CAPACITY, at, capacity)
        rec.branch(integers.at_least(rec, room, needed), Region(), grown)


def differentiations() -> int:
    return len(current().recall(DIFFERENTIATING) or ())


def require_changeable(pool: Pool) -> None:
    """A function that is differentiated works on copies of the columns, which are then dropped."""
    if pool.depth != differentiations():
        problem = "a function that is differentiated changes a container in the heap"
        raise Unsupported(problem, "make the containers inside it, or keep the state in arrays")


def _list_of(spec: Spec) -> ListOf:
    assert isinstance(spec.type, Scalar | Array)
    return ListOf(spec.type)


def _elements(layout: Layout, columns: Sequence[Operand], at: Affine) -> Iterator[Operand]:
    for column, spec in zip(columns, layout.specs, strict=True):
        fixed = {axis: size for axis, size in enumerate(spec.shape) if isinstance(size, Affine)}
        yield current().one(ListGet(tuple(fixed)), column, at, *fixed.values())


def _lengthen(columns: Sequence[Operand]) -> None:
    for column in columns:
        assert isinstance(column.type, ListOf)
        current().emit(ListAppend(), column, undefined(column.type.item))


def storage() -> Storage:
    """That of the recording under way."""
    return cast(Storage, heap())
