"""Recursive functions: each outermost call is either unrolled or recorded as a procedure.

A call is first inlined like any other. When the function turns out to be called from inside itself,
that is rolled back. Functions that call each other are inlined into the one that was called first.

Unrolling decides the function's tests by guards, so it only works where sizes, constants or integer
arguments end the recursion. It is preferred where the depths differ in more than numbers, as the
grids of a multigrid solver do, because each depth then gets code for its own shapes and types.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import field, replace
from functools import partial
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.ir import Affine
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import INT
from tostatic.runtime.lazy import LazyModule
from tostatic.transpiler.calltime.guards.sources import Derived, Known
from tostatic.transpiler.calltime.options import Lesson
from tostatic.transpiler.calltime.stack import room_on_stack
from ..breaks.exits import resuming_before
from ..control.branch import UnrolledCode
from ..control.delegation import Delegation
from ..core.errors import Hopeless, Unsupported
from ..core.facts import Fact
from ..core.recorder import current
from ..core.transaction import Transaction
from ..values.array import SymArray
from ..values.instance import Instance

if TYPE_CHECKING:
    from ..control import procedure as procedures
else:
    procedures = LazyModule("tostatic.transpiler.record.control.procedure")

_DEEPEST_UNROLLED = 24
_MOST_CALLS_BY_CHOICE = 64  # More are only unrolled if there is no other way.
_FRAMES_ON_ENTRY = Fact[Affine]()


@dataclass
class _Unrolling:
    is_forced: bool
    calls: int = 0


@dataclass(eq=False)
class _Call:
    """A call of a user's function that is being recorded."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    way: _Unrolling | procedures.Procedure | None = None  # None until it is known to be recursive.
    frames: Affine | None = None  # Of a procedure: how many calls may yet be nested in it.
    delegation: Delegation | None = None  # Of a procedure that is a generator.
    scopes: int = field(default_factory=lambda: len(current().scopes))

    def arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """In one form for all calls, however they are spelt."""
        try:
            bound = inspect.signature(self.function).bind(*self.args, **self.kwargs)
        except TypeError as error:
            current().reraise(error)
        bound.apply_defaults()
        return bound.args, bound.kwargs

    def values(self) -> tuple[Any, ...]:
        args, kwargs = self.arguments()
        return (*args, *kwargs.values())

    def form(self) -> tuple[int, list[str]]:
        args, kwargs = self.arguments()
        return len(args), [*kwargs]


class _Calls(list[_Call]):
    """Those under way, outermost first."""


class _RolledCode(set[CodeType]):
    """The functions for which unrolling has been given up, so that it is tried only once."""


class _Recurs(BaseException):
    """Goes back to the outermost call of a recursion, to have it recorded in another way."""

    def __init__(self, outermost: _Call, cycle: list[_Call], suits_unrolling: bool) -> None:
        self.outermost, self.suits_unrolling = outermost, suits_unrolling
        self.code = {call.function.__code__ for call in cycle}


