"""A call of a real function or class: by its meanings in the registry, or else as a host call."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from types import FunctionType
from typing import Any, TypeAlias

import numpy as np

from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.recipes import call_with
from tostatic.transpiler.calltime.numbers import kind_of
from tostatic.transpiler.library.python import containers, hash_tables, prelude
from tostatic.transpiler.library.scipy import load_decompositions
from tostatic.transpiler.registry import MEANINGS, Meaning, Role
from ..core.binding import bind
from ..core.errors import Declined, Foreign, PathDependentType, Unsupported
from ..core.frames import RecordedGlobals
from ..core.recorder import current
from ..core.transaction import Transaction
from ..foreign import formulas, host_calls, purity
from ..numpy import arrays, exact_layouts, overrides, parameters, ufuncs
from ..values import subclasses
from ..values.array import SymArray
from ..values.classes import is_plain_class
from ..values.dispatch import (
    branch,
    call,
    distribute,
    holds_union,
    inline,
    is_sequence,
    is_union,
    substituted,
)
from ..values.folding import fold, is_constant
from ..values.instance import Instance, instantiate
from ..values.iterator import OneShot
from ..values.lists import SymList
from ..values.numbers import plain_number
from ..values.scalars import SymScalar, for_each_kind, may_be_promoted, trapped
from ..values.text import joined_at_once, lazy_text, require_plain_text
from ..values.union import unless_refused
from ..view_casts import calls as view_casts
from . import exact_calls
from .errors import make_error
from .inlining import inline_function

Args: TypeAlias = tuple[Any, ...]
Keywords: TypeAlias = dict[str, Any]

_PLAIN_OPERANDS = frozenset((SymArray, SymScalar, bool, int, float, np.float64))
_FLOATS = [(np.dtype(float), weak) for weak in (False, True)]
# These only store or pass on their arguments, so a union need not be split for them.
_TAKE_UNIONS: set[object] = {list.append, setattr, print, object.__setattr__, dict.get}
_TAKE_UNIONS |= {dict.setdefault, zip, enumerate, reversed, iter}
_TAKE_UNIONS |= {hash_tables.search, hash_tables.note_entry, hash_tables.noted_entry}
_SHALLOW = (isinstance, len, list, tuple)  # Nor need one that is inside a tuple, for these.
_TYPES = (str, bytes, frozenset, int, float, complex, slice, np.generic, np.dtype)
_TEXT_METHODS = (str.join, str.format, str.rjust, str.ljust, str.center, str.zfill)
_FORMATTERS = (str, repr, format, ascii, bin, hex, oct, chr, *_TEXT_METHODS)
_FOLDED = (*_FORMATTERS, ord, frozenset, issubclass, int, float, complex)


class _Callee:
    """What holds for every call of one function or class."""

    def __init__(self, function: Any) -> None:
        load_decompositions(function)
        self.function, self.is_class = function, isinstance(function, type)
        self.is_pure, self.is_numpys = purity.is_allowed(function), parameters.is_numpys(function)
        self.polyfill = MEANINGS[Role.POLYFILL].get(function)
        self.takes_unions = function in _TAKE_UNIONS or (self.is_class and is_plain_class(function))
        self.is_shallow = function in _SHALLOW
        self.meanings = [*_meanings(function)]
        self.record = _call_pure if self.is_pure and not self.is_class else _call_known
        if isinstance(function, np.ufunc):
            self.record = _call_ufunc


class _Callees(dict[int, _Callee]):
    """Those of one recording, by the `id` of the function."""


def _callee(function: object) -> _Callee:
    callees = current().state(_Callees)
    return callees.get(id(function)) or callees.setdefault(id(function), _Callee(function))


def _meanings(function: object) -> Iterator[tuple[Meaning, Meaning]]:
    """Each way to record a call, in the order to try them: for its signature, and to call."""
    for role, table in MEANINGS.items():
        if meaning := table.get(function):
            yield meaning, meaning if role is Role.PRIMITIVE else partial(inline, meaning)
    if isinstance(function, np.ufunc):
        yield _call_of(function), _call_of(function)
    elif formulas.is_recorded(function):
        yield (partial(formulas.record_installed, function),) * 2


@cache
def _call_of(ufunc: np.ufunc) -> Callable[..., Any]:
    return partial(ufuncs.call_ufunc, ufunc)


def call_real(function: Any, args: Args, kwargs: Keywords) -> Any:
    if isinstance(function, FunctionType) and isinstance(function.__globals__, RecordedGlobals):
        return inline_function(function, args, kwargs)
    callee = _callee(function)
    if isinstance(callee.polyfill, type):
        return instantiate(callee.polyfill, args, kwargs)
    if callee.takes_unions or (callee.polyfill and any(isinstance(a, OneShot) for a in args)):
        return _call_known(function, args, kwargs)
    if callee.is_shallow and not any(map(is_union, args)):
        return callee.record(function, args, kwargs)
    if not (holds_union(args) or (kwargs and holds_union(kwargs.values()))):
        return callee.record(function, args, kwargs)
    return distribute(lambda *a, **k: callee.record(function, a, k), *args, **kwargs)


def _call_ufunc(ufunc: Any, args: Args, kwargs: Keywords, /) -> Any:
    if not kwargs and _PLAIN_OPERANDS.issuperset(map(type, args)):
        return _call_known(ufunc, args, kwargs)
    if overrides.ufunc_owners(args, kwargs):
        return overrides.call_ufunc(ufunc, args, kwargs)
    if view_casts.takes_over(ufunc, args, kwargs):
        return view_casts.call(ufunc, args, kwargs)
    inputs = [
        arrays.as_array(a) if is_sequence(a) else a for a in map(_as_numpy_sees, args[: ufunc.nin])
    ]
    is_scipys = vars(np).get(ufunc.__name__) is not ufunc and len(args) == ufunc.nin
    out = kwargs.get("out") if is_scipys and len(kwargs) == 1 else None
    if isinstance(out, SymArray) and current().recall(DIFFERENTIATING):
        call(np.copyto, out, call(ufunc, *inputs))  # A host call that writes has no derivative.
        return out
    return distribute(
        lambda *a, **k: _call_known(ufunc, a, k), *inputs, *args[ufunc.nin :], **kwargs
    )


def _as_numpy_sees(value: object) -> Any:
    is_deque = isinstance(value, Instance) and value.cls is containers.Deque
    return call(list, value) if is_deque else plain_number(value, strong=True)


def _call_pure(function: Any, args: Args, kwargs: Keywords, /) -> Any:
    """NumPy's functions are recorded for constant dtypes and ranks: for each one, if they vary."""
    args = tuple(map(_as_numpy_sees, args))
    if args and isinstance(args[0], Instance) and issubclass(args[0].cls, containers.PolyfillClass):
        name = f"{getattr(function, '__module__', '')}.{function.__name__}"
        found = call(args[0].getattr("given_to"), function, name, *args[1:], **kwargs)
        if found is not NotImplemented:
            return found

    def with_argument(position: int, value: object) -> Any:
        return call(function, *args[:position], value, *args[position + 1 :], **kwargs)

    for position, arg in enumerate(args):
        if isinstance(arg, SymList) and arg.is_dynamic and not arg.is_filled:
            (item,) = arg.representatives()
            if kind_of(item) not in _FLOATS or arrays.varies_in_dtype(item):
                return _by_emptiness(arg, partial(with_argument, position))
        elif isinstance(arg, SymList) and not arg.is_dynamic and _are_mixed_numbers(arg.items()):
            return with_argument(position, arrays.as_array(arg))
    transaction = Transaction()
    try:
        return _call_known(function, args, kwargs)
    except PathDependentType:
        if (found := next(_promoted_among((*args, *kwargs.values())), None)) is None:
            raise
        transaction.rollback()

    def settled(value: object) -> Any:
        named = {key: substituted(arg, found, value) for key, arg in kwargs.items()}
        return call(function, *substituted(args, found, value), **named)

    if isinstance(found, SymList):
        return settled(arrays.as_array(found))
    return for_each_kind(settled, lambda kind: kind, [found])


