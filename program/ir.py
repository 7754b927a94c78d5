"""The core of the IR: SSA values and other operands, ops, nodes, and regions of nodes.

These types all refer to each other, so they share a module. Control flow is structured: a loop or
a branch is one node that owns regions, whose parameters and results take the role of phis.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import field
from typing import Any, ClassVar, TypeAlias, dataclass_transform

from .location import Location
from .quick_dataclass import dataclass
from .quick_tuple import NamedTuple
from .types import INT, INT64_RANGE, Array, Type

AXIS_RANGE = (0, 2**48)

_serials = itertools.count()


class Value:
    """A result of a node, a parameter of a region, or the length of one axis of either.

    Defining an array also defines the sizes in `binds`. An integer carries what is known of it:
    `limits` is a constant range, `lower_bounds` and `upper_bounds` name older values, and `equal`
    is what an entry guard has proved it to be.
    """

    def __init__(self, type_: Type, region: Region, node: Node | None = None) -> None:
        self.type = type_
        self.region = region
        self.node = node
        self.serial = next(_serials)
        self.name = ""
        self.shape: tuple[Affine, ...] = ()
        self.binds: tuple[tuple[int, Value], ...] = ()
        self.length_of: Value | None = None
        self.limits = INT64_RANGE
        self.lower_bounds: tuple[Affine, ...] = ()
        self.upper_bounds: tuple[Affine, ...] = ()
        self.equal: Affine | None = None

    def __repr__(self) -> str:
        return f"%{self.name or self.serial}"


class Affine:
    """An int64 operand: `constant + sum(factor * value)`, exact in 64 bits."""

    __slots__ = ("constant", "terms")
    type = INT
    shape: tuple[Affine, ...] = ()

    def __init__(self, constant: int, terms: tuple[tuple[Value, int], ...] = ()) -> None:
        self.constant = constant
        self.terms = terms  # Oldest value first; no factor is zero.

    @staticmethod
    def of(number: Affine | Value | int) -> Affine:
        if isinstance(number, Affine):
            return number
        return Affine(0, ((number, 1),)) if isinstance(number, Value) else Affine(int(number))

    @property
    def known(self) -> int | None:
        """The number, if it is a constant or guards have made it one."""
        size = self.resolved() if self.terms else self
        return None if size.terms else size.constant

    def resolved(self) -> Affine:
        """The same number, without the values that guards have proved equal to something else."""
        for value, _ in self.terms:  # This is the recorder's most frequent call.
            if value.equal is not None:
                break
        else:
            return self
        if len(self.terms) == 1:
            return value.equal.resolved() * self.terms[0][1] + self.constant
        total = Affine(self.constant)
        for value, factor in self.terms:
            total += (Affine.of(value) if value.equal is None else value.equal.resolved()) * factor
        return total

    def same(self, other: Affine | int) -> bool:
        """Whether both are equal given the guards. `==` compares only the expressions."""
        if not isinstance(other, Affine):
            return self.known == other
        a, b = (self, other) if self.terms == other.terms else (self.resolved(), other.resolved())
        return a.constant == b.constant if a.terms == b.terms else (a - b).known == 0

    def factor(self, value: Value) -> int:
        for each, factor in self.terms:
            if each is value:
                return factor
        return 0

    def substitute(self, replacements: Mapping[Value, Any]) -> Affine:
        kept = [term for term in self.terms if term[0] not in replacements]
        if len(kept) == len(self.terms):
            return self
        total = Affine(self.constant, tuple(kept))
        for value, factor in self.terms:
            if value in replacements:
                total += Affine.of(replacements[value]) * factor
        return total

    def __add__(self, other: Affine | int) -> Affine:
        if not isinstance(other, Affine):
            return Affine(self.constant + other, self.terms) if other else self
        if not (self.terms and other.terms):
            return Affine(self.constant + other.constant, self.terms or other.terms)
        return self._plus(other, 1)

    def _plus(self, other: Affine, times: int) -> Affine:
        """`self + other * times`."""
        factors = dict(self.terms)
        for value, factor in other.terms:
            if total := factors.pop(value, 0) + factor * times:
                factors[value] = total
        terms = sorted(factors.items(), key=_age) if len(factors) > 1 else factors.items()
        return Affine(self.constant + other.constant * times, tuple(terms))

    def __mul__(self, factor: int) -> Affine:
        if factor == 1:
            return self
        if not (self.terms and factor):
            return Affine(self.constant * factor)
        terms = [(value, old * factor) for value, old in self.terms]
        return Affine(self.constant * factor, tuple(terms))

    def __neg__(self) -> Affine:
        return self * -1

    def __sub__(self, other: Affine | int) -> Affine:
        if not isinstance(other, Affine):
            return Affine(self.constant - other, self.terms)
        if not other.terms:
            return Affine(self.constant - other.constant, self.terms)
        return self._plus(other, -1)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Affine):
            return False
        return self.constant == other.constant and self.terms == other.terms

    def __hash__(self) -> int:
        return hash((self.constant, self.terms))

    def __repr__(self) -> str:
        return " + ".join([*(f"{n}*{value}" for value, n in self.terms), str(self.constant)])


def _age(term: tuple[Value, int]) -> int:
    return term[0].serial


@dataclass(frozen=True, eq=False)
class Const:
    """A NumPy scalar; or, with no value, `undef`: a phi's source on a path that never reads it."""

    type: Type
    value: Any = None

    @property
    def shape(self) -> tuple[Affine, ...]:
        return (Affine(0),) * self.type.ndim if isinstance(self.type, Array) else ()

    def _bits(self) -> tuple[Type, bytes | None]:
        return self.type, None if self.value is None else self.value.tobytes()

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Const) and self._bits() == other._bits())

    def __hash__(self) -> int:
        return hash(self._bits()[1])


