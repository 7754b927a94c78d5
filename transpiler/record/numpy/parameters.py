"""The arguments for which NumPy's functions are recorded. Any other call is left to NumPy.

NumPy is not consistent about odd arguments: `np.triu` takes a fractional offset, `np.eye` rejects
it, and `np.sum` rejects a list of axes that `np.median` takes. No decomposition imitates that.
They all keep NumPy's names for their parameters, so one table says what each name takes.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any, TypeAlias

import numpy as np

from tostatic.transpiler.calltime.numbers import is_huge, kind_of
from ..core.binding import Binding
from ..values.array import SymArray
from ..values.dispatch import is_sequence
from ..values.folding import fold, is_constant
from ..values.numbers import plain_number
from ..values.protocol import symbolic
from . import contiguity, overrides

Keywords: TypeAlias = dict[str, Any]
Test: TypeAlias = Callable[[Any], bool]


def _dtype_of(value: object) -> Any:
    """The dtype of a number or a 0-d array. Anything else counts as an object."""
    if isinstance(value, SymArray) and not value.ndim:
        return value.dtype
    kind = None if is_huge(value) else kind_of(plain_number(value))
    return np.dtype(object) if kind is None else kind.dtype


def _number(kinds: str, least_bytes: int = 1) -> Test:
    return lambda value: _dtype_of(value).kind in kinds and _dtype_of(value).itemsize >= least_bytes


def _one_of(*choices: object) -> Test:
    return lambda value: type(value) in map(type, choices) and value in choices


def _either(*tests: Test) -> Test:
    return lambda value: any(test(value) for test in tests)


def _tuple_of(test: Test) -> Test:
    return lambda value: isinstance(value, tuple) and all(map(test, value))


def _sequence_of(test: Test) -> Test:
    def holds(value: object) -> bool:
        if isinstance(value, SymArray) and value.ndim == 1:
            return test(value.dtype.type(0))
        return is_sequence(value) and all(map(test, symbolic(value).representatives()))

    return holds


def _is_array(value: object) -> bool:
    return isinstance(value, SymArray)


def _fits_64_bits(value: object) -> bool:
    return not is_huge(value)


def _is_flag(value: object) -> bool:
    kind = kind_of(value)
    return kind is not None and kind.weak and _dtype_of(value).kind in "bi"


def _is_canonical_dtype(value: object) -> bool:
    """`longlong` equals `int64`, yet NumPy makes a new view to get from one to the other."""
    if not isinstance(value, str | type | np.dtype):
        return True
    dtype = fold(np.dtype, value)
    return not dtype.metadata and dtype.type is np.dtype(dtype.str).type


_none, _integer, _real = _one_of(None), _number("iu"), _number("iuf")
_count = _number("i", least_bytes=4)  # NumPy negates it or adds to it, in its own dtype.
_limits = _sequence_of(_real)
_is_path = _sequence_of(_either(_one_of("einsum_path"), _tuple_of(_integer)))
_integers = _either(_integer, _sequence_of(_integer))

_TESTS: dict[str, Test] = {
    "axis": _either(_none, _integer, _tuple_of(_integer)),
    "axis1 axis2 axisa axisb axisc decimals edge_order minlength ndim ndmin num offset": _integer,
    "destination dims kth reps shapes shift source window_shape": _integers,
    "axes shape": _either(_none, _integers),
    "dimensions": _sequence_of(_integer),
    "new_shape": _either(lambda n: _count(n) and not _is_array(n), _sequence_of(_integer)),
    "k": _count,
    "M N n": _either(_none, _count),
    "keepdims bias": _is_flag,
    "copy": _one_of(None, False, True),
    "ddof": _either(_none, _real),
    "ord": _either(_none, _real, _one_of("fro", "f", "nuc")),
    "indices_or_sections": _either(_real, _sequence_of(_integer)),
    "order": _one_of(None, *"CFAKcfak"),
    "casting": _one_of("no", "safe", "same_kind", "unsafe"),  # "equiv" crashes `resolve_dtypes`.
    "optimize": _either(_one_of(False, True, "greedy", "optimal"), _is_path),
    "atol obj repeats rtol": _fits_64_bits,
    "range": _either(_none, _is_array, _limits, _sequence_of(_either(_none, _limits))),
    "initial": lambda value: value is not None,
    "mode": lambda value: isinstance(value, str),
    "dtype": lambda value: not (isinstance(value, np.dtype) and value.metadata),
}
"""What a parameter of each of these names takes..."""

_EXCEPTIONS: dict[tuple[str, str], Test] = {
    (
        "average expand_dims flip gradient median nanmedian nanpercentile nanquantile percentile "
        "quantile roll sliding_window_view",
        "axis",
    ): _either(_none, _integers),
    ("apply_along_axis linspace rollaxis stack unstack vecdot", "axis"): _integer,
    ("cross cumulative_prod cumulative_sum", "axis"): _either(_none, _integer),
    ("fft2 fftn ifft2 ifftn irfft2 irfftn rfft2 rfftn", "axes s"): _either(
        _none, _sequence_of(_integer)
    ),
    ("tensordot", "axes"): _either(_count, _sequence_of(_integers)),
    ("rollaxis", "start"): _integer,
    ("rot90", "axes"): _sequence_of(_integer),
    ("rot90", "k"): _integer,
    ("chebint hermeint hermint lagint legint polyint", "k"): _either(_none, _real, _limits),
    ("tril_indices triu_indices", "m"): _either(_none, _count),
    ("reshape", "given"): _integers,
    ("item", "args"): _either(_integer, _tuple_of(_integer)),
    ("arange", "start start_or_stop step stop"): _either(_none, _real),
    ("nan_to_num", "nan neginf posinf"): _either(_none, _real, _is_array),
    ("array_split dsplit hsplit split vsplit", "ary"): _is_array,
    ("apply_over_axes put", "a"): _is_array,
    ("asanyarray asarray ascontiguousarray asfortranarray", "dtype"): _is_canonical_dtype,
    ("choose", "a"): _fits_64_bits,
    ("astype", "x"): _is_array,
    ("dtype", "args kwargs"): is_constant,
}
"""...except in these functions."""

_BUILT_IN_WITH_OUT = """accumulate all any argmax argmin choose compress concatenate cumprod cumsum
    dot max mean min outer prod reduce round std sum take trace var""".split()


@cache
def _tests_for(function_name: str) -> dict[str, Test]:
    own = {names: test for (of, names), test in _EXCEPTIONS.items() if function_name in of.split()}
    tables = (*_TESTS.items(), *own.items())
    return {name: test for names, test in tables for name in names.split()}


def is_numpys(function: object) -> bool:
    """Whether `are_usual` applies to the function."""
    module = str(getattr(getattr(function, "__objclass__", function), "__module__", ""))
    if module.startswith("numpy.polynomial") and "." in getattr(function, "__qualname__", ""):
        return False  # A method, whose object defines that name without taking anything over.
    return isinstance(function, np.ufunc) or module.startswith(("numpy", "scipy.special"))


def are_usual(
    function: Any, binding: Binding, args: tuple[Any, ...], given: Keywords, kwargs: Keywords
) -> bool:
    """Whether a meaning may take this call. It is `given` the `kwargs`, or all but `out`."""
    tests = _tests_for(function.__name__)
    for (name, is_required), value in zip(binding.takers, (*args, *given.values())):
        if (value is None and is_required) or overrides.takes_part(value, function.__name__):
            return False
        if name in tests and not tests[name](value):
            return False
    if kwargs and not _takes_keywords(function, kwargs):
        return False
    if "out" not in kwargs:
        return True
    call = binding.signature.bind(*args, **given)
    return "out" in call.kwargs or _only_stores(function, call, kwargs["out"])


@cache
def _keywords(function: Any) -> frozenset[str] | None:
    """The keywords of a function that is written in Python. Others may misstate theirs."""
    implementation = inspect.unwrap(function)
    if not isinstance(implementation, FunctionType):
        return None
    parameters = inspect.signature(implementation).parameters.values()
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        return None
    return frozenset(each.name for each in parameters if each.kind is not each.POSITIONAL_ONLY)


def _takes_keywords(function: Any, kwargs: dict[str, Any]) -> bool:
    """Whether the installed release of NumPy knows them."""
    keywords = _keywords(function)
    if keywords is not None:
        return keywords.issuperset(kwargs)
    has_out = isinstance(function, np.ufunc) or function.__name__ in _BUILT_IN_WITH_OUT
    return "out" not in kwargs or has_out or isinstance(inspect.unwrap(function), FunctionType)


def _only_stores(function: Any, call: inspect.BoundArguments, out: object) -> bool:
    """Whether `out=` means no more than that the result is copied there and `out` returned."""
    if not isinstance(out, SymArray):
        return True
    if function.__name__ == "dot":
        return out.ndim > 0 and contiguity.is_contiguous(out.operand, "C") is True
    return function not in (np.concatenate, np.stack) or call.arguments.get("dtype") is None
