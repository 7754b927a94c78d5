"""Store-to-load forwarding across iterations, also known as scalar replacement.

In `x[i] -= m * x[i - 1]` every iteration waits for the last, and the trip through memory would be
a large part of that wait. So the loop carries the stored element, and loads only the first one.
"""

from __future__ import annotations

from tostatic.program.alias import AliasAnalysis
from tostatic.program.editing import carry, loops_in, reuse_or_compute, values_like
from tostatic.program.ir import Affine, Node, Region, as_affine, values_in
from tostatic.program.ops import GetElement, SetElement
from tostatic.program.program import Program
from tostatic.program.values import TRUE


def forward_stores(program: Program) -> None:
    loops = loops_in(program.body)
    found = [(loop, region, *pair) for loop, region in loops for pair in _pairs(loop.body)]
    if not found:
        return
    aliases = AliasAnalysis(program)
    found = [each for each in found if _is_only_writer(each[3], each[0].body, aliases)]
    for loop, region, load, store in found:
        body = loop.body
        started, last = values_like([TRUE, *load.results], body)
        body.nodes[body.nodes.index(load)] = reuse_or_compute(started, [last], [load], load.results)
        carry(loop, region, {started: TRUE, last: store.operands[1]})


def _pairs(body: Region) -> list[tuple[Node, Node]]:
    """Each load, with a store after it that wrote its element one iteration earlier."""
    pairs, step_back = [], {body.index: Affine.of(body.index) - 1}
    loads: dict[tuple[object, ...], Node] = {}
    for node in body.nodes:
        if isinstance(node.op, GetElement):
            loads[node.operands[0], *(as_affine(i).resolved() for i in node.operands[1:])] = node
        elif isinstance(node.op, SetElement):
            array, _, *at = node.operands
            earlier = [as_affine(i).substitute(step_back).resolved() for i in at]
            load = loads.pop((array, *earlier), None)
            if load and all(v is body.index or v.region is not body for v in values_in(array, *at)):
                pairs.append((load, node))
    return pairs


def _is_only_writer(store: Node, body: Region, aliases: AliasAnalysis) -> bool:
    written = aliases.writes(store)
    return not any(node.effects.runs_python for node in body.walk()) and all(
        node is store or written.isdisjoint(aliases.writes(node)) for node in body.nodes
    )
