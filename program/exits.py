"""Program slicing for stop flags: what decides whether a loop goes on, and what it feeds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from . import ops
from .ir import Node, Operand, Region, Value, values_in
from .program import Program
from .types import BOOL, Scalar
from .values import FALSE, dtype_of, is_array


def _is_arithmetic(node: Node) -> bool:
    return isinstance(node.op, ops.Map) and not is_array(node.results[0])


def ends_in_raise(region: Region) -> bool:
    return any(isinstance(n.op, ops.Check) and n.test == FALSE for n in region.nodes[-1:])


def raises_if_entered(body: Region) -> bool:
    """Whether a loop's body ends in a `raise`, or does so whenever the test of a `while` holds."""
    branches = (node for node in body.nodes[-1:] if isinstance(node.op, ops.If))
    return ends_in_raise(body) or any(ends_in_raise(node.regions[0]) for node in branches)


def raising_tests(body: Region) -> list[Operand]:
    """The tests of the branches in a loop's body that have an arm that always raises."""
    branches = (node for node in body.walk() if isinstance(node.op, ops.If))
    return [node.test for node in branches if any(map(_is_way_out, node.regions))]


def _is_way_out(arm: Region) -> bool:
    """Not if it only fails for want of a variable, as the code of an option that is off may."""
    error = getattr(arm.nodes[-1].op, "error", None) if ends_in_raise(arm) else None
    return error is not None and getattr(error, "function", None) is not UnboundLocalError


def deciding(body: Region) -> set[Value]:
    """What decides a `break`, a `return` or the test of a `while`; and the bools for a `raise`."""
    raising = backward_slice(raising_tests(body), body)
    return backward_slice([body.proceeds], body) | {v for v in raising if v.type == BOOL}


def used(body: Region) -> set[Value]:
    """The numbers that anything in a loop's body uses, or from which such a one is computed."""
    return backward_slice({value for node in body.walk() for value in node.uses()}, body)


def backward_slice(roots: Iterable[Operand], body: Region) -> set[Value]:
    """The scalars that `roots` come from by arithmetic, by logic and through a loop's bools.

    It does not go through arrays, other variables of a loop, or a choice between floats. Beyond
    those lie the parameters of the whole computation, which nobody would call its stop flags.
    """
    carried: dict[Value, Sequence[Operand]] = {p: [u] for p, u in zip(body.carried, body.updates)}
    for loop in (node for node in body.walk() if isinstance(node.op, ops.Loop)):
        for phi in ops.phis(loop):
            carried[phi.param], carried[phi.result] = phi.sources, [phi.param]

    def sources(value: Value) -> Sequence[Operand]:
        node, is_float = value.node, dtype_of(value).kind in "fc"
        if node and isinstance(node.op, ops.If) and value in node.results:
            arms = [region.results[node.results.index(value)] for region in node.regions]
            return arms if is_float else [node.test, *arms]
        if node and _is_arithmetic(node):
            return [each for each in node.operands if not (is_float and each.type == BOOL)]
        return carried.get(value, ()) if value.type == BOOL else ()

    found: set[Value] = set()
    pending = list(roots)
    while pending:
        for value in values_in(pending.pop()):
            if value not in found and isinstance(value.type, Scalar):
                found.add(value)
                pending += sources(value)
    return found


def needed_on_entry(program: Program) -> Iterator[int]:
    """The watched inputs whose `Latest` values serve as sizes, indices or operands of arrays.

    Such code is only quick, and its checks only vanish, if the number is known on entry.
    """
    origins: dict[Value, set[int]] = {}
    for node in program.body.walk():
        if isinstance(node.op, ops.Latest):
            origins[node.results[0]] = {node.op.position}
        elif _is_arithmetic(node):
            used = [value for value in node.uses() if value.region is not program.entry]
            if used and all(value in origins for value in used):
                origins[node.results[0]] = set().union(*(origins[value] for value in used))
        else:
            for value in _structural_uses(node):
                yield from origins.get(value, ())


def _structural_uses(node: Node) -> Iterable[Value]:
    """What a node uses, other than to branch on it, to store it or to hand it to Python."""
    op, operands = node.op, node.operands
    if isinstance(op, ops.If | ops.StoreExternal | ops.PythonCall):
        return ()
    if isinstance(op, ops.Check | ops.Loop | ops.ListAppend):
        return values_in(operands[0])
    if isinstance(op, ops.SetElement):
        return values_in(*operands[2:])
    return node.uses()
