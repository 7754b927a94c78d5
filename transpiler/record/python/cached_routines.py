"""Leaves to Python a statement whose routine is quick only if its cache serves it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.editing import nested_uses
from tostatic.program.ir import Node, Operand, Value, values_in
from tostatic.program.views import base_of
from tostatic.transpiler.calltime.break_policy import Mode
from tostatic.transpiler.calltime.guards.predicates import Satisfies
from tostatic.transpiler.calltime.guards.sources import Known
from tostatic.transpiler.library import declared
from tostatic.transpiler.registry import primitive
from ..breaks.policy import breaks
from ..core.errors import Hopeless
from ..core.recorder import current
from ..values.function import SymFunction
from ..values.protocol import Reconstructor


@primitive(declared.require_cache_hits)
def _require_cache_hits(keeps_missing: SymFunction, keys: object, problem: str) -> None:
    rec, into = current(), Reconstructor(by_value=True)
    is_differentiated = any(scope.memo.get(DIFFERENTIATING) for scope in rec.scopes)
    if breaks().policy.mode is not Mode.EXIT or is_differentiated:
        return
    into.pack(keys)
    name = str(rec.at)
    test = Satisfies(keeps_missing.real, (name,), keeps_missing.real(None, name))
    rec.guards.require(Known(None), test)
    if test.expected or _changes_in_a_loop(into.operands):
        raise Hopeless(problem, "compute the indices once, or pass `full_graph=True`")


def _changes_in_a_loop(operands: Iterable[Operand]) -> bool:
    """Whether they are computed from what an open loop carries or counts, or by an effect in it."""
    scopes = current().scopes
    first = next((k for k, scope in enumerate(scopes) if scope.loop), len(scopes))
    inside, seen = {scope.region for scope in scopes[first:]}, set[Value]()
    writers: dict[Value, list[Node]] = defaultdict(list)
    for node in (node for region in inside for node in region.walk()):
        for written in values_in(*node.effects.writes):
            writers[base_of(written, possible=True)].append(node)
    pending = [*values_in(*operands)]
    while pending:
        if (value := pending.pop()) in seen or value.region not in inside:
            continue
        seen.add(value)
        maker = (value.length_of or value).node
        if maker is None or maker.effects.has_side_effects:
            return True
        pending += [used for each in (maker, *writers[value]) for used in nested_uses(each)]
    return False
