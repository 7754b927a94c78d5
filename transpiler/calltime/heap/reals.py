"""Reading real containers, many at a time. None of the user's code runs for that."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Hashable, Iterator
from itertools import repeat
from types import MemberDescriptorType, SimpleNamespace
from typing import Any

import numpy as np

from tostatic.program.host_ops import leaves
from tostatic.program.types import byte_span
from ..guards.sources import read_field
from ..markers import UNBOUND
from .schemas import Hidden, PoolSchema, is_counter, is_hidden


def fetch(
    pool: PoolSchema, reals: list[Any], key: Any, tables: list[Any] | None = None
) -> list[Any]:
    """The values of a field of real containers, with `UNBOUND` where one lacks it."""
    if key is Hidden.ITEMS:
        return list(itertools.chain.from_iterable(reals))
    if is_counter(key):
        return [0] * len(reals)
    tables = tables or tables_of(pool, reals)
    if key is Hidden.KEYS:
        return list(map(Keys, tables))
    if is_slot(pool, key):
        return list(map(read_field, reals, repeat(key)))
    return list(map(dict.get, tables, repeat(key), repeat(UNBOUND)))


class Keys(tuple[Any, ...]):
    """The value of the field `KEYS`."""


def is_slot(pool: PoolSchema, key: Any) -> bool:
    if pool.cls is dict:
        return False
    return isinstance(getattr(pool.cls, key, None), MemberDescriptorType)


def is_absent(pool: PoolSchema, key: Hashable) -> bool:
    """Whether no container has the key. So it is for the name of a method."""
    classes = [form.cls for form in pool.layouts[key].forms]
    return classes == [type(UNBOUND)] and not (is_hidden(key) or is_slot(pool, key))


def tables_of(pool: PoolSchema, reals: list[Any]) -> list[dict[Any, Any]]:
    if pool.cls in (list, dict):
        return reals
    return list(map(vars, reals)) if pool.cls.__dictoffset__ else [{} for _ in reals]


def may_be_shared(tables: list[Any]) -> bool:
    """Whether one of these dicts of attributes has more holders than its object and this list."""
    probe = SimpleNamespace()
    usual = max(map(sys.getrefcount, [vars(probe)]))
    return max(map(sys.getrefcount, tables), default=0) > usual


def are_separate(values: list[Any]) -> bool:
    """Whether no two of the arrays among these values, or in their tuples, may overlap."""
    spans = sorted(byte_span(a) for a in leaves(values) if isinstance(a, np.ndarray) and a.size)
    return all(end <= start for (_, end), (start, _) in itertools.pairwise(spans))


def blanks(pool: PoolSchema, count: int) -> Iterator[Any]:
    cls: Any = pool.cls
    if pool.is_polyfill:
        return (cls.real.__new__(cls.real) for _ in range(count))
    if cls in (list, dict, SimpleNamespace):
        return itertools.starmap(cls, repeat((), count))
    return map(object.__new__, repeat(cls, count))
