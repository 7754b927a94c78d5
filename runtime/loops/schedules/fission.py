"""Loop fission of a long chain of arithmetic, so that the processor overlaps its points.

A processor looks only a hundred or so instructions ahead. In a longer body each vector waits for
its own divisions and calls, while the next has not begun. So the chain is cut into short loops over
one strip, which pass their values on through the stack. Each point gets the same bits as before.

A first loop copies the inputs, and a last one stores. Those between them run over whole vectors, so
the compiler writes the arithmetic once, and not again for the points that are left over.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from tostatic.program.ops.exact import routine_row
from ..access import is_compute_bound, is_row
from ..expressions import Apply, Expr, Load, LoopVar, Reduction, walk
from ..ir import Kernel
from .measures import Collapsed, integer
from .tree import Body, Fission, For, Part, Strips

POINTS = 64  # Of a strip. The values of all the parts then fit the first cache.
_PART = 22  # The latency of one part, in additions.
_LEAST = 45  # That of the shortest chain which is worth the copies.
_MOST_HELD = 128  # Values on the stack.


def split_chains(kernel: Kernel, loop: Collapsed, body: Body) -> Body:
    if [*map(type, body)] != [For] or not is_compute_bound(kernel):
        return body
    var = loop[-1]
    results = tuple(root for root in dict.fromkeys(kernel.roots) if var in root.free)
    chain = _arithmetic(results, var)
    remaining = _latencies_to_end(chain)
    if max(remaining.values(), default=0) < _LEAST:
        return body
    parts, inputs = _parts(_places(remaining), results, var)
    rows = tuple(each for each in inputs if isinstance(each, Load) and _is_real_row(each, var))
    prefetched, lane_bytes = _in_bursts(kernel, inputs, var), _lane_bytes([*inputs, *chain])
    fission = Fission(loop, inputs, rows, parts, prefetched, results, lane_bytes, body)
    is_cheap = len(fission.held) <= _MOST_HELD and _cost_within(inputs, var) <= _PART
    if not (is_cheap and all(map(_can_be_held, kernel.expressions))):
        return body
    return (Strips(loop, integer(POINTS), (fission,)),)


def _is_real_row(load: Load, var: LoopVar) -> bool:
    return load.dtype.char in "fd" and is_row(load, var)


def _in_bursts(kernel: Kernel, inputs: Sequence[Expr], var: LoopVar) -> tuple[Load, ...]:
    """One access to each array of records or complex numbers.

    They are copied in a burst, with no arithmetic to hide the time that memory takes.
    """
    stored = (Load(write.target, write.index) for write in kernel.stores)
    direct = (e for e in (*inputs, *stored) if isinstance(e, Load) and not e.parts)
    wide = (e for e in direct if e.dtype.kind in "fc" and var in e.free)
    return tuple({each.array: each for each in wide if not _is_real_row(each, var)}.values())


def _lane_bytes(values: Iterable[Expr]) -> int:
    """The size of the narrowest float, by which a compiler chooses the points of a vector."""
    return 4 if any(each.dtype.char in "fF" for each in values) else 8


def _arithmetic(roots: Sequence[Expr], var: LoopVar) -> list[Apply]:
    """The functions above the loads that vary with `var`, each before its operands."""
    found: dict[Apply, None] = {}
    pending = list(roots)
    while pending:
        expr = pending.pop()
        if isinstance(expr, Apply) and var in expr.free and expr not in found:
            found[expr] = None
            pending += expr.arguments
    return sorted(found, key=lambda each: -each.depth)


def _latencies_to_end(chain: Sequence[Apply]) -> dict[Apply, int]:
    """The longest path from the start of each function to a root."""
    after = defaultdict[Expr, int](int)
    remaining: dict[Apply, int] = {}
    for expr in chain:
        remaining[expr] = after[expr] + expr.cost
        for operand in expr.arguments:
            after[operand] = max(after[operand], remaining[expr])
    return remaining


def _places(remaining: Mapping[Apply, int]) -> dict[Apply, int]:
    """For each function, how many parts follow its own. It is computed as late as possible.

    But costly functions of one complex number, such as its sine and its cosine, stay together,
    since the compiler finds that they share most of their work.
    """
    longest = max(remaining.values())
    count = round(longest / _PART)
    places = {e: max(left - e.cost // 2 - 1, 0) * count // longest for e, left in remaining.items()}
    siblings = [e for e in places if e.arguments[0].dtype.kind == "c" and e.cost > _PART]
    earliest = defaultdict[tuple[Expr, ...], int](int)
    for expr in siblings:
        earliest[expr.arguments] = max(earliest[expr.arguments], places[expr])
    return places | {expr: earliest[expr.arguments] for expr in siblings}


def _parts(
    places: Mapping[Apply, int], results: Sequence[Expr], var: LoopVar
) -> tuple[tuple[Part, ...], tuple[Expr, ...]]:
    """The parts from the first to the last, and the inputs, which none of them computes."""
    wanted, parts = dict.fromkeys(results), list[Part]()
    for number in sorted(set(places.values())):
        own = dict.fromkeys(expr for expr, place in places.items() if place == number)
        used = dict.fromkeys(operand for expr in own for operand in expr.arguments)
        operands = tuple(each for each in used if var in each.free and each not in own)
        parts.insert(0, Part(operands, tuple(expr for expr in own if expr in wanted)))
        wanted |= dict.fromkeys(operands)
    return tuple(parts), tuple(expr for expr in wanted if expr not in places)


def _can_be_held(expr: Expr) -> bool:
    """The emitters have ways of their own with float16, and with the routines of an exact call."""
    return expr.dtype.char != "e" and not (isinstance(expr, Apply) and routine_row(expr.function))


def _cost_within(inputs: Iterable[Expr], var: LoopVar) -> int:
    """Of the subscripts of gathers and the arms of branches, which the chain may compute again."""
    inner = walk(each for each in inputs if not isinstance(each, Reduction))
    return sum(each.cost for each in inner if isinstance(each, Apply) and var in each.free)
