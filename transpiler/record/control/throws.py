"""Raising: an error that no `try` may catch is a plain `Check`, and any other one is a `Throw`.

A throw holds the state that its handler starts from. `unwinding` turns throws into branches.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

from tostatic.program import integers
from tostatic.program.catching import Caught, catching
from tostatic.program.derivatives import DIFFERENTIATING, REPEATED
from tostatic.program.errors import SpeculationFailed
from tostatic.program.ir import Op, Operand, as_affine
from tostatic.program.ops import Check, HostCall, PureCall, PythonCall
from tostatic.program.recipes import Call, Literal, ObjectRecipe, message
from tostatic.program.values import FALSE
from tostatic.transpiler.calltime.copy_watcher import CopyWatcher
from tostatic.transpiler.calltime.guards.sources import Derived, Known
from tostatic.transpiler.calltime.makers import raised_at, with_context
from ..core.errors import Hopeless, Unreachable, Unsupported
from ..core.journal import Box, observe
from ..core.recorder import current
from ..stop_flags.watcher import Watcher
from ..values.carried import CarriedType
from ..values.exceptions import Classes, SymError, held_error, kind_of_error
from ..values.join import TypeJoiner
from ..values.opaque import SymOpaque
from ..values.protocol import Reconstructor
from ..values.scalars import scalar
from ..values.union import SymUnion
from .failures import error_of_check, kind_of_check, kinds_of_call
from .handlers import Attempt, GeneratorFrame, Handling, Thrown, handlers

_LOST = message(RuntimeError, "an error has lost its handler")


class Throw(Check, eq=False):
    """Unless the first operand is true, go to the handlers of `target`, whose `try` removes it.

    The other operands are a value of the type `state`: a `Thrown`, and what the `boxes` hold.
    """

    name = "throw"
    target: Attempt
    boxes: tuple[Box, ...]
    state: CarriedType
    in_step: frozenset[Box]  # The watched variables, which can be read again instead.


class CaughtInPlace(Unreachable):
    """Goes back to a `try` that is recorded in place, with an error that is certain."""

    def __init__(self, attempt: Attempt, thrown: Thrown) -> None:
        self.attempt, self.thrown = attempt, thrown


class NeedsRegion(BaseException):
    """Goes back to a `try` that is recorded in place, whose body may or may not fail."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt


def alternatives(error: Any) -> dict[int, Any]:
    return error.alternatives if isinstance(error, SymUnion) else {0: error}


def raise_error(thrown: Thrown) -> NoReturn:
    """Record a `raise`."""
    stack, errors = handlers(), alternatives(thrown.error).values()
    observe(0, stack.is_idle, True)  # A summary of it holds only outside any `try`.
    found = {stack.destination(kind_of_error(error)) for error in errors}
    if len(found) > 1:
        thrown.error.split(lambda one: raise_error(thrown._replace(error=one)))
    elif target := found.pop():
        if not all(error.is_stateless for error in errors if isinstance(error, SymError)):
            raise Unsupported("an exception is caught whose constructor cannot be recorded")
        _throw(FALSE, target, thrown)
    else:
        into = Reconstructor()
        recipe = _leaving(thrown, into)
        with stack.outside():
            current().check_or_abort(FALSE, recipe, *into.operands)
    raise Unreachable


def _leaving(thrown: Thrown, into: Reconstructor) -> ObjectRecipe:
    """An exception that leaves the program, with what its traceback should tell of its past."""
    stack, recipe = handlers(), into.pack(thrown.error)
    if current().options.final:
        return recipe
    if not isinstance(thrown.origin, int) or thrown.origin != stack.from_here(None).origin:
        return Call(raised_at, (recipe, Literal(tuple(stack.locations)), into.pack(thrown.origin)))
    for handling in stack.visible(Handling)[:1]:
        return Call(with_context, (recipe, into.pack(handling.thrown.error)))
    return recipe


