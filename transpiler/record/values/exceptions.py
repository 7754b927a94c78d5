"""Exceptions as values. One of a user's class is an object like any other; the rest are fixed."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tostatic.program.ir import Operand
from tostatic.program.ops import PureCall
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import Call, Literal, ObjectRecipe, call_with, error_of
from tostatic.program.types import BOOL
from tostatic.program.values import TRUE
from tostatic.transpiler.calltime.makers import first_argument, make_error, with_cause
from tostatic.transpiler.calltime.markers import UNBOUND
from tostatic.transpiler.calltime.origins import HEAP_TYPE
from tostatic.transpiler.calltime.trust import is_trusted
from ..core.errors import Unsupported
from ..core.recorder import current
from .carried import Parts
from .classes import class_attribute
from .dispatch import compare_unrelated, identical, truth
from .instance import Instance
from .mutable import Table
from .protocol import Reconstructor, symbolic
from .proxy import Proxy
from .scalars import as_bool
from .text import LazyCall, lazy_text

Classes: TypeAlias = tuple[type[BaseException], ...]


@dataclass(frozen=True)
class ErrorKind:
    """What is known of an exception while recording."""

    classes: Classes  # It has one of these classes,
    is_exact: bool = True  # and not just a subclass.
    excluded: Classes = ()  # It is an instance of none of these.
    may_be_users: bool = False  # If it is not exact: code of the user's may have raised it.

    def is_a(self, classes: Any) -> bool | None:
        """`isinstance`, or None if only a run can tell."""
        answers = {issubclass(cls, classes) for cls in self.classes}
        if answers == {True} or (self.is_exact and answers == {False}):
            return answers.pop()
        listed = classes if isinstance(classes, tuple) else (classes,)
        return False if all(map(self._rules_out, listed)) else None

    def _rules_out(self, cls: object) -> bool:
        if not isinstance(cls, type) or any(issubclass(own, cls) for own in self.classes):
            return False
        return issubclass(cls, self.excluded) or (is_users(cls) and not self.may_be_users)


class SymError(Proxy):
    """The exception that `function(*operands)` gives. Python makes it only if it gets to see it."""

    what = "exception"

    def __init__(
        self,
        kind: ErrorKind,
        function: Callable[..., Any],
        operands: tuple[Any, ...],
        cause: object = UNBOUND,
    ) -> None:
        self.kind, self.function, self.operands, self.cause = kind, function, operands, cause

    def caused_by(self, cause: object) -> SymError:
        return SymError(self.kind, self.function, self.operands, cause)

    @property
    def exact_class(self) -> type[BaseException] | None:
        return self.kind.classes[0] if self.kind.is_exact and len(self.kind.classes) == 1 else None

    def python_types(self) -> set[type]:
        if self.exact_class is None:
            raise Unsupported("the class of this exception is known only at run time")
        return {self.exact_class}

    def getattr(self, name: str) -> Any:
        cls = self.exact_class
        if name == "__class__":
            return cls or ErrorClass(self)
        if name == "__cause__" and (self.cause is not UNBOUND or self.function is cls):
            return None if self.cause is UNBOUND else self.cause
        if name == "args" and self.function in (error_of, held_error):
            problem = "the `args` of an exception are used, and are more than a message"
            current().speculate(truth(_ask_python(_has_only_text, self)), RuntimeError, problem)
            return (lazy_text(first_argument, self),)
        if cls is None or self.function is not cls or not self.is_stateless:
            return super().getattr(name)
        if name == "args" or (cls, name) in ((StopIteration, "value"), (SystemExit, "code")):
            args = self.operands
            is_whole = name == "args" or (name == "code" and len(args) > 1)
            return args if is_whole else args[0] if args else None
        return super().getattr(name) if hasattr(cls, name) else UNBOUND

    @property
    def is_stateless(self) -> bool:
        """Whether none of the user's code runs to make it, or to show it."""
        own = (vars(base) for cls in self.kind.classes for base in cls.__mro__ if is_users(base))
        is_made_already = self.function is not call_with and not isinstance(self.function, type)
        return is_made_already or not any({"__init__", "__new__"} & each.keys() for each in own)

    def truth(self) -> Operand:
        return TRUE

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        return compare_unrelated(name, self, other)

    def identical(self, other: object) -> Any:
        if isinstance(other, SymError) or symbolic(other).source:
            raise Unsupported("whether two exceptions are one object is not known here")
        return NotImplemented

    def parts(self, since: int) -> Parts:
        kind, function, count = self.kind, self.function, len(self.operands)
        children = self.operands, self.cause
        return Parts((kind, function, count), children, lambda new: SymError(kind, function, *new))

    def snapshot(self) -> SymError:
        is_held = self.function is held_error
        operands = self.operands if is_held else symbolic(self.operands).snapshot()
        return SymError(self.kind, self.function, operands)

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        made = into.call(self.function, self.operands, {})
        if self.cause is UNBOUND or current().options.final:
            return made
        return Call(with_cause, (made, into.pack(self.cause, True)))


