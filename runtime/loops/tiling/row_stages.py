"""The steps that can be done a block of rows at a time, and what each does for one block.

`row_blocks.py` puts them in one loop.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tostatic.program.host_ops import LibraryCall
from tostatic.program.ir import Affine, Node, Operand, Shape, Spec, Value, define
from tostatic.program.location import Location
from tostatic.program.ops import View
from tostatic.program.ops.reductions import identity
from tostatic.program.recipes import Slot
from tostatic.program.types import Array, DType, Packing, Scalar, c_order
from tostatic.program.values import array_type, constant, dtype_of
from ..access import outer_reductions, prefers_inside
from ..expressions import (
    NOWHERE,
    Expr,
    ExprRewriter,
    Leaf,
    Load,
    LoopVar,
    Reduction,
    Replacing,
    apply,
    loop_vars_in,
    walk,
    zero,
)
from ..ir import TINY, Action, Block, Kernel, Mode, Step, Write
from ..schedules.blocks import find_tile

_FOR_COLUMNS = 32  # With fewer rows in a block, its partial sums would take much memory.
_FOR_PRODUCTS = 64  # With fewer, the right factor is read too often.


def new_array(dtype: DType, shape: Shape, order: tuple[int, ...] | None = None) -> Value:
    (array,) = define([Spec(Array(dtype, order or c_order(len(shape))), shape)], NOWHERE)
    return array


class RowBlock:
    """One iteration of the loop: its number, its first row, and a variable for its rows.

    `small` has the temporaries that hold only this block's rows, each with the axis of those.
    """

    def __init__(self, body: Block, start: Affine, rows: LoopVar) -> None:
        self.body, self.start, self.rows = body, start, rows
        self.number = Affine.of(body.region.index)
        self.small: Mapping[Operand, tuple[Value, int]] = {}

    def narrowing(self, var: LoopVar) -> ExprRewriter:
        """Turns an expression of the row `var` into one of this block's rows."""
        return ExprRewriter(
            {var: self.start + Affine.of(self.rows)},
            change=lambda e: Load(*self.place(e.array, e.index)) if isinstance(e, Load) else e,
        )

    def place(self, array: Operand, index: Shape) -> tuple[Operand, Shape]:
        if array not in self.small:
            return array, index
        small, axis = self.small[array]
        return small, (*index[:axis], index[axis] - self.start, *index[axis + 1 :])


class RowStage:
    """A kernel whose outermost loop walks the rows.

    `nest` tells what a stage reads and writes. A total over all rows is taken for each block, in an
    array of `partials`, and `finish` combines those after the loop.
    """

    least_rows = 1

    def __init__(self, nest: Kernel, count: Affine) -> None:
        self.nest, self.count, self.row = nest, count, nest.loop_vars[0]
        self.partials: list[Value] = []
        self.finish: Kernel | None = None
        self.original = nest  # Other steps keep their order with this.
        self.combine_blocks()

    @property
    def reduces_rows(self) -> bool:
        is_per_row = len(self.nest.loop_vars) == 1
        return not all(is_per_row and _is_of_margin(each) for each in self.nest.reductions)

    def combine_blocks(self) -> None:
        each, writes = LoopVar(self.count), []
        for write in self.nest.writes:
            if write.mode is Mode.REDUCE:
                partial = self.new_partial(write.value.dtype, ())
                value = Load(partial, (Affine.of(each),))
                writes.append(replace(write, value=value))
        self.finish = Kernel((each,), tuple(writes), self.nest.at) if writes else None

    def new_partial(self, dtype: DType, shape: Shape) -> Value:
        self.partials.append(new_array(dtype, (self.count, *shape)))
        return self.partials[-1]

    def steps(self, block: RowBlock) -> list[Step]:
        narrow, partials = block.narrowing(self.row), iter(self.partials)
        writes, keeps = [], []
        for write in (each.rewritten(narrow) for each in self.nest.writes):
            if write.mode is Mode.REDUCE:
                assert write.function
                total = Value(Scalar(write.value.dtype), NOWHERE)
                writes.append(replace(write, target=total, other=_start(write.function, total)))
                keeps.append(Write(Mode.STORE, next(partials), (block.number,), _scalar(total)))
            else:
                target, index = block.place(write.target, write.index)
                writes.append(replace(write, target=target, index=index))
        loop_vars = (block.rows, *self.nest.loop_vars[1:])
        kernel = replace(self.nest, loop_vars=loop_vars, writes=tuple(writes))
        return [kernel, Kernel((), tuple(keeps), kernel.at)] if keeps else [kernel]


