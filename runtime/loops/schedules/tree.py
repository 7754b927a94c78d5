"""The statements of a schedule tree.

Each loop has an *open range*. At the root that is all of it, or for the outermost loop the block
that one thread runs. `Strips` narrows the open range for its body, and `For` runs through it. So a
transform can wrap any subtree in strips without touching what is inside.

Values are not statements: the emitter computes each expression once, outside all the loops that it
does not vary with. Values that are *held* for a strip lie in arrays on the stack, where the later
statements of the same body find them.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

from tostatic.program.ir import Affine, Operand
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import DType
from ..expressions import Expr, Load, LoopVar, Reduction
from ..ir import Write
from ..masks import MaskedWork
from .measures import Collapsed

STRIP = 512  # The most points whose values are held on the stack at a time.

Total: TypeAlias = Operand | Reduction  # Names a running reduction: a write's target, or itself.


class Statement:
    """A kind of statement states here what the verifier and the text form need to know of it."""

    @property
    def bodies(self) -> tuple[Body, ...]:
        return ()

    @property
    def runs_through(self) -> Collapsed:
        """The loop whose open range it runs through, if any."""
        return ()

    @property
    def expressions(self) -> tuple[Expr, ...]:
        """What it computes itself, leaving out its bodies."""
        return ()

    @property
    def targets(self) -> tuple[Total, ...]:
        """The arrays and totals that it writes itself."""
        return ()


Body: TypeAlias = tuple[Statement, ...]


class Nesting(Statement):
    """A statement with one body."""

    body: Body

    @property
    def bodies(self) -> tuple[Body, ...]:
        return (self.body,)


class Looping(Statement):
    """A statement that runs through the open range of its loop."""

    loop: Collapsed

    @property
    def runs_through(self) -> Collapsed:
        return self.loop


class Writing(Statement):
    writes: tuple[Write, ...]

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return tuple(expr for write in self.writes for expr in write.expressions)

    @property
    def targets(self) -> tuple[Total, ...]:
        return tuple(write.target for write in self.writes)


class Reducing(Looping):
    """A whole loop that takes `value` into `total`."""

    total: Total
    value: Expr

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (self.value,)

    @property
    def targets(self) -> tuple[Total, ...]:
        return (self.total,)


@dataclass(frozen=True, eq=False)
class Schedule:
    """How one kernel runs."""

    loops: tuple[Collapsed, ...]  # The outermost first.
    body: Body
    grain: Expr  # Threads share the outermost loop in multiples of this; 0 keeps it whole.
    # A grain of -n allows one block for each thread, up to n. It is for work that each repeats.


# Loops and branches.


@dataclass(frozen=True, eq=False)
class For(Looping, Nesting):
    loop: Collapsed
    body: Body
    is_vector: bool = False


@dataclass(frozen=True, eq=False)
class Strips(Nesting):
    """Strip-mining: the body runs for each part of the open range, of at most `length`."""

    loop: Collapsed
    length: Expr
    body: Body


@dataclass(frozen=True, eq=False)
class Unrolled(Looping):
    """A loop in steps of `factor`, whose `body` does that many iterations; then the `rest`."""

    loop: Collapsed
    factor: int
    body: Body
    rest: Body

    @property
    def bodies(self) -> tuple[Body, ...]:
        return (self.body, self.rest) if self.rest else (self.body,)


@dataclass(frozen=True, eq=False)
class Peeled(Looping, Nesting):
    """A vector loop over the part of the range where `tests` hold, and a second loop elsewhere.

    That one is scalar, or runs in `masked` vectors of this type, with other `forms` of its parts.
    With a store that `overlaps`, the vector loop runs where that is aligned, and one more vector at
    each end does some of its points again.
    """

    loop: Collapsed
    tests: tuple[Affine, ...]
    body: Body
    masked: DType | None = None
    forms: Mapping[Expr, Expr] | None = None
    overlaps: Write | None = None


@dataclass(frozen=True, eq=False)
class Segments(Nesting):
    """The body runs for each part of the open range between two `cuts`, which are in any order.

    Expressions that are invariant in a part have `forms` in terms of its `first` position.
    """

    loop: Collapsed
    cuts: tuple[Affine, ...]
    first: LoopVar
    forms: Mapping[Expr, Expr]
    body: Body


@dataclass(frozen=True, eq=False)
class Versions(Statement):
    """Two ways to do the same. Where the test holds, some expressions may have cheaper `forms`."""

    test: Expr
    then: Body
    otherwise: Body
    forms: Mapping[Expr, Expr] | None = None

    @property
    def bodies(self) -> tuple[Body, ...]:
        return self.then, self.otherwise


@dataclass(frozen=True, eq=False)
class InCaller(Statement):
    """A whole kernel. Up to `most` points of its one loop run in the caller, in scalars."""

    loop: Collapsed
    most: int
    point: Body
    called: Body

    @property
    def bodies(self) -> tuple[Body, ...]:
        return (For(self.loop, self.point),), self.called


# The work at a point.


class Term(NamedTuple):
    total: Total
    value: Expr
    position: Affine  # What an `argmax` gives if this value wins.


@dataclass(frozen=True, eq=False)
class Accumulate(Statement):
    terms: tuple[Term, ...]

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return tuple(term.value for term in self.terms)

    @property
    def targets(self) -> tuple[Total, ...]:
        return tuple(term.total for term in self.terms)


@dataclass(frozen=True, eq=False)
class Store(Writing):
    """Makes all the loads of its writes, and then the writes."""

    writes: tuple[Write, ...]


# Long reductions.


@dataclass(frozen=True, eq=False)
class Compensated(Nesting):
    """Compensated summation around a body. With `across`, there is a sum for each of its points."""

    sums: tuple[Total, ...]
    body: Body
    across: Collapsed | None = None


@dataclass(frozen=True, eq=False)
class CountTerms(Statement):
    """Counts the open range as summed, and compensates once enough terms are in."""

    loop: Collapsed


@dataclass(frozen=True, eq=False)
class UntilSettled(Nesting):
    """Strips of growing length, until no further value can change the `totals`."""

    loop: Collapsed
    totals: tuple[Total, ...]
    body: Body


@dataclass(frozen=True, eq=False)
class BreakIfSettled(Statement):
    totals: tuple[Total, ...]


# Values that are held for a strip.


@dataclass(frozen=True, eq=False)
class HoldValues(Looping):
    """Computes values for the open range: in vectors for scalar work on them, or the reverse."""

    loop: Collapsed
    values: tuple[Expr, ...]
    is_vector: bool

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return self.values


@dataclass(frozen=True, eq=False)
class Staged(Nesting):
    """Passes elements through arrays on the stack: the loads before the body, the stores after.

    Booleans are made `wide` in vectors. Other elements are moved one by one.
    """

    loop: Collapsed
    loads: tuple[Expr, ...]
    stores: tuple[Write, ...]
    wide: DType | None
    body: Body
    points: int = STRIP  # The most that the open range has.


class Part(NamedTuple):
    """One loop of a `Fission`: it takes `operands` from the stack, and leaves `results` there."""

    operands: tuple[Expr, ...]
    results: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Fission(Nesting):
    """Holds the `inputs`, and computes the `parts` in turn. Its one loop uses the `results`."""

    loop: Collapsed
    inputs: tuple[Expr, ...]
    rows: tuple[Load, ...]  # The inputs that are read in place, if the strip is whole vectors.
    parts: tuple[Part, ...]
    prefetched: tuple[Load, ...]  # For the next strip, between the parts. Some stand for stores.
    results: tuple[Expr, ...]
    lane_bytes: int  # Booleans and narrower integers are held in so many.
    body: Body

    @property
    def held(self) -> tuple[Expr, ...]:
        return (*self.inputs, *(expr for part in self.parts for expr in part.results))


@dataclass(frozen=True, eq=False)
class Prefetch(Looping):
    """For an open range of `fewest` points or more, fetches as many from further on in memory."""

    loop: Collapsed
    rows: tuple[Load, ...]  # Some stand for stores.
    fewest: int


@dataclass(frozen=True, eq=False)
class HoldReductions(Nesting):
    """Its body computes the reductions for each point in the open range."""

    loop: Collapsed
    reductions: tuple[Reduction, ...]
    body: Body


@dataclass(frozen=True, eq=False)
class Begin(Statement):
    """Gives held reductions their initial values at this point."""

    reductions: tuple[Reduction, ...]


@dataclass(frozen=True, eq=False)
class Reduce(Nesting):
    """Computes held reductions at this point, from start to end, by the loops in its body."""

    reductions: tuple[Reduction, ...]
    body: Body


@dataclass(frozen=True, eq=False)
class JammedSums(Looping):
    """Computes held float32 sums for `factor` points at once, widening them only by runs."""

    loop: Collapsed
    reductions: tuple[Reduction, ...]
    factor: int

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return self.reductions


@dataclass(frozen=True, eq=False)
class Sparse(Nesting):
    """Packs the selected points of a strip, if at most `most` in `STRIP` are; else runs `body`."""

    loop: Collapsed
    work: MaskedWork
    inputs: tuple[Expr, ...]  # What is gathered for each selected point.
    most: int
    body: Body


# Tiles of sums that keep their order.


class Panel(NamedTuple):
    value: Expr
    is_across: bool  # Its loads are strided along the columns, so it is packed column by column.


class TileShape(NamedTuple):
    height: int
    width: int
    depth: int  # The terms that are packed at a time.
    jammed: int  # The rows whose totals are in registers together.


@dataclass(frozen=True, eq=False)
class HoldTile(Nesting):
    """Computes sums for the open ranges of two loops, and holds them for its body."""

    rows: Collapsed
    columns: Collapsed
    sums: tuple[Reduction, ...]
    of_rows: tuple[Expr, ...]  # The parts of the terms that are the same in all columns,
    of_columns: tuple[Panel, ...]  # and in all rows.
    shape: TileShape
    domain: Affine | None
    body: Body


@dataclass(frozen=True, eq=False)
class InDomain(Nesting):
    """Narrows the open range to where `test` is not negative, in any of the open rows."""

    loop: Collapsed
    test: Affine
    body: Body


# Scatters.


@dataclass(frozen=True, eq=False)
class Batches(Looping, Writing):
    """Finds the places and values of `size` points, and then combines them in order.

    No load of an index then waits behind a store. If all have one place, it is stored once.
    """

    loop: Collapsed
    writes: tuple[Write, ...]
    size: int


@dataclass(frozen=True, eq=False)
class Owned(Nesting):
    """Runs its body only if `row` lies in the open range of a loop over the target's rows."""

    loop: Collapsed
    row: Expr
    body: Body

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (self.row,)