def held_error(holder: Any, number: int | None = None) -> BaseException:
    """An exception that exists already: an external one, or one that a host call has caught."""
    error: BaseException = holder if number is None else holder.error(number)
    return error


def _has_only_text(error: BaseException) -> bool:
    return [*map(type, error.args)] == [str]


class ErrorClass(Proxy):
    """The class of an exception, where only a run can tell it."""

    what = "class"

    def __init__(self, error: SymError) -> None:
        self.error = error

    def getattr(self, name: str) -> Any:
        if name not in ("__name__", "__qualname__", "__module__"):
            return super().getattr(name)
        return LazyCall(call_with, (getattr, (self, name), ()))

    def truth(self) -> Operand:
        return TRUE

    def identical(self, other: object) -> Any:
        if isinstance(other, type) and self.error.kind.is_a(other) is False:
            return False
        return _ask_python(operator.is_, self, other) if callable(other) else False

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        if name not in ("eq", "ne"):
            return NotImplemented
        same = truth(identical(self, other))
        return as_bool(same if name == "eq" else current().negate(same))

    def parts(self, since: int) -> Parts:
        key = ErrorClass, self.error.parts(since).key
        return Parts(key, (self.error,), lambda children: ErrorClass(*children))

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        return into.call(type, (self.error,), {})


def _ask_python(question: Callable[..., bool], *operands: object) -> Any:
    into = Reconstructor()
    call = into.call(question, operands, {})
    return as_bool(current().one(PureCall(call, (BOOL,), ((),)), *into.operands))


def is_instance(error: Any, classes: Any) -> Any:
    answer = kind_of_error(error).is_a(classes)
    return _ask_python(issubclass, ErrorClass(error), classes) if answer is None else answer


def is_users(cls: type) -> bool:
    return bool(cls.__flags__ & HEAP_TYPE) and not is_trusted(cls.__module__)


def is_plain_error_class(cls: type) -> bool:
    """Whether it is the user's, and its instances hold nothing but `args` and attributes."""
    special = {"__new__", "__getattribute__", "__del__", "__slots__"}
    return is_users(cls) and all(
        special.isdisjoint(vars(base))
        if base.__flags__ & HEAP_TYPE
        else base.__basicsize__ <= BaseException.__basicsize__
        for base in cls.__mro__
    )


class ErrorInstance(Instance):
    """An exception of a plain class of the user's. Its table also holds `args`."""

    what = "exception"

    def empty_like(self) -> ErrorInstance:
        return ErrorInstance(self.cls)

    @property
    def built_in_class(self) -> Any:
        return next(base for base in self.cls.__mro__ if base.__module__ == builtins.__name__)

    def defines(self, name: str) -> bool:
        found = class_attribute(self.cls, name)
        return found is not UNBOUND and not hasattr(type(found), "__objclass__")

    def getattr(self, name: str) -> Any:
        is_built_in = name in vars(BaseException) and not self.defines(name)
        if is_built_in and self.get(name) is UNBOUND:
            return None if name == "__cause__" else Proxy.getattr(self, name)
        return super().getattr(name)

    def snapshot(self) -> Any:
        """Only its texts can be asked for. The user's own `__str__` runs now, as it would."""
        if self.defines("__repr__") or self.defines("__format__"):
            return super().snapshot()
        args = symbolic(self.getattr("args")).snapshot()
        text = self.call_special("__str__") if self.defines("__str__") else None
        return LazyCall(call_with, (_Shown, (self.cls, args, text), ()))

    def recipe(self, into: Reconstructor) -> Call:
        return Call(make_error, (Literal(self.cls), Table.recipe(self, into)))


class _Shown:
    """It has the texts that an exception has had."""

    def __init__(self, cls: type[BaseException], args: Sequence[Any], text: str | None) -> None:
        self.error, self.text = make_error(cls, {"args": args}), text

    def __str__(self) -> str:
        return str(self.error) if self.text is None else self.text

    def __repr__(self) -> str:
        return repr(self.error)


def kind_of_error(error: SymError | ErrorInstance) -> ErrorKind:
    return error.kind if isinstance(error, SymError) else ErrorKind((error.cls,))
