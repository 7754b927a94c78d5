"""The deserialiser. It emits a file's nodes into a builder, which infers all their facts anew."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import Any

from .. import bounds, integers, ops
from ..builder import Builder, Scope
from ..ir import Affine, Operand, Region, Spec, Value, as_affine
from ..location import Location
from ..recipes import message
from ..types import BOOL, INT, INT64_RANGE, Array, ListOf, Packing, Scalar, Type, join
from ..values import FALSE, as_operand, constant, undefined
from .archive import FileFormatError, expect
from .codec import exactly, label, natural, read_literal, read_op, read_type
from .preconditions import Ended, Preconditions

MAX_STEPS = 100_000  # Nodes, counted each time that a loop's body is read again.
MAX_DEPTH = 64
_INTEGER_FUNCTIONS = {
    "equal": integers.equal,
    "greater_equal": integers.at_least,
    "maximum": integers.maximum,
    "minimum": integers.minimum,
    "floor_divide": integers.floor_divide,
    "remainder": integers.remainder,
}


def read_location(found: Any) -> Location:
    """The brackets keep Python from showing the lines of some local file with that name."""
    file, line, function = found
    return Location(f"<{label(file)}>", max(natural(line), 1), label(function))


class NodeReader(Preconditions):
    """Reads nodes that nobody vouches for, and emits each with its preconditions.

    `steady` has the `id` of each `nonzero` node whose results are known never to be written.
    """

    def __init__(self, builder: Builder, name: str, steady: Collection[int] = ()) -> None:
        super().__init__(builder)
        self.name, self.steady = name, steady
        self.nonzeros: dict[int, Sequence[Operand]] = {}
        self._values: ChainMap[int, Operand] = ChainMap()
        self._steps = 0

    def settle(self, test: Operand) -> bool | None:
        """Guard a test on the inputs, and give its truth; None if it must be left to a check."""
        if self.builder.depth(test):
            return None
        self.builder.append(ops.EntryGuard(), [test], [], depth=0)
        return True

    def require(self, test: Operand, text: str) -> None:
        """A condition on the arguments. Once it is guarded, proofs can use it."""
        expect(test.type == BOOL, "a test is no boolean")
        truth = self.settle(test) if isinstance(test, Value) else None
        if not truth:
            advice = "save it again with examples like these"
            problem = f"`{self.name}` was saved for arguments with {text}; {advice}"
            self.check(test if truth is None else FALSE, message(ValueError, problem))
            return
        node = test.node if isinstance(test, Value) else None
        match node and (node.op, node.operands):
            case ops.Map("equal"), (Affine() as a, Affine() as b):
                bounds.learn_zero(a - b)
            case ops.Map("greater_equal"), (Affine() as a, Affine() as b):
                bounds.learn_nonnegative(a - b)

    def define(self, definitions: Sequence[Any], operands: Sequence[Operand]) -> None:
        for definition, operand in zip(definitions, operands, strict=True):
            self._values[natural(definition["id"])] = operand
            for axis, length in definition.get("lengths", ()):
                self._values[natural(length)] = operand.shape[natural(axis)]

    def operand(self, found: Any) -> Operand:
        if isinstance(found, list):
            return self._size(*found)
        if not isinstance(found, dict):
            expect(found in self._values, "it uses a value that is not defined")
            return self._values[found]
        if "unset" in found:
            return self._placeholder(read_type(found["unset"]))
        number = read_literal(found)
        return constant(number, number.dtype)

    def _size(self, offset: int, *terms: Any) -> Operand:
        """A sum that may wrap becomes a value of its own, so that nothing is proved from it."""
        size = Affine(_int64(offset))
        for factor, value in terms:
            size += as_affine(self.operand(natural(value))) * _int64(factor)
        size = size.resolved()
        return size if bounds.fits(size) else self.builder.scalar("positive", INT.dtype, size)

    def _placeholder(self, type_: Scalar | Array | ListOf) -> Operand:
        """A real value for a variable that is not set, so that reading it is harmless."""
        if isinstance(type_, Scalar):
            return constant(0, type_.dtype)
        if isinstance(type_, ListOf):
            return self.builder.one(ops.NewList(type_))
        empty = ops.Empty(replace(type_, packing=Packing.DENSE))
        return self.builder.one(empty, *[Affine(0)] * type_.ndim)

    def nodes(self, found: Sequence[Any]) -> None:
        for node in found:
            self._steps += 1
            expect(self._steps <= MAX_STEPS, f"it has more than {MAX_STEPS} steps")
            self.builder.at = read_location(node["at"])
            try:
                self.define(node["defines"], self._node(node))
            except (AssertionError, TypeError, IndexError):
                problem = f"`{node['op']}` from {self.builder.at} is wrongly typed"
                raise FileFormatError(problem) from None

    def _node(self, node: Any) -> Sequence[Operand]:
        op, operands = read_op(node), [*map(self.operand, node["operands"])]
        match op:
            case ops.If():
                return self._branch(node["regions"], *operands)
            case ops.Loop():
                return self._loop(node["regions"], *operands)
            case ops.EntryGuard():
                self.require(operands[0], label(node["text"]))
            case ops.Check(error):
                self.check(operands[0], error, *operands[1:])
            case ops.Map(result=Scalar()):
                return [self._scalar(op, operands)]
            case ops.Nonzero():
                self.nonzeros[id(node)] = results = self.emit(op, *operands)
                if id(node) in self.steady:
                    self.positions.update(zip(results, operands[0].shape, strict=True))
                return results
            case _:
                return self.emit(op, *operands)
        return ()

    def _scalar(self, op: ops.Map, operands: Sequence[Operand]) -> Operand:
        """Emit through the helper that the recorder used, so that the same bounds are learnt."""
        self.expect_map(op, operands)
        expect(all(isinstance(o.type, Scalar) for o in operands), "an array stands for a number")
        match op.function, operands:
            case "cast", (operand,):
                return self.builder.cast(operand, op.result.dtype)
            case "where", _:
                return self.builder.select(*operands)
            case "logical_and", _:
                return self.builder.both(*operands)
            case "logical_or", _:
                return self.builder.either(*operands)
            case "multiply", (Affine() as a, Affine() as b):
                if max(map(abs, integers.product_limits(a, b))) <= INT64_RANGE[1]:
                    return integers.multiply(self.builder, a, b)
            case function, (Affine() as a, Affine() as b) if function in _INTEGER_FUNCTIONS:
                return _INTEGER_FUNCTIONS[function](self.builder, a, b)
        return self.builder.scalar(op.function, op.result.dtype, *operands)

    def _region(self, found: Any, scope: Scope) -> tuple[Operand, ...] | None:
        """What the region yields; None if it never gets that far."""
        expect(len(self._values.maps) < MAX_DEPTH, "its regions are nested too deeply")
        at, self._values = self.builder.at, self._values.new_child()
        try:
            with self.builder.inside(scope) as region:
                params = [*map(as_operand, region.params)]
                self.define(found["params"], params)
                self.nodes(found["nodes"])
                return tuple(map(self.operand, found["yields"]))
        except Ended:
            return None
        finally:
            self.builder.at, self._values = at, self._values.parents

    def _branch(self, found: Sequence[Any], test: Operand) -> Sequence[Operand]:
        """A decided branch is inlined. An arm that always raises yields undefined values."""
        expect(test.type == BOOL and len(found) == 2, "a branch needs a boolean and two regions")
        if (truth := self.builder.decided(test)) is not None:
            self.nodes(found[not truth]["nodes"])
            return [*map(self.operand, found[not truth]["yields"])]
        scopes = [Scope(Region(), memo={test: True}), Scope(Region(), memo={test: False})]
        arms = [*map(self._region, found, scopes)]
        reached = [arm for arm in arms if arm is not None] or [()]
        for a, b in zip(reached[0], reached[-1], strict=True):
            _joined(a.type, b.type)
        unset = tuple(undefined(operand.type) for operand in reached[0])
        for scope, arm in zip(scopes, arms, strict=True):
            scope.region.results = unset if arm is None else arm
        results = self.builder.branch(test, scopes[0].region, scopes[1].region)
        if arms == [None, None]:
            raise Ended
        return results

    def _loop(self, found: Sequence[Any], count: Operand, *initial: Operand) -> Sequence[Operand]:
        """Iterate to a fixed point: assume the initial types and lengths, read the body, widen."""
        (body,) = found
        specs = [Spec(operand.type, operand.shape) for operand in initial]
        while True:
            scope = self.builder.loop_scope(as_affine(count), specs)
            yields = self._region(body, scope)
            if yields is None:
                yields = (FALSE, *(undefined(spec.type) for spec in specs))
                break
            wider = _widened(specs, yields[1:])
            if wider == specs:
                break
            specs = wider
        expect(yields[0].type == BOOL, "a test is no boolean")
        scope.region.results = yields
        return self.builder.loop(as_affine(count), initial, scope.region)


def _int64(found: Any) -> int:
    expect(abs(exactly(int, found)) <= 2**63, "a number has more than 64 bits")
    return int(found)


def _joined(a: Type, b: Type) -> Type:
    """A list keeps its type: through a wider one it could be given what its readers cannot take."""
    type_ = join(a, b)
    if type_ is None or (isinstance(a, ListOf) and a != b):
        raise FileFormatError(f"the types {a} and {b} meet")
    return type_


def _widened(specs: Sequence[Spec], yields: Sequence[Operand]) -> list[Spec]:
    """Lengths that change get labels. Those that start alike and change alike share one."""
    labels: dict[Hashable, int] = {}

    def length(old: Hashable, new: Affine) -> Hashable:
        if isinstance(old, Affine) and old.same(new):
            return old
        start = old.resolved() if isinstance(old, Affine) else old
        return labels.setdefault((start, new.resolved()), len(labels))

    return [
        Spec(_joined(spec.type, operand.type), tuple(map(length, spec.shape, operand.shape)))
        for spec, operand in zip(specs, yields, strict=True)
    ]
