"""The IR builder. On scalars it folds constants, numbers values and hoists as it appends."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import field
from functools import cache
from typing import Any

import numpy as np

from . import bounds
from .ir import Affine, Node, Op, Operand, Region, Spec, Value, define
from .location import Location
from .ops import Check, If, Loop, Map
from .quick_dataclass import dataclass
from .recipes import ObjectRecipe
from .types import BOOL, INT, DType, Scalar, Type, join
from .values import FALSE, TRUE, as_operand, constant, dtype_of, is_undefined, known


@dataclass(eq=False)
class Scope:
    """A region that is being built."""

    region: Region
    loop: bool = False
    memo: dict[Hashable, Any] = field(default_factory=dict)  # Holds here and in inner scopes.
    opened: int = 0  # By the recorder's clock, if the user's code runs in it.


@cache
def _scalar_map(function: str, dtype: DType, _: str) -> Map:
    """The last argument is the dtype's code, as `int64` equals `longlong`."""
    return Map(function, Scalar(dtype))


def scalar_operands(value: Operand, function: str) -> tuple[Operand, ...]:
    """The operands from which that function of scalars has made the value; else none."""
    node = value.node if isinstance(value, Value) and isinstance(value.type, Scalar) else None
    is_made = node and isinstance(node.op, Map) and node.op.function == function
    return node.operands if node and is_made else ()


