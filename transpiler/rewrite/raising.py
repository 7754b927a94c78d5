"""The plain hooks for `raise ... from`, `except` clauses and `with`."""

import sys
from typing import Any


def _is_error_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, BaseException)


def caused(error: Any, cause: Any) -> BaseException:
    """The exception of `raise error from cause`."""
    error, cause = (each() if _is_error_class(each) else each for each in (error, cause))
    if not (isinstance(error, BaseException) and isinstance(cause, BaseException | None)):
        raise error from cause  # Python's own `TypeError` results.
    error.__cause__ = cause
    return error


def is_caught(error: BaseException, classes: object) -> bool:
    """Whether `except classes` takes the error. Unlike `isinstance`, that asks no metaclass."""
    listed = classes if isinstance(classes, tuple) else (classes,)
    if not all(map(_is_error_class, listed)):
        raise TypeError("catching classes that do not inherit from BaseException is not allowed")
    return any(cls is base for cls in listed for base in type(error).__mro__)


class Entered:
    """A `with` statement under way. It lets go of each part at the moment when Python would."""

    exit: Any  # The manager's bound `__exit__`.
    value: Any  # What its `__enter__` has returned.


def _special_method(owner: object, name: str) -> Any:
    cls = type(owner)
    for base in cls.__mro__:
        if name in vars(base):
            method = vars(base)[name]
            bind = getattr(type(method), "__get__", None)
            return bind(method, owner, cls) if bind else method
    raise TypeError(f"{cls.__name__!r} object does not support the context manager protocol")


def enter(manager: object) -> Entered:
    start, state = _special_method(manager, "__enter__"), Entered()
    state.exit = _special_method(manager, "__exit__")
    state.value = start()
    return state


def entered(state: Entered) -> Any:
    return vars(state).pop("value")


def _take_exit(state: Entered) -> Any:
    method = state.exit
    vars(state).clear()
    return method


def exit_(state: Entered) -> None:
    _take_exit(state)(None, None, None)


def abort(state: Entered) -> None:
    """Show the manager the exception being handled, and raise that again unless it is stopped."""
    if not _take_exit(state)(*sys.exc_info()):
        raise
