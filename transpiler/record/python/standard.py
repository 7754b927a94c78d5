"""The primitives among the functions of `dataclasses`, `functools` and `statistics`."""

from __future__ import annotations

import dataclasses
import functools
import statistics
from collections.abc import Callable
from typing import Any

from tostatic.transpiler.calltime.numbers import kind_of
from tostatic.transpiler.library.python import standard
from tostatic.transpiler.registry import primitive
from ..core.errors import Unsupported
from ..core.recorder import current
from ..foreign import host_calls
from ..values.bound import Partial
from ..values.dispatch import call, inline
from ..values.folding import fold
from ..values.protocol import symbolic


def _classes(value: object) -> set[type]:
    return {value} if isinstance(value, type) else symbolic(value).python_types()


@primitive(dataclasses.is_dataclass)
def _is_dataclass(obj: object) -> bool:
    return all(map(dataclasses.is_dataclass, _classes(obj)))


@primitive(dataclasses.fields)
def _fields(class_or_instance: object) -> Any:
    return fold(dataclasses.fields, _classes(class_or_instance).pop())


@primitive(functools.partial)
def _partial(function: object, /, *args: object, **keywords: object) -> Partial:
    if not call(callable, function):
        current().raises(TypeError, "the first argument must be callable")
    if isinstance(function, Partial):
        args, keywords = (*function.args, *args), dict(function.keywords) | keywords
        function = function.function
    return Partial(function, args, tuple(keywords.items()))


def _statistic(function: Callable[..., Any]) -> Callable[..., Any]:
    """`statistics` adds exact fractions, so Python computes each of these."""

    def record(data: object) -> Any:
        items = call(list, data)
        kinds = [kind_of(item) for item in items.representatives()]
        are_floats = all(kind and kind.dtype.kind == "f" for kind in kinds)
        if function is statistics.mean and not are_floats:
            return inline(standard.mean_of_integers, items)
        if not are_floats and function in (statistics.variance, statistics.pvariance):
            raise Unsupported(f"`{function.__name__}` of integers may be an int or a float")
        return host_calls.call_pure(function, (items,), {})

    return record


for _name in "mean fmean geometric_mean stdev pstdev variance pvariance".split():
    primitive(getattr(statistics, _name))(_statistic(getattr(statistics, _name)))

for _function, _meaning in standard.ORDER_STATISTICS.items():
    primitive(_function)(functools.partial(inline, _meaning))
