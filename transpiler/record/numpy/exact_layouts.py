"""Keeps guessed layouts out of an exact recording, as NumPy's sums and products go by the strides.

A guess is harmless while only kernels use the array. If NumPy or the caller would get to see it,
the function is recorded again, and NumPy itself then makes each array whose layout we cannot tell.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tostatic.program.alias import AliasAnalysis
from tostatic.program.host_ops import leaves
from tostatic.program.ir import Node, Op, Operand
from tostatic.program.ops import HostCall, Map, PureCall, Reshape, StoreExternal, View
from tostatic.program.ops.control import Exit
from tostatic.program.program import Program
from tostatic.program.types import c_order
from tostatic.program.values import array_type, dtype_of, is_array
from tostatic.program.views import base_of, viewing_node
from tostatic.transpiler.calltime.options import Lesson
from ..core.errors import Unsupported
from ..core.facts import Fact
from ..core.recorder import current
from ..values.array import SymArray
from . import contiguity

OWNS_MEMORY = Fact[bool]()  # Of the result of a host call, as its probe has shown.


def must_be_made_by_numpy(result: object, args: Sequence[object]) -> bool:
    """Whether our result of a call is to be given up for the sake of its layout."""
    rec = current()
    if not (rec.exact and rec.profile.knows(Lesson.NUMPYS_LAYOUTS, None)):
        return False
    return any(map(_is_guessed, _bases(result) - _bases(args)))


def _bases(values: object) -> set[Operand]:
    arrays = (each.operand for each in leaves(values) if isinstance(each, SymArray))
    return {base_of(array, possible=True) for array in arrays}


def without_copies(op: Op) -> Op:
    """Sizes or values may decide how a foreign function lays out its result, so that is checked."""
    return replace(op, keeps_layouts=True) if type(op) is PureCall and op.results else op


def refuse_visible_guesses(program: Program, memory: AliasAnalysis) -> None:
    rec = current()
    for node, operands in _handed_on(program):
        if guessed := next(filter(_is_guessed, memory.reach(*operands)), None):
            if not rec.profile.knows(Lesson.NUMPYS_LAYOUTS, None):
                rec.profile.learn_and_restart(Lesson.NUMPYS_LAYOUTS, None)
            problem = "NumPy may lay out this array otherwise, and then round differently"
            at = (guessed.node or node).at
            raise Unsupported(problem, "make a `.copy()` of it, or leave out `exact`", at)


def _handed_on(program: Program) -> Iterator[tuple[Node, Sequence[Operand]]]:
    for node in program.body.walk():
        if isinstance(node.op, Exit | StoreExternal) or _may_round(node):
            yield node, node.operands
    for last in program.body.nodes[-1:]:
        yield last, program.body.results


def _may_round(node: Node) -> bool:
    if not isinstance(node.op, HostCall):
        return False
    made = (*node.results, *node.effects.writes)
    return node.effects.clobbers or any(dtype_of(each).kind in "fc" for each in made)


def _is_guessed(root: Operand) -> bool:
    """A host call keeps NumPy's strides, and the copy that a reshape makes is always in C order."""
    node = getattr(root, "node", None)
    if not is_array(root) or node is None or isinstance(node.op, Reshape | HostCall):
        return False
    fewest_axes = 1 if dtype_of(root).kind in "fc" else 2  # BLAS minds the gaps in a vector too.
    return len(contiguity.long_axes(root)) >= fewest_axes and not contiguity.is_certain(root)


def settled(gathered: Operand) -> Operand:
    """The result of a `gather`, whose layout is certain too if its indices were only broadcast."""
    node = getattr(gathered, "node", None)
    if not current().exact or node is None or array_type(gathered).certain:
        return gathered
    window, *indices = node.operands
    if len(window.shape) > len(indices) + 1 and not _follows_c_order(window):
        return gathered
    if not all(map(_follows_c_order, indices)):
        return gathered
    return current().one(Map("cast", replace(array_type(gathered), certain=True)), gathered)


def _follows_c_order(array: Operand) -> bool:
    """Whether NumPy's iterator finds no axis of it out of order. It ignores a stride of 0."""
    type_, node = array_type(array), viewing_node(array)
    if type_.ndim < 2 or (type_.certain and type_.order == c_order(type_.ndim)):
        return True
    if node is None or not isinstance(node.op, View):
        return False
    axes, base_axes = ([link[side] for link in node.op.links] for side in (0, 1))
    keeps_order = axes == sorted(set(axes)) and base_axes == sorted(set(base_axes))
    return keeps_order and _follows_c_order(node.operands[0])
