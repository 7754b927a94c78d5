"""Lowering to the loop IR: each array op's `lower` builds one kernel, and the rest are actions.

Views become index arithmetic, so that all accesses to an array have comparable indices.
"""

from __future__ import annotations

from collections.abc import Sequence

from tostatic.program.ir import Affine, Node, Op, Operand, Region, Shape, Value, as_affine
from tostatic.program.location import Location
from tostatic.program.loops import Position
from tostatic.program.ops import Empty, Reinterpret, Reshape, View
from tostatic.program.types import INT, DType
from tostatic.program.values import dtype_of, is_array
from tostatic.program.views import is_view, viewing_node
from .expressions import Expr, ExprRewriter, Leaf, Load, LoopVar, Reduction, apply, loop_vars_in
from .ir import Action, Block, Kernel, Mode, Write

_ONE = Affine(1)


class LoopVars(dict[tuple[int, Affine], LoopVar]):
    """One loop variable for each depth and extent, so that equal loops have equal expressions."""

    def __missing__(self, key: tuple[int, Affine]) -> LoopVar:
        return self.setdefault(key, LoopVar(key[1]))


def lower(region: Region, loop_vars: LoopVars) -> Block:
    block = Block(region)
    builder = _KernelBuilder(block, loop_vars)
    for node in region.nodes:
        if type(node.op).lower is not Op.lower:
            builder.add(node)
        elif isinstance(node.op, Empty):
            block.fresh.update(node.results)
        elif not is_view(node):
            block.steps.append(Action(node, tuple(lower(r, loop_vars) for r in node.regions)))
    return block


class _KernelBuilder:
    """The `Loops` that ops are given. `open` holds the loops of the kernel being built."""

    def __init__(self, block: Block, loop_vars: LoopVars) -> None:
        self.block, self.loop_vars = block, loop_vars
        self.results: tuple[Value, ...] = ()
        self.open: list[LoopVar] = []
        self.at = Location()

    def add(self, node: Node) -> None:
        self.results, self.at = node.results, node.at
        self.block.fresh.update(filter(is_array, node.results))
        node.op.lower(self, *node.operands)

    def over(self, shape: Shape) -> tuple[Affine, ...]:
        if not shape:
            self.open = []
            return ()
        loop_vars = [self.loop_vars[axis, n.resolved()] for axis, n in enumerate(shape)]
        self.open = [var for var in loop_vars if var.extent != _ONE]
        return tuple(map(Affine.of, loop_vars))

    def _position(self, at: Position) -> Shape:
        """The position with 0 for the variable of a loop that runs once, which is never opened."""
        if closed := loop_vars_in(at).difference(self.open):
            once: dict[Value, int] = dict.fromkeys(closed, 0)
            at = [i.substitute(once) for i in at]
        return tuple(map(Affine.resolved, at))

    def load(self, source: Operand, at: Position) -> Expr:
        if not is_array(source):
            # A guard must compare sizes as they are written: it is what makes them equal.
            in_loops = isinstance(source, Affine) and bool(at)
            return Leaf(self._position([as_affine(source)])[0] if in_loops else source)
        array, index = in_base(source, self._position(at))
        node = viewing_node(array)
        if node and isinstance(node.op, Reinterpret):
            whole, dtype = node.operands[0], node.op.dtype
            if dtype.kind == "f" and dtype_of(whole).itemsize > dtype.itemsize:
                return apply("imag" if node.op.offset else "real", dtype, self.load(whole, index))
        return Load(array, index)

    def apply(self, function: str, dtype: DType, *arguments: Expr) -> Expr:
        return apply(function, dtype, *arguments)

    def index(self, element: Expr) -> Affine:
        return element.as_index

    def reduce(self, function: str, along: Position, value: Expr, initial: Expr) -> Expr:
        closed = [var for i in along for var in loop_vars_in([i]) if var in self.open]
        own = {var: LoopVar(var.extent) for var in closed}
        self.open = [var for var in self.open if var not in own]
        renamed = ExprRewriter({old: Affine.of(new) for old, new in own.items()})(value)
        return Reduction(function, tuple(own.values()) or (LoopVar(Affine(1)),), renamed, initial)

    def store(self, target: Operand, at: Position, value: Expr) -> None:
        if is_array(target):
            self._close(Write(Mode.STORE, *in_base(target, self._position(at)), value))
        elif isinstance(value, Reduction):
            self.open = list(value.loop_vars)
            self._close(Write(Mode.REDUCE, target, (), value.value, value.function, value.initial))
        else:
            self._close(Write(Mode.DEFINE, target, (), value))

    def scatter(self, target: Operand, at: Position, value: Expr, combine: str | None) -> None:
        self._close(Write(Mode.SCATTER, *in_base(target, self._position(at)), value, combine))

    def scan(self, target: Operand, at: Position, value: Expr, function: str, axis: int) -> None:
        index = self._position(at)
        mode = Mode.SCAN if index[axis].terms else Mode.STORE
        self._close(Write(mode, target, index, value, function, axis=axis))

    def pack(self, targets: Sequence[Value], values: Sequence[Expr], mask: Expr) -> None:
        pairs = zip(targets, values, strict=True)
        self._close(*(Write(Mode.PACK, target, (), value, other=mask) for target, value in pairs))

    def _close(self, *writes: Write) -> None:
        self.block.steps.append(Kernel(tuple(self.open), writes, (self.at,)))


def in_base(array: Operand, index: Sequence[Affine]) -> tuple[Operand, Shape]:
    """The same element, in the oldest array in which its index can be told."""
    while node := viewing_node(array):
        base, *sizes = node.operands
        if isinstance(node.op, View):
            _, steps, starts = node.op.window([as_affine(n).resolved() for n in sizes])
            position = list(starts)
            for (axis, base_axis), step in zip(node.op.links, steps, strict=True):
                position[base_axis] += _times(step, index[axis])
            index = position
        elif isinstance(node.op, Reshape) and (merged := _unsplit(array.shape, base.shape, index)):
            index = merged
        else:
            break
        array = base
    return array, tuple(index)


def _times(step: Affine, index: Affine) -> Affine:
    """The product, which is a computed index unless it is affine."""
    if not step.terms or index == Affine(0):
        return index * step.constant
    return apply("multiply", INT.dtype, Leaf(step), Leaf(index)).as_index


def _unsplit(shape: Shape, base: Shape, index: Sequence[Affine]) -> Sequence[Affine] | None:
    """The index in `base`, if `shape` only adds axes of length 1 and splits off constant ones."""
    axes = [(n, i) for n, i in zip(shape, index, strict=True) if n.known != 1]
    position: list[Affine] = []
    for length in reversed(base):
        total, stride = Affine(0), 1
        while length.known != stride:
            if not axes:
                return None
            n, i = axes.pop()
            total += i * stride
            if (n * stride).same(length):
                break
            if not n.known:
                return None
            stride *= n.known
        position.append(total)
    return None if axes else position[::-1]