def record_call(
    function: FunctionType,
    inline: Callable[..., Any],
    first: Callable[[], Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """`inline(*args, **kwargs)` inlines the function. So does `first()`, unless it is recursive."""
    rec, call = current(), _Call(function, args, kwargs)
    calls = rec.state(_Calls)
    if earlier := [k for k, each in enumerate(calls) if each.function is function]:
        return _recur(call, calls[earlier[0] :], inline)
    start_again = _checkpoint()
    try:
        with _under_way(call):
            return first()
    except _Recurs as signal:
        if signal.outermost is not call:
            raise
        ways = _ways(call, signal, inline)
    start_again()
    code = function.__code__
    if rec.profile.knows(Lesson.MAY_OUTGROW, code):
        problem = f"the memoised ints of `{code.co_name}` may outgrow 64 bits after an effect"
        raise Hopeless(problem, "compute in floats, or call it before any write or print")
    with resuming_before(lambda: code if code in rec.state(procedures.MemoisedCode) else None):
        return _first_that_works(ways, function)


def _checkpoint() -> Callable[[], None]:
    """Gives a function that takes the recording back to this point."""
    rec, transaction, steps = current(), Transaction(), current().steps

    def start_again() -> None:
        transaction.rollback()
        rec.wasted_steps, rec.steps = rec.wasted_steps + rec.steps - steps, steps

    return start_again


def _first_that_works(ways: list[Callable[[], Any]], function: FunctionType) -> Any:
    rec, start_again, failures = current(), _checkpoint(), list[Unsupported]()
    for way in ways:
        start_again()
        rec.frames.opaque_depth += 1
        try:
            return way()
        except _Recurs as signal:
            if signal.outermost.function is not function:
                raise
            rec.state(_RolledCode).add(function.__code__)
        except Unsupported as failure:
            failures.append(failure)
        except RecursionError:  # Each unrolled depth takes dozens of the recorder's own frames.
            failures.append(_TooDeep(function.__code__))
        finally:
            rec.frames.opaque_depth -= 1
    raise min(failures, key=lambda failure: isinstance(failure, _TooDeep))


class _TooDeep(Hopeless):
    """It says less than the reason why the function cannot be a procedure."""

    def __init__(self, code: CodeType) -> None:
        hint = "make it a loop, or let sizes or integer arguments end it"
        super().__init__(f"the recursion of `{code.co_name}` does not end while recording", hint)


def _ways(call: _Call, found: _Recurs, inline: Callable[..., Any]) -> list[Callable[[], Any]]:
    """The ways to record a recursion, in the order to try them."""
    rec, code = current(), call.function.__code__
    by_choice, by_force = (partial(_unroll, call, found.code, inline, f) for f in (False, True))
    rolled = partial(_record_procedure, call, inline)
    if rec.recall(DIFFERENTIATING):
        return [by_force, rolled]
    may_pay = found.suits_unrolling and code not in rec.state(_RolledCode)
    return [by_choice, rolled, by_force] if may_pay else [rolled, by_force]


@contextmanager
def _under_way(call: _Call) -> Iterator[None]:
    calls, code = current().state(_Calls), call.function.__code__
    if sum(each.function.__code__ is code for each in calls) > _DEEPEST_UNROLLED:
        raise _TooDeep(code)
    calls.append(call)
    try:
        yield
    finally:
        calls.pop()


def _recur(call: _Call, cycle: list[_Call], inline: Callable[..., Any]) -> Any:
    """A call from inside the same function. `cycle` has the calls from its outermost one on."""
    outermost = cycle[0]
    if isinstance(outermost.way, procedures.Procedure):
        if call.form() != outermost.form():
            raise Unsupported("a recursive function gets a varying number of arguments")
        if not outermost.delegation:
            return outermost.way.call(call.values(), _frames_left())
        outermost.delegation.require_passing_on()
        outermost.way.call(call.values(), _frames_left())
        return outermost.delegation.after_inner_call()
    root = next((each for each in cycle if isinstance(each.way, _Unrolling)), None)
    if root is None:
        raise _Recurs(outermost, cycle, _suits_unrolling(outermost, call))
    unrolling = root.way
    assert isinstance(unrolling, _Unrolling)
    unrolling.calls += 1
    if not unrolling.is_forced:
        depth = sum(each.function is call.function for each in cycle)
        is_large = unrolling.calls > _MOST_CALLS_BY_CHOICE or depth > _DEEPEST_UNROLLED
        if is_large or not _suits_unrolling(outermost, call):
            raise _Recurs(root, cycle, False)
    with _under_way(replace(call, way=unrolling)):
        return inline(*call.args, **call.kwargs)


def _suits_unrolling(outer: _Call, inner: _Call) -> bool:
    """Whether a recursion goes on to other outside objects, or to other arrays in any case."""
    rec = current()
    new = [b for a, b in zip(outer.values(), inner.values()) if a is not b]
    if any(isinstance(each, Instance) and each.source for each in new):
        return True
    is_certain = all(scope.loop for scope in rec.scopes[outer.scopes :])
    is_undecided = outer.way is None  # Its tests have not been given to guards yet.
    has_arrays = any(isinstance(each, SymArray) for each in new)
    return has_arrays and rec.options.speculate and (is_certain or is_undecided)


def _unroll(call: _Call, code: set[CodeType], inline: Callable[..., Any], is_forced: bool) -> Any:
    unrolled = current().state(UnrolledCode)
    added = code - unrolled
    unrolled |= added
    try:
        with _under_way(replace(call, way=_Unrolling(is_forced))):
            return inline(*call.args, **call.kwargs)
    finally:
        unrolled -= added


def _record_procedure(call: _Call, inline: Callable[..., Any]) -> Any:
    (count, names), code = call.form(), call.function.__code__
    delegation = Delegation() if code.co_flags & inspect.CO_GENERATOR else None

    def body(procedure: procedures.Procedure, values: tuple[Any, ...], frames: Affine) -> Any:
        if delegation and procedure.caught:
            raise Unsupported("a generator calls itself inside a `try` or a `with`")
        with _under_way(replace(call, way=procedure, frames=frames, delegation=delegation)):
            return inline(*values[:count], **dict(zip(names, values[count:])))

    with delegation.yielding_to() if delegation else nullcontext():
        return procedures.record_procedure(body, code, call.values(), _frames_left())


def _frames_left() -> Affine:
    """How many calls Python would allow inside the one that is about to be made."""
    calls = current().state(_Calls)
    for above, call in enumerate(reversed(calls), 1):
        if call.frames is not None:
            return call.frames - above
    return _frames_on_entry() - len(calls) - 1


def _frames_on_entry() -> Affine:
    """An input. A program that leaves the process keeps the limit that it was recorded with."""
    rec = current()
    if rec.options.final:
        return Affine(sys.getrecursionlimit())
    if (frames := _FRAMES_ON_ENTRY.recall(None)) is None:
        value = rec.inputs.add(Derived(room_on_stack, (Known(sys),)), INT, label="frames")
        value.limits, frames = (-procedures.DEEPEST, procedures.DEEPEST), Affine.of(value)
        _FRAMES_ON_ENTRY.note(None, frames, everywhere=True)
    return frames
