"""Which exceptions a check or a host call may raise, and those of a check as symbolic values."""

from __future__ import annotations

import math
import operator
import re
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from tostatic.program.ir import Operand
from tostatic.program.ops import HostCall, PythonCall
from tostatic.program.ops.host import LibraryCall
from tostatic.program.recipes import (
    Call,
    Literal,
    Message,
    ObjectRecipe,
    Slot,
    call_with,
    error_of,
    make_tuple,
    store_in,
)
from tostatic.program.types import Scalar
from ..core.errors import Unsupported
from ..values.exceptions import Classes, ErrorKind, SymError, is_users
from ..values.scalars import scalar
from ..values.text import LazyCall

# What these functions raise on numbers. The other functions of `math` raise only `ValueError`.
_ARITHMETIC: dict[object, Classes] = {
    **dict.fromkeys((math.exp, math.exp2, math.expm1, math.sinh, math.cosh), (OverflowError,)),
    **dict.fromkeys((int, math.pow, store_in), (ValueError, OverflowError)),
    operator.pow: (ZeroDivisionError, OverflowError),
}
_CLOCKS = (time.time, time.perf_counter, time.monotonic, time.process_time)
_NEVER_FAIL = (make_tuple, list.append, *_CLOCKS)

# Our messages that are also Python's or NumPy's. If one has a group, only that part of it is.
_TRUE_TEXTS = re.compile(
    r"""index {} is out of bounds for axis \d+ with size {}
    ((?:list|list assignment|tuple|string) index out of range)(?:: .*)?
    deque index out of range
    Cannot choose from an empty sequence
    negative shift count
    slice step cannot be zero
    maximum recursion depth exceeded""".replace("\n    ", "|")
)


def with_text(cls: type[BaseException], text: object, *details: object) -> SymError:
    """An error of ours. Its text is Python's if we know that. Each `{}` stands for a detail."""
    found = _TRUE_TEXTS.fullmatch(text) if isinstance(text, str) else None
    text = found[1] or text if found else text
    if details and "{}" in str(text):
        text = LazyCall(str.format, (text, *details))
    return SymError(ErrorKind((cls,), has_true_text=found is not None), cls, (text,))


def kind_of_check(error: ObjectRecipe) -> ErrorKind:
    """The classes that the error of a check may have."""
    function = error.function if isinstance(error, Call) else None
    first = getattr(next(iter(error.parts()), None), "value", None)
    if function is error_of:
        is_math = getattr(first, "__module__", None) == math.__name__
        classes = _ARITHMETIC.get(first, (ValueError,) if is_math else None)
        return ErrorKind(classes) if classes else ErrorKind((Exception,), is_exact=False)
    cls = first if function is call_with else function
    if isinstance(cls, type) and issubclass(cls, BaseException):
        return ErrorKind((cls,))
    return ErrorKind((BaseException,), is_exact=False)


def error_of_check(error: ObjectRecipe, details: Sequence[Operand]) -> SymError:
    def value(recipe: ObjectRecipe) -> Any:
        if isinstance(recipe, Literal):
            return recipe.value
        if isinstance(recipe, Slot) and isinstance(details[recipe.index].type, Scalar):
            return scalar(details[recipe.index], recipe.dtype is None)
        if not isinstance(recipe, Call) or recipe.kwargs:
            raise Unsupported("an error that a handler may catch holds more than numbers and text")
        args = tuple(map(value, recipe.args))
        return args if recipe.function is make_tuple else LazyCall(recipe.function, args)

    made = value(error)
    if not isinstance(error, Message):
        return SymError(kind_of_check(error), made.function, made.args)
    (text,) = made.args
    return with_text(made.function, *text.args if isinstance(text, LazyCall) else [text])


def kinds_of_call(op: HostCall, wanted: Sequence[type[BaseException]]) -> list[ErrorKind]:
    """The kinds of a host call's errors that are `wanted`. An error has the first that fits."""
    function = op.call.function
    module = getattr(function, "__module__", None) or ""
    if any(function is each for each in _NEVER_FAIL):
        return []
    if isinstance(op, LibraryCall):  # Its sizes have been checked, so only its contents can fail.
        own = [np.linalg.LinAlgError] * ("linalg" in module) + [ValueError] * ("fft" in module)
        return [ErrorKind((cls,)) for cls in own if issubclass(cls, tuple(wanted))]
    runs_users_code = isinstance(op, PythonCall) and (op.views or not op.results)
    kinds: list[ErrorKind] = []
    for cls in wanted:
        earlier = tuple(kind.classes[0] for kind in kinds)
        if (runs_users_code or not is_users(cls)) and not issubclass(cls, earlier):
            kinds.append(ErrorKind((cls,), is_exact=False, excluded=earlier))
    return kinds
