"""What rewritten code finds under `__ts__`, and among its globals, while it is recorded."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from tostatic.program.recipes import join_text
from tostatic.program.values import FALSE
from ..rewrite import hooks as plain
from . import (
    access,
    builtin,
    calls,
    constants,
    containers,
    control,
    export,
    indexing,
    iteration,
    operators,
)
from .context import Unreachable, Unsupported, current, give_up, is_trusted
from .state import UNBOUND, UNSET
from .symbols import LazyCall, Poison, SymArray, SymUnion, describe


class Globals(dict[str, Any]):
    """A module's globals. Looking a name up makes it an input or a guard, if it is the `users`."""

    def __init__(self, real: dict[str, Any], users: bool) -> None:
        super().__init__(__ts__=Hooks, __name__=real.get("__name__"))
        self["__builtins__"] = {"__import__": _import}
        self.real, self.users = real, users

    def __missing__(self, name: str) -> Any:
        outside = current().outside
        if not self.users:
            self[name] = outside.wrap_constant(self.real.get(name, getattr(builtins, name, None)))
            return self[name]
        found = outside.places.namespace(self.real).get(name)
        if found is UNBOUND and hasattr(builtins, name):
            return outside.wrap_constant(getattr(builtins, name))
        return control.present(found, NameError, f"name {name!r} is not defined")

    def store(self, name: str, value: Any) -> None:
        current().outside.places.namespace(self.real).set(name, value)


def _import(name: str, *details: Any) -> Any:
    """Importing runs a module's code, unless that has happened before."""
    if details[-1] or (details[-2] and not is_trusted(name)):
        give_up("names are imported inside the function", "import them at the top of the file")
    if name not in sys.modules and not is_trusted(name):
        give_up(f"`{name}` is first imported inside the function", "import it at the top")
    return builtins.__import__(name, None, None, details[-2] or ())


