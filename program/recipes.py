"""Recipes for Python objects made from run-time values: results, messages and host calls.

A recipe is filled from a sequence of Python numbers, arrays, lists and objects.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, repeat
from types import FunctionType, SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from .quick_dataclass import dataclass
from .types import DType

Made: TypeAlias = dict[int, Any]  # The objects that are made already, by `Call.identity`.
Columns: TypeAlias = Sequence[list[Any]]  # Of equal lengths. Each row holds the values of one fill.

# For a function in a recipe, a quicker way to `map` it over its arguments.
BATCHED: dict[Callable[..., Any], Callable[..., Iterable[Any]]] = {}


class ObjectRecipe:
    """An expression tree, whose leaves are Python constants and run-time values."""

    def fill(self, values: Sequence[Any], made: Made) -> Any:
        """Make the object. A container that occurs twice is made once."""
        raise NotImplementedError

    def fill_each(self, columns: Columns) -> Iterable[Any]:
        """Make an object for each row. Subclasses take a column at a time, to loop in C."""
        return [self.fill(row, {}) for row in zip(*columns, strict=True)]

    def parts(self) -> Sequence[ObjectRecipe]:
        return ()

    def walk(self) -> Iterator[ObjectRecipe]:
        yield self
        for part in self.parts():
            yield from part.walk()


@dataclass(frozen=True, eq=False)
class Literal(ObjectRecipe):
    value: Any

    def fill(self, values: Sequence[Any], made: Made) -> Any:
        return self.value

    def fill_each(self, columns: Columns) -> Iterable[Any]:
        return repeat(self.value, len(columns[0]))

    def __str__(self) -> str:
        return str(getattr(self.value, "__name__", None) or repr(self.value))


@dataclass(frozen=True)
class Slot(ObjectRecipe):
    """One of the values: as it is, or as a NumPy scalar of `dtype`."""

    index: int
    dtype: DType | None = None

    def fill(self, values: Sequence[Any], made: Made) -> Any:
        value = values[self.index]
        return value if self.dtype is None else self.dtype.type(value)

    def fill_each(self, columns: Columns) -> Iterable[Any]:
        column = columns[self.index]
        return column if self.dtype is None else map(self.dtype.type, column)

    def __str__(self) -> str:
        return f"${self.index}"


@dataclass(frozen=True, eq=False)
class Call(ObjectRecipe):
    """A call. Calls with the same `identity` make one object between them."""

    function: Callable[..., Any]
    args: tuple[ObjectRecipe, ...] = ()
    kwargs: tuple[tuple[str, ObjectRecipe], ...] = ()
    identity: int | None = None

    def fill(self, values: Sequence[Any], made: Made) -> Any:
        if self.identity in made:
            return made[self.identity]
        args = [arg.fill(values, made) for arg in self.args]
        result = self.function(*args, **{key: arg.fill(values, made) for key, arg in self.kwargs})
        if self.identity is not None:
            made[self.identity] = result
        return result

    def fill_each(self, columns: Columns) -> Iterable[Any]:
        shared = [each.identity for each in self.walk() if isinstance(each, Call) and each.identity]
        if self.kwargs or not self.args or len(set(shared)) < len(shared):
            return super().fill_each(columns)
        args = [arg.fill_each(columns) for arg in self.args]
        batched = BATCHED.get(self.function) if isinstance(self.function, FunctionType) else None
        return batched(*args) if batched else map(self.function, *args)

    def parts(self) -> Sequence[ObjectRecipe]:
        return (*self.args, *(arg for _, arg in self.kwargs))

    def __str__(self) -> str:
        args = ", ".join([*map(str, self.args), *(f"{key}={arg}" for key, arg in self.kwargs)])
        return f"({args})" if self.function is make_tuple else f"{Literal(self.function)}({args})"


@dataclass(frozen=True, eq=False)
class Pick(ObjectRecipe):
    """The alternative whose number is the value at `index`."""

    index: int
    alternatives: tuple[ObjectRecipe, ...]

    def fill(self, values: Sequence[Any], made: Made) -> Any:
        return self.alternatives[values[self.index]].fill(values, made)

    def fill_each(self, columns: Columns) -> Iterable[Any]:
        numbers, made = columns[self.index], []
        for number, alternative in enumerate(self.alternatives):
            chosen = [*map(operator.eq, numbers, repeat(number))]
            made.append(iter(alternative.fill_each([[*compress(c, chosen)] for c in columns])))
        return map(next, map(made.__getitem__, numbers))

    def parts(self) -> Sequence[ObjectRecipe]:
        return self.alternatives

    def __str__(self) -> str:
        return f"[{', '.join(map(str, self.alternatives))}][${self.index}]"


@dataclass(frozen=True, eq=False)
class Rows(ObjectRecipe):
    """A list with one `row` for each position of the equally long lists at `indices`."""

    indices: tuple[int, ...]
    row: ObjectRecipe

    def fill(self, values: Sequence[Any], made: Made) -> Any:
        given = [values[index] for index in self.indices]  # An inner list comes as an array.
        columns = [each if isinstance(each, list) else each.tolist() for each in given]
        return list(self.row.fill_each(columns))

    def parts(self) -> Sequence[ObjectRecipe]:
        return (self.row,)

    def __str__(self) -> str:
        return f"[{self.row} for each of {', '.join(f'${index}' for index in self.indices)}]"


def make_tuple(*items: Any) -> tuple[Any, ...]:
    return items


BATCHED[make_tuple] = zip


def make_list(*items: Any) -> list[Any]:
    return list(items)


def make_instance(cls: type, fields: dict[str, Any]) -> Any:
    """An instance whose `__init__` has run already, as part of the program."""
    instance: Any = cls() if cls is SimpleNamespace else object.__new__(cls)
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    return instance


def join_text(*pieces: str) -> str:
    return "".join(pieces)


def call_method(owner: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(owner, name)(*args, **kwargs)


def call_with(function: Callable[..., Any], args: Any, keywords: Any) -> Any:
    return function(*args, **dict(keywords))


def store_in(dtype: str, number: Any) -> None:
    np.empty(1, dtype)[0] = number


def message(error: type[BaseException], text: str, count: int = 0) -> ObjectRecipe:
    """`error(text)`, with the first `count` values substituted for each `{}`."""
    slots = tuple(Slot(index) for index in range(count))
    return Call(error, (Call(str.format, (Literal(text), *slots)) if count else Literal(text),))


def error_of(function: Callable[..., Any], *args: Any) -> Exception:
    """The exception that a call raises, so that its type and text are Python's or NumPy's own."""
    try:
        function(*args)
    except Exception as error:
        return error
    return ValueError(f"invalid value in {args}")


def error_name(error: ObjectRecipe) -> str:
    """The type of the exception that a recipe makes, as far as it shows before it is filled."""
    found = (p.function if isinstance(p, Call) else getattr(p, "value", 0) for p in error.walk())
    classes = [cls for cls in found if isinstance(cls, type) and issubclass(cls, BaseException)]
    return classes[-1].__name__ if classes else "an arithmetic or conversion error"


def shape_text(shape: Sequence[object]) -> str:
    """A shape in the text of a `message`, with `{}` for each of its sizes."""
    return "({},)" if len(shape) == 1 else f"({','.join(['{}'] * len(shape))})"
