"""Takes over the calls of NumPy's functions that are given a view cast, or are to make one."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np

from tostatic.program.host_ops import leaves
from tostatic.program.ir import Affine
from tostatic.program.ops import PureCall
from tostatic.program.recipes import Call, Literal, call_method
from tostatic.program.types import DTYPES, DType
from tostatic.transpiler.calltime import plain_views
from tostatic.transpiler.calltime.plain_views import encoded_dtype, plain_results
from ..core.errors import Declined, Unsupported
from ..core.recorder import current
from ..core.transaction import Transaction
from ..foreign import host_calls, probing, purity
from ..numpy import contiguity, views
from ..values.array import SymArray
from ..values.dicts import SymDict
from ..values.dispatch import items_of, specialized
from ..values.folding import fold, is_constant
from ..values.lists import SymList
from ..values.protocol import Reconstructor
from ..values.scalars import SymScalar
from . import functions, lineage, subclasses
from .base import ViewCast, nested
from .dates import SymDates, apply_ufunc, refuse_clock
from .records import SymRecords

Args = tuple[Any, ...]

_DTYPE_IS_SECOND = "empty zeros ones array asarray empty_like zeros_like ones_like astype".split()
_DTYPE_POSITIONS: dict[object, int] = {np.dtype: 0, np.full: 2, np.full_like: 2, np.arange: 3}
_DTYPE_POSITIONS |= {getattr(np, name): 1 for name in _DTYPE_IS_SECOND}
_DTYPE_POSITIONS |= {np.ndarray.astype: 1, np.ndarray.view: 1}
# These ask about types alone, which a specimen answers.
_QUESTIONS = (np.ndim, np.isscalar, np.result_type, np.can_cast, np.iscomplexobj, np.isrealobj)
_PLAIN = frozenset((SymArray, SymScalar, type(None), bool, int, float, np.float64))


def literal(value: Any) -> Any:
    """The real object that describes a dtype."""
    if isinstance(value, SymDict):
        return {key: literal(item) for key, item in value.entries().items()}
    if isinstance(value, SymList | tuple):
        return (tuple if isinstance(value, tuple) else list)(map(literal, items_of(value)))
    if isinstance(value, SymScalar) or not is_constant(value):
        return specialized(value, "a size in a dtype")
    return value


def _may_be_encoded(dtype: object) -> bool:
    if not isinstance(dtype, str | np.dtype):
        return (
            isinstance(dtype, SymList | SymDict)
            or dtype is np.datetime64
            or dtype is np.timedelta64
        )
    return plain_views.is_encoded(fold(np.dtype, dtype))


def _dtype_argument(function: object, args: Args, kwargs: dict[str, Any]) -> Any:
    position = _DTYPE_POSITIONS.get(function, len(args))
    return args[position] if position < len(args) else kwargs.get("dtype")


def _is_array_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, np.ndarray)


def _view_class(function: object, args: Args, kwargs: dict[str, Any]) -> Any:
    """The class in `a.view(cls)`; None for any other call."""
    given = (*args[1:], *kwargs.values())
    is_cast = function is np.ndarray.view and len(given) == 1 and _is_array_class(given[0])
    return given[0] if is_cast else None


def is_view_cast(value: Any) -> bool:
    """Whether a real array, or a real record, has a plain view that a program can hold."""
    cls = type(value)
    if cls in (np.ndarray, np.recarray, np.void, np.record):
        return plain_views.is_record(value.dtype) or (
            cls is np.ndarray and plain_views.is_date(value.dtype)
        )
    return subclasses.is_plain_subclass(cls) and value.dtype in DTYPES


def takes_over(function: object, args: Args, kwargs: dict[str, Any]) -> bool:
    if subclasses.is_plain_subclass(function):
        return True
    if not (kwargs or function in _DTYPE_POSITIONS) and _PLAIN.issuperset(map(type, args)):
        return False
    if not purity.is_allowed(function) or function in _QUESTIONS:
        return False
    return (
        _view_class(function, args, kwargs) not in (None, np.ndarray)
        or _may_be_encoded(_dtype_argument(function, args, kwargs))
        or any(isinstance(each, ViewCast) for each in nested([*args, *kwargs.values()]))
    )


def call(function: Any, args: Args, kwargs: dict[str, Any]) -> Any:
    if current().inputs.on_device:
        raise Unsupported(
            "a function of CuPy arrays uses records, dates or a subclass of `ndarray`"
        )
    if subclasses.is_plain_subclass(function):
        return subclasses.construct(function, args, kwargs)
    cls = _view_class(function, args, kwargs)
    if cls is not None and isinstance(args[0], SymRecords):
        return functions.view(args[0], type=cls)
    if cls is np.ndarray or subclasses.is_plain_subclass(cls):
        return subclasses.view_as(args[0], cls)
    if cls is not None:
        raise Unsupported(
            f"an array is viewed as a `{cls.__name__}`, which changes how it computes"
        )
    if any(isinstance(each, subclasses.SymSubclass) for each in nested([*args, *kwargs.values()])):
        return lineage.call_on_subclass(function, args, kwargs)
    if function is np.dtype:
        return fold(np.dtype, *literal(args), **{key: literal(v) for key, v in kwargs.items()})
    if (given := _dtype_argument(function, args, kwargs)) is not None:
        dtype, position = real_dtype(given), _DTYPE_POSITIONS.get(function, len(args))
        args = (*args[:position], dtype, *args[position + 1 :]) if position < len(args) else args
        kwargs = kwargs | {"dtype": dtype} if "dtype" in kwargs else kwargs
    return _call_on_encoded(function, args, kwargs)


def real_dtype(given: object) -> DType:
    dtype: DType = fold(np.dtype, literal(given))
    return dtype


def _call_on_encoded(function: Any, args: Args, kwargs: dict[str, Any]) -> Any:
    is_ufunc = isinstance(function, np.ufunc)
    meaning, first = (
        (apply_ufunc, (function,)) if is_ufunc else (functions.FUNCTIONS.get(function), ())
    )
    transaction = Transaction()
    try:
        if meaning and _binds(meaning, (*first, *args), kwargs):
            return meaning(*first, *args, **kwargs)
    except Declined:
        transaction.rollback()
    return call_on_host(function, args, kwargs)


def _binds(meaning: Any, args: Args, kwargs: dict[str, Any]) -> bool:
    try:
        inspect.signature(meaning).bind(*args, **kwargs)
    except TypeError:
        return False
    return kwargs.keys().isdisjoint(getattr(meaning, "keywords", ()))


def call_on_host(function: Any, args: Args, kwargs: dict[str, Any]) -> Any:
    """Leave the call to NumPy, on the real arrays. Its results must be new ones."""
    into, name = Reconstructor(by_value=True), function.__name__
    if hasattr(function, "__objclass__") and getattr(args[0], "is_element", False):
        function, args = call_method, (args[0], name, *args[1:])  # A scalar has its own methods.
    recipe = into.call(function, args, kwargs)
    purity.refuse_effects(recipe)
    for part in recipe.walk():
        refuse_clock(getattr(part, "value", None))
    if contiguity.goes_by_layout(args, kwargs):
        raise Unsupported(f"`{name}` goes by the layout of an array of records or dates")
    writes = purity.declared_writes(recipe)
    example, values, _ = probing.probe(recipe, into.operands, writes)
    found, given = [*leaves(example)], [each for each in values if isinstance(each, np.ndarray)]
    if any(np.may_share_memory(leaf, each) for leaf in found for each in given):
        raise Unsupported(f"`{name}` gives a view of an array of records or dates")
    recipe = Call(plain_results, (recipe, Literal(tuple(map(encoded_dtype, found)))))
    results = host_calls.emit(recipe, recipe, into.operands, None, PureCall, writes=writes)
    return host_calls.rebuilt(example, _encoded(results, found))


def _encoded(results: tuple[Any, ...], examples: list[Any]) -> Iterator[Any]:
    for result, example in zip(results, examples, strict=True):
        dtype = encoded_dtype(example)
        if dtype is None or plain_views.is_date(dtype):
            yield result if dtype is None else SymDates.of(result, dtype)
        else:  # The view tells the program how many words a record has.
            width = Affine(dtype.itemsize // result.dtype.itemsize)
            words = SymArray(views.bitcast(result.operand, result.dtype, width))
            yield SymRecords(words, dtype, isinstance(example, np.void))
