"""Emits exits: at graph breaks, at the end of a region, and for failed speculations.

A failed speculation resumes Python at the statement's last checkpoint. That is exact only if the
program has written no older array or list since, and has called no Python with effects. `complete`
decides that, once the loops around the exit are known.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import takewhile
from typing import Any, NoReturn

from tostatic.program.alias import AliasAnalysis
from tostatic.program.errors import SpeculationFailed
from tostatic.program.exits import ends_in_raise
from tostatic.program.ir import Node, Operand, Region, Value
from tostatic.program.ops import Check, If, Loop
from tostatic.program.ops.control import Exit
from tostatic.program.program import Program
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import Call, Made, ObjectRecipe
from tostatic.program.values import FALSE
from tostatic.transpiler.calltime.break_policy import Mode
from tostatic.transpiler.calltime.makers import last_of
from tostatic.transpiler.calltime.options import Lesson
from tostatic.transpiler.frame_state import Phase
from ..core.errors import Unreachable, Unsupported
from ..core.recorder import current
from ..core.transaction import Transaction
from .activations import Activation, resumable
from .capture import StateReconstructor, capture
from .policy import mode
from .rewinding import rewound


def exit_unless(
    holds: Operand,
    activations: Sequence[Activation],
    phase: Phase,
    assigned: Mapping[str, object] | None = None,
    value: object = None,
) -> StateReconstructor:
    into = StateReconstructor(is_final=True)
    recipe = capture(into, activations, phase, assigned, value)
    current().emit(Exit(recipe), holds, *into.operands)
    return into


def exit_here(activations: Sequence[Activation], phase: Phase) -> NoReturn:
    exit_unless(FALSE, activations, phase)
    raise Unreachable


@dataclass(frozen=True, eq=False)
class _Speculated(ObjectRecipe):
    """The state at a checkpoint, if it can be had, and that checkpoint's serial `since`."""

    state: ObjectRecipe | None = None
    since: int = 0
    failure: Any = None  # What to raise instead, if the state cannot be used.
    recursion: Hashable = None  # The function to leave to Python instead, as it is apt to fail.

    def fill(self, values: Sequence[object], made: Made) -> object:
        raise AssertionError("`complete` has replaced it")


def _last_checkpoint(into: StateReconstructor) -> _Speculated:
    if not (activations := resumable()):
        return _Speculated()
    progress, scopes = activations[-1].statements[-1], current().scopes
    for point in reversed(progress.checkpoints):
        is_open = any(point.scope is each for each in scopes)
        if is_open and _has_certain_effect(point.serial):
            break
        if is_open and progress.statement.form.cells.isdisjoint(point.variables):
            phase = Phase.BEFORE if point.call is None else Phase.WITH_VALUE
            transaction = Transaction()
            try:
                with rewound(point, into) as stores:
                    given = point.variables, point.value, point.call
                    state = capture(into, activations, phase, *given)
                state = Call(last_of, (*stores, state)) if stores else state
                return _Speculated(state, point.serial)
            except (Unsupported, RecursionError):
                transaction.rollback()
                into.operands.clear()
    return _Speculated()


def _has_certain_effect(since: int) -> bool:
    """A quick look for what `complete` would find, which spares the work of capturing a state."""
    for scope in current().scopes:
        for node in takewhile(lambda each: each.serial > since, reversed(scope.region.nodes)):
            if any(isinstance(to, Value) and to.serial < since for to in node.effects.writes):
                return True
    return False


def exit_unless_speculation_holds(holds: Operand, failure: ObjectRecipe) -> bool:
    """Emit the exit, if the state at a checkpoint can be had. Tells whether it did."""
    rec, into = current(), StateReconstructor(is_final=True)
    if mode() is not Mode.EXIT or rec.decided(holds) is True:
        return False
    found = _last_checkpoint(into)
    if found.state is None:
        return False
    rec.emit(Exit(replace(found, failure=failure)), holds, *into.operands)
    if rec.decided(holds) is False:
        raise Unreachable
    rec.scopes[-1].memo[holds] = True
    return True


@contextmanager
def resuming_before(recursion: Callable[[], Hashable]) -> Iterator[None]:
    """Around a recursion, in which Python cannot resume: a failed speculation goes back before it.

    `recursion()` is asked afterwards, for the field of `_Speculated`.
    """
    rec, into = current(), StateReconstructor(is_final=True)
    if mode() is not Mode.EXIT or rec.frames.opaque_depth:
        yield
        return
    found = _last_checkpoint(into)
    first = len(nodes := rec.scopes[-1].region.nodes)
    yield
    for node in Region(nodes=nodes[first:]).walk():
        error = node.op.error if isinstance(node.op, Check) else None
        if isinstance(error, Call) and error.function is SpeculationFailed:
            node.op = Exit(replace(found, failure=error, recursion=recursion()))
            node.operands = (node.test, *into.operands)


def complete(program: Program) -> None:
    """Make a plain check of each speculation whose exit is needless, or would not be exact.

    Before any visible effect, Python can simply start the whole call again.
    """
    found = [*_speculations(program.body, [])]
    aliases = AliasAnalysis(program) if found else None
    late = aliases.after_visible_effects() if aliases else set()
    for node, recipe, earlier in found:
        assert aliases is not None
        is_exact = node in late and not any(_has_effect(n, recipe.since, aliases) for n in earlier)
        if is_exact and recipe.state is not None:
            node.op = Exit(recipe.state)
        elif node in late and recipe.recursion:
            current().profile.learn_and_restart(Lesson.MAY_OUTGROW, recipe.recursion)
        else:
            node.op, node.operands = Check(recipe.failure), node.operands[:1]


def _speculations(
    region: Region, path: list[tuple[Region, int]]
) -> Iterator[tuple[Node, _Speculated, list[Node]]]:
    """Each, with the nodes that may run between the start of its statement and it."""
    for position, node in enumerate(region.nodes):
        here = [*path, (region, position)]
        if isinstance(node.op, Exit) and isinstance(recipe := node.op.error, _Speculated):
            earlier = [n for r, k in here for n in r.nodes[:k] if n.serial > recipe.since]
            loops = [r.nodes[k] for r, k in path if isinstance(r.nodes[k].op, Loop)]
            yield node, recipe, earlier + [n for n in loops if n.body.index.serial > recipe.since]
        for inner in node.regions:
            yield from _speculations(inner, here)


def _has_effect(node: Node, since: int, aliases: AliasAnalysis) -> bool:
    """An arm that always ends the program does not count: no later node runs after it."""
    if node.regions:
        arms = (arm.nodes for arm in node.regions if not _always_ends(arm))
        return any(_has_effect(each, since, aliases) for arm in arms for each in arm)
    is_written = any(root.serial < since or root.node is None for root in aliases.writes(node))
    return node.serial > since and (is_written or node.effects.irrevocable)


def _always_ends(region: Region) -> bool:
    branches = (node for node in region.nodes[-1:] if isinstance(node.op, If))
    return ends_in_raise(region) or any(all(map(_always_ends, each.regions)) for each in branches)
