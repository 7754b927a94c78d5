"""What rewritten code finds under `__ts__` while it is recorded."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from tostatic.program.recipes import join_text
from tostatic.transpiler.calltime.markers import UNBOUND, UNSET
from tostatic.transpiler.calltime.numbers import kind_of
from tostatic.transpiler.rewrite import hooks as plain
from tostatic.transpiler.rewrite.reserved import OLD_VALUE
from ..breaks import graph_breaks, loops, progress, progress_bars
from ..control.arms import run_code
from ..control.generators import Comprehension, in_place
from ..control.statements import record_while
from ..core.errors import Hopeless, Unsupported
from ..core.frames import RecordedGlobals
from ..core.recorder import Body, Stop, current
from ..core.transaction import recover
from ..numpy import indexing
from ..values import dispatch
from ..values.array import SymArray
from ..values.dicts import hashing_first
from ..values.dispatch import branch, truth
from ..values.function import ATTRIBUTES
from ..values.heap import moving_first
from ..values.iterator import Generator
from ..values.lists import SymList
from ..values.mutable import Table
from ..values.protocol import describe, present, symbolic
from ..values.scalars import as_bool
from ..values.text import lazy_text
from . import builtin, contexts, errors, iterators
from .patterns import take_apart

MADE_BY_PYTHON = frozenset((list, dict))


class _GlobalsProxy:
    def __init__(self, scope: RecordedGlobals) -> None:
        self._scope = scope

    def __getitem__(self, name: str) -> Any:
        return self._scope[name]

    def __setitem__(self, name: str, value: object) -> None:
        current().namespace(self._scope.real).set(name, value)

    def __delitem__(self, name: str) -> None:
        present(
            current().namespace(self._scope.real).get(name),
            NameError,
            f"name {name!r} is not defined",
        )
        self[name] = UNBOUND


class _Read:
    """Routes the one subscript, attribute or comparison that follows it."""

    __slots__ = ("owner",)

    def __init__(self, owner: object) -> None:
        _hold(self, owner)

    def __getattribute__(self, name: str) -> Any:
        return dispatch.get_attribute(_held(self), name)

    def __getitem__(self, key: object) -> Any:
        return dispatch.get_item(_held(self), key)


_held, _hold = vars(_Read)["owner"].__get__, vars(_Read)["owner"].__set__
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(_Read, f"__{_name}__", lambda a, b, name=_name: dispatch.binary(name, _held(a), b))


class _Target(_Read):
    """The left side of an assignment. In `x[key] += v` it is read first, and then written."""

    def __getattribute__(self, name: str) -> Any:
        return progress.keep(OLD_VALUE, dispatch.get_attribute(_held(self), name))

    def __getitem__(self, key: object) -> Any:
        owner = _held(self)
        item = progress.keep(OLD_VALUE, dispatch.get_item(owner, key))
        if isinstance(owner, SymArray) and isinstance(item, SymArray):
            gathered = indexing.is_gathered(item, owner)
            item.temporary = gathered and item.ndim > 0
            object.__setattr__(self, "window", None if gathered else item)
        return item

    def __setitem__(self, key: object, value: object) -> None:
        written_already = object.__getattribute__(self, "__dict__").get("window")
        if written_already is None or value is not written_already:
            dispatch.set_item(_held(self), key, value)

    def __delitem__(self, key: object) -> None:
        dispatch.on_each(_held(self), lambda one: one.delitem(key))

    def __setattr__(self, name: str, value: object) -> None:
        dispatch.set_attribute(_held(self), name, value)

    def __delattr__(self, name: str) -> None:
        raise Unsupported("an attribute is deleted")


def _statement(record: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
    """Record a user's statement or call in a transaction, in which a failure can be mended."""
    if current().frames.in_library:
        return record(*args, **kwargs)
    return hashing_first(partial(moving_first, partial(recover, partial(record, *args, **kwargs))))


