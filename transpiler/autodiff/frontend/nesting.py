"""Nested tuples, lists, dicts and dataclasses, and trees of axes for them, without the recorder."""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from tostatic.program.quick_tuple import NamedTuple

Axes: TypeAlias = "int | tuple[tuple[Any, Axes], ...] | None"
"""`in_axes` or `out_axes` in a hashable form: a container is its keys, each with its axes."""


class AxesError(ValueError):
    """The axes of a `vmap` do not fit its arguments or its result."""


class Nesting(NamedTuple):
    """How to take containers apart and make new ones: real ones, or those of a recording."""

    children: Callable[[Any], tuple[type, dict[Any, Any]] | None]  # None for a leaf.
    container: Callable[[type, dict[Any, Any]], Any]

    def map(self, function: Callable[[Any], Any], value: object) -> Any:
        """The same structure, with `function` of each leaf."""
        if (found := self.children(value)) is None:
            return function(value)
        items = {key: self.map(function, item) for key, item in found[1].items()}
        return self.container(found[0], items)

    def leaves(self, value: object) -> list[Any]:
        if (found := self.children(value)) is None:
            return [value]
        return [leaf for item in found[1].values() for leaf in self.leaves(item)]

    def axes(self, given: Any, index: Callable[[Any], int] = operator.index) -> Axes:
        """A user's tree of axes in its hashable form."""
        if (found := self.children(given)) is None:
            return None if given is None else index(given)
        return tuple((key, self.axes(item, index)) for key, item in found[1].items())

    def map_axes(
        self,
        function: Callable[[Any, int], Any],
        value: object,
        axes: Axes,
        name: str,
        unmapped: Callable[[Any], Any] = lambda part: part,
    ) -> Any:
        """Apply `function` to each leaf and its axis, and `unmapped` to each part that has none.

        An axis holds for all the leaves below its place. None is an empty container, as in JAX.
        """
        if value is None:
            return None
        if axes is None:
            return unmapped(value)
        found = self.children(value)
        if isinstance(axes, int):
            if found is None:
                return function(value, axes)
            axes = tuple((key, axes) for key in found[1])
        by_key = dict(axes)
        if found is None or found[1].keys() != by_key.keys():
            there = f"the entries {list(found[1])}" if found else "no container"
            raise AxesError(f"`{name}` has the entries {list(by_key)} where the value has {there}")
        items = {
            key: self.map_axes(function, item, by_key[key], name, unmapped)
            for key, item in found[1].items()
        }
        return self.container(found[0], items)


def checked_axis(axis: int, ndim: int, name: str) -> int:
    """An axis as a number from 0."""
    if not -ndim <= axis < ndim:
        hint = "; give None for what is not mapped" * (name == "in_axes")
        raise AxesError(f"`{name}` has the axis {axis} for a value with {ndim} axes{hint}")
    return axis % ndim


def _children(value: Any) -> tuple[type, dict[Any, Any]] | None:
    if isinstance(value, tuple | list):
        return type(value) if isinstance(value, tuple) else list, dict(enumerate(value))
    if isinstance(value, dict):
        return dict, value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return type(value), {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
    return None


def _container(cls: type, items: dict[Any, Any]) -> Any:
    if issubclass(cls, tuple):
        return tuple.__new__(cls, items.values())
    if cls in (list, dict):
        return list(items.values()) if cls is list else items
    made: object = object.__new__(cls)
    for name, item in items.items():
        object.__setattr__(made, name, item)
    return made


PLAIN = Nesting(_children, _container)
