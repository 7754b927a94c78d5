"""What a call means while recording: a primitive, an inlined function, or a host call."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from types import FunctionType
from typing import Any

import numpy as np

from ..library import table_for
from ..rewrite import NoSource, is_rewritten, rewrite_code, rewrite_own
from . import (
    arrays,
    constants,
    containers,
    control,
    foreign,
    hooks,
    host,
    iteration,
    mixed,
    objects,
    overrides,
    parameters,
    prelude,
    subclasses,
    substitutes,
    ufuncs,
)
from .context import POLYFILLS, PRIMITIVES, Restart, Unsupported, current, give_up
from .state import UNSET, Marker
from .symbols import Bound, SymArray, Symbolic, SymUnion, describe, kind_of, plain_number

_DEEPEST_RECURSION = 24
_FLOATS = [(np.dtype(float), weak) for weak in (False, True)]


def has_choice(values: Sequence[Any]) -> bool:
    return any(isinstance(v, SymUnion) or (isinstance(v, tuple) and has_choice(v)) for v in values)


def distribute(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call `function` once for each alternative of every `SymUnion` among the arguments."""
    values = (*args, *kwargs.values())
    if not has_choice(values):
        return function(*args, **kwargs)
    choice = _first_choice(values)

    def chosen(alternative: Any) -> Any:
        given = _substituted(values, choice, control.present(alternative))
        return distribute(function, given[: len(args)], dict(zip(kwargs, given[len(args) :])))

    return control.split(choice, chosen)


def _first_choice(values: Sequence[Any]) -> SymUnion:
    found = next(value for value in values if has_choice([value]))
    return found if isinstance(found, SymUnion) else _first_choice(found)


def _substituted(value: Any, choice: Any, alternative: Any) -> Any:
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [_substituted(v, choice, alternative) for v in value])
    return alternative if value is choice else value


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    current().count_step()
    if isinstance(function, SymUnion):
        return control.split(function, lambda one: call(control.present(one), *args, **kwargs))
    if isinstance(function, Bound):
        return call(function.function, *function.args, *args, **dict(function.keywords) | kwargs)
    if isinstance(function, objects.Function):
        return _call_python(function.rewritten(), args, kwargs)
    if isinstance(function, FunctionType) and isinstance(function.__globals__, hooks.Globals):
        return _call_python(function, args, kwargs)
    if isinstance(function, containers.Instance):
        return call(objects.instance_attribute(function, "__call__"), *args, **kwargs)
    if isinstance(function, Symbolic | Marker) or not isinstance(function, Hashable):
        give_up(f"{describe(function)} is called")
    if function in substitutes.POLYFILL_CLASSES:
        return objects.instantiate(substitutes.POLYFILL_CLASSES[function], args, kwargs)
    takes_iterator = function in POLYFILLS and any(isinstance(a, iteration.OneShot) for a in args)
    is_plain_class = isinstance(function, type) and objects.is_plain_class(function)
    if function in _KEEP_CHOICES or takes_iterator or is_plain_class:
        return _call_known(function, args, kwargs)
    known: Any = _call_ufunc if isinstance(function, np.ufunc) else _call_known
    if known is _call_known and foreign.is_allowed(function) and not isinstance(function, type):
        known = _call_pure
    return distribute(lambda *a, **k: known(function, a, k), args, kwargs)


_KEEP_CHOICES: set[Any] = {
    list.append,
    setattr,
    print,
    object.__setattr__,
    dict.get,
    dict.setdefault,
    zip,
    enumerate,
    reversed,
    iter,
}


