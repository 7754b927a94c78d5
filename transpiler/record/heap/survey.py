"""While recording: which external containers are in the heap, and what forms their fields hold."""

from __future__ import annotations

import inspect
import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from tostatic.program import undo
from tostatic.program.types import DTYPES, type_of
from tostatic.transpiler.calltime.heap.polyfilled import Polyfilled
from tostatic.transpiler.calltime.heap.reals import Keys, fetch
from tostatic.transpiler.calltime.heap.schemas import Hidden
from tostatic.transpiler.calltime.markers import UNBOUND
from tostatic.transpiler.calltime.numbers import is_huge, kind_of
from tostatic.transpiler.library.python.containers import PolyfillClass
from tostatic.transpiler.library.python.stand_ins import loaded_as
from ..core.recorder import current
from ..foreign import effects
from ..values import subclasses
from ..values.classes import is_plain_class
from ..values.dicts import is_hashed
from ..values.numbers import BY_IDENTITY, is_fixed
from ..values.protocol import WRAPPERS
from . import view_cast_forms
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
from .layouts import MOST_CONSTANTS, Form, Layout
from .pools import Plan, Pool

_LONGEST_TUPLE = 32


def is_container(real: object) -> bool:
    """Whether the heap can hold a real object."""
    cls = type(real)
    if cls in (list, dict):
        return True
    is_special = cls in WRAPPERS or cls is object or _is_wrapper(real)
    if is_special or isinstance(real, BY_IDENTITY) or not is_plain_class(cls):
        return False
    return not (effects.is_effectful(real) or subclasses.obstacle(real))


def _is_wrapper(real: object) -> bool:
    return inspect.getattr_static(real, "__wrapped__", None) is not None


def is_record(real: object) -> bool:
    """Whether it is a tuple that the heap takes apart."""
    is_named = (
        isinstance(real, tuple) and hasattr(real, "_fields") and not subclasses.obstacle(real)
    )
    return type(real) is tuple or (is_named and not hasattr(real, "__dict__"))