class ColumnStage(RowStage):
    """A kernel whose reductions run down the columns, as those of `y @ a` do."""

    least_rows = _FOR_COLUMNS
    reduces_rows = True

    def __init__(self, kernel: Kernel, count: Affine) -> None:
        self.kernel, (self.column,) = kernel, kernel.loop_vars
        row = LoopVar(kernel.reductions[0].loop_vars[0].extent)
        terms = []
        for each in kernel.reductions:
            value = ExprRewriter({each.loop_vars[0]: Affine.of(row)})(each.value)
            is_narrow_sum = each.function == "add" and each.dtype.char in "ef"
            value = apply("cast", np.dtype(np.float64), value) if is_narrow_sum else value
            total = Value(Scalar(value.dtype), NOWHERE)
            start = _start(each.function, total)
            terms.append(Write(Mode.REDUCE, total, (), value, each.function, start))
        super().__init__(Kernel((row, self.column), tuple(terms), kernel.at), count)
        self.original = kernel

    def combine_blocks(self) -> None:
        each = LoopVar(self.count)
        combined: dict[Expr, Expr] = {}
        for whole, term in zip(self.kernel.reductions, self.nest.writes, strict=True):
            dtype = term.value.dtype
            partial = self.new_partial(dtype, (self.column.extent,))
            value = Load(partial, (Affine.of(each), Affine.of(self.column)))
            total = Reduction(whole.function, (each,), value, apply("cast", dtype, whole.initial))
            combined[whole] = apply("cast", whole.dtype, total)
        self.finish = self.kernel.rewritten(Replacing(combined))

    def steps(self, block: RowBlock) -> list[Step]:
        narrow, index = block.narrowing(self.row), (block.number, Affine.of(self.column))
        writes = []
        for partial, term in zip(self.partials, self.nest.writes, strict=True):
            assert term.function and term.other
            total = Reduction(term.function, (block.rows,), narrow(term.value), term.other)
            writes.append(Write(Mode.STORE, partial, index, total))
        return [Kernel((self.column,), tuple(writes), self.nest.at)]


class ProductStage(RowStage):
    """A call of `matmul`. Its rows are those of the left factor, or the matrices of a stack."""

    reduces_rows = True

    def __init__(self, action: Action, count: Affine) -> None:
        self.action, node = action, action.node
        (self.result,), self.factors = node.results, (factors := node.operands[:2])
        rank = len(self.result.shape)
        self.cut = [len(f.shape) == rank and (rank > 2 or k == 0) for k, f in enumerate(factors)]
        self.shared = [factor for factor, is_cut in zip(factors, self.cut) if not is_cut]
        self.least_rows = _FOR_PRODUCTS if rank == 2 else 1
        loop_vars = tuple(map(LoopVar, self.result.shape))
        loads = []
        for factor, is_cut in zip(factors, self.cut):
            own = [*loop_vars[:is_cut], *map(LoopVar, factor.shape[is_cut:])]
            loads.append(Load(factor, tuple(map(Affine.of, own))))
        value = apply("multiply", dtype_of(self.result), *loads)
        write = Write(Mode.STORE, self.result, tuple(map(Affine.of, loop_vars)), value)
        super().__init__(Kernel(loop_vars, (write,), (node.at,)), count)

    def steps(self, block: RowBlock) -> list[Step]:
        node, (result, _) = self.action.node, block.small[self.result]
        operands = [*node.operands, block.rows.extent]
        for k, factor in enumerate(self.factors):
            if self.cut[k]:
                is_small = factor in block.small
                operands[k] = block.small[factor][0] if is_small else _rows(factor, block)
        assert isinstance(node.op, LibraryCall)
        op = replace(node.op, shapes=((len(operands) - 1, *node.op.shapes[0][1:]),))
        block.body.fresh.remove(result)
        return [Action(Node(op, tuple(operands), node.at, results=(result,)))]


