"""A trial recording that shows whether a call is pure, and what outside state it depends on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from tostatic.program.builder import Scope
from tostatic.program.editing import captures
from tostatic.program.ir import Node, Region, Spec, Value, define
from tostatic.program.ops import HostCall, Loop
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import ListOf
from tostatic.program.values import is_array
from tostatic.program.views import base_of
from tostatic.transpiler.calltime.markers import UNBOUND, UNLOADED
from tostatic.transpiler.calltime.memoised import CountedCall
from ..control.arms import record_arm
from ..core.errors import Unsupported
from ..core.journal import OBSERVATIONS, Box, CellBox, Observation, now
from ..core.recorder import current
from ..inputs.external_state import ExternalState
from ..values.function import SymFunction
from ..values.heap import heap
from ..values.protocol import SymbolicValue
from .precomputed import is_precomputed

_MOST_IF_CHEAP = 300  # Ops.


class Trial(NamedTuple):
    result: Any  # `UNSET` if the call always raises.
    reads_data: bool  # It reads an external value other than a function, a class or a module.
    arrays: list[Value]  # The external ones that it reads.
    is_cheap: bool  # It is a little arithmetic on numbers.


@contextmanager
def without_exits() -> Iterator[None]:
    """Python cannot go on inside a call that it makes through a cache."""
    frames = current().frames
    frames.opaque_depth += 1
    try:
        yield
    finally:
        frames.opaque_depth -= 1


def try_out(name: str, run: Callable[[Sequence[Value]], Any], specs: Sequence[Spec] = ()) -> Trial:
    """Record `run` on unknown values of the given types, and keep only its guards.

    It is refused if it has an effect, or reads anything that the program has changed.
    """
    began, region, seen = now(), Region(), list[Observation]()
    region.params = define(specs, region)
    token = OBSERVATIONS.set(seen)
    try:
        with without_exits():
            arm = record_arm(Scope(region), lambda: run(region.params))
    finally:
        OBSERVATIONS.reset(token)
    seen = [each for each in seen if each.born < began and not _is_own_cell(each, began)]
    captured = captures(region)
    arrays = [value for value in captured if is_array(value) and not is_precomputed(value)]
    sets_cell = any(isinstance(box, CellBox) and box.first_seen < began for box in arm.changes)
    if sets_cell or any(_has_effect(node, region, arrays) for node in region.walk()):
        raise Unsupported(f"`{name}` is cached, and has effects", "take them out of the function")
    reads_heap = heap().is_on and any(isinstance(value.type, ListOf) for value in captured)
    if reads_heap or not all(map(_is_as_on_entry, seen)):
        raise Unsupported(f"`{name}` is cached, and uses state that the program changes")
    nodes = list(region.walk())
    is_cheap = len(nodes) <= _MOST_IF_CHEAP and all(map(_is_scalar, nodes))
    return Trial(arm.value, not all(_is_code(each.value) for each in seen), arrays, is_cheap)


def _is_scalar(node: Node) -> bool:
    return not isinstance(node.op, Loop | HostCall) and not any(map(is_array, node.results))


def _box_of(observation: Observation) -> Box | None:
    owner = getattr(observation.read, "__self__", None)
    return owner if isinstance(owner, Box) else None


def _is_own_cell(observation: Observation, began: int) -> bool:
    box = _box_of(observation)
    return isinstance(box, CellBox) and box.first_seen >= began


def _has_effect(node: Node, region: Region, captured: Sequence[Value]) -> bool:
    if node.effects.has_side_effects:
        return not isinstance(node.op, CountedCall)
    written = (each for each in node.effects.writes if isinstance(each, Value) and is_array(each))
    makers = [base_of(each, possible=True).node for each in written] if captured else []
    return not all(
        maker and not (maker.regions or maker.effects.shares) and maker in region.walk()
        for maker in makers
    )


def _is_as_on_entry(observation: Observation) -> bool:
    box, state = _box_of(observation), current().state(ExternalState)
    if box is None:
        return observation.still_holds()  # One that notes a change never does.
    unchanged = [each.box for each in state.lists if not each.changed_at]
    unchanged += [each.box for each in state.cells if each.box.held is each.initial]
    return box.held is UNLOADED or box in unchanged


def _is_code(value: object) -> bool:
    if isinstance(value, SymbolicValue):
        return isinstance(value, SymFunction) or value.binds_as_method
    return value is UNBOUND or isinstance(value, ModuleType) or callable(value)
