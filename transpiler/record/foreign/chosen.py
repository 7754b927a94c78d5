"""The arrays of strings or objects that `choice` gives. A program has no such dtype."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from tostatic.program.recipes import ObjectRecipe
from tostatic.transpiler.calltime.numbers import kind_of
from tostatic.transpiler.library.numpy import choices
from tostatic.transpiler.registry import primitive
from ..core.errors import Unsupported
from ..core.journal import now
from ..core.recorder import current
from ..values.array import SymArray
from ..values.bound import Bound
from ..values.carried import Parts
from ..values.dispatch import call, get_item, indexed, items_of, refuse_formatting, refuse_identity
from ..values.items import Indexed
from ..values.protocol import Reconstructor, symbolic
from ..values.proxy import Proxy

# By these NumPy takes an object for a number, a sequence or an array.
_SEEN_BY_NUMPY = {"__float__", "__complex__", "__len__", "__getattr__", "__buffer__", "__array__"}
_SEEN_BY_NUMPY |= {"__array_interface__", "__array_struct__"}


class Chosen(Proxy):
    """`np.array(population)[positions]`, with one axis. It can be read, but not changed.

    The population is a tuple of constant strings, or a list of objects that nobody else holds.
    """

    what = "array of strings or objects"

    def __init__(self, population: Any, positions: SymArray, is_copy: bool = False) -> None:
        self.population, self.positions, self.born = population, positions, now()
        self.is_copy = is_copy  # It was made anew where paths merge, and has lost its identity.

    def python_types(self) -> set[type]:
        return {np.ndarray}

    def getitem(self, key: object) -> Any:
        kind = kind_of(key)
        if kind is None or kind.dtype.kind not in "iu":
            return super().getitem(key)
        return get_item(self.population, get_item(self.positions, key))

    def getattr(self, name: str) -> Any:
        if name == "tolist":
            return Bound(current().wrap(choices.as_list), (self.population, self.positions))
        is_of_shape = name in ("shape", "size", "ndim")
        return self.positions.getattr(name) if is_of_shape else super().getattr(name)

    def iterate(self) -> Indexed:
        at = indexed(self.positions)
        return at.rearranged(at.length, lambda k: get_item(self.population, at.item(k)))

    def length(self) -> Any:
        return call(len, self.positions)

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        is_text = isinstance(self.population, tuple) and type(other) in (str, np.str_)
        if name not in ("eq", "ne") or not is_text:
            raise Unsupported(f"`{name}` is applied to {self.description}")
        matches = (np.array(self.population) == other) == (name == "eq")
        return get_item(call(np.array, tuple(matches.tolist())), self.positions)

    def contains(self, item: object) -> Any:
        return call(bool, call(np.any, self.binary("eq", item, False)))

    def identical(self, other: object) -> Any:
        return refuse_identity() if isinstance(other, Chosen) else NotImplemented

    def parts(self, since: int) -> Parts | None:
        if self.born <= since:
            return None
        if isinstance(strings := self.population, tuple):
            return Parts((Chosen, strings), [self.positions], lambda p: Chosen(strings, p[0], True))
        return Parts(Chosen, [self.population, self.positions], lambda p: Chosen(p[0], p[1], True))

    def snapshot(self) -> NoReturn:
        refuse_formatting(self)

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        """Python gets it only as the program ends, which then cannot miss a change to it."""
        if self.is_copy or not into.is_final:
            return super().reconstruct(into)
        made = into.call(_gather, (self.population, self.positions), {})
        return replace(made, identity=self.born)


def _gather(population: Sequence[Any], positions: Any) -> Any:
    return np.array(population, None if isinstance(population, tuple) else object)[positions]


primitive(choices.taken)(Chosen)


@primitive(choices.are_opaque)
def _are_opaque(value: object) -> bool:
    classes = symbolic(value).python_types()
    return not any(_SEEN_BY_NUMPY & vars(base).keys() for cls in classes for base in cls.__mro__)


@primitive(choices.holds_objects)
def _holds_objects(items: object) -> bool:
    return any(
        _are_opaque(first) or symbolic(first).python_types() <= {str, np.str_}
        for first in symbolic(items).representatives()[:1]
    )


@primitive(choices.numpys_strings)
def _numpys_strings(strings: object) -> Any:
    items = items_of(strings)
    if any(type(each) not in (str, np.str_) for each in items):
        raise Unsupported("NumPy chooses among strings that are no constants", "choose a position")
    return choices.numpys_strings(items)