def _call(function: object, /, *args: object, **kwargs: object) -> Any:
    if kwargs:
        kwargs = {key: proxied(arg) for key, arg in kwargs.items()}
    return _statement(dispatch.call, function, *map(proxied, args), **kwargs)


def proxied(value: object) -> Any:
    """The proxy of a list or a dict that Python itself has made; any other value as it is."""
    return symbolic(value).held if type(value) in MADE_BY_PYTHON else value


def _body(function: Callable[..., Any] | None) -> Callable[..., Any]:
    """A body of the rewritten code, whose variables are known to be older than its region."""
    if function is None:
        return lambda: None
    current().journal.note_cells(function)

    def run(*args: object) -> Any:
        current().journal.note_cells(function)
        return run_code(function, *args)

    return run


def _feed(items: object, body: Body, stop: Stop) -> None:
    """Record `body` on what the inner clauses of a comprehension give, which may be `one` item."""
    if type(items) is tuple and len(items) == 1:
        body(items[0])
    else:
        current().for_each(in_place(items), body, stop)


def _short_circuit(left: object, outcome: bool) -> Any:
    """What `left` is on the path that skips the right operand. For a bool that is a constant."""
    return outcome if kind_of(left) == (np.dtype(bool), True) else left


class Hooks:
    """Each has the meaning of its namesake in `rewrite/hooks.py`, for symbolic values."""

    UNSET = UNSET
    read, target = _Read, _Target
    assign = staticmethod(plain.assign)
    # Only the code of `rewrite/region_code.py` and `rewrite/marked.py` calls these.
    begin, outputs = staticmethod(graph_breaks.begin), staticmethod(graph_breaks.outputs)
    Try, is_retried = graph_breaks.Try, staticmethod(graph_breaks.is_retried)
    keep, cells = staticmethod(progress.keep), staticmethod(progress.show_cells)
    leave, remaining = staticmethod(graph_breaks.leave), staticmethod(loops.remaining)
    match_sequence = staticmethod(partial(_call, take_apart, plain.match_sequence))
    match_mapping = staticmethod(partial(_call, take_apart, plain.match_mapping))
    match_class = staticmethod(partial(_call, take_apart, plain.match_class))
    error, caused = staticmethod(errors.raise_), staticmethod(errors.caused)
    enter, entered = staticmethod(contexts.enter), staticmethod(contexts.entered)
    exit_, abort = staticmethod(contexts.exit_), staticmethod(contexts.abort)
    reraise = staticmethod(errors.reraise)

    @staticmethod
    def call(function: object, number: int | None = None) -> Any:
        if progress_bars.makes_bar(function):
            return partial(_statement, progress_bars.make_bar, function)
        if number is None:
            return partial(_call, function)
        is_one_frame = progress.runs_one_frame(function)
        return partial(progress.call_resumably, number, is_one_frame, partial(_call, function))

    @staticmethod
    def fresh(made: Any) -> Any:
        if isinstance(made, FunctionType):
            vars(made)[ATTRIBUTES] = Table()
            return made
        if isinstance(made, set):
            return builtin.make_set(made)
        if isinstance(made, list):
            return SymList(made)
        return builtin.make_mapping(made.items())

    @staticmethod
    def namespace() -> _GlobalsProxy:
        scope = sys._getframe(1).f_globals
        assert isinstance(scope, RecordedGlobals)
        return _GlobalsProxy(scope)

    @staticmethod
    def bound(value: object) -> Any:
        return present(value)

    @staticmethod
    def truth(value: object) -> Any:
        return as_bool(truth(value))

    @staticmethod
    def not_(value: object) -> Any:
        return as_bool(current().negate(truth(value)))

    @staticmethod
    def is_(a: object, b: object) -> Any:
        return dispatch.identical(a, b)

    @staticmethod
    def in_(item: object, container: object) -> Any:
        return dispatch.contains(container, item)

    @staticmethod
    def if_(test: Any, then: Any, otherwise: Any) -> Any:
        return _statement(branch, test, _body(then), _body(otherwise))

    if_exp = if_

    @staticmethod
    def and_(left: Any, right: Any) -> Any:
        return branch(left, _body(right), lambda: _short_circuit(left, False))

    @staticmethod
    def or_(left: Any, right: Any) -> Any:
        return branch(left, lambda: _short_circuit(left, True), _body(right))

    @staticmethod
    def while_(test: Any, body: Any) -> None:
        _statement(record_while, progress.afresh(_body(test)), loops.counted(_body(body)))

    @staticmethod
    def for_(iterable: Any, body: Any, stop: Any) -> None:
        run = loops.counted(_body(body)) if stop else _body(body)
        _statement(current().for_each, loops.followed(iterable), run, stop and _body(stop))

    @staticmethod
    def each(iterable: object, inner: Any) -> Any:
        def run(body: Body, stop: Stop) -> None:
            current().for_each(iterable, lambda item: _feed(inner(item), body, stop), stop, True)

        inner = _body(inner)
        return Comprehension(run)

    @staticmethod
    def when(test: object, inner: Any) -> Any:
        items = _body(inner)
        return Generator(
            lambda body, stop: branch(test, lambda: _feed(items(), body, stop), lambda: None)
        )

    @staticmethod
    def one(value: object) -> tuple[Any]:
        return (value,)

    @staticmethod
    def collect(kind: str, items: object) -> Any:
        return _statement(
            dispatch.call, {"list": list, "set": set, "dict": dict}[kind], in_place(items)
        )

    @staticmethod
    def yield_(value: object) -> Any:
        consumers = current().frames.consumers
        if not consumers:
            raise Hopeless("a generator yields to Python")
        consume = consumers.pop()  # A `yield` in the consumer is not this generator's.
        try:
            return consume(value)
        finally:
            consumers.append(consume)

    @staticmethod
    def unpack(value: object, count: int) -> Any:
        if dispatch.is_union(value):
            return dispatch.on_each(value, lambda one: Hooks.unpack(one.held, count))
        rec, items = current(), dispatch.indexed(value)
        text = f"cannot unpack {{}} values into {count} variables"
        rec.check_with_message(rec.equal(items.length, count), ValueError, text, items.length)
        return tuple(items.item(k) for k in range(count))

    @staticmethod
    def join(*pieces: object) -> Any:
        return lazy_text(join_text, *pieces)

    @staticmethod
    def format(value: object, conversion: str, spec: object) -> Any:
        if conversion:
            value = lazy_text({"r": repr, "s": str, "a": ascii}[conversion], value)
        return lazy_text(builtins.format, value, spec)

    merge, extend = staticmethod(builtin.merge), staticmethod(builtin.extend)
    spread, set_items = staticmethod(iterators.spread), staticmethod(builtin.set_items)

    @staticmethod
    def percent(text: object, values: object) -> Any:
        return dispatch.binary("mod", text, values)

    @staticmethod
    def try_(body: Any, clauses: Any, orelse: Any, final: Any, entered: object = None) -> None:
        given = [(classes and _body(classes), _body(handler)) for classes, handler in clauses]
        if entered is None:
            _statement(errors.try_, _body(body), given, _body(orelse), final and _body(final))
        else:
            cancels = len(clauses[0][1].__closure__) > 1  # It has flags besides what is entered.
            _statement(contexts.with_, entered, _body(body), given[0][1], _body(orelse), cancels)

    @staticmethod
    def context(manager: object) -> Any:
        """Only files that the first release has converted call this."""
        if not isinstance(manager, contexts.Quiet):
            raise Hopeless(f"{describe(manager)} is used in a `with` statement")
        return manager

    @staticmethod
    def unstaged(what: str) -> None:
        raise Hopeless(f"{what} cannot be recorded")
