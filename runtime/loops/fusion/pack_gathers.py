"""Joins a pack of positions with the gather that uses them, so `x[mask]` needs no index array."""

from __future__ import annotations

from dataclasses import replace

from tostatic.program.ir import Affine
from ..dependence import DependenceGraph
from ..expressions import Expr, Load, Replacing
from ..ir import Block, Kernel, Mode, Write, lines


def pack_gathers(block: Block, graph: DependenceGraph) -> None:
    """The joined kernel takes the place of the gather. The pack is then dead, and is dropped."""
    live_out = graph.live_out(block)
    for position, pack in enumerate(block.steps):
        if not isinstance(pack, Kernel) or pack.writes[0].mode is not Mode.PACK:
            continue
        targets = {write.target for write in pack.writes}
        later = range(position + 1, len(block.steps))
        users = [k for k in later if not targets.isdisjoint(graph.of(block.steps[k]).uses)]
        if len(users) != 1 or not targets.isdisjoint(live_out):
            continue
        gather, between = block.steps[users[0]], block.steps[position + 1 : users[0] + 1]
        if (
            isinstance(gather, Kernel)
            and all(write.target in block.fresh for write in gather.writes)
            and not graph.overwrites(gather, gather)
            and not any(graph.overwrites(step, pack) for step in between)
        ):
            block.steps[users[0]] = _joined(pack, gather) or gather


def _joined(pack: Kernel, gather: Kernel) -> Kernel | None:
    """A pack of the gathered elements, if the gather only copies one for each position."""
    if len(gather.loop_vars) != 1:
        return None
    (var,), at = gather.loop_vars, (Affine.of(gather.loop_vars[0]),)
    if var in pack.loop_vars or not var.extent.same(pack.writes[0].target.shape[0]):
        return None
    positions: dict[Expr, Expr] = {Load(write.target, at): write.value for write in pack.writes}
    rewriter, writes = Replacing(positions), []
    for write in gather.writes:
        value = rewriter(write.value)
        is_copy = isinstance(value, Load) and not value.parts and var not in value.free
        if not (is_copy and write.index == at and gather.covers(write)):
            return None
        writes.append(Write(Mode.PACK, write.target, (), value, other=pack.writes[0].other))
    return replace(pack, writes=tuple(writes), at=lines(pack, gather))
