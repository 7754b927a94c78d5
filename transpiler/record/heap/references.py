"""References: the proxies of containers that are in the heap, each by the number of its row.

A container of the recorded code's own starts out virtual, with its contents in boxes. When it
escapes into run-time data it is *moved*: it gets a row, and its proxy changes class, so that all
that hold it hold the reference. This is partial escape analysis.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from tostatic.program import integers, undo
from tostatic.program.ir import Affine, Operand, Spec, as_affine, define, values_in
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import Call, Literal, ObjectRecipe
from tostatic.program.types import INT
from tostatic.program.values import as_operand
from tostatic.transpiler.calltime.heap.image import Image
from tostatic.transpiler.calltime.heap.schemas import Books, Hidden, Stamp
from tostatic.transpiler.calltime.markers import UNBOUND, UNSET
from ..core.errors import Unsupported
from ..core.facts import Fact
from ..core.journal import now
from ..core.recorder import current
from ..values import hash_index
from ..values.carried import CarriedType, Joiner
from ..values.columns import Columns, Items, shift_columns
from ..values.dicts import SymDict
from ..values.dispatch import branch, call, identical, is_union, specialized
from ..values.instance import Instance
from ..values.join import ConstantType, StructType, TypeJoiner
from ..values.lists import SymList
from ..values.mutable import Mutable, Table
from ..values.protocol import Reconstructor
from ..values.scalars import as_bool, scalar
from ..values.union import SymUnion
from .layouts import merged
from .pools import Pool
from .storage import differentiations, storage

_ARE_INDEXED = Fact[bool]()  # By a pool of hash tables.


def class_of(container: Mutable) -> type:
    return container.cls or (list if isinstance(container, SymList) else dict)


@dataclass(frozen=True, eq=False)
class ReferenceType(CarriedType):
    is_of_heap = True
    pool: Pool

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ReferenceType) and self.pool.find() is other.pool.find()

    def specs(self) -> list[Spec]:
        return [Spec(INT)]

    def build(self, operands: Iterator[Operand]) -> Any:
        cls = self.pool.cls
        blank = SymList() if cls is list else SymDict() if cls is dict else Instance(cls)
        return refer(blank, self.pool, as_affine(next(operands)))

    def flatten(self, value: Mutable, joiner: Joiner) -> list[Operand]:
        return [storage().row_in(self.pool, value)]

    def unify(self, other: CarriedType, joiner: Joiner) -> CarriedType | None:
        """A virtual container of the same class follows into the heap."""
        heap, met = storage(), None
        if isinstance(other, ReferenceType) and other.pool.cls is self.pool.cls:
            heap.merge(self.pool, other.pool)
            return self
        if isinstance(other, StructType | ConstantType):
            met = other.container if isinstance(other, StructType) else other.value
        if not isinstance(met, Mutable) or class_of(met) is not self.pool.cls:
            return None
        if isinstance(other, ConstantType):
            heap.move_beforehand(met)
        return self


class Reference(Mutable):
    """What the three kinds of reference share."""

    at: Affine
    _pool: Pool

    @property
    def pool(self) -> Pool:
        if self._pool.depth > differentiations():
            raise Unsupported("a container of the heap leaves the function that is differentiated")
        return self._pool.find()

    @property
    def read_at(self) -> int:
        return 0

    def freeze(self) -> None:
        """No copy of it is ever made."""

    def identical(self, other: Any) -> Any:
        if not isinstance(other, Reference) or other.pool is not self.pool:
            return NotImplemented
        return as_bool(integers.equal(current(), self.at, other.at))

    def parts(self, since: int) -> None:
        return None

    def carried_type(self, joiner: Joiner) -> CarriedType | None:
        return None if current().sees(self.at) else self.general_type()

    def general_type(self) -> CarriedType:
        return ReferenceType(self.pool)

    def is_same_value(self, other: Reference) -> bool:
        return self.pool is other.pool and self.at == other.at

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        if into.by_value:
            raise Unsupported(f"{self.description} that is inside another is passed to NumPy")
        if self.pool.depth:
            raise Unsupported("a differentiated function hands a container of the heap to Python")
        storage().handed.add(self.pool)
        storage().is_kept_outside |= into.keeps
        image = into.external(storage().image)
        return Call(Image.object, (image, Literal(self.pool), into.slot(self.at)))


class ListReference(Reference, SymList):
    """Its items lie next to each other among those of its pool, with room to grow."""

    is_in_heap = True
    unroll: Callable[[], None] | None = None  # It takes an external list out of the heap again.

    def prefer_items(self) -> None:
        if self.unroll:
            self.unroll()

    @property
    def contents(self) -> Items | Columns:
        raise Unsupported("a list that is inside a run-time container is used as a whole")

    @property
    def resized_at(self) -> int:
        """Any list of the pool may be this one."""
        return storage().resized_at.get(self.pool, 0)

    @resized_at.setter
    def resized_at(self, moment: int) -> None:
        undo.put(storage().resized_at, self.pool, moment)

    @property
    def is_dynamic(self) -> bool:
        return True

    def _count(self) -> Affine:
        count = storage().number(self.pool, Books.LENGTH, self.at)
        storage().lengths.update(dict.fromkeys(values_in(count), self.pool))
        return count

    def _place(self, position: Affine) -> Affine:
        return storage().number(self.pool, Books.START, self.at) + position

    def _get(self, position: Affine) -> Any:
        return storage().read(self.pool, Hidden.ITEMS, self._place(position))

    def item_at(self, position: Affine) -> Any:
        return self._get(position) if storage().layout(self.pool, Hidden.ITEMS).forms else UNSET

    def _set(self, position: Affine, item: object) -> None:
        self.pool.written.add(Hidden.ITEMS)
        storage().write(self.pool, Hidden.ITEMS, self._place(position), item)

    def _resize(self, count: Affine) -> None:
        storage().touch(self.pool, Hidden.ITEMS)
        self.pool.written.add(Hidden.ITEMS)
        storage().set_number(self.pool, Books.LENGTH, self.at, count)
        self.resized_at = now()

    def fill(self, contents: Items | Columns) -> None:
        """Give it these items in the place of its own. Others do not count that as a change."""
        heap, rec = storage(), current()
        count = Affine(len(contents)) if isinstance(contents, Items) else contents.count()
        for item in contents if isinstance(contents, Items) else [contents.sample()]:
            heap.admit(self.pool, Hidden.ITEMS, item)
        heap.set_number(self.pool, Books.LENGTH, self.at, count)
        if count.known == 0:
            return
        heap.reserve(self.pool, self.at, count, Affine(0))
        heap.note_growth(count)
        start = self._place(Affine(0))
        if isinstance(contents, Columns):
            rec.repeat(
                count, lambda k: heap.write(self.pool, Hidden.ITEMS, start + k, contents.get(k))
            )
            return
        for k, item in enumerate(contents):
            heap.write(self.pool, Hidden.ITEMS, start + k, item)

    def replace(self, contents: Items | Columns, resized: bool = True) -> None:
        self.fill(contents)
        self._resize(self._count())

    def length(self) -> Any:
        return scalar(self._count(), True)

    def items(self) -> tuple[Any, ...]:
        self.prefer_items()
        count = specialized(self.length(), "the length of this list")
        return tuple(self._get(Affine(k)) for k in range(count))

    def representatives(self) -> Sequence[Any]:
        """A list that can only be empty counts as one of floats, as it does for NumPy."""
        layout, entry = storage().layout(self.pool, Hidden.ITEMS), current().entry
        sample = layout.build(map(as_operand, define(layout.specs, entry))) if layout.forms else 0.0

        def merge(numbers: SymUnion) -> Any:
            carried = TypeJoiner(0).describe(numbers)
            return carried.build(map(as_operand, define(carried.specs(), entry)))

        return [merged(sample, merge)]

    def getitem(self, key: object) -> Any:
        if isinstance(key, slice):
            return super().getitem(key)
        return self._get(self._position(key, "list index out of range"))

    def setitem(self, key: object, value: object) -> Any:
        if isinstance(key, slice):
            return super().setitem(key, value)
        self._set(self._position(key, "list assignment index out of range"), value)

    def append(self, item: object) -> None:
        storage().admit(self.pool, Hidden.ITEMS, item)
        count = self._count()
        storage().reserve(self.pool, self.at, count + 1, count)
        storage().note_growth(Affine(1))
        self._set(count, item)
        self._resize(count + 1)

    def pop(self, index: object = -1) -> Any:
        position, count = self._position(index, "pop index out of range"), self._count()
        item = self._get(position)
        if not (type(index) is int and index == -1):
            self.shift(position + 1, count - 1 - position, Affine(1), rises=False)
        self._resize(count - 1)
        return item

    def shift(self, start: Affine, count: Affine, by: Affine, rises: bool) -> None:
        _, columns = storage().field(self.pool, Hidden.ITEMS)
        self.pool.written.add(Hidden.ITEMS)
        shift_columns(columns, self._place(start), count, by, rises)

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        if into.by_value and into.may_emit:
            return into.pack(call(list, self))
        return super().reconstruct(into)


class TableReference(Reference, Table):
    """An object or a dict: each of its attributes or keys is a field."""

    def get(self, key: Hashable) -> Any:
        return storage().read(self.pool, key, self.at)

    def set(self, key: Hashable, value: object) -> None:
        heap = storage()
        heap.admit(self.pool, key, value)
        self.pool.written.add(key)
        if any(form.holds(UNBOUND) for form in heap.layout(self.pool, key).forms):
            undo.put(heap.resized_at, self.pool, now())
            branch(identical(self.get(key), UNBOUND), lambda: self._stamp(key), lambda: None)
        heap.write(self.pool, key, self.at, value)

    def _stamp(self, key: Hashable) -> None:
        storage().write(self.pool, Stamp(key), self.at, scalar(storage().next_moment(), True))

    def entries(self) -> dict[Any, Any]:
        """All the pool's containers must have the same keys, for as long as the program runs."""
        storage().read_keys(self.pool)
        keys = self.get(Hidden.KEYS)
        if is_union(keys) or any(isinstance(key, Stamp) for key in self.pool.layouts):
            problem = f"which keys or attributes {self.description} has depends on the data"
            raise Unsupported(problem, "give them all the same ones from the start")
        return {key: self.get(key) for key in keys}