def _throw(holds: Operand, target: Attempt | GeneratorFrame, thrown: Thrown) -> None:
    """Unless `holds`, go to the handlers of a `try`, or leave a generator."""
    rec = current()
    if isinstance(target, GeneratorFrame):
        if not target.converts:
            raise Unsupported("a `StopIteration` may leave a generator that cleans up")
        with handlers().outside(target):
            rec.check(holds, Call(RuntimeError, (Literal("generator raised StopIteration"),)))
    elif target.has_region:
        _emit_throw(holds, target, thrown)
    elif rec.decided(holds) is False and len(rec.scopes) == target.scopes:
        raise CaughtInPlace(target, thrown)
    else:
        raise NeedsRegion(target)


def _emit_throw(holds: Operand, target: Attempt, thrown: Thrown) -> None:
    rec, joiner = current(), TypeJoiner(target.since)
    rec.state(Watcher).synchronize()
    in_step = frozenset(variable.box for variable in rec.state(Watcher).readable())
    boxes = tuple(box for box in rec.journal.changed_since(target.pages) if box.born < target.since)
    values = (thrown, *(box.resolve(box.held) for box in boxes))
    scopes, rec.scopes = rec.scopes, rec.scopes[: target.scopes]
    try:  # Only what is visible around the `try` needs no operand.
        state = joiner.describe(values)
    finally:
        rec.scopes = scopes
    rec.emit(Throw(_LOST, target, boxes, state, in_step), holds, *joiner.flatten(state, values))


def intercept(op: Op, operands: Sequence[Operand]) -> tuple[Operand, ...] | None:
    """Emit something else for an op that may raise into a `try`, and give its results; or None."""
    stack = handlers()
    if not stack.stack:
        return None
    if type(op) is Check and getattr(op.error, "function", None) is not SpeculationFailed:
        if target := stack.destination(kind_of_check(op.error)):
            _throw(operands[0], target, stack.from_here(error_of_check(op.error, operands[1:])))
            return ()
    elif isinstance(op, HostCall):
        _refuse_if_it_looks_for_error(op)
        return _host_call(op, operands)
    return None


def _refuse_if_it_looks_for_error(op: HostCall) -> None:
    """Python does not know that the program is in a handler, so `sys.exc_info` would be empty."""
    if "exc_info" in dict(op.call.kwargs) and handlers().visible(Handling):
        raise Hopeless("the exception that is being handled is logged", "format it in the message")


class _Holders(dict[Classes, SymOpaque]):
    """The `Caught` objects, which each run gets anew, by the classes that they take."""

    def __missing__(self, classes: Classes) -> SymOpaque:
        self[classes] = SymOpaque(Caught(classes), Derived(Caught, (Known(classes),)))
        return self[classes]


def _host_call(op: HostCall, operands: Sequence[Operand]) -> tuple[Operand, ...] | None:
    """The innermost `try` that wants any of its errors gets those that the outer ones want too."""
    rec, stack = current(), handlers()
    attempts = [each for each in stack.visible(Attempt) if kinds_of_call(op, each.classes)]
    if not attempts or rec.options.final:  # A saved program raises the error to its caller.
        return None
    if isinstance(op, PythonCall) and not op.results and rec.recall(REPEATED):
        return None
    kinds = kinds_of_call(op, [cls for each in attempts for cls in each.classes])
    holder = rec.state(_Holders)[tuple(kind.classes[0] for kind in kinds)]
    if isinstance(watcher := getattr(op.call.function, "watcher", op.call.function), CopyWatcher):
        watcher.caught = holder.real.classes
    # The reverse sweep must meet the call only where it has succeeded, so it is tried first.
    is_tried = rec.recall(DIFFERENTIATING) and isinstance(op, PureCall) and not op.writes
    first = PythonCall(op.call, quiet=op.quiet) if is_tried else op
    with stack.outside():
        given = *operands, rec.inputs.object_at(holder.source)
        *results, position, number = rec.emit(catching(first, len(operands)), *given)
    held = holder, scalar(number, True)
    errors = {k: SymError(kind, held_error, held) for k, kind in enumerate(kinds, 1)}
    error = SymUnion(as_affine(position), errors).only(errors)
    _throw(integers.equal(rec, as_affine(position), 0), attempts[0], stack.from_here(error))
    if first is op:
        return tuple(results)
    with stack.outside():
        return rec.emit(op, *operands)
