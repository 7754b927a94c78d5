"""Branches: both arms are recorded, and whatever either changes becomes a result of the `If`.

Those results are the phi nodes of SSA form.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any

from tostatic.program.builder import Scope
from tostatic.program.editing import move_nodes
from tostatic.program.ir import Node, Operand, Region, Value
from tostatic.program.ops import Map
from tostatic.program.types import BOOL, Scalar
from tostatic.program.values import is_undefined
from ..core.decisions import Decision
from ..core.errors import Unreachable
from ..core.journal import now
from ..core.recorder import Thunk, current
from ..stop_flags.watcher import Watcher
from ..values.heap import moving_first
from ..values.join import TypeJoiner
from ..values.scalars import IS_KIND_TEST
from .arms import Arm, continue_with, outlives, record_arm, set_watched_aside

_NOT = Map("logical_not", BOOL)


class UnrolledCode(set[CodeType]):
    """The functions whose recursion is being unrolled. Their tests are specialised, to end it."""


def _implied(test: Operand, truth: bool) -> Iterator[tuple[Operand, bool]]:
    """The tests whose truth follows from that of `test`, which holds inside an arm."""
    yield test, truth
    node = test.node if isinstance(test, Value) else None
    function = node.op.function if node and isinstance(node.op, Map) else None
    if node and function in ("logical_not", "logical_and" if truth else "logical_or"):
        for operand in node.operands:
            yield from _implied(operand, truth != (function == "logical_not"))


def decide(test: Operand) -> bool | None:
    """The truth of a test, if it is known here; or if this site is specialised, by a guard."""
    rec = current()
    truth = rec.decided(test)
    if truth is None and isinstance(test, Value) and test.node and test.node.op == _NOT:
        negated = rec.decided(test.node.operands[0])
        truth = None if negated is None else not negated
    if truth is None and rec.example(test) is not None:
        recurses = not rec.state(UnrolledCode).isdisjoint(rec.frames.inlined[-1:])
        if recurses or rec.has_decided(Decision.SPECIALIZE):
            return bool(rec.specialize(test))
    return truth


def record_branch(test: Operand, then: Thunk, otherwise: Thunk) -> Any:
    if (truth := decide(test)) is not None:
        return then() if truth else otherwise()
    return moving_first(lambda: _record_both(test, then, otherwise))


def _record_both(test: Operand, then: Thunk, otherwise: Thunk) -> Any:
    rec = current()
    rec.state(Watcher).synchronize()
    joiner = TypeJoiner(now())
    arms = [
        record_arm(Scope(Region(), memo=dict(_implied(test, taken))), run)
        for taken, run in ((True, then), (False, otherwise))
    ]
    if any(arm.raised for arm in arms):
        return _continue_with_survivor(test, arms)
    watched = set_watched_aside(arms)
    boxes = [box for box in {**arms[0].changes, **arms[1].changes} if outlives(box)]
    states = [(arm.value, *map(arm.final, boxes)) for arm in arms]
    carried = joiner.join(*map(joiner.describe, states))
    for arm, state in zip(arms, states, strict=True):
        with rec.inside(arm.scope) as region:
            region.results = tuple(joiner.flatten(carried, state))
    value, *merged = carried.build(iter(_merge(test, *(arm.scope.region for arm in arms))))
    for box, item in zip(boxes, merged, strict=True):
        rec.journal.set(box, item)
    rec.state(Watcher).synchronize(watched)
    return value


def _merge(test: Operand, then: Region, otherwise: Region) -> Sequence[Operand]:
    """An `If`; or selects, where the arms only choose between numbers."""
    rec, pairs = current(), list(zip(then.results, otherwise.results, strict=True))
    nodes = [*then.nodes, *otherwise.nodes]
    is_cheap = not nodes or (IS_KIND_TEST.recall(test) and all(map(_is_arithmetic, nodes)))
    if not is_cheap or not all(isinstance(a.type, Scalar) for a, _ in pairs):
        return rec.branch(test, then, otherwise)
    for arm in (then, otherwise):
        move_nodes(rec.scopes[-1].region, arm)
    return [
        b if is_undefined(a) else a if is_undefined(b) else rec.select(test, a, b) for a, b in pairs
    ]


def _is_arithmetic(node: Node) -> bool:
    return isinstance(node.op, Map) and isinstance(node.results[0].type, Scalar)


def _continue_with_survivor(test: Operand, arms: list[Arm]) -> Any:
    """What follows an arm that always raises needs no region, which leaves it free to fuse."""
    rec = current()
    rec.branch(test, *(arm.scope.region if arm.raised else Region() for arm in arms))
    survivor = next((arm for arm in arms if not arm.raised), None)
    if survivor is None:
        raise Unreachable
    return continue_with(survivor)
