"""Questions about types, Python's and NumPy's, which are all answered while recording."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable
from typing import Any, get_args

import numpy as np

from tostatic.transpiler.calltime.numbers import kind_of
from tostatic.transpiler.library.python import prelude
from tostatic.transpiler.registry import primitive
from ..core.errors import PathDependentType, Unsupported
from ..core.recorder import current
from ..values.bound import Bound
from ..values.classes import is_subclass
from ..values.exceptions import SymError, is_instance
from ..values.folding import fold
from ..values.protocol import describe, symbolic
from ..values.scalars import as_symbol, for_each_kind, may_be_promoted, scalar


def _agreed(answers: set[Any]) -> Any:
    if len(answers) > 1:
        raise PathDependentType
    return answers.pop()


@primitive(type)
def _type(value: object, /) -> Any:
    if may_be_promoted(value) and not current().frames.in_library:
        return for_each_kind(_type, lambda kind: kind, [value])
    if isinstance(value, SymError):
        return value.getattr("__class__")
    cls = _agreed(symbolic(value).python_types())
    if inspect.isabstract(cls):
        raise Unsupported(f"the type of {describe(value)} is asked for")
    return cls


@primitive(prelude.is_exactly)
def _is_exactly(value: Any, *classes: type) -> Any:
    kinds = as_symbol(value).possible_types if may_be_promoted(value) else [kind_of(value)]
    listed = [kind for kind in kinds if kind and kind.weak and kind.cls in classes]
    if len(listed) in (0, len(kinds)):
        return bool(listed)
    return scalar(current().either(*map(value.has_kind, listed)), True)


@primitive(isinstance)
def _isinstance(value: object, classes: Any, /) -> Any:
    if isinstance(value, SymError):
        return is_instance(value, classes)
    own = symbolic(value).python_types()
    if len(own) == 1 and type(cls := next(iter(own))) is type:  # It is not abstract.
        return is_subclass(cls, classes)
    if may_be_promoted(value) and len({issubclass(cls, classes) for cls in own}) > 1:
        return for_each_kind(lambda one: _isinstance(one, classes), lambda kind: kind, [value])
    found = _agreed({is_subclass(cls, classes) for cls in own})
    if not found and any(_may_be_meant(cls, classes) for cls in own if inspect.isabstract(cls)):
        raise Unsupported(f"the type of {describe(value)} is asked for")
    return found


def _may_be_meant(abstract: type, classes: Any) -> bool:
    """An iterator, or a hash table's view, is known only by an abstract base."""
    if isinstance(classes, tuple) or get_args(classes):
        return any(_may_be_meant(abstract, each) for each in get_args(classes) or classes)
    containers = (list, tuple, dict, set, frozenset, str, bytes, range, np.ndarray)
    return issubclass(classes, abstract) and not issubclass(classes, containers)


@primitive(callable)
def _callable(value: object, /) -> bool:
    return isinstance(value, Bound) or any(
        "__call__" in dir(cls) for cls in symbolic(value).python_types()
    )


def _about_types(function: Callable[..., Any]) -> Callable[..., Any]:
    def answer(*args: object, **kwargs: object) -> Any:
        """NumPy's own answer, on specimens of the same types."""
        if any(map(may_be_promoted, args)):
            outcomes = {
                repr(fold(function, *map(_specimen, settled), **kwargs))
                for settled in itertools.product(*map(_each_kind, args))
            }
            if len(outcomes) > 1:
                raise PathDependentType
        return fold(function, *map(_specimen, args), **kwargs)

    return answer


def _each_kind(value: Any) -> list[object]:
    return [kind.cls(1) for kind in value.possible_types] if may_be_promoted(value) else [value]


def _specimen(value: object) -> object:
    return symbolic(value).specimen()


_QUESTIONS = """result_type can_cast issubdtype isdtype promote_types dtype finfo iinfo isscalar
ndim iscomplexobj isrealobj iterable common_type"""
for _name in _QUESTIONS.split():
    primitive(getattr(np, _name))(_about_types(getattr(np, _name)))