def inline(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Record one of tostatic's own functions that is written like a user's."""
    return call(current().outside.wrap_constant(function), *args, **kwargs)


@cache
def _signature(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function)


def _binds(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    try:
        _signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _implementations(function: Any) -> Iterator[tuple[Callable[..., Any], Callable[..., Any]]]:
    """Each way to record a call, in the order to try them: for its signature, and to call."""
    if function in PRIMITIVES:
        yield PRIMITIVES[function], PRIMITIVES[function]
    for table in (POLYFILLS, table_for(function)):
        if function in table:
            yield table[function], partial(inline, table[function])
    if isinstance(function, np.ufunc):
        yield _call_of(function), _call_of(function)


@cache
def _call_of(ufunc: np.ufunc) -> Callable[..., Any]:
    return partial(ufuncs.call_ufunc, ufunc)


def _call_ufunc(ufunc: np.ufunc, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if overrides.ufunc_owners(args, kwargs):
        return overrides.call_ufunc(ufunc, args, kwargs)
    inputs = map(_as_numpy_sees, args[: ufunc.nin])
    given = (
        *[arrays.as_array(a) if arrays.is_sequence(a) else a for a in inputs],
        *args[ufunc.nin :],
    )
    return distribute(lambda *a, **k: _call_known(ufunc, a, k), given, kwargs)


def _as_numpy_sees(value: Any) -> Any:
    is_deque = objects.class_of(value) is substitutes.Deque
    return call(list, value) if is_deque else plain_number(value, strong=True)


def _call_pure(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """NumPy's functions are recorded for constant dtypes and ranks: for each one, if they vary."""
    args = tuple(map(_as_numpy_sees, args))

    def given(position: int, value: Any) -> Any:
        return call(function, *args[:position], value, *args[position + 1 :], **kwargs)

    for position, arg in enumerate(args):
        if isinstance(arg, containers.SymList) and arg.is_dynamic and not arg.is_filled:
            item = arg.sample()
            if kind_of(item) not in _FLOATS or _varies_in_dtype(item):
                return _by_emptiness(arg, partial(given, position))
    try:
        with control.tentatively():
            return _call_known(function, args, kwargs)
    except Unsupported as signal:
        found = next(_mixed_among((*args, *kwargs.values())), None)
        if signal.error.problem != mixed.PROBLEM or found is None:
            raise

    def settled(value: Any) -> Any:
        named = {key: _substituted(arg, found, value) for key, arg in kwargs.items()}
        return call(function, *_substituted(args, found, value), **named)

    if isinstance(found, containers.SymList):
        return settled(arrays.as_array(found))
    return mixed.split(settled, lambda kind: kind, [found])


def _mixed_among(values: Sequence[Any]) -> Iterator[Any]:
    """The numbers whose type depends on the path taken, and short lists of numbers with one."""
    for value in values:
        if isinstance(value, tuple):
            yield from _mixed_among(value)
        elif isinstance(value, containers.SymList) and not value.is_dynamic:
            if all(map(kind_of, value.items())) and any(map(mixed.is_mixed, value.items())):
                yield value
        elif mixed.is_mixed(value):
            yield value


def _varies_in_dtype(value: Any) -> bool:
    return mixed.is_mixed(value) and any(dtype != value.dtype for dtype, _ in value.other_kinds)


def _by_emptiness(items: containers.SymList, use: Callable[[Any], Any]) -> Any:
    """An empty list gives an array of floats with one axis, whatever the type of its items."""

    def filled() -> Any:
        items.is_filled = True
        try:
            return use(arrays.as_array(items) if _varies_in_dtype(items.sample()) else items)
        finally:
            items.is_filled = False

    def empty() -> Any:
        return control.unless_refused(lambda: use(containers.SymList()), "an empty list")

    return control.branch(items.length(), filled, empty)


def _call_known(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    pure = foreign.is_allowed(function)
    for signed, implementation in _implementations(function):
        given, out = dict(kwargs), None
        if pure and "out" in given and not _binds(signed, args, given):
            out = given.pop("out")
        if not (_binds(signed, args, given) and isinstance(out, SymArray | None)):
            continue
        if parameters.are_usual(function, _signature(signed).bind(*args, **given), kwargs):
            with suppress(NotImplementedError), control.tentatively():
                result = implementation(*args, **given)
                return result if out is None else inline(prelude.store_result, out, result)
    if isinstance(function, type) and (not pure or issubclass(function, BaseException)):
        return _construct(function, args, kwargs)
    if pure:
        return host.call_pure(function, args, kwargs)
    if constants.can_fold(function):
        return constants.call_on_constants(function, args, kwargs)
    name = getattr(function, "__qualname__", type(function).__name__)
    give_up(f"`{name}` is not known to be free of effects, or cannot take these arguments")


def _construct(cls: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if issubclass(cls, BaseException):
        return constants.exception(cls, args, kwargs)
    if issubclass(cls, tuple) and cls.__new__.__module__.startswith("namedtuple_"):
        subclasses.require_self_contained(cls, "__init__")
        return constants.fold(cls, *args, **kwargs)
    if objects.is_plain_class(cls):
        return objects.instantiate(cls, args, kwargs)
    if constants.can_fold(cls) or isinstance(cls, enum.EnumType):
        subclasses.require_self_contained(cls, "_missing_")
        subclasses.require_self_contained(type(cls), "__call__")
        return constants.call_on_constants(cls, args, kwargs)
    give_up(f"a `{cls.__name__}` is made", "use tuples, lists, dicts, arrays or plain classes")


def _call_python(function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    scope = function.__globals__
    assert isinstance(scope, hooks.Globals)
    rec, original = current(), function.__code__
    if scope.users and original in rec.inlining:
        _note_recursion(original)
    rewrite = rewrite_code if scope.users else rewrite_own
    try:
        code = original if is_rewritten(original) else rewrite(original, scope.real)
    except NoSource as error:
        give_up(
            f"`{original.co_name}` cannot be read: {error}",
            "define it in a file or a notebook cell",
        )
    cells = dict(zip(original.co_freevars, function.__closure__ or ()))
    twin = FunctionType(
        code, scope, None, function.__defaults__, tuple(cells[n] for n in code.co_freevars)
    )
    twin.__kwdefaults__ = function.__kwdefaults__

    def run() -> Any:
        rec.journal.watch(twin, own=False)
        rec.inlining.append(original)
        try:
            return control.run_code(twin, *args, **kwargs)
        finally:
            rec.inlining.pop()

    if original.co_flags & inspect.CO_GENERATOR:
        return iteration.Pushed(lambda body, stop: _run_generator(run, body, stop))
    result = run()
    return None if result is UNSET else result


def _note_recursion(code: Any) -> None:
    rec = current()
    if code not in rec.hints.recursive:
        rec.hints.recursive.add(code)
        raise Restart
    if rec.inlining.count(code) > _DEEPEST_RECURSION:
        rec.could_retry = False
        hint = "make it a loop, or let sizes or integer arguments end it"
        give_up(f"the recursion of `{code.co_name}` does not end while recording", hint)


def _run_generator(run: Callable[[], Any], body: iteration.Body, stop: iteration.Stop) -> None:
    def consume(item: Any) -> Any:
        body(item)
        return stop() if stop else False

    consumers = current().consumers
    consumers.append(consume)
    try:
        run()
    finally:
        consumers.pop()
