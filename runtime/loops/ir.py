"""A nest of loops with its writes, and the blocks of steps that a region becomes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import TypeAlias

from tostatic.program.ir import Node, Region
from tostatic.program.location import Location
from tostatic.program.values import Affine, Operand, Shape, Value, array_type, is_array
from .expressions import (
    ARG_FOLDS,
    Expr,
    Load,
    LoopVar,
    Number,
    Reduction,
    Rewriter,
    computed_in,
    constant_of,
    passes,
    walk,
)

MAX_DEPTH = 100  # Of an expression. Fusion stops here, well inside Python's recursion limit.
TINY = 64  # A kernel with a constant number of points up to this is not worth a call.


class Mode(Enum):
    STORE = auto()  # Each point has an element of its own.
    SCATTER = auto()  # Points take turns in C order; `function` combines, if there is one.
    SCAN = auto()  # The running `function` along the target's `axis`.
    PACK = auto()  # Appended to the target where `other` is true.
    DEFINE = auto()  # A scalar, in a kernel with no loops.
    REDUCE = auto()  # A scalar: `function` over all points, starting from `other`.


@dataclass(frozen=True)
class Write:
    mode: Mode
    target: Operand
    index: Shape
    value: Expr
    function: str | None = None
    other: Expr | None = None
    axis: int = 0

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (self.value, *filter(None, [self.other]), *computed_in(self.index))

    def rewritten(self, rewriter: Rewriter) -> Write:
        index = tuple(map(rewriter.size, self.index))
        other = self.other and rewriter(self.other)
        return replace(self, index=index, value=rewriter(self.value), other=other)


@dataclass(frozen=True, eq=False)
class Kernel:
    """Loops, the outermost first, around writes that are made in order at each point.

    Every load means the element as it was before the kernel. Once `separate` has run, it is
    enough for that to make each point's loads before its writes.
    """

    counters: tuple[LoopVar, ...]
    writes: tuple[Write, ...]
    at: tuple[Location, ...]  # The lines that were fused into it.
    notes: tuple[str, ...] = ()  # Why its results are kept in memory, where that was a choice.

    @cached_property
    def expressions(self) -> tuple[Expr, ...]:
        return tuple(walk(expr for write in self.writes for expr in write.expressions))

    @cached_property
    def loads(self) -> tuple[Load, ...]:
        return tuple(expr for expr in self.expressions if isinstance(expr, Load))

    @cached_property
    def stores(self) -> tuple[Write, ...]:
        """The writes to arrays."""
        return tuple(write for write in self.writes if is_array(write.target))

    @property
    def depth(self) -> int:
        return max(expr.depth for write in self.writes for expr in write.expressions)

    @property
    def is_tiny(self) -> bool:
        count = passes(self.counters)
        return count is not None and count <= TINY

    @property
    def is_in_place(self) -> bool:
        """Whether it is so little work, folds included, that it gets no function of its own."""
        return self.is_tiny and not any(isinstance(expr, Reduction) for expr in self.expressions)

    def is_ordered(self, counter: LoopVar) -> bool:
        """Whether the passes of this loop must run one after another."""
        scatters = [write.index for write in self.writes if write.mode is Mode.SCATTER]
        if scatters:  # Unrolled copies stay apart only along an axis on which they all agree.
            return not any(
                len(set(axis)) == 1 and pins(axis[0], counter) for axis in zip(*scatters)
            )
        return any(
            write.mode is Mode.PACK
            or (write.mode is Mode.SCAN and pins(write.index[write.axis], counter))
            for write in self.writes
        )

    @property
    def is_vectorised(self) -> bool:
        """Whether the innermost loop can work on several points at once."""
        finds_position = any(write.function in ARG_FOLDS for write in self.writes)
        return not finds_position and not any(map(self.is_ordered, self.counters[-1:]))

    @property
    def clears(self) -> Operand | None:
        """The array that it stores zeros in, if that is all that it does."""
        write, *others = self.writes
        value = constant_of(write.value)
        is_zero = value is not None and not any(value.tobytes())
        return write.target if is_zero and write.mode is Mode.STORE and not others else None

    def in_memory_order(self) -> tuple[LoopVar, ...]:
        """The counters in the order that suits the first write, where their order is free."""
        write = self.writes[0]
        if write.mode not in (Mode.STORE, Mode.SCAN):
            return self.counters
        rank = {
            counter: speed
            for speed, axis in enumerate(array_type(write.target).order)
            for counter in Number(write.index[axis]).free
        }
        return tuple(sorted(self.counters, key=lambda counter: rank.get(counter, 0)))

    def covers(self, write: Write) -> bool:
        """Whether `write` stores the whole of its target, each axis by a counter of its own."""
        extents = {Affine.of(counter): counter.extent for counter in self.counters}
        axes = zip(write.index, write.target.shape, strict=True)
        return (
            write.mode is Mode.STORE
            and all(length.same(extents.pop(i, Affine(1))) for i, length in axes)
            and not extents
        )

    def rewritten(self, rewriter: Rewriter) -> Kernel:
        return replace(self, writes=tuple(write.rewritten(rewriter) for write in self.writes))

    def noting(self, note: str) -> Kernel:
        return replace(self, notes=(*self.notes, note))


def pins(index: Affine, counter: LoopVar) -> bool:
    """Whether `index` differs for different values of `counter`, whatever else varies."""
    return (
        not computed_in([index])
        and counter in dict(index.terms)
        and (sum(isinstance(value, LoopVar) for value, _ in index.terms) == 1)
    )


@dataclass(eq=False)
class Action:
    """A node that is no loop nest: control flow, a check, a host call, a list op, a reshape."""

    node: Node
    blocks: tuple[Block, ...] = ()


Step: TypeAlias = Kernel | Action


@dataclass(eq=False)
class Block:
    """A region as steps. Views are no steps, and neither are allocations.

    An array in `fresh` is allocated for the first step that names it, if any does.
    """

    region: Region
    steps: list[Step] = field(default_factory=list)
    fresh: set[Value] = field(default_factory=set)


def lines(*kernels: Kernel) -> tuple[Location, ...]:
    return tuple(dict.fromkeys(at for kernel in kernels for at in kernel.at))