class ObjectReference(TableReference, Instance):
    def get(self, key: Hashable) -> Any:
        if key == "_index" and self.pool.is_loaded and not _ARE_INDEXED.recall(self.pool):
            _ARE_INDEXED.note(self.pool, True, everywhere=True)
            _index_all(self.pool)
        return super().get(key)


def _index_all(pool: Pool) -> None:
    """Give each hash table from outside its index. None has changed yet, as that needs one."""
    rec = current()

    def index_one(row: Affine) -> None:
        table = ReferenceType(pool).build(iter([row]))
        table.set("_index", hash_index.index_of(table.get("_keys"), table.get("_count")))

    with hash_index.before_open_regions():
        rec.repeat(Affine.of(rec.inputs.add(storage().ask(Image.count, pool), INT)), index_one)


class DictReference(TableReference, SymDict):
    pass


def refer(proxy: Mutable, pool: Pool, at: Affine) -> Any:
    """Make a proxy the reference to a row."""
    kinds: dict[type, type] = {list: ListReference, dict: DictReference}
    storage().note_reference(pool, at)
    vars(proxy).update(at=at, _pool=pool)
    undo.assign(proxy, __class__=kinds.get(pool.cls, ObjectReference))
    if isinstance(proxy, SymDict):
        undo.assign(proxy, site=pool.find().site)
    return proxy
