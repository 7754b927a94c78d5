"""The plain hooks, under which rewritten code does just what Python does, in Python's order.

A converted file imports this module as `__ts__`. The recorder has hooks of the same names.
"""

import builtins
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FrameType
from typing import Any, NoReturn, TypeVar

from . import matching, raising

_T = TypeVar("_T")
_Thunk = Callable[[], Any]

UNSET: Any = object()
"""What a function's result holds until a `return` is reached."""


def spread(function: object, rows: object) -> object:
    """What `zip(*rows)` unpacks."""
    return rows


def _same(value: _T) -> _T:
    return value


call = read = target = fresh = bound = error = context = _same
truth = operator.truth
not_ = operator.not_
is_ = operator.is_
percent = operator.mod
match_sequence = matching.match_sequence
match_mapping = matching.match_mapping
match_class = matching.match_class
caused = raising.caused
enter, entered, exit_, abort = raising.enter, raising.entered, raising.exit_, raising.abort


def unpack(value: _T, count: int) -> _T:
    return value


def unstaged(what: str) -> None:
    """Marks a statement that cannot be recorded. Only the recorder's hook acts on it."""


def assign(reader: Any, value: _T) -> _T:
    """`name := value` from inside a lambda; `reader` is `lambda: name`."""
    reader.__closure__[0].cell_contents = value
    return value


def in_(item: Any, container: Any) -> bool:
    return item in container


def if_(test: object, then: _Thunk, orelse: _Thunk | None) -> None:
    try:
        if test:
            then()
        elif orelse:
            orelse()
    except NameError as missing:
        _raise_as_python_would(missing)


def while_(test: _Thunk, body: _Thunk) -> None:
    try:
        while test():
            body()
    except NameError as missing:
        _raise_as_python_would(missing)


def for_(iterable: Iterable[Any], body: Callable[[Any], None], stop: _Thunk | None) -> None:
    try:
        for item in iterable:
            body(item)
            if stop and stop():
                break
    except NameError as missing:
        _raise_as_python_would(missing)


def try_(
    body: _Thunk,
    handlers: Iterable[tuple[_Thunk | None, Callable[[BaseException], None]]],
    orelse: _Thunk | None,
    final: _Thunk | None,
    entered: object = None,
) -> None:
    """`entered` tells the recorder that the statement stands for a `with`."""
    try:
        try:
            try:
                body()
            except NameError as missing:
                _raise_as_python_would(missing)
        except BaseException as error:
            for classes, handler in handlers:
                if classes is None or raising.is_caught(error, classes()):
                    handler(error)
                    break
            else:
                raise
        else:
            if orelse:
                orelse()
        finally:
            if final:
                final()
    except NameError as missing:
        _raise_as_python_would(missing)


def reraise() -> None:
    """Comes before a bare `raise`. Only the recorder's hook acts on it."""


def if_exp(test: object, then: _Thunk, orelse: _Thunk) -> Any:
    try:
        return then() if test else orelse()
    except NameError as missing:
        _raise_as_python_would(missing)


def and_(left: object, right: _Thunk) -> Any:
    try:
        return left and right()
    except NameError as missing:
        _raise_as_python_would(missing)


def or_(left: object, right: _Thunk) -> Any:
    try:
        return left or right()
    except NameError as missing:
        _raise_as_python_would(missing)


def _raise_as_python_would(missing: NameError) -> NoReturn:
    """A body reads variables from cells, and an empty cell raises a plain `NameError`.

    It becomes an `UnboundLocalError` in the hook that the variable's own function called, if only
    bodies, lambdas and comprehensions stand between that hook and the failed read.
    """
    name, owner = missing.name, sys._getframe(2).f_code
    between = _codes_outside_hooks(missing)
    passed_down = all(
        name in code.co_freevars and code.co_name.startswith(("_ts_", "<")) for code in between
    )
    if between and passed_down and name in owner.co_cellvars:
        text = f"cannot access local variable '{name}' where it is not associated with a value"
        raise UnboundLocalError(text).with_traceback(missing.__traceback__) from None
    raise missing


def _codes_outside_hooks(raised: BaseException) -> list[CodeType]:
    frames: list[FrameType] = []
    link = raised.__traceback__
    while link:
        frame, link = link.tb_frame, link.tb_next
        if frame in frames:  # Those in between are of a handler, which has raised it again.
            del frames[frames.index(frame) :]
        frames.append(frame)
    return [frame.f_code for frame in frames if frame.f_globals is not globals()]


def each(iterable: Iterable[Any], body: Callable[[Any], Iterable[_T]]) -> Iterator[_T]:
    return (value for item in iterable for value in body(item))


def when(test: object, inner: Callable[[], Iterable[_T]]) -> Iterable[_T]:
    return inner() if test else ()


def one(value: _T) -> tuple[_T]:
    return (value,)


def collect(container: str, items: Iterable[Any]) -> Any:
    try:
        return {"list": list, "set": set, "dict": dict}[container](items)
    except NameError as missing:
        _raise_as_python_would(missing)
    except RuntimeError as failure:
        stop = failure.__cause__
        if not isinstance(stop, StopIteration) or _codes_outside_hooks(failure):
            raise
    raise stop  # `each` is a generator and wrapped it, but a comprehension lets it through.


def extend(items: list[Any], iterable: Iterable[Any]) -> list[Any]:
    return [*items, *iterable]


def merge(table: dict[Any, Any], mapping: Any) -> dict[Any, Any]:
    return {**table, **mapping}


def set_items(items: list[Any]) -> list[Any]:
    """Those of a set of constants that is looped over, in Python's order."""
    return items


def join(*parts: str) -> str:
    return parts[0] if len(parts) == 1 else "".join(parts)


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {"": _same, "r": repr, "s": str, "a": ascii}


def format(value: object, conversion: str, spec: str) -> str:
    return builtins.format(_CONVERSIONS[conversion](value), spec)


def namespace() -> "_Globals":
    return _Globals(sys._getframe(1))


class _Globals:
    """A frame's global variables by subscript, with the errors that they give by name."""

    def __init__(self, frame: FrameType) -> None:
        self._values, self._builtins = frame.f_globals, frame.f_builtins

    def __getitem__(self, name: str) -> Any:
        return _defining(name, self._values if name in self._values else self._builtins)[name]

    def __setitem__(self, name: str, value: object) -> None:
        self._values[name] = value

    def __delitem__(self, name: str) -> None:
        del _defining(name, self._values)[name]


def _defining(name: str, values: dict[str, Any]) -> dict[str, Any]:
    if name not in values:
        raise NameError(f"name '{name}' is not defined", name=name)
    return values