def may_reduce_rows(step: Step) -> bool:
    return _is_product_of_rows(step.node) if isinstance(step, Action) else bool(step.reductions)


def row_stage_of(step: Step, count: Affine) -> RowStage | None:
    """The step as a stage of a loop over `count` blocks, if it can be one."""
    if isinstance(step, Action):
        return ProductStage(step, count) if _is_product_of_rows(step.node) else None
    if not step.loop_vars or (step.is_tiny and not step.reductions) or find_tile(step):
        return None
    if len(step.loop_vars) == 1:
        by_columns = [prefers_inside(step.loop_vars[0], each) for each in outer_reductions(step)]
        if any(each is not False for each in by_columns):
            return ColumnStage(step, count) if all(by_columns) and _sums_columns(step) else None
    totals = (write for write in step.writes if write.mode is Mode.REDUCE)
    if (
        all(write.mode in (Mode.STORE, Mode.REDUCE, Mode.SCAN) for write in step.writes)
        and all(_splits(write.function, write.value.dtype) for write in totals)
        and not step.is_ordered(step.loop_vars[0])
    ):
        return RowStage(step, count)
    return None


def _is_of_margin(reduction: Reduction) -> bool:
    """Whether it reads a fixed few columns of rows that may be long, as a pad's adjoint does."""
    if any(var.extent.known is None or var.extent.known > TINY for var in reduction.loop_vars):
        return False
    loads = (e for e in walk([reduction.value]) if isinstance(e, Load))
    axes = (axis for load in loads for axis in zip(load.index, load.array.shape))
    own = [n for i, n in axes if not loop_vars_in([i]).isdisjoint(reduction.loop_vars)]
    return bool(own) and all(n.known is None for n in own)


def _splits(function: str | None, dtype: DType) -> bool:
    """Whether a reduction may be taken in parts. One of booleans gains more by ending early."""
    return function in ("add", "minimum", "maximum") and dtype.kind in "iuf"


def _sums_columns(kernel: Kernel) -> bool:
    rows = kernel.reductions[0].loop_vars[0].extent
    return (
        all(write.mode in (Mode.STORE, Mode.REDUCE) for write in kernel.writes)
        and all(
            _splits(each.function, each.dtype)
            and [var.extent for var in each.loop_vars] == [rows]
            and not (each.value.has_reduction or each.initial.has_reduction)
            for each in kernel.reductions
        )
        and len(outer_reductions(kernel)) == len(kernel.reductions)
    )


def _is_product_of_rows(node: Node) -> bool:
    """Only one that is sure of its fast path, as no other thread may call Python."""
    op = node.op
    if not isinstance(op, LibraryCall) or op.call.function is not np.matmul or op.traps:
        return False
    if op.call.args != (Slot(0), Slot(1)) or op.call.kwargs or len(node.results) != 1:
        return False
    (result,), factors = node.results, node.operands[:2]
    stacks = [each for each in factors if len(each.shape) == len(result.shape) > 2]
    return (
        all(len(each.shape) >= 2 and array_type(each).is_aligned for each in factors)
        and dtype_of(result).char in "fd"
        and all(dtype_of(each) == dtype_of(result) for each in factors)
        and result.type == replace(array_type(result), packing=Packing.DENSE)
        and array_type(result).order[0] == 0
        and not result.binds
        and all(each.shape[0].same(result.shape[0]) for each in stacks)
    )


def _rows(array: Operand, block: RowBlock) -> Value:
    """A view of the block's rows."""
    rank, lengths = len(array.shape), (block.rows.extent, *array.shape[1:])
    window = (*lengths, *[Affine(1)] * rank, block.start, *[Affine(0)] * (rank - 1))
    node = Node(View.slicing(rank), (array, *window), Location())
    node.results = define(node.op.infer(*node.operands), NOWHERE, node)
    return node.results[0]


def _scalar(value: Value) -> Expr:
    return Leaf(value) if value.type != Affine.type else Leaf(Affine.of(value))


def _start(function: str, total: Value) -> Expr:
    """The value that changes no total. Only -0.0 keeps the sign of a sum of zeros."""
    dtype = dtype_of(total)
    if function == "add":
        return Leaf(constant(-0.0, dtype)) if dtype.kind == "f" else zero(dtype)
    return Leaf(constant(identity(function, dtype), dtype))
