"""Makes a derivative NaN where it depends on the vectors of tied eigenvalues or singular values."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from tostatic.program.editing import regions_in
from tostatic.program.ir import Node, Operand, Region
from tostatic.program.ops import Gather, GetElement, HostCall, Map, Reshape, SetElement, View
from tostatic.program.types import FLOAT, Array
from tostatic.program.values import dtype_of, is_array
from ..analysis.activity import Activity
from ..core.algebra import Arithmetic, is_inexact
from ..core.context import Context
from ..core.host_calls import HostDerivative


def _readers(active: Activity, region: Region) -> dict[Operand, list[Node | None]]:
    """The nodes that carry a derivative on from each operand; None stands for a phi."""
    readers: dict[Operand, list[Node | None]] = defaultdict(list)
    for inner in regions_in(region):
        for result in inner.results if inner is not region else ():
            readers[result].append(None)
        for node in inner.nodes:
            for operand in node.operands if node.regions or active.involves(node) else ():
                readers[operand].append(node)
    return readers


def poison_tied_vectors(d: Arithmetic, active: Activity, context: Context) -> bool:
    """Where a tied vector of a matrix is used, make every derivative by that matrix NaN.

    LAPACK chooses such vectors freely. The rules' own NaN is not enough: in `(v * log(w)) @ v.T` at
    the identity, the factor zero hides it, although the vectors turn infinitely fast. So an array
    of *poison*, which is zero but has NaN slopes in the tied vectors, is subscripted as the vectors
    are, and what is used of it is added to the results. Says whether the region changed.
    """
    region = active.timeline.region
    readers = _readers(active, region)
    used = [
        (call, node.results[k])
        for node in region.walk()
        if isinstance(node.op, HostCall) and active.involves(node)
        for call in [HostDerivative(d.builder, node, active, context)]
        for k in call.vector_results()
        if readers[node.results[k]]
    ]
    if not used:
        return False
    with d.builder.inserting(region, None):
        total = d.new(Array(FLOAT.dtype, ()), ())

    def follow(node: Node, vectors: Operand, make: Callable[[], Operand]) -> None:
        """Emit the poison of `vectors` after `node`, by `make`, and follow it to their uses."""
        moves = [each for each in readers[vectors] if each and _is_move(each)]
        d.builder.at = node.at
        with d.builder.inserting(active.timeline.home[node], node):
            poison = make()
            if len(moves) < len(readers[vectors]):
                term = d.sum(poison) if is_array(poison) else poison
                d.emit(SetElement(), total, d.map("add", d.one(GetElement(), total), term))
        for move in moves:
            follow(move, move.results[0], partial(_moved, d, move, poison))

    for call, vectors in used:
        follow(call.node, vectors, partial(call.poison, vectors))
    with d.builder.appending(region):
        used_poison = d.one(GetElement(), total)
        region.results = tuple(
            d.map("add", each, d.cast(used_poison, dtype_of(each))) if is_inexact(each) else each
            for each in region.results
        )
    return True


def _is_move(node: Node) -> bool:
    """Whether the node only selects, arranges or copies the elements of its first operand."""
    is_copy = isinstance(node.op, Map) and node.op.function == "cast"
    return is_copy or isinstance(node.op, View | Reshape | Gather | GetElement)


def _moved(d: Arithmetic, move: Node, poison: Operand) -> Operand:
    return poison if isinstance(move.op, Map) else d.one(move.op, poison, *move.operands[1:])
