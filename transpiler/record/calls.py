"""What a call means while recording: a primitive, an inlined function, or a host call."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np

from ...program.templates import call_with
from ..library import LOWERINGS
from ..rewrite import NoSource, is_rewritten, rewrite_code
from . import arrays, containers, control, hooks, host, iteration, objects, prelude, ufuncs
from .context import PRIMITIVES, STAND_INS, Restart, current, give_up
from .state import UNSET, Marker
from .symbols import Bound, Choice, Deferred, SymArray, Symbolic, describe

_DEEPEST_RECURSION = 24
_CONSTANT_TYPES = (str, bytes, frozenset, int, float, complex, slice, np.generic, np.dtype)


def has_choice(values: Sequence[Any]) -> bool:
    return any(isinstance(v, Choice) or (isinstance(v, tuple) and has_choice(v)) for v in values)


def distribute(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call `function` once for each alternative of every `Choice` among the arguments."""
    values = (*args, *kwargs.values())
    if not has_choice(values):
        return function(*args, **kwargs)
    choice = _first_choice(values)

    def chosen(alternative: Any) -> Any:
        given = _substituted(values, choice, control.present(alternative))
        return distribute(function, given[: len(args)], dict(zip(kwargs, given[len(args) :])))

    return control.split(choice, chosen)


def _first_choice(values: Sequence[Any]) -> Choice:
    found = next(value for value in values if has_choice([value]))
    return found if isinstance(found, Choice) else _first_choice(found)


def _substituted(value: Any, choice: Choice, alternative: Any) -> Any:
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [_substituted(v, choice, alternative) for v in value])
    return alternative if value is choice else value


def fold(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Run a pure operation on constants now. Its error becomes the program's."""
    try:
        return function(*args, **kwargs)
    except Exception as error:
        current().reraise(error)


def is_constant(value: Any) -> bool:
    if isinstance(value, tuple | slice):
        return all(
            map(
                is_constant,
                value if isinstance(value, tuple) else (value.start, value.stop, value.step),
            )
        )
    return not isinstance(value, Symbolic | Bound | Marker | FunctionType)


def deferred(function: Callable[..., Any], *args: Any) -> Any:
    """A string that is made now if it can be, else at run time from the values as they are now."""
    return fold(function, *args) if is_constant(args) else Deferred(function, _snapshot(args))


def _snapshot(value: Any) -> Any:
    if isinstance(value, SymArray):
        return SymArray(arrays.copy(value.operand))
    if isinstance(value, Choice):
        return control.split(value, _snapshot)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_snapshot, value))
    if isinstance(value, containers.SymList):
        return call(list, iteration.mapped(_snapshot, value))
    if isinstance(value, containers.SymDict):
        return containers.SymDict.of(_snapshot(tuple(value.entries().items())))
    if isinstance(value, containers.Instance | objects.Foreign):
        give_up(f"{describe(value)} is formatted", "format its numbers one by one")
    return value


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    current().count_step()
    if isinstance(function, Choice):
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
    if function in _KEEP_CHOICES or (
        isinstance(function, type) and objects.is_plain_class(function)
    ):
        return _call_known(function, args, kwargs)
    return distribute(lambda *a, **k: _call_known(function, a, k), args, kwargs)


_KEEP_CHOICES: set[Any] = {
    list.append,
    setattr,
    print,
    object.__setattr__,
    dict.get,
    dict.setdefault,
}


def inline(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Record one of tostatic's own functions that is written like a user's."""
    return call(current().outside.adopt_constant(function), *args, **kwargs)


@cache
def _signature(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function)


def _binds(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    try:
        _signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _implementations(function: Any) -> list[tuple[Callable[..., Any], tuple[Any, ...], bool]]:
    """Each with the arguments that come first, and whether it is to be inlined."""
    tables = ((PRIMITIVES, False), (STAND_INS, True), (LOWERINGS, True))
    found = [(table[function], (), inlined) for table, inlined in tables if function in table]
    return (
        [*found, (ufuncs.call_ufunc, (function,), False)]
        if isinstance(function, np.ufunc)
        else found
    )


def _call_known(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    pure = host.is_pure(function)
    if pure and any(arrays.is_sequence(arg) for arg in args) and isinstance(function, np.ufunc):
        return call(
            function, *(arrays.as_array(a) if arrays.is_sequence(a) else a for a in args), **kwargs
        )
    for implementation, first, inlined in _implementations(function):
        given, out = dict(kwargs), None
        if pure and "out" in given and not _binds(implementation, first + args, given):
            out = given.pop("out")
        if not _binds(implementation, first + args, given) or not isinstance(out, SymArray | None):
            continue
        try:
            with control.tentatively():
                result = (inline if inlined else _apply)(implementation, *first, *args, **given)
                return result if out is None else inline(prelude.store_result, out, result)
        except NotImplementedError:
            continue
    if isinstance(function, type) and not pure:
        return _construct(function, args, kwargs)
    if pure:
        return host.call_pure(function, args, kwargs)
    if (
        issubclass(getattr(function, "__objclass__", object), _CONSTANT_TYPES)
        or function in _FOLDED
    ):
        return _call_on_constants(function, args, kwargs)
    name = getattr(function, "__qualname__", type(function).__name__)
    give_up(f"`{name}` is not known to be free of effects, or cannot take these arguments")


_FOLDED = (
    str,
    repr,
    format,
    ascii,
    chr,
    ord,
    bin,
    hex,
    oct,
    frozenset,
    issubclass,
    int,
    float,
    complex,
)


def _apply(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


def _call_on_constants(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if function is str.join:
        args = (args[0], call(list, args[1]))
    args = tuple(
        a.items()
        if isinstance(a, containers.SymList) and function is str.join and not a.is_dynamic
        else a
        for a in args
    )
    if is_constant((*args, *kwargs.values())):
        result = fold(function, *args, **kwargs)
        return containers.SymList(result) if isinstance(result, list) else result
    if function in (
        str,
        repr,
        format,
        str.join,
        str.format,
        str.rjust,
        str.ljust,
        str.center,
        str.strip,
    ):
        return deferred(call_with, function, args, tuple(kwargs.items()))
    give_up(f"`{function.__qualname__}` is given a run-time value")


def _construct(cls: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if issubclass(cls, BaseException):
        return Deferred(call_with, (cls, _snapshot(args), _snapshot(tuple(kwargs.items()))))
    if issubclass(cls, tuple) and cls.__new__.__module__.startswith("namedtuple_"):
        return fold(cls, *args, **kwargs)
    if objects.is_plain_class(cls):
        return objects.instantiate(cls, args, kwargs)
    if cls in _FOLDED or isinstance(cls, enum.EnumType):
        return _call_on_constants(cls, args, kwargs)
    give_up(f"a `{cls.__name__}` is made", "use tuples, lists, dicts, arrays or plain classes")


def _call_python(function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    scope = function.__globals__
    assert isinstance(scope, hooks.Globals)
    rec, original = current(), function.__code__
    if scope.users and original in rec.inlining:
        _note_recursion(original)
    try:
        code = original if is_rewritten(original) else rewrite_code(original, scope.real)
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