class _Namespace:
    def __init__(self, scope: Globals) -> None:
        self._scope = scope

    def __getitem__(self, name: str) -> Any:
        return self._scope[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._scope.store(name, value)

    def __delitem__(self, name: str) -> None:
        self._scope.store(name, UNBOUND)


def _held(proxy: _Read) -> Any:
    return object.__getattribute__(proxy, "owner")


class _Read:
    """Routes the one subscript, attribute or comparison that follows it."""

    def __init__(self, owner: Any) -> None:
        object.__setattr__(self, "owner", containers.wrapped(owner))

    def __getattribute__(self, name: str) -> Any:
        return access.get_attribute(_held(self), name)

    def __getitem__(self, key: Any) -> Any:
        return access.get_item(_held(self), key)


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(_Read, f"__{_name}__", lambda a, b, name=_name: operators.binary(name, _held(a), b))


class _Target(_Read):
    """The left side of an assignment. In `x[key] += v` it is read first, and then written."""

    def __getitem__(self, key: Any) -> Any:
        owner = _held(self)
        item = access.get_item(owner, key)
        if isinstance(owner, SymArray) and isinstance(item, SymArray):
            gathered = indexing.is_gathered(item, owner)
            item.temporary = gathered and item.ndim > 0
            object.__setattr__(self, "window", None if gathered else item)
        return item

    def __setitem__(self, key: Any, value: Any) -> None:
        written_already = object.__getattribute__(self, "__dict__").get("window")
        if written_already is None or value is not written_already:
            access.set_item(_held(self), key, value)

    def __delitem__(self, key: Any) -> None:
        access.delete_item(_held(self), key)

    def __setattr__(self, name: str, value: Any) -> None:
        access.set_attribute(_held(self), name, value)

    def __delattr__(self, name: str) -> None:
        give_up("an attribute is deleted")


def _call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return calls.call(
            function,
            *map(containers.wrapped, args),
            **{k: containers.wrapped(v) for k, v in kwargs.items()},
        )
    except Unsupported as signal:
        return _passed_over(signal)


def _passed_over(signal: Unsupported) -> Poison:
    """For `explain`, which wants to see every blocker: go on as long as the result is not used."""
    blockers = current().hints.blockers
    if blockers is None or current().in_library():
        raise signal
    blockers.append(signal.error)
    return Poison(signal.error.problem, signal.error.hint)


def _body(function: Any) -> Callable[..., Any]:
    """A body of the rewritten code, whose variables are known to be older than its region."""
    if function is None:
        return lambda: None
    current().journal.watch(function)
    return partial(control.invoke, function)


class Hooks:
    UNSET = UNSET
    read, target = _Read, _Target
    assign = staticmethod(plain.assign)

    @staticmethod
    def call(function: Any) -> Any:
        return partial(_call, function)

    @staticmethod
    def fresh(made: Any) -> Any:
        if isinstance(made, set):
            return builtin.make_set(made)
        if isinstance(made, list):
            return containers.SymList(made)
        return builtin.make_dict(made.items())

    @staticmethod
    def namespace() -> _Namespace:
        scope = sys._getframe(1).f_globals
        assert isinstance(scope, Globals)
        return _Namespace(scope)

    @staticmethod
    def bound(value: Any) -> Any:
        return control.present(value)

    @staticmethod
    def truth(value: Any) -> Any:
        return operators.as_bool(operators.truth(containers.wrapped(value)))

    @staticmethod
    def not_(value: Any) -> Any:
        return operators.as_bool(current().negate(operators.truth(containers.wrapped(value))))

    @staticmethod
    def is_(a: Any, b: Any) -> Any:
        return operators.identical(a, b)

    @staticmethod
    def in_(item: Any, container: Any) -> Any:
        return operators.contains(containers.wrapped(container), item)

    @staticmethod
    def if_(test: Any, then: Any, otherwise: Any) -> Any:
        return control.branch(containers.wrapped(test), _body(then), _body(otherwise))

    if_exp = if_

    @staticmethod
    def and_(left: Any, right: Any) -> Any:
        return control.branch(
            left, _body(right), lambda: False if operators.is_python_bool(left) else left
        )

    @staticmethod
    def or_(left: Any, right: Any) -> Any:
        return control.branch(
            left, lambda: True if operators.is_python_bool(left) else left, _body(right)
        )

    @staticmethod
    def while_(test: Any, body: Any) -> None:
        iteration.run_while(_body(test), _body(body))

    @staticmethod
    def for_(iterable: Any, body: Any, stop: Any) -> None:
        iteration.run(containers.wrapped(iterable), _body(body), stop and _body(stop))

    @staticmethod
    def each(iterable: Any, inner: Any) -> Any:
        def run(body: iteration.Body, stop: iteration.Stop) -> None:
            iteration.run(
                containers.wrapped(iterable),
                lambda item: iteration.run(inner(item), body, stop),
                stop,
                True,
            )

        inner = _body(inner)
        return iteration.Pushed(run)

    @staticmethod
    def when(test: Any, inner: Any) -> Any:
        items = _body(inner)
        return iteration.Pushed(
            lambda body, stop: control.branch(
                test, lambda: iteration.run(items(), body, stop), lambda: None
            )
        )

    @staticmethod
    def one(value: Any) -> tuple[Any]:
        return (value,)

    @staticmethod
    def collect(kind: str, items: Any) -> Any:
        return calls.call({"list": list, "set": set, "dict": dict}[kind], items)

    @staticmethod
    def yield_(value: Any) -> Any:
        consumers = current().consumers
        consume = consumers.pop()  # A `yield` in the consumer is not this generator's.
        try:
            return consume(value)
        finally:
            consumers.append(consume)

    @staticmethod
    def unpack(value: Any, count: int) -> Any:
        if isinstance(value, SymUnion):
            return control.split(value, lambda one: Hooks.unpack(control.present(one), count))
        rec, items = current(), iteration.indexed(value)
        text = f"cannot unpack {{}} values into {count} variables"
        rec.check_with_message(rec.equal(items.length, count), ValueError, text, items.length)
        return tuple(items.item(k) for k in range(count))

    @staticmethod
    def join(*pieces: Any) -> Any:
        return constants.deferred(join_text, *pieces)

    @staticmethod
    def format(value: Any, conversion: str, spec: Any) -> Any:
        if conversion:
            value = constants.deferred({"r": repr, "s": str, "a": ascii}[conversion], value)
        return constants.deferred(builtins.format, value, spec)

    @staticmethod
    def percent(text: Any, values: Any) -> Any:
        return operators.binary("mod", text, values)

    @staticmethod
    def error(error: Any) -> NoReturn:
        rec = current()
        error = calls.call(error) if isinstance(error, type) else error
        if not isinstance(error, LazyCall):
            give_up(f"{describe(error)} is raised")
        if error.args[0] is NotImplementedError and rec.in_library():
            raise NotImplementedError
        packer = export.Reconstructor()
        template = packer.pack(error)
        rec.check_or_abort(FALSE, template, *packer.operands)
        raise Unreachable

    @staticmethod
    def context(manager: Any) -> Any:
        if not isinstance(manager, builtin.Quiet):
            give_up(f"{describe(manager)} is used in a `with` statement")
        return manager

    @staticmethod
    def unstaged(what: str) -> None:
        current().could_retry = False
        try:
            give_up(f"{what} cannot be recorded")
        except Unsupported as signal:
            _passed_over(signal)
