"""Which exceptions a check or a host call may raise, and those of a check as symbolic values."""

from __future__ import annotations

import math
import operator
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from tostatic.program import signals
from tostatic.program.float_errors import confirm
from tostatic.program.host_ops import LibraryCall
from tostatic.program.ir import Affine, Operand
from tostatic.program.ops import HostCall, PythonCall
from tostatic.program.recipes import (
    Call,
    Literal,
    ObjectRecipe,
    Pick,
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
from ..values.union import SymUnion
from .handlers import may_come_of_signal

# What these functions raise on numbers. The other functions of `math` raise only `ValueError`.
_ARITHMETIC: dict[object, Classes] = {
    **dict.fromkeys((math.exp, math.exp2, math.expm1, math.sinh, math.cosh), (OverflowError,)),
    **dict.fromkeys((int, math.pow, store_in), (ValueError, OverflowError)),
    operator.pow: (ZeroDivisionError, OverflowError),
}
_CLOCKS = (time.time, time.perf_counter, time.monotonic, time.process_time)
_NEVER_FAIL = (make_tuple, list.append, *_CLOCKS)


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
        if isinstance(recipe, Pick) and isinstance(tag := details[recipe.index], Affine):
            return SymUnion(tag, dict(enumerate(map(value, recipe.alternatives))))
        if not isinstance(recipe, Call) or recipe.kwargs:
            raise Unsupported("an error that a handler may catch holds more than numbers and text")
        args = tuple(map(value, recipe.args))
        return args if recipe.function is make_tuple else LazyCall(recipe.function, args)

    made = value(error)
    return SymError(kind_of_check(error), made.function, made.args)


def kinds_of_call(op: HostCall, wanted: Sequence[type[BaseException]]) -> list[ErrorKind]:
    """The kinds of a host call's errors that are `wanted`. An error has the first that fits."""
    function = op.call.function
    module = getattr(function, "__module__", None) or ""
    if any(function is each for each in _NEVER_FAIL):
        return []
    if function is confirm:
        return [ErrorKind((FloatingPointError,))] * issubclass(FloatingPointError, tuple(wanted))
    if isinstance(op, LibraryCall) and not module.startswith("scipy."):
        # NumPy's sizes have been checked, so only the contents can fail.
        own = [np.linalg.LinAlgError] * ("linalg" in module) + [ValueError] * ("fft" in module)
        return [ErrorKind((cls,)) for cls in own if issubclass(cls, tuple(wanted))]
    runs_users_code = isinstance(op, PythonCall) and op.views
    if function is signals.raise_pending:
        runs_users_code = any(is_users(cls) and may_come_of_signal(cls) for cls in wanted)
    kinds: list[ErrorKind] = []
    for cls in wanted:
        earlier = tuple(kind.classes[0] for kind in kinds)
        if (runs_users_code or not is_users(cls)) and not issubclass(cls, earlier):
            kinds.append(ErrorKind((cls,), False, earlier, runs_users_code))
    return kinds
