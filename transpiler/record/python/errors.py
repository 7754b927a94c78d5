"""The hooks of `try`, `raise` and `with`, and the builtins that make or examine exceptions."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from tostatic.program.builder import Scope
from tostatic.program.ir import Region
from tostatic.program.recipes import call_with
from tostatic.transpiler.registry import primitive
from ..control.arms import record_arm
from ..control.attempt import Clause, record_finally, record_try
from ..control.handlers import Handling, Thrown, handlers
from ..control.throws import raise_error
from ..core.errors import Declined, Hopeless, Unsupported
from ..core.journal import observe_change
from ..core.recorder import Thunk, current
from ..core.transaction import Transaction
from ..values.classes import is_subclass
from ..values.dispatch import call, distribute, get_attribute, is_union
from ..values.exceptions import (
    Classes,
    ErrorClass,
    ErrorInstance,
    ErrorKind,
    SymError,
    held_error,
    is_instance,
    is_plain_error_class,
)
from ..values.folding import fold, is_constant
from ..values.instance import initialised
from ..values.opaque import Poison, SymOpaque
from ..values.protocol import describe
from ..values.text import lazy_text

Handler = tuple[Thunk | None, Callable[[Any], Any]]


def make_error(cls: type[BaseException], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A call of an exception's class. If a constructor cannot be recorded, Python runs it later."""
    if is_plain_error_class(cls):
        transaction, error = Transaction(), ErrorInstance(cls)
        try:
            error.set("args", args)
            return initialised(error, args, kwargs)
        except Unsupported:
            transaction.rollback()
    picks_subclass = cls is OSError and len(args) > 1  # It goes by the `errno`.
    kind = ErrorKind((cls,), is_exact=not picks_subclass)
    if kwargs or (issubclass(cls, OSError | SyntaxError | UnicodeError) and len(args) > 1):
        return SymError(kind, call_with, (cls, args, tuple(kwargs.items())))
    return SymError(kind, cls, args)


def _initialise(error: ErrorInstance, /, *args: object) -> None:
    error.set("args", args)


def _text(error: ErrorInstance, /) -> Any:
    """`super().__str__()`."""
    cls = error.built_in_class
    return lazy_text(str, SymError(ErrorKind((cls,)), cls, error.getattr("args")))


for _cls in vars(builtins).values():
    if isinstance(_cls, type) and issubclass(_cls, BaseException):
        primitive(vars(_cls).get("__init__"))(_initialise)
        primitive(vars(_cls).get("__str__"))(_text)


def as_exception(value: object) -> Any:
    """What a `raise` statement makes of its operand."""
    if is_union(value):
        return distribute(as_exception, value)
    if isinstance(value, type) and issubclass(value, BaseException):
        return call(value)
    if isinstance(value, SymOpaque) and isinstance(value.real, BaseException):
        return SymError(ErrorKind((type(value.real),)), held_error, (value,))
    if value is None:
        current().raises(TypeError, "exceptions must derive from BaseException")
    if not isinstance(value, SymError | ErrorInstance):
        raise Unsupported(f"{describe(value)} is raised")
    return value


def raise_(value: object) -> NoReturn:
    stack, error = handlers(), as_exception(value)
    declines = isinstance(error, SymError) and error.exact_class is NotImplementedError
    if declines and current().frames.in_library:
        raise Declined
    handled = (each.thrown for each in stack.visible(Handling) if each.thrown.error is value)
    raise_error(next(handled, None) or stack.from_here(error))


def caused(value: object, cause: object) -> Any:
    error, reason = as_exception(value), distribute(_as_cause, cause)

    def attach(one: SymError | ErrorInstance) -> Any:
        if isinstance(one, SymError):
            return one.caused_by(reason)
        one.set("__cause__", reason)
        return one

    return distribute(attach, error)


def _as_cause(cause: object) -> Any:
    return None if cause is None else as_exception(cause)


def _handled() -> Thrown:
    observe_change(0)  # A helper that asks for it depends on its caller, so it has no summary.
    for handling in handlers().visible(Handling):
        return handling.thrown
    raise Hopeless("the exception that is being handled is used outside any compiled handler")


def reraise() -> NoReturn:
    raise_error(_handled())


@primitive(sys.exit)
def _exit(status: object = None, /) -> NoReturn:
    args = () if status is None else status if type(status) is tuple else (status,)
    if is_union(status):
        distribute(_exit, status)
    raise_(SymError(ErrorKind((SystemExit,)), SystemExit, args))


@primitive(sys.exc_info)
def exc_info() -> tuple[Any, Any, Poison]:
    error = _handled().error
    traceback = Poison("the traceback of an exception is used", "use the exception alone")
    return get_attribute(error, "__class__"), error, traceback


@primitive(issubclass)
def _issubclass(cls: object, classes: object, /) -> Any:
    if is_constant((cls, classes)):
        return fold(is_subclass, cls, classes)
    if not isinstance(cls, ErrorClass):
        raise Declined
    return is_instance(cls.error, classes)


def try_(body: Thunk, clauses: Sequence[Handler], orelse: Thunk, final: Thunk | None) -> None:
    if clauses:
        known = [Clause(_classes_of(classes), handler) for classes, handler in clauses]
        body = partial(record_try, body, known, lambda _: orelse())
    if final:
        record_finally(body, final)
    else:
        body()


def _classes_of(expression: Thunk | None) -> Classes:
    """Python evaluates it only after an error, so here it must have no effect."""
    if expression is None:
        return (BaseException,)
    arm = record_arm(Scope(Region()), expression)
    is_pure = not (arm.raised or arm.changes or arm.scope.region.nodes)
    return caught_classes(arm.value if is_pure else None)


def caught_classes(given: object) -> Classes:
    classes: tuple[Any, ...] = given if isinstance(given, tuple) else (given,)
    if not all(isinstance(cls, type) and issubclass(cls, BaseException) for cls in classes):
        raise Unsupported("the classes that are caught here are not known beforehand")
    if any(issubclass(cls, Warning) for cls in classes):
        problem = "a warning is caught, and native code gives none"
        raise Hopeless(problem, 'use `np.errstate(all="raise")`, and catch `FloatingPointError`')
    return classes
