"""The loop IR: kernels, which are perfect loop nests, and the blocks of steps that hold them.

A point is one iteration of a kernel's whole nest. `expressions.py` has what a point computes.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, replace
from enum import Enum, auto
from typing import TypeAlias

from tostatic.program.cached import cached
from tostatic.program.ir import Affine, Node, Operand, Region, Shape, Value
from tostatic.program.location import Location
from tostatic.program.ops import Loop
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.values import array_type, is_array
from .expressions import (
    ARG_REDUCTIONS,
    Expr,
    ExprRewriter,
    Leaf,
    Load,
    LoopVar,
    Reduction,
    computed_in,
    constant_of,
    loop_vars_in,
    trip_count,
    walk,
)
from .lane_ir import Lanes

MAX_DEPTH = 100  # Fusion makes no deeper expression, to stay inside Python's recursion limit.
TINY = 64  # A kernel with a constant number of points up to this is not worth a call.


class Mode(Enum):
    STORE = auto()  # Each point stores to an element of its own.
    SCATTER = auto()  # Points may collide, so they write in C order, through any `function`.
    SCAN = auto()  # It stores the prefix reduction by `function` along the target's `axis`.
    PACK = auto()  # Stream compaction: the value is appended to the target where `other` is true.
    DEFINE = auto()  # It defines a scalar, in a kernel with no loops.
    REDUCE = auto()  # It defines a scalar: `function` over all points, starting from `other`.


@dataclass(frozen=True)
class Write:
    mode: Mode
    target: Operand
    index: Shape
    value: Expr
    function: str | None = None
    other: Expr | None = None
    axis: int = 0

    @cached
    def expressions(self) -> tuple[Expr, ...]:
        given = (self.value,) if self.other is None else (self.value, self.other)
        return given + computed_in(self.index) if self.index else given

    @property
    def finds_position(self) -> bool:
        return self.function in ARG_REDUCTIONS

    def value_at(self, steps: Sequence[Affine]) -> Expr:
        """The value that is stored when the loop of each axis has taken so many steps."""
        at = {var: i for own, i in zip(self.index, steps) for var in loop_vars_in([own])}
        return ExprRewriter(at)(self.value)

    def rewritten(self, rewriter: ExprRewriter) -> Write:
        index = tuple(map(rewriter.size, self.index))
        other = self.other and rewriter(self.other)
        value = rewriter(self.value)
        return Write(self.mode, self.target, index, value, self.function, other, self.axis)


@dataclass(frozen=True, eq=False)
class Kernel:
    """Loops, the outermost first, around writes that are made in order at each point.

    Every load means the element as it was before the kernel, which is NumPy's rule for one op.
    After `insert_temporaries`, code keeps that rule by making each point's loads before its writes.
    """

    loop_vars: tuple[LoopVar, ...]
    writes: tuple[Write, ...]
    at: tuple[Location, ...]  # The lines that were fused into it.
    notes: tuple[str, ...] = ()  # Why its results are kept in memory, where that was a choice.
    domain: Affine | None = None  # Only the points where this is not negative exist.
    cold: frozenset[Operand] = frozenset()  # Arrays that are unlikely to be in the cache.

    @cached
    def roots(self) -> list[Expr]:
        """The expressions that the writes use directly."""
        return [expr for write in self.writes for expr in write.expressions]

    @cached
    def expressions(self) -> tuple[Expr, ...]:
        return tuple(walk(self.roots))

    @cached
    def reductions(self) -> list[Reduction]:
        roots = [root for root in self.roots if root.has_reduction]
        return [expr for expr in walk(roots) if isinstance(expr, Reduction)] if roots else []

    @cached
    def arrays(self) -> frozenset[Operand]:
        """The arrays that it loads from."""
        return frozenset().union(*[root.arrays for root in self.roots])

    @cached
    def loads(self) -> tuple[Load, ...]:
        return tuple([e for e in self.expressions if isinstance(e, Load)]) if self.arrays else ()

    @cached
    def stores(self) -> tuple[Write, ...]:
        """The writes to arrays."""
        return tuple([write for write in self.writes if is_array(write.target)])

    @property
    def definitions(self) -> list[Write]:
        return [write for write in self.writes if write.mode is Mode.DEFINE]

    @cached
    def accesses(self) -> list[tuple[Operand, Shape]]:
        """The array and the index of every load and store."""
        return [(e.array, e.index) for e in self.loads] + [(w.target, w.index) for w in self.stores]

    @property
    def depth(self) -> int:
        return max(expr.depth for expr in self.roots)

    @cached
    def is_tiny(self) -> bool:
        count = trip_count(self.loop_vars) if self.loop_vars else 1
        return count is not None and count <= TINY

    @property
    def is_inline(self) -> bool:
        """Whether the kernel does so little work that it gets no function of its own."""
        return self.is_tiny and not self.reductions

    def is_ordered(self, var: LoopVar) -> bool:
        """Whether this loop carries a dependence, so that its iterations must run in order."""
        scatters = [write.index for write in self.writes if write.mode is Mode.SCATTER]
        if scatters:  # Unrolled copies stay apart only along an axis on which they all agree.
            agreed = [axis[0] for axis in zip(*scatters) if len(set(axis)) == 1]
            return not any(determines(index, var) for index in agreed)
        return any(
            write.mode is Mode.PACK
            or (write.mode is Mode.SCAN and determines(write.index[write.axis], var))
            for write in self.writes
        )

    @property
    def is_innermost_ordered(self) -> bool:
        """Like `is_ordered`, but with the outer loops held still, as they are within a vector."""
        (first, *others), var = self.writes, self.loop_vars[-1]
        if first.mode is Mode.SCATTER and not others:
            steady = (i for i in first.index if not any(var in e.free for e in computed_in([i])))
            return not any(index.factor(var) for index in steady)
        return self.is_ordered(var)

    @property
    def is_vectorised(self) -> bool:
        """Whether the innermost loop can work on several points at once."""
        finds_position = any(write.finds_position for write in self.writes)
        return not finds_position and not (self.loop_vars and self.is_innermost_ordered)

    @property
    def clears(self) -> Operand | None:
        """The array that the kernel stores zeros in, if it does nothing else."""
        first = self.writes[0]
        value = constant_of(first.value) if first.mode is Mode.STORE else None
        if value is None or any(value.tobytes()):
            return None
        alike = all(replace(write, index=first.index) == first for write in self.writes)
        return first.target if alike else None

    def in_memory_order(self) -> tuple[LoopVar, ...]:
        """The loops, interchanged where that is legal to follow the first target's layout."""
        write = self.writes[0]
        if write.mode not in (Mode.STORE, Mode.SCAN):
            return self.loop_vars
        by_speed = [Leaf(write.index[axis]) for axis in array_type(write.target).order]
        rank = {var: speed for speed, index in enumerate(by_speed) for var in index.free}
        return tuple(sorted(self.loop_vars, key=lambda var: rank.get(var, 0)))

    def covers(self, write: Write) -> bool:
        """Whether `write` stores the whole of its target, each axis by a loop of its own."""
        extents = {Affine.of(var): var.extent for var in self.loop_vars}
        axes = zip(write.index, write.target.shape, strict=True)
        return (
            write.mode is Mode.STORE
            and all(length.same(extents.pop(i, Affine(1))) for i, length in axes)
            and not extents
        )

    def rewritten(self, rewriter: ExprRewriter, at: tuple[Location, ...] = ()) -> Kernel:
        """The kernel with other expressions, and perhaps as the work of other lines."""
        writes = tuple([write.rewritten(rewriter) for write in self.writes])
        return Kernel(self.loop_vars, writes, at or self.at, self.notes, self.domain, self.cold)

    def noting(self, note: str) -> Kernel:
        return replace(self, notes=(*self.notes, note))