@dataclass(frozen=True, eq=False)
class Privatised(Nesting):
    """If `loop` has been cut, the body adds to zeros on the stack, which then go to `array`."""

    loop: Collapsed
    array: Operand
    size: Expr
    most: int  # The loop is not cut for a larger `size`.
    body: Body


# Idioms: whole loops that have a better form than a compiler finds.


@dataclass(frozen=True, eq=False)
class Copy(Looping, Writing):
    """Its one write stores a row of what it loads."""

    loop: Collapsed
    writes: tuple[Write, ...]


@dataclass(frozen=True, eq=False)
class Pack(Looping, Writing):
    loop: Collapsed
    writes: tuple[Write, ...]


@dataclass(frozen=True, eq=False)
class Search(Reducing):
    """An `argmin` or `argmax`."""

    loop: Collapsed
    total: Total
    value: Expr


@dataclass(frozen=True, eq=False)
class InLanes(Looping):
    """Takes terms into a total for each of so many `lanes`, and then combines those in a tree.

    The last vector overlaps the one before it, so the whole loop must fill one. With
    `ends_in_scalars`, the terms that fill no vector are taken one by one instead.
    """

    loop: Collapsed
    terms: tuple[Term, ...]
    lanes: int
    ends_in_scalars: bool = False

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return tuple(term.value for term in self.terms)

    @property
    def targets(self) -> tuple[Total, ...]:
        return tuple(term.total for term in self.terms)


@dataclass(frozen=True, eq=False)
class Count(Reducing):
    """Adds to `total` the points at which a boolean `value` is true."""

    loop: Collapsed
    total: Total
    value: Expr
