"""Memoised inlining: a helper that is called again and again is recorded once, and then cloned.

Its first call is inlined as usual. A second call of the same signature records it into a region of
its own. That *summary* serves this call and all later ones, as long as the variables and objects
that the helper read still hold the same values. The helper may write arrays, but nothing else.

The summary has a parameter for each real or complex argument of which the recorder knows only the
type and shape. Any other argument is part of the signature as it is: an integer has bounds that
prove checks needless. For the same reason, a summary that is longer than the first call is dropped.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from types import FunctionType
from typing import Any, Literal, TypeGuard

from tostatic.program.builder import Scope
from tostatic.program.derivatives import DIFFERENTIATING, HELD_CONSTANT
from tostatic.program.editing import Cloner
from tostatic.program.ir import Affine, Node, Operand, Region, Spec, define
from tostatic.program.ops import Loop
from tostatic.program.ops.control import Exit
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import ListOf
from tostatic.program.values import TRUE
from tostatic.transpiler.calltime.guards.sources import Known
from tostatic.transpiler.calltime.numbers import exact_key
from ..control.arms import record_arm
from ..core.errors import Unsupported
from ..core.facts import Fact
from ..core.journal import OBSERVATIONS, Observation, now
from ..core.recorder import current
from ..core.transaction import Transaction
from ..stop_flags.watcher import Watcher
from ..values.array import LAST_RESHAPED, MAY_BE_SAME_OBJECT, SymArray
from ..values.folding import is_constant
from ..values.numbers import is_fixed
from ..values.scalars import SymScalar, scalar


@dataclass
class _Summary:
    region: Region
    result: object  # In terms of the region's values.
    observations: list[Observation]


_FIRST_LENGTH = Fact[int]()  # By signature: how many nodes the first call gave.
_SUMMARY = Fact[_Summary | Literal[False]]()  # False if the helper cannot be summarised.


def call_or_reuse(
    function: FunctionType, run: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """`run(*args, **kwargs)` inlines `function`."""
    rec, given = current(), (*args, *kwargs.values())
    if rec.state(Watcher).is_in_use or rec.inputs.on_device:
        return run(*args, **kwargs)
    operands: list[Operand] = []
    loop = next((scope for scope in reversed(rec.scopes) if scope.loop), None)
    modes = rec.recall(DIFFERENTIATING), rec.recall(HELD_CONSTANT)
    context = loop, rec.quiet, rec.errors.traps, rec.exact, modes, LAST_RESHAPED.recall(None)
    signature = function, *kwargs, _pattern(given, operands), context
    if (length := _FIRST_LENGTH.recall(signature)) is None:
        nodes = rec.scopes[-1].region.nodes
        start, result = len(nodes), run(*args, **kwargs)
        _FIRST_LENGTH.note(signature, _length(nodes[start:]))
        return result

    def run_on(values: tuple[Any, ...]) -> Any:
        return run(*values[: len(args)], **dict(zip(kwargs, values[len(args) :])))

    if (summary := _SUMMARY.recall(signature)) is None:
        summary = _summarise(run_on, given, operands, length)
        _SUMMARY.note(signature, summary)
    if not summary or not all(each.still_holds() for each in summary.observations):
        return run(*args, **kwargs)
    if (observations := OBSERVATIONS.get()) is not None:  # The caller is being summarised too.
        observations += summary.observations
    at, cloner = rec.at, _Inliner(rec, dict(zip(summary.region.params, operands, strict=True)))
    try:
        cloner.inline(summary.region)
    finally:
        rec.at = at
    return _with_operands(summary.result, cloner.operand)


def _is_abstract(value: object) -> TypeGuard[SymArray | SymScalar]:
    """Whether the recorder knows no more of a value than its type and shape."""
    if isinstance(value, SymScalar):
        is_plain = not value.possible_types and current().example(value.operand) is None
    elif isinstance(value, SymArray):
        is_plain = value.type.writable and not MAY_BE_SAME_OBJECT.recall(value.operand)
    else:
        return False
    return is_plain and value.dtype.kind in "fc"


def _pattern(value: object, operands: list[Operand]) -> Hashable:
    """An argument's part of the signature. Appends the operands that become parameters."""
    if isinstance(value, tuple):
        return type(value), *(_pattern(item, operands) for item in value)
    if _is_abstract(value):
        operands.append(value.operand)
        return value.operand.type, value.shape, value.weak
    if isinstance(value, SymArray) or (isinstance(value, SymScalar) and not value.possible_types):
        return value.operand, value.weak
    return exact_key(value) if is_constant(value) and is_fixed(value) else Known(value)


def _with_operands(value: object, change: Callable[[Operand], Operand]) -> Any:
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [_with_operands(item, change) for item in value])
    if not _is_abstract(value):
        return value
    operand = change(value.operand)
    return SymArray(operand) if isinstance(value, SymArray) else scalar(operand, value.weak)


def _length(nodes: list[Node]) -> int:
    return sum(1 for _ in Region(nodes=nodes).walk())


def _summarise(
    run: Callable[[tuple[Any, ...]], Any],
    given: tuple[Any, ...],
    operands: list[Operand],
    length: int,
) -> _Summary | Literal[False]:
    rec, transaction, began, region = current(), Transaction(), now(), Region()
    region.params = define([Spec(operand.type, operand.shape) for operand in operands], region)
    params, observations = iter(region.params), list[Observation]()
    before, rec.guards.reads_layouts = rec.guards.reads_layouts, False
    token = OBSERVATIONS.set(observations)
    try:
        with rec.writes.unknown():  # A later call may follow any write.
            arm = record_arm(
                Scope(region), lambda: run(_with_operands(given, lambda _: next(params)))
            )
    except (Unsupported, Exception):  # Inlining knows more, and reports the failure if it stays.
        arm = None
    finally:
        OBSERVATIONS.reset(token)
        asks_layout = rec.guards.reads_layouts  # That needs guards on the real inputs.
        rec.guards.reads_layouts |= before
    is_self_contained = arm and not (arm.raised or arm.changes or rec.state(Watcher).is_in_use)
    fits = _length(region.nodes) <= length and all(map(_can_be_cloned, region.walk()))
    if arm and is_self_contained and fits and not asks_layout and _is_plain(arm.value):
        observations = [each for each in observations if each.born < began]
        if all(each.still_holds() for each in observations):
            return _Summary(region, arm.value, observations)
    transaction.rollback()
    return False


def _is_plain(result: object) -> bool:
    if isinstance(result, tuple):
        return all(map(_is_plain, result))
    return (is_constant(result) and is_fixed(result)) or _is_abstract(result)


def _can_be_cloned(node: Node) -> bool:
    """Not if to record it also changes the state of a list or a stop flag, as cloning would not."""
    changes_list = any(isinstance(written.type, ListOf) for written in node.effects.writes)
    ends_early = isinstance(node.op, Loop) and node.regions[0].results[0] != TRUE
    may_need_flag = ends_early and current().recall(DIFFERENTIATING)
    has_callers_state = isinstance(node.op, Exit)
    return not (node.effects.has_side_effects or changes_list or may_need_flag or has_callers_state)


class _Inliner(Cloner):
    """Its copies keep their lines, and their bounds in terms of the values around them."""

    def fact(self, bound: Affine) -> Affine | None:
        bound = self.size(bound)
        return bound if self.builder.sees(bound) else None

    def node(self, node: Node) -> None:
        super().node(node)
        self.builder.scopes[-1].region.nodes[-1].at = node.at
