"""The heap of one recording: when it is turned on, and how containers come into it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

from tostatic.program import undo
from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.ir import AXIS_RANGE, Affine
from tostatic.program.types import INT
from tostatic.transpiler.calltime.guards.predicates import Is, Satisfies
from tostatic.transpiler.calltime.guards.sources import Item, Known, Scratch, Source
from tostatic.transpiler.calltime.heap.image import Image
from tostatic.transpiler.calltime.heap.reals import Keys
from tostatic.transpiler.calltime.heap.schemas import Hidden, Stamp, is_counter, is_hidden
from tostatic.transpiler.calltime.markers import UNBOUND, UNSET
from tostatic.transpiler.calltime.numbers import is_huge, kind_of
from tostatic.transpiler.library.python.containers import PolyfillClass
from tostatic.transpiler.library.python.stand_ins import StandIn, real_class
from ..core.errors import Unsupported
from ..core.recorder import Thunk, current
from ..values.array import SymArray
from ..values.carried import CarriedType
from ..values.constant_set import ConstantSet
from ..values.dicts import SymDict, make_hashed
from ..values.function import SymFunction
from ..values.heap import Escape
from ..values.instance import Instance
from ..values.lists import SymList
from ..values.mutable import Mutable, Table
from ..values.numbers import is_fixed
from ..values.opaque import SymOpaque
from ..values.protocol import DeepCopy, describe, symbolic
from ..values.scalars import SymScalar
from ..values.text import LazyCall
from ..values.union import SymUnion
from ..view_casts.base import ViewCast
from . import policy, view_cast_forms
from .coded import Coded
from .copies import HeapCopy
from .forms import (
    MISSING,
    ArrayForm,
    CodedForm,
    ConstantForm,
    NumberForm,
    ReferenceForm,
    SingleForm,
    TupleForm,
)
from .layouts import Form, Layout
from .pools import Pool
from .references import ListReference, Reference, ReferenceType, class_of, refer
from .storage import Storage, differentiations
from .survey import Survey, is_container, is_record


class RecordedHeap(Storage):
    def __init__(self) -> None:
        self.choices = policy.choices()
        super().__init__(self.choices.plan)
        self.is_on = self.choices.is_on
        self.survey = Survey(self.plan, self.choices.adopted)
        self.roots: list[Pool] = []  # Of the external containers that recorded code has reached.
        self.outside: dict[int, tuple[object, Source]] = {}  # All others, by their proxy's `id`.
        self._proxies: dict[Hashable, Any] = {}  # The same, by the key that `key_of` gives.
        self._singles: dict[Hashable, Any] = {}  # Those that the image knows.
        self.volatile: set[Source] = set()  # To read these again would load the heap again.
        self._codes: dict[Hashable, Affine] = {}

    # Turning it on, and external containers.

    @property
    def has_dicts(self) -> bool:
        return self.plan.has_dicts

    @property
    def has_external_containers(self) -> bool:
        return bool(self.roots)

    def ask_for(self, container: Any) -> None:
        self.choices.is_needed = True
        self.choices.turn_on(may_unroll=policy.holds_arrays(container))

    def consider(self, real: list[Any]) -> None:
        if policy.is_long_and_alike(real) and self.choices.may_adopt(real):
            self.choices.adopt(id(real))

    def consider_meeting(self, values: Sequence[Any]) -> None:
        linked = policy.start_of_chain([each for each in values if id(each) in self.outside])
        if linked is not None and self.choices.may_adopt(self.outside[id(linked)][0]):
            self._adopt_outside(linked)

    def may_take_list_of(self, item: object) -> bool:
        real, source = self.outside.get(id(item), (None, None))
        if not (source and is_container(real)) or current().recall(DIFFERENTIATING):
            return False
        lists = self._lists_holding(source)
        return any(policy.is_alike(each) and self.choices.may_adopt(each) for each in lists)

    def take_list_of(self, item: Any) -> NoReturn:
        self._adopt_outside(item)

    def deep_copy(self) -> DeepCopy:
        return HeapCopy() if self.is_on else DeepCopy()

    def suits(self, items: Sequence[Any]) -> bool:
        if policy.are_picked_by_reference(items):
            self.choices.turn_on(may_unroll=False)
            return self.is_on
        return False

    def adopt(self, key: Hashable) -> NoReturn:
        self.choices.adopt(key)

    def wrap(self, real: object, source: Source, make: Thunk) -> Any:
        if self.is_on and is_container(real):
            is_due = id(real) in self.choices.adopted or id(real) in self.survey.pools
            suits = type(real) is list and policy.is_long_and_alike(real)
            if is_due or (suits and self.choices.may_adopt(real)):
                return self._enter(real, source)
        proxy = make()
        undo.put(self.outside, id(proxy), (real, source))
        return undo.put(self._proxies, id(real), proxy)

    def _insist(self, problem: str) -> None:
        self.choices.is_needed = True
        self.choices.turn_on(may_unroll=False)
        if not self.is_on:
            raise Unsupported(problem)

    def load(self, stand_in: type[StandIn], real: object, source: Source) -> dict[str, Any]:
        self._insist(f"a `{type(real).__name__}` from outside would have to be loaded")
        lists, rec = stand_in(real).lists, current()
        pools = tuple(self.plan.pool(list, (source, name)) for name in lists)
        made = rec.guards.read(self.ask(Image.lists_for, stand_in, source, pools))
        self.volatile.add(made)
        return {name: self._enter(lists[name], Item(made, name), (source, name)) for name in lists}

    def address_of(self, container: Any) -> Affine:
        self._insist(f"{container.description} is used as a key")
        return self.row_in(self._pool_of(container), container)

    def _enter(self, real: object, source: Source, site: Hashable = None) -> Reference:
        rec, cls = current(), type(real)
        site = site or (id(real) if cls in (list, dict) else None)
        pool = self.survey.pools.get(id(real)) or self.plan.pool(cls, site)
        self.choices.longest = max(self.choices.longest, len(real) if type(real) is list else 0)
        self.survey.add(pool, [real])
        self.survey.catch_up()
        undo.append(self.roots, pool)
        entered = rec.guards.read(self.ask(Image.enter, pool, source))
        self.volatile.add(entered)
        row = rec.inputs.add(entered, INT, 0, "row")
        row.limits = AXIS_RANGE
        reference: Reference = ReferenceType(pool).build(iter([Affine.of(row)]))
        if isinstance(reference, ListReference) and site == id(real):
            reference.unroll = partial(self.choices.unroll, real)
        return reference

    def _adopt_outside(self, container: Mutable) -> NoReturn:
        """The list that an external container was found in comes too, for the sake of the rest."""
        if id(container) not in self.outside or issubclass(container.cls or dict, PolyfillClass):
            raise Unsupported(f"{container.description} from outside is put in a container")
        real, source = self.outside[id(container)]
        self.choices.adopted.update(map(id, self._lists_holding(source)))
        self.adopt(id(real))

    def _lists_holding(self, source: Source) -> list[list[Any]]:
        owner = source.owner if isinstance(source, Item) else None
        return [each for each, at in self.outside.values() if at == owner and type(each) is list]

    # External objects that stay outside.

    def key_of(self, value: object) -> Hashable:
        if isinstance(value, SymOpaque):
            return value.cls if isinstance(value.source, Scratch) else id(value.real)
        return id(self.outside[id(value)][0]) if id(value) in self.outside else None

    def single(self, key: Hashable) -> Any:
        if key in self._singles:
            return self._singles[key]
        if key in self._proxies:
            return self._bind(self._proxies[key])
        if key not in self.survey.singles:
            raise Unsupported("a container may hold an outside object that has not been met yet")
        proxy = current().wrap(self.survey.singles[key], self.ask(Image.single, key))
        return undo.put(self._singles, key, proxy)

    def _bind(self, proxy: Any) -> Any:
        """Have the image check that the containers from outside hold the same object."""
        key = self.key_of(proxy)
        if key not in self._singles:
            current().guards.require(self.image, Satisfies(Image.binds, (Known(key), proxy.source)))
        if undo.put(self._singles, key, self._singles.get(key, proxy)) is not proxy:
            raise Unsupported("containers hold several random generators that the function makes")
        return proxy

    def code_of(self, value: object) -> Affine:
        if isinstance(value, Coded):
            return value.code
        source = symbolic(value).source
        if isinstance(source, Scratch) or not (source or is_fixed(value) or is_huge(value)):
            raise Unsupported(f"{describe(value)} meets objects that are known only to Python")
        key = source or (type(value), value)
        if key not in self._codes:
            asked = current().guards.read(self.ask(Image.code, source or Known(value)))
            self.volatile.add(asked)
            code = current().inputs.add(asked, INT, 0, "code")
            undo.put(self._codes, key, Affine.of(code))
        return self._codes[key]

    # Fields.

    def merge(self, a: Pool, b: Pool) -> None:
        if a.find() is not b.find():
            self.plan.merge(a, b, MISSING)
            self.survey.catch_up()

    def typical_length(self, pool: Pool) -> int | None:
        lengths = [*map(len, self.survey.members(pool)[:100])]
        return sum(lengths) // len(lengths) if lengths else None

    def touch(self, pool: Pool, key: Hashable) -> None:
        pool = pool.find()
        if key not in pool.layouts:
            is_lacking = pool.has_new_rows and not is_hidden(key)
            self.plan.widen(
                pool, key, self.forms_of(0) if is_counter(key) else [MISSING] * is_lacking
            )
            self.plan.is_stale |= isinstance(key, Stamp) and pool.has_keys_read
            self.survey.catch_up()

    def read_keys(self, pool: Pool) -> None:
        """Dicts from outside with different keys, as in a graph, can only be hash tables."""
        if not pool.has_keys_read:
            if pool.cls is dict and len(set(map(tuple, self.survey.members(pool)))) > 1:
                make_hashed(pool.site)
            pool.has_keys_read = True
            self.survey.catch_up()

    def forms_of(self, value: Any) -> list[Form]:
        if isinstance(value, SymUnion):
            return [form for each in value.alternatives.values() for form in self.forms_of(each)]
        if isinstance(value, SymScalar):
            return [NumberForm(kind.cls, kind) for kind in (value.kind, *value.other_kinds)]
        return [] if value is UNSET else [self._form_of(value)]

    def _form_of(self, value: Any) -> Form:
        if (kind := kind_of(value)) and not is_huge(value):
            return NumberForm(kind.cls, kind)
        if type(value) is SymArray:
            return ArrayForm(value.type, tuple(size.known for size in value.shape))
        if isinstance(value, ViewCast):
            return view_cast_forms.form_of_proxy(value, self._form_of)
        if isinstance(value, Coded):
            return CodedForm(value.real_class)
        if isinstance(value, Mutable) and not value.source:
            return ReferenceForm(real_class(class_of(value)), self._pool_of(value))
        if isinstance(value, Mutable) and (not value.cls or self.plan.has_pool(value.cls)):
            self._adopt_outside(value)
        if is_record(value):
            return TupleForm(type(value), tuple(map(self._layout_of, value)))
        if isinstance(value, LazyCall) and value.python_types() == {str}:
            return TupleForm(str, tuple(map(self._layout_of, value.args)), value.function)
        if isinstance(value, SymFunction):
            current().guards.require(value.source, Is(Known(value.real)))
            return ConstantForm(type(value.real), value.real)
        if value is UNBOUND or type(value) is Keys or is_fixed(value):
            return ConstantForm(type(value), value)
        if isinstance(value, ConstantSet):
            value.refuse_change()
        if (key := self.key_of(value)) is None or not value.cls:
            raise Unsupported(f"{describe(value)} is put in a container that is run-time data")
        is_made = isinstance(self._bind(value).source, Scratch)
        return SingleForm(value.cls, key, isinstance(value, Mutable), is_made)

    def _layout_of(self, value: object) -> Layout:
        return Layout().join(self.forms_of(value))

    # Containers of the recorded code's own.

    def _pool_of(self, container: Mutable) -> Pool:
        """The instances of a user's class share a pool. Others go by where they were made."""
        if isinstance(container, Reference):
            return container.pool
        cls = class_of(container)
        is_users = cls not in (list, dict) and not issubclass(cls, PolyfillClass)
        site = container.site if isinstance(container, SymDict) else container.origin
        return self.plan.pool(cls, None if is_users else site, differentiations())

    def reference_type(self, container: Any) -> CarriedType:
        return ReferenceType(self._pool_of(container))

    def move(self, container: Any) -> None:
        if container.source:
            self._adopt_outside(container)
        self.row_in(self._pool_of(container), container)

    def move_beforehand(self, container: Any) -> None:
        if container.source:
            self._adopt_outside(container)
        if not isinstance(container, Reference):
            raise Escape(container)

    def row_in(self, pool: Pool, container: Any) -> Affine:
        if container.source:
            self._adopt_outside(container)
        if isinstance(container, Reference):
            self.merge(pool, container.pool)
        elif container.is_pythons or type(container) not in (SymList, SymDict, Instance):
            raise Unsupported(f"this {container.what} is put in a container that is run-time data")
        else:
            with self._where_born(container, pool):
                (self._move_list if pool.cls is list else self._move_table)(container, pool)
        at: Affine = container.at
        return at

    @contextmanager
    def _where_born(self, container: Mutable, pool: Pool) -> Iterator[None]:
        """Leave the regions that only convert values, as a container is moved once and for all."""
        rec = current()
        scopes = rec.scopes
        depth = max(
            k for k, s in enumerate(scopes) if k == 1 or s.opened or DIFFERENTIATING in s.memo
        )
        if container.born < scopes[depth].opened:
            raise Escape(container)
        rec.scopes = scopes[: depth + 1]
        try:
            yield
        finally:
            rec.scopes = scopes

    def _move_list(self, items: SymList, pool: Pool) -> None:
        contents = items.contents
        self.touch(pool, Hidden.ITEMS)
        current().journal.set(items.box, UNSET)  # A summary that has read it no longer applies.
        pool.find().has_new_rows = True
        refer(items, pool, self.allocate(pool)).fill(contents)

    def _move_table(self, table: Table, pool: Pool) -> None:
        entries = Table.entries(table)
        for box in table.boxes.values():
            current().journal.set(box, UNSET)
        fields: dict[Hashable, Any] = {Hidden.KEYS: Keys(entries), **entries}
        for key in [*fields, *pool.find().layouts]:
            fields.setdefault(key, 0 if is_counter(key) else UNBOUND)
            self.admit(pool, key, fields[key])
        pool.find().has_new_rows = True
        at = self.allocate(pool)
        refer(table, pool, at)
        for key, value in fields.items():
            self.write(pool, key, at, value)
