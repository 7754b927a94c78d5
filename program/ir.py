"""Ops, the nodes that apply them, regions of nodes, and the program."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from .derivatives import NoDerivative, Shadows, Tangents
from .location import Location
from .loops import Loops
from .recipes import Literal, ObjectRecipe
from .types import Type
from .values import AXIS_RANGE, Affine, Operand, Value, as_affine, values_in


class Spec(NamedTuple):
    """The type and shape of a value about to be defined.

    An axis is an `Affine` if its length is known already. Anything else stands for a length that
    the definition binds: None for one of its own, and equal labels for one that axes share.
    """

    type: Type
    shape: tuple[Affine | Hashable, ...] = ()


class Effects(NamedTuple):
    """What a node does, apart from its regions. Passes ask this, never the name of an op."""

    reads: Sequence[Operand] = ()  # Arrays and lists whose contents it reads.
    writes: Sequence[Operand] = ()
    shares: Sequence[Operand] = ()  # Operands whose memory its results may share.
    keeps: Sequence[Operand] = ()  # Arrays that it stores, to be read or handed out later.
    raises: bool = False
    has_side_effects: bool = False  # It changes what Python can see, such as a file.
    runs_python: bool = False  # Python code runs here, and must find every earlier write made.
    clobbers: bool = False  # It may read and write every array that Python can reach.
    volatile: bool = False  # Run again on the same operands, it may give other results.

    @property
    def observable(self) -> bool:
        return bool(self.writes) or self.raises or self.has_side_effects


@dataclass(frozen=True)
class Op:
    """An operation. Its fields are attributes, fixed at recording; operands come at run time.

    Only `Check` and host calls fail. Every other op requires its sizes and indices to be
    valid, and whoever emits it emits the checks that make them so.

    `syntax` drives both the printer and the parser. `{0}` is one operand and `{axes}` a field;
    `{1: of }` is all operands from the second on, after " of " if there are any.
    """

    name: ClassVar[str]
    syntax: ClassVar[str] = "{name}{0: }"

    def infer(self, *operands: Any) -> Sequence[Spec]:
        """The results. Asserts what can be told from the operands' types."""
        raise NotImplementedError

    def effects(self, *operands: Any) -> Effects:
        return Effects()

    def run(self, xp: Any, *arguments: Any) -> Sequence[Any]:
        """The results, computed by the array module `xp`. An int64 scalar is a Python int."""
        raise NotImplementedError

    def lower(self, loops: Loops, *operands: Any) -> None:
        """Describe the work as loops. Ops that touch no element are a back end's own matter."""
        raise NotImplementedError

    def tangent(self, d: Tangents, *operands: Any) -> Sequence[Operand]:
        """Forward mode: give the tangents of the results, and update those of what is written."""
        raise NoDerivative(f"`{self.name}`")

    def adjoint(self, d: Shadows, *operands: Any) -> None:
        """Reverse mode: move cotangents from the results and what is written to what is read."""
        raise NoDerivative(f"`{self.name}`")


@dataclass(frozen=True)
class Linear(Op):
    """An op that only moves or adds its inexact operands, and so does the same to tangents."""

    def tangent(self, d: Tangents, *operands: Any) -> Sequence[Operand]:
        return d.mirror()


@dataclass(eq=False)
class Node:
    """One application of an op. Its results belong to it, and name it as their `node`."""

    op: Op
    operands: tuple[Operand, ...]
    at: Location
    regions: tuple[Region, ...] = ()
    results: tuple[Value, ...] = ()

    @property
    def effects(self) -> Effects:
        return self.op.effects(*self.operands)

    def uses(self) -> Iterator[Value]:
        """The values in this node's operands and in the shapes of its arrays, regions aside."""
        yield from values_in(*self.operands)
        for array in (*self.operands, *self.results):
            yield from (value for value in values_in(*array.shape) if value.node is not self)

    @property
    def test(self) -> Operand:
        """The condition of a branch, a check or a guard."""
        return self.operands[0]

    @property
    def count(self) -> Affine:
        """The greatest trip count of a loop."""
        return as_affine(self.operands[0])

    @property
    def initial(self) -> tuple[Operand, ...]:
        """What a loop's carried variables are before the first iteration."""
        return self.operands[1:]

    @property
    def body(self) -> Region:
        """The one region of a loop."""
        (body,) = self.regions
        return body


@dataclass(eq=False)
class Region:
    """Nodes that run in order. They see the values of every enclosing region.

    A loop's body has the parameters `(index, *carried)` and the results `(proceeds, *updates)`.
    """

    params: tuple[Value, ...] = ()
    nodes: list[Node] = field(default_factory=list)
    results: tuple[Operand, ...] = ()

    @property
    def index(self) -> Value:
        return self.params[0]

    @property
    def carried(self) -> tuple[Value, ...]:
        return self.params[1:]

    @property
    def proceeds(self) -> Operand:
        return self.results[0]

    @property
    def updates(self) -> tuple[Operand, ...]:
        return self.results[1:]

    def walk(self) -> Iterator[Node]:
        """Every node at every depth, each before those of its regions."""
        for node in self.nodes:
            yield node
            for region in node.regions:
                yield from region.walk()


class Watch(NamedTuple):
    """Inputs that are read again while the program runs, given by their positions.

    An executor calls the input at `reader` at least every 50 ms or so, and after each host call
    with outside effects. That gives a tuple with the present value of each of the `numbers`.
    """

    reader: int
    numbers: tuple[int, ...]


@dataclass(eq=False)
class Program:
    """`entry` takes the inputs and holds the guards; `body` sees its values and does the work."""

    name: str
    entry: Region
    body: Region
    result: ObjectRecipe = field(default_factory=lambda: Literal(None))  # Of `body.results`.
    overlapping: frozenset[tuple[int, int]] = frozenset()  # Inputs i < j that may share memory.
    watch: Watch | None = None

    @property
    def inputs(self) -> tuple[Value, ...]:
        return self.entry.params

    def walk(self) -> Iterator[Node]:
        yield from self.entry.walk()
        yield from self.body.walk()

    def __str__(self) -> str:
        from .text import show_program

        return show_program(self)


def regions_in(*regions: Region) -> Iterator[Region]:
    """The regions and those in them, each before those inside it."""
    for region in regions:
        yield region
        for node in region.nodes:
            yield from regions_in(*node.regions)


def with_binds(values: Iterable[Value]) -> list[Value]:
    """Each value, followed by the lengths that it binds."""
    return [each for value in values for each in (value, *(bound for _, bound in value.binds))]


def define(specs: Sequence[Spec], region: Region, node: Node | None = None) -> tuple[Value, ...]:
    """New values for `specs`, each with the sizes that it binds."""
    shared: dict[Hashable, Affine] = {}
    values = []
    for spec in specs:
        value = Value(spec.type, region, node)
        for axis, length in enumerate(spec.shape):
            if not isinstance(length, Affine) and (length is None or length not in shared):
                bound = Value(Affine.type, region, node)
                bound.limits, bound.length_of = AXIS_RANGE, value
                value.binds += ((axis, bound),)
                shared[length] = Affine.of(bound)
            value.shape += (length if isinstance(length, Affine) else shared[length],)
        values.append(value)
    return tuple(values)