def determines(index: Affine, var: LoopVar) -> bool:
    """Whether `index` differs for different values of `var`, whatever else varies."""
    return not computed_in([index]) and loop_vars_in([index]) == {var}


@dataclass(frozen=True)
class ParallelLoop:
    """How threads run the iterations of a loop. See `nests/parallelise.py`."""

    captured: Sequence[Value]  # The values from outside that its body uses.
    grain: int  # The iterations in one chunk, which is never cut.
    saved: Sequence[Operand]  # The arrays to restore if an iteration fails.
    can_rerun: bool  # Once they are restored, running an iteration again does no harm.
    fuses: Sequence[Location] = ()  # The lines whose rows it cuts into blocks, if it is no user's.


@dataclass(eq=False)
class Action:
    """A node that is no loop nest: control flow, a check, a host call, a list op, a reshape."""

    node: Node
    blocks: tuple[Block, ...] = ()
    parallel: ParallelLoop | None = None  # Each loop has either this or `serial_because`.
    serial_because: str | None = None
    lanes: Lanes | None = None  # How a loop runs several iterations side by side.


Step: TypeAlias = Kernel | Action


@dataclass(frozen=True)
class RowAccess:
    """The rows that a stage touches in `array[leading]`, with its axes in the order of memory."""

    array: Operand
    leading: Shape
    offsets: tuple[Affine, Affine] | None  # From the stage's position. None: it is all one row.
    writes: bool