Operand: TypeAlias = Value | Affine | Const
Shape: TypeAlias = tuple[Affine, ...]


def as_affine(operand: Operand) -> Affine:
    assert isinstance(operand, Affine), operand
    return operand


def values_in(*operands: Operand) -> Iterator[Value]:
    for operand in operands:
        if isinstance(operand, Affine):
            for value, _ in operand.terms:
                yield value
        elif isinstance(operand, Value):
            yield operand


class NoDerivative(Exception):
    """A derivative must flow through something that has none. The text says what."""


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
    draws: bool = False  # Its side effect is to advance a random generator, and nothing else.
    clobbers: bool = False  # It may read and write every array that Python can reach.
    volatile: bool = False  # Run again on the same operands, it may give other results.

    @property
    def observable(self) -> bool:
        return bool(self.writes) or self.raises or self.has_side_effects

    @property
    def irrevocable(self) -> bool:
        """Whether it has a side effect that is made at once, and so must not be made twice."""
        return self.runs_python or self.draws


_NO_EFFECTS = Effects()


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True)
class Op:
    """An operation. Its fields are attributes, fixed at recording; operands come at run time.

    Every subclass is a frozen dataclass. With `eq=False` it defines no comparison of its own.

    Only `Check` and host calls fail. Every other op requires its sizes and indices to be
    valid, and whoever emits it emits the checks that make them so.

    Each op narrows the parameters that are `Any` here: `loops` is a `Loops`, and `d` is `Tangents`
    or `Shadows`, which are interfaces that are themselves declared in terms of this module.

    `syntax` drives both the printer and the parser. `{0}` is one operand and `{axes}` a field;
    `{1: of }` is all operands from the second on, after " of " if there are any.
    """

    name: ClassVar[str]
    syntax: ClassVar[str] = "{name}{0: }"

    def __init_subclass__(cls, eq: bool = True) -> None:
        dataclass(frozen=True, eq=eq)(cls)

    def infer(self, *operands: Any) -> Sequence[Spec]:
        """The results. Asserts what can be told from the operands' types."""
        raise NotImplementedError

    def effects(self, *operands: Any) -> Effects:
        """By default an op reads its array operands, and does nothing else."""
        arrays = [operand for operand in operands if isinstance(operand.type, Array)]
        return Effects(arrays) if arrays else _NO_EFFECTS

    def run(self, xp: Any, *arguments: Any) -> Sequence[Any]:
        """The results, computed by the array module `xp`. An int64 scalar is a Python int."""
        raise NotImplementedError

    def lower(self, loops: Any, *operands: Any) -> None:
        """Describe the work as loops. Ops that touch no element are a back end's own matter."""
        raise NotImplementedError

    def tangent(self, d: Any, *operands: Any) -> Sequence[Operand]:
        """Forward mode: give the tangents of the results, and update those of what is written."""
        raise NoDerivative(f"`{self.name}`")

    def adjoint(self, d: Any, *operands: Any) -> None:
        """Reverse mode: move cotangents from the results and what is written to what is read."""
        raise NoDerivative(f"`{self.name}`")


@dataclass(eq=False)
class Node:
    """One application of an op. Its results belong to it, and name it as their `node`."""

    op: Op
    operands: tuple[Operand, ...]
    at: Location
    regions: tuple[Region, ...] = ()
    results: tuple[Value, ...] = ()
    serial: int = field(default_factory=_serials.__next__)  # In one order with those of values.
    _effects = (None, None, _NO_EFFECTS)  # type: tuple[object, object, Effects]

    @property
    def effects(self) -> Effects:
        """They are kept for as long as the node has the same op and operands."""
        op, operands, effects = self._effects
        if op is not self.op or operands is not self.operands:
            effects = self.op.effects(*self.operands)
            self._effects = self.op, self.operands, effects
        return effects

    def uses(self) -> Iterator[Value]:
        """The values in this node's operands and in the shapes of its arrays, regions aside."""
        yield from values_in(*self.operands)
        for array in (*self.operands, *self.results):
            for size in array.shape:
                for value, _ in size.terms:
                    if value.node is not self:
                        yield value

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
        pending = [iter(self.nodes)]  # A stack, as nested generators would slow every step.
        while pending:
            for node in pending[-1]:
                yield node
                if node.regions:
                    pending += [iter(region.nodes) for region in reversed(node.regions)]
                    break
            else:
                pending.pop()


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
