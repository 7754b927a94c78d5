"""Functions in recipes, which make the objects that a program hands to Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import CellType, FunctionType
from typing import Any

from tostatic.program.location import Location
from tostatic.program.recipes import ObjectRecipe
from .markers import UNBOUND


def make_function(
    code: Any, scope: Any, cells: Any, defaults: Any, keywords: Any, attributes: Any
) -> FunctionType:
    function = FunctionType(code, scope, None, defaults, cells or None)
    function.__kwdefaults__ = dict(keywords) or None
    vars(function).update(attributes)
    return function


def fill_cells(result: object, *stores: tuple[CellType, object]) -> object:
    for cell, value in stores:
        if value is not UNBOUND:
            cell.cell_contents = value
    return result


def make_rows(row: ObjectRecipe, shared: list[Any], *columns: list[Any]) -> list[Any]:
    return list(row.fill_each([*columns, *([each] * len(columns[0]) for each in shared)]))


def make_dict(*pairs: tuple[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in pairs if value is not UNBOUND}


def first_of(container: object, _: object) -> object:
    return container


def last_of(*values: object) -> object:
    return values[-1]


def first_argument(error: BaseException) -> object:
    return error.args[0]


def with_cause(error: BaseException, cause: Any) -> BaseException:
    if cause is not UNBOUND:
        error.__cause__ = cause
    return error


def make_error(cls: type[BaseException], fields: dict[str, Any]) -> BaseException:
    """An exception whose `__init__` has run already, as part of the program."""
    error = cls.__new__(cls)
    for name, value in fields.items():
        BaseException.__setattr__(error, name, value)
    return error


def raised_at(error: BaseException, locations: Sequence[Location], origin: int) -> BaseException:
    try:
        locations[origin].throw(error)
    except BaseException:
        return error


def with_context(error: BaseException, context: BaseException) -> BaseException:
    error.__context__ = None if context is error else context
    return error


def keep_made(holder: list[Any], make: Callable[..., Any], *args: object, **kwargs: object) -> None:
    holder[:] = [make(*args, **kwargs)]