@dataclass(frozen=True)
class Stage:
    """How a kernel walks rows. See `stages.py`."""

    first: Affine  # Its position in the first iteration of its outermost loop.
    step: int  # The rows from one iteration to the next, or 0 if it stays at that position.
    grain: int  # That loop is best cut at multiples of this.
    accesses: tuple[RowAccess, ...]
    irregular: frozenset[Operand]  # The arrays that it reads in any other way.


@dataclass(frozen=True)
class Sweep:
    """Kernels that are queued, to run strip by strip. See `tiling/sweeps.py`.

    The queue is drained after the last of them, which lie in one block. Or else they lie in a
    loop's body and its branches, all of which hold the sweep, and the drain follows the loop.
    """

    stages: Mapping[Kernel, Stage]
    rolling: frozenset[Value]  # The temporaries that need only a window of rows.
    waiting: tuple[Block, ...]  # The arms of branches among the stages that begin with a drain.
    spans_iterations: bool

    least_rolling = 120 << 10  # The bytes from which a temporary repays the planning, and rolls.

    def least_work(self, stage: Kernel) -> int:
        """The additions from which a stage is queued even if no other is.

        A reduction of less is one block. If that is queued, no strip can follow it closely.
        """
        reduces = any(write.mode is Mode.REDUCE for write in stage.writes)
        return 1 << 15 if reduces else 1 << 17


@dataclass(eq=False)
class Block:
    """A region as a list of steps. Views and allocations are implicit.

    An array in `fresh` is allocated for the first step that uses it, if any does.
    """

    region: Region
    steps: list[Step] = field(default_factory=list)
    fresh: set[Value] = field(default_factory=set)
    is_cold: bool = False  # It runs only on the way to an error, so it is kept small.
    sweeps: Sequence[Sweep] = ()

    def sweep_of(self, step: Step) -> Sweep | None:
        return next((sweep for sweep in self.sweeps if step in sweep.stages), None)

    def drained_after(self) -> set[Step]:
        """The last stage of each sweep, or the loop whose iterations it spans."""
        found: set[Step] = {[*s.stages][-1] for s in self.sweeps if not s.spans_iterations}
        for step in self.steps:
            is_loop = isinstance(step, Action) and isinstance(step.node.op, Loop)
            bodies = step.blocks if isinstance(step, Action) and is_loop else ()
            if any(sweep.spans_iterations for body in bodies for sweep in body.sweeps):
                found.add(step)
        return found

    def walk(self) -> Iterator[Step]:
        """Every step at every depth, each before those of its blocks."""
        pending = self.steps[::-1]
        while pending:
            yield (step := pending.pop())
            if isinstance(step, Action):
                for inner in reversed(step.blocks):
                    pending += reversed(inner.steps)

    @property
    def is_scalar(self) -> bool:
        """Whether the block holds no loop, and only tiny kernels."""
        return all(
            step.is_tiny if isinstance(step, Kernel) else not isinstance(step.node.op, Loop)
            for step in self.walk()
        )


def lines(*kernels: Kernel) -> tuple[Location, ...]:
    return tuple(dict.fromkeys(at for kernel in kernels for at in kernel.at))
