"""Refuses a recording in which the caller could notice that a layout or a flag was guessed.

A reshape decides between a view and a copy at run time, by the strides, as NumPy does. The decision
can differ from NumPy's only for a new array that NumPy may have laid out otherwise. That is
harmless if nothing else shows that memory any more. Otherwise the memory must not be written while
the reshaped array is in use, and Python must not get both.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from tostatic.program.alias import AliasAnalysis
from tostatic.program.ir import Node, Operand, Region, Value
from tostatic.program.ops import Loop, Reshape
from tostatic.program.program import Program
from tostatic.program.types import Array, overlaps_itself
from tostatic.program.values import array_type, is_array
from tostatic.transpiler.calltime.guards.predicates import Satisfies
from ..core.errors import UnknownLayout, Unsupported
from ..core.recorder import current
from .contiguity import is_certain, is_protected, long_axes

Roots = frozenset[Value]


def refuse_noticeable_guesses(program: Program, analyse: Callable[[], AliasAnalysis]) -> None:
    nodes = program.body.walk()
    if not any(_may_copy(node) or any(map(is_protected, node.results)) for node in nodes):
        return
    memory = analyse()
    kept = (
        o
        for node in program.body.walk()
        if node.effects.has_side_effects
        for o in node.effects.keeps
    )
    handed_out, ever_written = {*program.body.results, *kept}, memory.written()
    for node, region, written_afterwards in _with_context(memory, program.body, frozenset()):
        if roots := _guessed_roots(memory, node):
            shown = [each for each in handed_out if not roots.isdisjoint(memory.reach(each))]
            if len(shown) <= 1 and roots.isdisjoint(ever_written):
                continue
            users, aliases, escapes = _lifetime(memory, node, region)
            if _is_sole_owner(memory, node, region, aliases, handed_out):
                continue
            written = written_afterwards if escapes else frozenset()
            if roots & written.union(*map(memory.writes, users)) or (escapes and len(shown) > 1):
                problem = "whether this gives a view or a copy is not certain, and it matters"
                raise UnknownLayout(problem, "apply it to a `.copy()` of the array", node.at)
        elif any(map(is_protected, node.results)):
            roots = memory.roots(*node.results)
            if any(roots & memory.reach(each) for each in handed_out if _is_read_only(each)):
                problem = "a writeable view whose elements may overlap is handed to Python"
                raise UnknownLayout(problem, "return a `.copy()` of it", node.at)


def refuse_self_overlap(analyse: Callable[[], AliasAnalysis]) -> None:
    """What a write leaves in an array whose elements overlap depends on NumPy's order."""
    for value, (source, real) in current().inputs.arrays.items():
        if overlaps_itself(real) and value in analyse().written():
            current().guards.require(source, Satisfies(overlaps_itself))
            raise Unsupported("an array whose elements overlap is written", "pass a copy of it")


def _is_read_only(operand: Operand) -> bool:
    type_ = getattr(operand.type, "item", operand.type)
    return isinstance(type_, Array) and not type_.writable


def _with_context(
    memory: AliasAnalysis, region: Region, afterwards: Roots
) -> Iterator[tuple[Node, Region, Roots]]:
    """Each node, its region, and the roots that may be written once that region has ended."""
    later = afterwards
    for node in reversed(region.nodes):
        yield node, region, afterwards
        for inner in node.regions:
            again: set[Value] = set()
            if isinstance(node.op, Loop):  # The next iteration writes the same older arrays.
                again = {r for r in memory.writes(node) if r.serial < inner.params[0].serial}
            yield from _with_context(memory, inner, later | again)
        later |= memory.writes(node)


def _may_copy(node: Node) -> bool:
    """Whether it is a reshape of which it is not certain whether it copies."""
    if not isinstance(node.op, Reshape):
        return False
    base = node.operands[0]
    return not is_certain(base) and len(long_axes(base)) >= (1 if node.op.ravel else 2)


def _guessed_roots(memory: AliasAnalysis, node: Node) -> Roots:
    """The new arrays of uncertain layout on which it depends whether a reshape copies."""
    return frozenset(filter(_is_guessed, memory.roots(node.operands[0]) if _may_copy(node) else ()))


def _is_guessed(root: Value) -> bool:
    """An input has NumPy's strides, and the copy that a reshape makes is always in C order."""
    is_new = root.node is not None and not isinstance(root.node.op, Reshape)
    is_vector = len(root.shape) == 1 and array_type(root).c_contiguous  # NumPy's may have gaps.
    return is_new and not is_certain(root) and (is_vector or len(long_axes(root)) > 1)


def _lifetime(
    memory: AliasAnalysis, reshape: Node, region: Region
) -> tuple[Sequence[Node], set[Operand], bool]:
    """The nodes up to the last use of a reshape, its views, and whether it outlives its region."""
    following = region.nodes[region.nodes.index(reshape) + 1 :]
    roots, aliases = memory.roots(*reshape.results), set[Operand](reshape.results)
    end, is_kept = 0, False
    for position, node in enumerate(following, 1):
        within = [node, *(each for inner in node.regions for each in inner.walk())]
        yielded = (result for each in within for inner in each.regions for result in inner.results)
        if aliases.isdisjoint([*yielded, *(used for each in within for used in each.operands)]):
            continue
        end = position
        for each in within:
            defined = [*each.results, *(param for inner in each.regions for param in inner.params)]
            aliases.update(v for v in defined if is_array(v) and roots & memory.roots(v))
            is_kept |= not aliases.isdisjoint(each.effects.keeps)
    escapes = is_kept or not aliases.isdisjoint(region.results)
    return following if escapes else following[:end], aliases, escapes


def _is_sole_owner(
    memory: AliasAnalysis,
    reshape: Node,
    region: Region,
    aliases: set[Operand],
    handed_out: set[Operand],
) -> bool:
    """Whether the memory is new in this region, and only seen through `aliases` from now on."""
    roots, nodes = _guessed_roots(memory, reshape), [*region.walk()]
    later = nodes[nodes.index(reshape) + 1 :]
    used = {operand for node in later for operand in node.operands}
    yielded = {result for node in later for inner in node.regions for result in inner.results}
    others = {*used, *yielded, *region.results, *handed_out} - aliases
    is_new = all(root.node in nodes for root in roots)
    return is_new and roots.isdisjoint(memory.reach(*others))