class Builder:
    """Appends to the innermost of the open `scopes`. The first two are the entry and the body."""

    def __init__(self) -> None:
        self.entry, self.body = Region(), Region()
        self.scopes = [Scope(self.entry), Scope(self.body)]
        self.at = Location()

    def location(self) -> Location:
        return self.at

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[Region]:
        """Append to `scope`. It may be entered again until its node is emitted."""
        self.scopes.append(scope)
        try:
            yield scope.region
        finally:
            self.scopes.pop()

    def recall(self, key: Hashable) -> Any:
        """The innermost entry for `key` in the scopes' memos, or None."""
        for scope in reversed(self.scopes):
            if key in scope.memo:
                return scope.memo[key]
        return None

    def depth(self, *operands: Operand) -> int:
        """The outermost open scope that sees all the operands; past the last if none does."""
        regions = set()
        for operand in operands:
            if isinstance(operand, Value):
                regions.add(operand.region)
            elif isinstance(operand, Affine):
                for value, _ in operand.terms:
                    regions.add(value.region)
        for depth, scope in enumerate(self.scopes):
            regions.discard(scope.region)
            if not regions:
                return depth
        return len(self.scopes)

    def sees(self, *operands: Operand) -> bool:
        return self.depth(*operands) < len(self.scopes)

    def append(
        self,
        op: Op,
        operands: Sequence[Operand],
        specs: Sequence[Spec],
        regions: tuple[Region, ...] = (),
        depth: int = -1,
    ) -> tuple[Operand, ...]:
        """Add a node, whose results are as `specs` say, to the scope at `depth`."""
        region = self.scopes[depth].region
        node = Node(op, tuple(operands), self.location(), regions)
        node.results = define(specs, region, node)
        region.nodes.append(node)
        return tuple(map(as_operand, node.results))

    def emit(self, op: Op, *operands: Operand) -> tuple[Operand, ...]:
        return self.append(op, operands, op.infer(*operands))

    def one(self, op: Op, *operands: Operand) -> Operand:
        (result,) = self.emit(op, *operands)
        return result

    def scalar(self, function: str, dtype: DType, *operands: Operand) -> Operand:
        """An elementwise function of scalars, folded, or else found by value numbering.

        Integers move out to where their operands are defined. Floats move only when two scopes are
        open, from the body to the entry, so they stay in their branch. `Editor` differs in that.
        """
        operands = tuple([o.resolved() if isinstance(o, Affine) else o for o in operands])
        op = _scalar_map(function, dtype, dtype.char)
        for operand in operands:
            if known(operand) is None:
                break
        else:
            with np.errstate(all="ignore"):
                return constant(op.run(np, *map(known, operands))[0], dtype)
        key = function, dtype, operands
        result: Operand | None = self.recall(key)
        if result is None:
            movable = dtype.kind in "biu" or len(self.scopes) == 2
            depth = min(self.depth(*operands), len(self.scopes) - 1) if movable else -1
            (result,) = self.append(op, operands, op.infer(*operands), depth=depth)
            self.scopes[depth].memo[key] = result
        return result

    def is_settled(self, function: str, *operands: Affine) -> bool:
        """Whether that comparison has been made already, and is `decided` to hold here."""
        test = self.recall((function, BOOL.dtype, tuple([o.resolved() for o in operands])))
        return test is not None and self.decided(test) is True

    def cast(self, operand: Operand, dtype: DType) -> Operand:
        """A scalar as `dtype`, unchecked."""
        source = dtype_of(operand)
        if source == dtype:
            return operand
        result = self.scalar("cast", dtype, operand)
        if isinstance(result, Affine) and source.kind in "biu" and source.itemsize < 8:
            info = np.iinfo(np.uint8 if source.kind == "b" else source)
            bounds.learn_between(result, int(info.min), int(info.max))
        return result

    def decided(self, test: Operand) -> bool | None:
        """The truth of `test`, if it is a constant or an enclosing branch or a check settles it."""
        value = known(test)
        return self.recall(test) if value is None else bool(value)

    def negate(self, test: Operand) -> Operand:
        if test is TRUE or test is FALSE:
            return FALSE if test is TRUE else TRUE
        if (operands := scalar_operands(test, "logical_not")) and operands[0].type == BOOL:
            return operands[0]
        return self.scalar("logical_not", BOOL.dtype, test)

    def both(self, *tests: Operand) -> Operand:
        return self._connected("logical_and", TRUE, tests)

    def either(self, *tests: Operand) -> Operand:
        return self._connected("logical_or", FALSE, tests)

    def _connected(self, function: str, neutral: Operand, tests: Sequence[Operand]) -> Operand:
        """A conjunction or a disjunction, in which constant tests drop out or decide."""
        result = neutral
        for test in tests:
            if known(test) is None:
                is_first = result == neutral
                result = test if is_first else self.scalar(function, BOOL.dtype, result, test)
            elif bool(known(test)) != bool(known(neutral)):
                return self.negate(neutral)
        return result

    def select(self, test: Operand, a: Operand, b: Operand) -> Operand:
        if a == b or known(test) is not None:
            return a if known(test) else b
        result = self.scalar("where", dtype_of(a), test, a, b)
        if isinstance(result, Affine) and isinstance(a, Affine) and isinstance(b, Affine):
            ends = bounds.limits(a) + bounds.limits(b)
            bounds.learn_between(result, min(ends), max(ends))
        return result

    def check(self, holds: Operand, error: ObjectRecipe, *details: Operand) -> None:
        """Emit a `Check` unless the test is known to hold. Afterwards it is known."""
        if self.decided(holds) is not True:
            self.emit(Check(error), holds, *details)
            self.scopes[-1].memo[holds] = True

    def branch(self, test: Operand, then: Region, otherwise: Region) -> tuple[Operand, ...]:
        """Emit an `If` of two finished regions."""
        specs = [self._merged(a, b) for a, b in zip(then.results, otherwise.results, strict=True)]
        return self.append(If(), [test], specs, (then, otherwise))

    def _merged(self, a: Operand, b: Operand) -> Spec:
        """The phi of two operands. Where their lengths differ, it binds a length of its own."""
        a, b = b if is_undefined(a) else a, a if is_undefined(b) else b
        type_ = join(a.type, b.type)
        assert type_ is not None, (a.type, b.type)
        sizes = [(m.resolved(), n.resolved()) for m, n in zip(a.shape, b.shape, strict=True)]
        return Spec(type_, tuple(m if m == n and self.sees(m) else (m, n) for m, n in sizes))

    def loop_scope(self, count: Affine, carried: Sequence[Spec]) -> Scope:
        """The body of a loop, with the parameters `(index, *carried)`."""
        region = Region()
        region.params = define([Spec(INT), *carried], region)
        bounds.learn_between(Affine.of(region.index), 0, count - 1)
        return Scope(region, loop=True)

    def loop(self, count: Affine, initial: Sequence[Operand], body: Region) -> tuple[Operand, ...]:
        """Emit a `Loop` of a finished region that `loop_scope` made."""
        specs = [
            Spec(param.type, tuple(n if self.sees(n) else (n,) for n in param.shape))
            for param in body.carried
        ]
        return self.append(Loop(), [count, *initial], specs, (body,))

    def repeat(self, count: Affine, step: Callable[[Affine], object]) -> None:
        """Emit a loop that carries nothing, whose body `step(index)` builds."""
        with self.inside(self.loop_scope(count, [])) as body:
            step(Affine.of(body.index))
            body.results = (TRUE,)
        self.loop(count, [], body)

    def add_input(self, type_: Type, ndim: int = 0, name: str = "") -> Value:
        (value,) = define([Spec(type_, (None,) * ndim)], self.entry)
        value.name = name
        self.entry.params += (value,)
        return value
