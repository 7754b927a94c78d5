"""Questions about types, Python's and NumPy's, which are all answered while recording."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from tostatic.program.ir import Operand
from tostatic.program.values import FALSE, TRUE
from . import constants, containers, devices, iteration, mixed, objects, prelude, sets
from .context import PRIMITIVES, current, give_up, primitive
from .substitutes import PolyfillClass
from .symbols import (
    PYTHON_TYPES,
    Bound,
    LazyCall,
    ScalarKind,
    SymArray,
    Symbolic,
    SymScalar,
    describe,
    kind_of,
    scalar,
)


def _types(value: Any) -> set[type]:
    """The classes that the value may have in plain Python."""
    if isinstance(value, SymScalar):
        kinds = value.possible_types or {(value.dtype, value.weak)}
        return {PYTHON_TYPES[dtype.kind] if weak else dtype.type for dtype, weak in kinds}
    if isinstance(value, objects.SymOpaque | objects.Function):
        return {type(value.real)}
    if isinstance(value, containers.Instance):
        return {value.cls.real if issubclass(value.cls, PolyfillClass) else value.cls}
    if isinstance(value, SymArray):
        return {(np if current().in_library() else devices.array_module(value)).ndarray}
    stand_ins = {
        containers.SymList: list,
        containers.SymDict: dict,
        iteration.Range: range,
        sets.ConstantSet: set,
        containers.DictView: Iterable,
    }
    if isinstance(value, iteration.OneShot):
        return {Iterator}
    if isinstance(value, LazyCall):
        return {value.args[0] if isinstance(value.args[0], type) else str}
    if type(value) not in stand_ins and isinstance(value, Symbolic | Bound):
        give_up(f"the type of {describe(value)} is asked for")
    return {stand_ins.get(type(value), type(value))}


def _agreed(answers: set[Any]) -> Any:
    if len(answers) > 1:
        give_up(mixed.PROBLEM, mixed.HINT)
    return answers.pop()


@primitive(type)
def _type(value: Any, /) -> Any:
    return _agreed(_types(value))


@primitive(prelude.is_exactly)
def _is_exactly(value: Any, *classes: type) -> Any:
    def listed(kind: ScalarKind | None) -> Operand:
        return TRUE if kind and kind[1] and PYTHON_TYPES[kind[0].kind] in classes else FALSE

    own = listed(kind_of(value))
    if not mixed.is_mixed(value):
        return scalar(own, True)
    others = current().both(*map(listed, value.other_kinds))
    return scalar(own if own == others else current().select(value.was_promoted, others, own), True)


@primitive(isinstance)
def _isinstance(value: Any, classes: Any, /) -> Any:
    return _agreed({issubclass(cls, classes) for cls in _types(value)})


@primitive(callable)
def _callable(value: Any, /) -> bool:
    return isinstance(value, Bound) or any("__call__" in dir(cls) for cls in _types(value))


def _about_types(function: Callable[..., Any]) -> Callable[..., Any]:
    def answer(*args: Any, **kwargs: Any) -> Any:
        """NumPy's own answer, on stand-ins of the same types."""
        outcomes = {
            repr(constants.fold(function, *map(_stand_in, settled), **kwargs))
            for settled in itertools.product(*map(_each_kind, args))
        }
        if len(outcomes) > 1:
            give_up(mixed.PROBLEM, mixed.HINT)
        return constants.fold(function, *map(_stand_in, args), **kwargs)

    return answer


def _each_kind(value: Any) -> list[Any]:
    kinds = value.possible_types if mixed.is_mixed(value) else ()
    return [PYTHON_TYPES[d.kind](1) if weak else d.type(1) for d, weak in kinds] or [value]


def _stand_in(value: Any) -> Any:
    if isinstance(value, SymScalar):
        return PYTHON_TYPES[value.dtype.kind](1) if value.weak else value.dtype.type(1)
    if isinstance(value, SymArray):
        return np.ones((1,) * value.ndim, value.dtype)
    if isinstance(value, tuple):
        return tuple(map(_stand_in, value))
    if isinstance(value, containers.SymList):
        return [*map(_stand_in, [value.sample()] if value.is_dynamic else value.items())]
    if isinstance(value, iteration.Range):
        return [0]
    if isinstance(value, Symbolic):
        give_up(f"NumPy is asked about {describe(value)}")
    return value


_QUESTIONS = """result_type can_cast issubdtype isdtype promote_types dtype finfo iinfo isscalar
ndim iscomplexobj isrealobj iterable common_type"""
PRIMITIVES.update(
    {getattr(np, name): _about_types(getattr(np, name)) for name in _QUESTIONS.split()}
)