def _are_mixed_numbers(items: Sequence[Any]) -> bool:
    """Whether all are numbers, and some of them unions, which an array has to bring together."""
    unions = [item for item in items if not kind_of(item)]
    return bool(unions) and all(map(arrays.is_number_union, unions))


def _promoted_among(values: Sequence[Any]) -> Iterator[Any]:
    """The numbers whose type depends on the path taken, and short lists of numbers with one."""
    for value in values:
        if isinstance(value, tuple):
            yield from _promoted_among(value)
        elif isinstance(value, SymList) and not value.is_dynamic:
            if all(map(kind_of, value.items())) and any(map(may_be_promoted, value.items())):
                yield value
        elif may_be_promoted(value):
            yield value


def _by_emptiness(items: SymList, use: Callable[[Any], Any]) -> Any:
    """An empty list gives an array of floats with one axis, whatever the type of its items."""

    def filled() -> Any:
        items.is_filled = True
        try:
            return use(
                arrays.as_array(items)
                if arrays.varies_in_dtype(*items.representatives())
                else items
            )
        finally:
            items.is_filled = False

    def empty() -> Any:
        return unless_refused(lambda: use(SymList()), "an empty list")

    return branch(items.length(), filled, empty)


def _call_known(function: object, args: Args, kwargs: Keywords) -> Any:
    rec, callee = current(), _callee(function)
    is_pure, meanings = callee.is_pure, callee.meanings
    if (is_pure or callee.is_class) and view_casts.takes_over(function, args, kwargs):
        return view_casts.call(function, args, kwargs)
    if is_pure and rec.errors.active:  # It comes back here, with no traps active.
        return trapped(function, args, kwargs, partial(_call_known, function, args, kwargs))
    for signed, meaning in meanings:
        given, out, binding = kwargs, None, bind(signed, len(args), *kwargs)
        if is_pure and "out" in given and not binding:  # We store the result there ourselves.
            out = (given := dict(kwargs)).pop("out")
            binding = bind(signed, len(args), *given)
        if not binding or not (out is None or isinstance(out, SymArray)):
            continue
        if rec.exact:
            arguments = binding.signature.bind(*args, **given).arguments
            if exact_calls.forbids(function, signed, arguments):
                continue
        if callee.is_numpys and not parameters.are_usual(function, binding, args, given, kwargs):
            continue
        transaction = Transaction()
        try:
            result = meaning(*args, **given)
            if is_pure and out is None and exact_layouts.must_be_made_by_numpy(result, args):
                raise Declined
            return result if out is None else inline(prelude.store_result, out, result)
        except Declined:
            has_other_way = meaning is not meanings[-1][1] or is_pure or _can_fold(function)
            if rec.frames.in_library and not has_other_way:
                raise  # As from a comprehension: it is the library's function that declines.
            transaction.rollback()
    if isinstance(function, type) and (not is_pure or issubclass(function, BaseException)):
        return _construct(function, args, kwargs)
    if is_pure and current().exact:
        return exact_calls.call_itself(function, args, kwargs, _call_known if meanings else None)
    if is_pure:
        return host_calls.call_pure(function, args, kwargs)
    if _can_fold(function):
        return _call_on_constants(function, args, kwargs)
    name = getattr(function, "__qualname__", type(function).__name__)
    raise (Unsupported if meanings else Foreign)(
        f"`{name}` is not known to be free of effects, or cannot take these arguments"
    )


