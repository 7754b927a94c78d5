"""Fusion at the outermost loop: steps that reduce along rows share one visit of each block of rows.

Softmax takes four kernels, each of which would stream a whole matrix. They are strip-mined, and
their loops over the strips are fused into one parallel loop. A temporary then holds only one block,
which stays in the cache. Arrays that fit the cache as they are make a single block.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

from tostatic.program.bounds import learn_nonnegative, limits
from tostatic.program.ir import Affine, Node, Operand, Region, Value
from tostatic.program.location import Location
from tostatic.program.ops import Loop
from tostatic.program.types import BOOL, INT
from tostatic.program.values import TRUE, array_type, dtype_of
from tostatic.program.views import base_of
from ..dependence import DependenceGraph
from ..distances import accesses_of, dependences
from ..expressions import NOWHERE, Expr, Leaf, LoopVar, apply, loop_vars_in
from ..ir import Action, Block, Kernel, Mode, ParallelLoop, Step, Write, lines
from ..program import LoopProgram
from ..schedules.measures import at_most, formula, integer
from .row_stages import ProductStage, RowBlock, RowStage, may_reduce_rows, new_array, row_stage_of

_BLOCK_BYTES = 1 << 18  # Of all the matrices together, so that they fit a core's own cache.
_LONGEST_ROW = 1 << 22  # In bytes. No cache would keep a block of longer ones.
_LARGEST_FACTOR = 1 << 19  # In bytes. Each block reads the whole of a product's shared factor.
_FEWEST_BLOCKS = 8
_REACH, _MOST_STAGES = 40, 24  # The most steps between the stages of a loop, and of those.


def block_rows(loops: LoopProgram) -> None:
    """It runs after `parallelise`, and leaves alone the loops that threads share already."""
    pending = [] if loops.program.exact else [loops.body]
    while pending:
        block = pending.pop()
        actions = [step for step in block.steps if isinstance(step, Action)]
        pending += [inner for step in actions if not step.parallel for inner in step.blocks]
        reducers = dict(_reducers(block))
        position = 0 if reducers else len(block.steps)
        while position < len(block.steps):
            position = _block_from(position, block, loops.graph, reducers)


def _reducers(block: Block) -> Iterator[tuple[Step, Affine]]:
    """The steps that reduce rows, each with the number of those. A loop needs one of them."""
    for step in filter(may_reduce_rows, block.steps):
        if (stage := row_stage_of(step, _new_size())) and stage.reduces_rows:
            yield step, stage.row.extent


def _block_from(
    first: int,
    block: Block,
    graph: DependenceGraph,
    reducers: Mapping[Step, Affine],
    whole: frozenset[Step] = frozenset(),
) -> int:
    """Fuse what can be fused with the step at `first`, and give the next position to try.

    A product allocates its own result, so it stays `whole` unless that can shrink to a block.
    """
    steps = block.steps
    if isinstance(step := steps[first], Kernel) and not step.loop_vars:
        return first + 1
    group = _Group(graph)
    stage = None if steps[first] in whole else row_stage_of(steps[first], group.count)
    if stage is None or limits(stage.row.extent)[1] < 4 * _FEWEST_BLOCKS:
        return first + 1
    ahead = (step for step in steps[first:] if step in reducers)
    if not any(reducers[step].same(stage.row.extent) for step in ahead):
        return first + 1
    group.add(stage)
    end = first + 1
    while end < len(steps) and len(group.after) < _REACH and len(group.stages) < _MOST_STAGES:
        if steps[end] in whole or not group.take(steps[end]):
            group.after.append(steps[end])
        end += 1
    if not group.is_profitable:
        return first + 1
    before, after = [*steps[:first], *group.before], [*group.after, *steps[end:]]
    builder = _LoopBuilder(group, block, before + after)
    if needed := [each.action for each in builder.products if each.result not in builder.small]:
        return _block_from(first, block, graph, reducers, whole.union(needed))
    block.steps = [*before, *builder.steps(), *after]
    return len(block.steps) - len(after)


class _Group:
    """The stages of one loop. Steps between them go `before` or `after` it."""

    def __init__(self, graph: DependenceGraph) -> None:
        self.graph, self.count = graph, _new_size()
        self.stages: list[RowStage] = []
        self.before: list[Step] = []
        self.after: list[Step] = []
        self.visits: Counter[Operand] = Counter()  # How many stages walk the rows of each array.
        self.matrices: dict[Operand, int] = {}  # Those with long rows, each with the axis of these.

    @property
    def is_profitable(self) -> bool:
        """Whether a matrix is visited twice. Kernels that reduce no rows are left to `fuse`."""
        is_reused = any(self.visits[matrix] > 1 for matrix in self.matrices)
        return is_reused and any(stage.reduces_rows for stage in self.stages)

    def add(self, stage: RowStage) -> None:
        self.stages.append(stage)
        self.after += [stage.finish] if stage.finish else []
        walked = dict(_walked(stage))
        self.visits.update(walked.keys())
        for array, axis in walked.items():
            is_slowest = array_type(array).order[0] == axis
            if is_slowest and any(n.known != 1 for k, n in enumerate(array.shape) if k != axis):
                self.matrices[array] = axis

    def take(self, step: Step) -> bool:
        """Make the next step a stage, if that is legal and it walks rows that the others do."""
        stage = row_stage_of(step, self.count)
        if stage and self._is_related(stage) and self._keeps_to_rows(stage) and self._reach(stage):
            self.add(stage)
            return True
        return False

    def _is_related(self, stage: RowStage) -> bool:
        is_as_long = stage.row.extent.same(self.stages[0].row.extent)
        return is_as_long and any(array in self.visits for array, _ in _walked(stage))

    def _keeps_to_rows(self, stage: RowStage) -> bool:
        """Whether every dependence between the stage and the others lies within one row."""
        earlier = [access for each in self.stages for access in accesses_of(each.nest)]
        found = dependences(self.graph, earlier, accesses_of(stage.nest), depth=1)
        return not any(dependence.is_carried for dependence in found)

    def _reach(self, stage: RowStage) -> bool:
        """Move before the loop the steps that a stage must follow, unless one must follow that."""
        needed: list[Step] = [stage.original]
        for step in reversed(self.after):
            if any(self.graph.must_follow(later, step) for later in needed):
                needed.append(step)
        moved = needed[:0:-1]
        for each in self.stages:
            if any(s is each.finish or self.graph.must_follow(s, each.original) for s in moved):
                return False
        self.before += moved
        self.after = [step for step in self.after if step not in moved]
        return True


def _walked(stage: RowStage) -> Iterator[tuple[Operand, int]]:
    """The arrays whose rows a stage walks, each with that axis."""
    for array, index in stage.nest.accesses:
        for axis, subscript in enumerate(index):
            if loop_vars_in([subscript]) == {stage.row}:
                yield array, axis


class _LoopBuilder:
    """Makes the steps that replace a group's stages. The block also has the `others`."""

    def __init__(self, group: _Group, block: Block, others: Sequence[Step]) -> None:
        self.group, self.stages, self.block, self.graph = group, group.stages, block, group.graph
        self.rows, self.at = self.stages[0].row.extent, lines(*(s.nest for s in self.stages))
        self.products = [stage for stage in self.stages if isinstance(stage, ProductStage)]
        self.small = dict(self._temporaries(others))

    def steps(self) -> list[Step]:
        height, count, at = _new_size(), self.group.count, self.at[-1]
        body = self._body(height, count)
        loop = Action(Node(Loop(), (count,), at, (body.region,)), (body,))
        own = {body.region.index, *body.fresh}.union(
            *(self.graph.of(s).defines for s in body.steps)
        )
        captured = sorted(self.graph.of(loop).uses - own, key=lambda value: value.serial)
        loop.parallel = ParallelLoop(captured, 1, [], can_rerun=False, fuses=self.at)
        return [_defining(dict(zip((height, count), self._cuts())), at), loop]

    def _cuts(self) -> tuple[Expr, Expr]:
        """The rows in a block, and the number of blocks. The last takes the rows left over."""
        row_bytes = _total([_bytes(*each) for each in self.group.matrices.items()])
        fitting = formula("floor_divide", _BLOCK_BYTES, formula("maximum", row_bytes, 1))
        height = formula("maximum", fitting, max(stage.least_rows for stage in self.stages))
        height = formula("where", at_most(4, height), formula("bitwise_and", height, -4), height)
        count = formula("floor_divide", Leaf(self.rows), height)
        tests = [at_most(_FEWEST_BLOCKS, count), at_most(row_bytes, _LONGEST_ROW)]
        for stage in self.products:
            tests += [at_most(_bytes(factor), _LARGEST_FACTOR) for factor in stage.shared]
            tests += [at_most(1, _bytes(factor)) for factor in stage.factors]
        pays = reduce(lambda a, b: apply("logical_and", BOOL.dtype, a, b), tests)
        return height, formula("where", pays, count, 1)

    def _body(self, height: Affine, count: Affine) -> Block:
        region = Region(results=(TRUE,))
        region.params = (Value(INT, region),)
        body, number = Block(region), Affine.of(region.index)
        start, length = _new_size(), _new_size()
        first = formula("multiply", Leaf(number), Leaf(height))
        left = formula("subtract", Leaf(self.rows), first)
        own = formula("where", at_most(Leaf(count - 1), Leaf(number)), left, Leaf(height))
        body.steps.append(_defining({start: first, length: own}, self.at[-1]))
        block = RowBlock(body, start, LoopVar(length, part_of=self.rows))
        block.small = {a: (_shrunk(a, axis, length), axis) for a, axis in self.small.items()}
        body.fresh.update(small for small, _ in block.small.values())
        for stage in self.stages:
            body.steps += stage.steps(block)
            self.block.fresh.update(stage.partials)
        return body

    def _temporaries(self, others: Sequence[Step]) -> Iterator[tuple[Operand, int]]:
        """The arrays that only the stages use, and each of those only at its own row."""
        outside = self.graph.live_out(self.block)
        outside = outside.union(*(self.graph.of(step).uses for step in others))
        new = self.block.fresh.union(stage.result for stage in self.products)
        accesses = [(stage, *access) for stage in self.stages for access in stage.nest.accesses]
        for array in self.group.visits:
            if array in new and array not in outside:
                own = [(stage, a, index) for stage, a, index in accesses if base_of(a) is array]
                for axis in range(len(array.shape)):
                    if all(a is array and i[axis] == Affine.of(s.row) for s, a, i in own):
                        yield array, axis
                        break


def _new_size() -> Affine:
    size = Affine.of(Value(INT, NOWHERE))
    learn_nonnegative(size)
    return size


def _defining(sizes: dict[Affine, Expr], at: Location) -> Kernel:
    writes = (Write(Mode.DEFINE, size.terms[0][0], (), value) for size, value in sizes.items())
    return Kernel((), tuple(writes), (at,))


def _shrunk(array: Operand, axis: int, length: Affine) -> Value:
    shape = (*array.shape[:axis], length, *array.shape[axis + 1 :])
    return new_array(dtype_of(array), shape, array_type(array).order)


def _bytes(array: Operand, without: int | None = None) -> Expr:
    lengths = (Leaf(n.resolved()) for axis, n in enumerate(array.shape) if axis != without)
    size = integer(dtype_of(array).itemsize)
    return reduce(lambda a, b: formula("multiply", a, b), lengths, size)


def _total(terms: Sequence[Expr]) -> Expr:
    return reduce(lambda a, b: formula("add", a, b), terms)
