"""The builtins that the prelude is built on, other than the numeric ones and the iterators."""

from __future__ import annotations

import copy
import operator
from collections.abc import Iterable
from typing import Any, NoReturn

from tostatic.program import bounds
from tostatic.program.ir import AXIS_RANGE
from tostatic.transpiler.calltime.markers import UNBOUND
from tostatic.transpiler.library import intrinsics
from tostatic.transpiler.library.python import hash_tables, mappings, prelude, sorting
from tostatic.transpiler.registry import primitive
from ..control.attempt import Clause, record_try
from ..core.decisions import Decision
from ..core.errors import Unsupported
from ..core.recorder import current
from ..foreign import host_calls
from ..values import constant_set, dispatch
from ..values.array import SymArray
from ..values.dicts import DictView, SymDict, constant_key, is_hashed, offering_hash_table
from ..values.dispatch import call, find_attribute, get_attribute, items_of, length_of, or_default
from ..values.folding import fold, is_constant
from ..values.heap import heap
from ..values.instance import Instance, instantiate
from ..values.lists import SymList
from ..values.protocol import symbolic
from ..values.scalars import scalar


@primitive(sorting.constant_order)
def _constant_order(ranks: SymList) -> Any:
    if ranks.is_dynamic or not is_constant(ranks.items()):
        return None
    return tuple(fold(sorted, range(ranks.length()), key=ranks.items().__getitem__))


@primitive(intrinsics.assume)
def _assume(holds: object, otherwise: str) -> None:
    current().speculate(dispatch.truth(holds), ValueError, otherwise)


@primitive(intrinsics.real_or_complex)
def _real_or_complex(is_real: object) -> object:
    if isinstance(is_real, bool) or not current().decisions.ask(Decision.REAL, None):
        return is_real
    _assume(is_real, "a result is complex, but is used as a real one; take `.real`, or add `0j`")
    return True


@primitive(intrinsics.is_exact)
def _is_exact() -> bool:
    return current().exact


@primitive(intrinsics.position)
def _position(n: object) -> Any:
    return scalar(bounds.learn_between(dispatch.integer(n), *AXIS_RANGE), True)


@primitive(slice)
def _slice(*ends: object) -> slice:
    return slice(*ends)


@primitive(slice.indices)
def _indices(key: slice, length: Any, /) -> Any:
    if not is_constant((key, length)):
        return host_calls.call_pure(slice.indices, (key, length), {})
    return key.indices(length)


primitive(tuple)(lambda items=(): tuple(items_of(items)))
primitive(copy.copy)(lambda x: symbolic(x).copy(None))


@primitive(copy.deepcopy)
def _deepcopy(x: object) -> Any:
    current().inputs.identities_matter = True
    return heap().deep_copy()(x)


@primitive(len)
def _len(value: object, /) -> Any:
    length = symbolic(value).length()
    return scalar(length_of(value), True) if length is NotImplemented else length


def _sought(owner: object, name: str) -> Any:
    """For `hasattr` and its like, which catch what a property or `__getattr__` raises."""
    missing = Clause((AttributeError,), lambda error: UNBOUND)
    return record_try(lambda: find_attribute(owner, name), [missing], lambda found: found)


@primitive(getattr)
def _getattr(owner: object, name: str, default: object = UNBOUND, /) -> Any:
    if default is UNBOUND:
        return get_attribute(owner, name)
    return or_default(_sought(owner, name), default)


@primitive(hasattr)
def _hasattr(owner: object, name: str, /) -> Any:
    if isinstance(owner, SymArray):
        return owner.has_attribute(name)
    return call(operator.not_, dispatch.identical(_sought(owner, name), UNBOUND))


@primitive(set)
def make_set(items: object = (), /) -> Any:
    site = current().frames.site()
    if is_hashed(site):
        return instantiate(hash_tables.Set, (tuple(items) if type(items) is set else items,), {})
    with offering_hash_table(site):
        if type(items) is set:  # Python has made it from a display.
            made = constant_set.standing_for(items)
        else:
            origin = _as_python_has_it(items)
            made = constant_set.standing_for(set(origin), origin)
    made.site = site
    return made


def _as_python_has_it(items: object) -> Any:
    """`set` makes room beforehand for the items of a set or a dict, which changes their order."""
    if isinstance(items, frozenset):
        return constant_set.real(items)
    found = tuple(map(constant_key, items_of(items)))
    return dict.fromkeys(found) if isinstance(items, SymDict) else found


def set_items(items: list[Any]) -> list[Any]:
    constant_set.rely_on_order(frozenset(items))
    return items


def make_mapping(pairs: Iterable[tuple[object, object]]) -> SymDict | Instance:
    if is_hashed(current().frames.site()):
        return instantiate(hash_tables.Dict, (tuple(pairs),), {})
    return SymDict.of(pairs)


@primitive(sorting.is_items_of_dict)
def _is_items_of_dict(items: object) -> Any:
    if isinstance(items, DictView):
        return items.method is dict.items
    is_view = isinstance(items, Instance) and items.cls is hash_tables.View
    return is_view and isinstance(get_attribute(items, "_part"), slice)


def extend(items: SymList, iterable: Any) -> SymList:
    """`[*items, *iterable]`, where `items` is the new list itself."""
    if items.is_dynamic or symbolic(iterable).is_dynamic:
        call(list.extend, items, iterable)
        return items
    return SymList([*items.items(), *iterable])


def merge(table: Any, mapping: Any) -> Any:
    """`{**table, **mapping}`. With the entries of a hash table, the result is one too."""
    inner = [
        get_attribute(m, "_table") if _is_a(m, mappings.Mapping) else m for m in (table, mapping)
    ]
    if not any(_is_a(each, hash_tables.Dict) for each in inner):
        return make_mapping({**table, **mapping}.items())
    merged = instantiate(hash_tables.Dict, (table,), {})
    is_dict = isinstance(inner[1], SymDict) or _is_a(inner[1], hash_tables.Dict)
    call(get_attribute(merged, "update"), inner[1] if is_dict else tuple({**mapping}.items()))
    return merged


@primitive(hash_tables.hashed_dict)
def _hashed_dict(mapping: object) -> Any:
    table = get_attribute(mapping, "_table") if _is_a(mapping, mappings.Mapping) else mapping
    return table if _is_a(table, hash_tables.Dict) else None


def _is_a(value: object, cls: type) -> bool:
    return isinstance(value, Instance) and issubclass(value.cls, cls)


@primitive(sorting.in_any_order)
def _in_any_order(items: Any) -> Any:
    if isinstance(items, frozenset) and all(type(each) is str for each in items):
        return tuple(sorted(items))
    is_set = issubclass(symbolic(items).cls or object, hash_tables.Set)
    return items.call_special("unordered") if is_set else items


@primitive(prelude.refuse)
def _refuse(problem: str) -> NoReturn:
    raise Unsupported(problem)
