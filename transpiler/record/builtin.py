"""The other builtins, and the methods of containers, that the prelude is built on."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ..library import intrinsics
from . import (
    access,
    constants,
    containers,
    control,
    host,
    iteration,
    keys,
    objects,
    operators,
    prelude,
    sets,
    substitutes,
)
from .context import PRIMITIVES, current, give_up, primitive
from .state import UNBOUND
from .symbols import SymArray, Symbolic, SymScalar, SymUnion, scalar


@primitive(len)
def _len(value: Any, /) -> Any:
    if isinstance(value, containers.Instance):
        return objects.call_special(value, "__len__")
    if isinstance(value, SymScalar) or (isinstance(value, SymArray) and not value.ndim):
        current().raises(TypeError, "len() of unsized object")
    if isinstance(value, iteration.OneShot):
        give_up("an iterator has no length")
    return (
        scalar(iteration.length_of(value), True)
        if isinstance(value, Symbolic)
        else constants.fold(len, value)
    )


@primitive(prelude.constant_order)
def _constant_order(ranks: containers.SymList) -> Any:
    if ranks.is_dynamic or not constants.is_constant(ranks.items()):
        return None
    return tuple(constants.fold(sorted, range(ranks.length()), key=ranks.items().__getitem__))


@primitive(intrinsics.assume)
def _assume(holds: Any, otherwise: str) -> None:
    current().speculate(operators.truth(holds), ValueError, otherwise)


@primitive(operator.is_)
def _is(a: Any, b: Any, /) -> Any:
    return operators.identical(a, b)


@primitive(operator.index)
def _index(value: Any, /) -> int:
    return keys.pinned(value, "this integer")


@primitive(slice)
def _slice(*ends: Any) -> slice:
    return slice(*ends)


@primitive(slice.indices)
def _indices(key: slice, length: Any, /) -> Any:
    if not constants.is_constant((key, length)):
        return host.call_pure(slice.indices, (key, length), {})
    return key.indices(length)


class Quiet:
    """`np.errstate`. Native code emits no floating-point warning; this silences the host calls."""

    def __enter__(self) -> None:
        self.before, current().quiet = current().quiet, True

    def __exit__(self, *error: object) -> None:
        current().quiet = self.before


@primitive(np.errstate)
def _errstate(**modes: Any) -> Quiet:
    if not all(isinstance(mode, str) and mode in ("ignore", "warn") for mode in modes.values()):
        give_up("floating-point errors are to be raised or reported", "test with `np.isfinite`")
    return Quiet()


@primitive(list.append)
def _append(items: containers.SymList, item: Any, /) -> None:
    if isinstance(items, SymUnion):
        control.split(items, lambda one: _append(one, item))
    else:
        items.append(item)


PRIMITIVES[list.pop] = lambda items, index=-1: items.pop(index)
PRIMITIVES[list.clear] = lambda items: items.replace(containers.SymList().contents)
PRIMITIVES[tuple] = lambda items=(): tuple(iteration.items_of(items))
PRIMITIVES[dict.keys] = lambda table: containers.DictView(table, lambda key, _: key)
PRIMITIVES[dict.values] = lambda table: containers.DictView(table, lambda _, value: value)
PRIMITIVES[dict.items] = lambda table: containers.DictView(table, lambda *pair: pair)


@primitive(set)
def make_set(items: Any = (), /) -> Any:
    place = current().site()
    if place in current().hints.adapted:
        given = tuple(items) if type(items) is set else items
        return objects.instantiate(substitutes.Set, (given,), {})
    with current().adapting(place):
        if type(items) is set:  # Python has made it from a display.
            made = sets.standing_for(items)
        else:
            origin = _as_python_has_it(items)
            made = sets.standing_for(set(origin), origin)
    made.place = place
    return made


def _as_python_has_it(items: Any) -> Any:
    """`set` makes room beforehand for the items of a set or a dict, which changes their order."""
    if isinstance(items, frozenset):
        return sets.real(items)
    found = tuple(map(containers.constant_key, iteration.items_of(items)))
    return dict.fromkeys(found) if isinstance(items, containers.SymDict) else found


def make_dict(pairs: Any) -> Any:
    if current().site() in current().hints.adapted:
        return objects.instantiate(substitutes.Dict, (tuple(pairs),), {})
    return containers.SymDict.of(pairs)


@primitive(prelude.in_any_order)
def _in_any_order(items: Any) -> Any:
    is_set = objects.class_of(items) is substitutes.Set
    return objects.call_special(items, "unordered") if is_set else items


primitive(prelude.refuse)(lambda problem: give_up(problem))


@primitive(dict.get)
def _get(table: containers.SymDict, key: Any, default: Any = None, /) -> Any:
    return access.or_default(table.find(key), default)


@primitive(dict.pop)
def _pop(table: containers.SymDict, key: Any, /, *default: Any) -> Any:
    value = _get(table, key, *default) if default else access.get_item(table, key)
    table.set(table.key(key), UNBOUND)
    return value