def _construct(cls: type, args: Args, kwargs: Keywords) -> Any:
    if issubclass(cls, BaseException):
        return make_error(cls, args, kwargs)
    if issubclass(cls, tuple) and cls.__new__.__module__.startswith("namedtuple_"):
        subclasses.require_self_contained(cls, "__init__")
        return fold(cls, *args, **kwargs)
    if is_plain_class(cls):
        return instantiate(cls, args, kwargs)
    if _can_fold(cls) or isinstance(cls, enum.EnumType):
        subclasses.require_self_contained(cls, "_missing_")
        subclasses.require_self_contained(type(cls), "__call__")
        return _call_on_constants(cls, args, kwargs)
    raise Foreign(
        f"a `{cls.__name__}` is made", "use tuples, lists, dicts, arrays or plain classes"
    )


def _can_fold(function: Any) -> bool:
    owner = getattr(function, "__objclass__", object)
    reads_a_set = owner is set and hasattr(frozenset, function.__name__)
    return function in _FOLDED or issubclass(owner, _TYPES) or reads_a_set


def _call_on_constants(function: Any, args: Args, kwargs: Keywords) -> Any:
    if function is str.join:
        pieces = call(list, args[1])
        if pieces.is_dynamic and (text := joined_at_once(args[0], pieces)) is not None:
            return text
        args = (args[0], pieces if pieces.is_dynamic else pieces.items())
    if is_constant((*args, *kwargs.values())):
        if function in _FORMATTERS:
            require_plain_text((*args, *kwargs.values()))
        result = fold(function, *args, **kwargs)
        return SymList(result) if isinstance(result, list) else result
    if function not in _FORMATTERS:
        raise Unsupported(f"`{function.__qualname__}` is given a run-time value")
    return lazy_text(call_with, function, args, tuple(kwargs.items()))