class Survey:
    """It looks only at the fields that are used, and at each of their values once."""

    def __init__(self, plan: Plan, adopted: set[Hashable]) -> None:
        self._plan, self._adopted = plan, adopted
        self.pools: dict[int, Pool] = {}  # Of each external container in the heap, by its `id`.
        self.singles: dict[Hashable, object] = {}
        self._members: dict[Pool, list[Any]] = defaultdict(list)  # By the pool they came to.
        self.polyfilled = Polyfilled()
        self._seen: dict[tuple[Pool, Hashable], int] = defaultdict(int)

    def add(self, pool: Pool, reals: list[Any]) -> None:
        for real in reals:
            if (known := self.pools.get(id(real))) is None:
                self.pools[id(real)] = pool
                self._members[pool].append(real)
            elif known is not pool:
                self._plan.merge(known, pool, MISSING)

    def members(self, pool: Pool) -> list[Any]:
        found = (own for each, own in self._members.items() if each.find() is pool.find())
        return list(itertools.chain(*found))

    def catch_up(self) -> None:
        """Widen each field by the values that have not been looked at yet."""
        while work := list(self._work()):
            for pool, key in work:
                reals = self._members[pool][self._seen[pool, key] :]
                undo.put(self._seen, (pool, key), len(self._members[pool]))
                known, values = pool.find().layouts[key], fetch(pool, reals, key)
                self._plan.widen(pool, key, self._forms(values, known, (pool.cls, pool.site, key)))

    def _work(self) -> Iterator[tuple[Pool, Hashable]]:
        for pool, members in self._members.items():
            for key in pool.find().layouts:
                is_loaded = key is not Hidden.KEYS or pool.find().has_keys_read
                if is_loaded and self._seen[pool, key] < len(members):
                    yield pool, key

    def _forms(self, reals: list[Any], known: Layout, label: Hashable) -> list[Form]:
        by_class = defaultdict(list)
        for real in reals:
            by_class[type(real)].append(real)
        return [
            form
            for cls, own in by_class.items()
            for form in self._of_class(cls, own, [f for f in known.forms if f.cls is cls], label)
        ]

    def _of_class(
        self, cls: type, reals: list[Any], known: list[Form], label: Hashable
    ) -> list[Form]:
        first = reals[0]
        if first is UNBOUND:
            return [MISSING]
        if kind := kind_of(first):
            return [CodedForm(cls) if any(map(is_huge, reals)) else NumberForm(cls, kind)]
        if all(map(view_cast_forms.has_form, reals)):
            return view_cast_forms.forms_of_reals(cls, reals, partial(_array_forms, label=label))
        if cls is np.ndarray:
            return _array_forms(reals, label)
        if cls is Keys:
            return [ConstantForm(cls, keys) for keys in dict.fromkeys(reals)]
        if is_record(first) and max(map(len, reals)) <= _LONGEST_TUPLE:
            return list(self._tuple_forms(cls, reals, known, label))
        distinct = list({real if cls is str else id(real): real for real in reals}.values())
        if cls in (str, FunctionType) or (is_fixed(first) and cls is not tuple):
            is_few = len(distinct) <= MOST_CONSTANTS
            return [ConstantForm(cls, real) for real in distinct] if is_few else [CodedForm(cls)]
        polyfill = None if cls is dict and not is_hashed(label) else loaded_as(cls)
        is_in_heap = is_container(first) or polyfill is not None
        is_shared = len(distinct) == 1 and not (is_in_heap and self._needs_row(reals, known))
        if is_shared and not any(isinstance(form, CodedForm) for form in known):
            self.singles[id(first)] = first
            return [SingleForm(cls, id(first), is_in_heap)]
        if not is_in_heap:
            return [CodedForm(cls)]
        pool = self._pool_for(polyfill or cls, known, label)
        pool.is_loaded |= issubclass(pool.cls, PolyfillClass)
        self.add(pool, list(map(self.polyfilled.instance, distinct)) if polyfill else distinct)
        return [ReferenceForm(cls, pool)]

    def _pool_for(self, cls: type, known: list[Form], label: Hashable) -> Pool:
        pools: Iterator[Pool] = (form.pool for form in known if form.pool and form.pool.cls is cls)
        if cls not in (list, dict) and not issubclass(cls, PolyfillClass):
            return self._plan.pool(cls)
        return next(pools, None) or self._plan.new_pool(cls, label)

    def _needs_row(self, holders: list[Any], known: list[Form]) -> bool:
        """Whether the one container that these values are is better off in the heap."""
        real = holders[0]
        if any(isinstance(form, SingleForm) and form.key == id(real) for form in known):
            return False
        is_there = id(real) in self.pools or id(real) in self._adopted
        return is_there or bool(known) or len(holders) < 2 or self._plan.has_pool(type(real))

    def _tuple_forms(
        self, cls: type, reals: list[Any], known: list[Form], label: Hashable
    ) -> Iterator[Form]:
        for length in dict.fromkeys(map(len, reals)):
            rows = [real for real in reals if len(real) == length]
            alike = (f.parts for f in known if isinstance(f, TupleForm) and f.accepts(rows[0]))
            parts = next(alike, (Layout(),) * length)
            found = (
                self._forms([row[k] for row in rows], part, (label, k))
                for k, part in enumerate(parts)
            )
            yield TupleForm(cls, tuple(Layout().join(forms) for forms in found))


def _array_forms(reals: list[Any], label: Hashable) -> list[Form]:
    """A length is a constant until it is seen to vary, from array to array or from call to call."""
    forms: list[Form] = []
    for real in {(a.dtype, a.shape, a.strides, a.flags.num): a for a in reals}.values():
        array = type_of(real)
        if real.dtype not in DTYPES or not (real.flags.aligned and array.certain):
            return [CodedForm(np.ndarray)]
        profile = current().profile
        shape = tuple(
            None if profile.has_varied(("field", label, real.ndim, axis), length) else length
            for axis, length in enumerate(real.shape)
        )
        forms = list(Layout(tuple(forms)).join([ArrayForm(array, shape)]).forms)
    return forms
