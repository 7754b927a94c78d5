"""Finds the line at which a NaN or an infinity in a derivative arose, and raises for it.

Many arise that do no harm, such as the slope of `sqrt` at zero under a zero cotangent. So nothing
is raised on the spot. Each value has a *cell* with the number of the site that spoilt it, which is
handed on along the data flow, and the derivative's own cell is read at the end.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace
from functools import partial

from tostatic.program import integers
from tostatic.program.editing import regions_in
from tostatic.program.float_errors import KINDS, Traps
from tostatic.program.ir import Affine, Node, Operand, Region, Value, as_affine, values_in
from tostatic.program.location import Location
from tostatic.program.masks import Masks
from tostatic.program.ops import GetElement, HostCall, PureCall, Reduce, Scan, SetElement, phis
from tostatic.program.ops.elementwise import Elementwise
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.recipes import message
from tostatic.program.types import INT, Array, ListOf
from tostatic.program.views import is_view
from ..core.algebra import Arithmetic, is_inexact
from ..core.marks import Mark

_SELECT = ("where", "minimum", "maximum")
_NEVER_FAIL = (*_SELECT, "cast", "negative", "conjugate", "real", "imag", "complex", "sign")
_OVERFLOW = ("add", "subtract", "multiply", "scale", "square", "exp", "sinh", "cosh")
_NONE = Affine(0)


class _Site(NamedTuple):
    at: Location
    kind: str  # One of `KINDS`.


def trap_derivatives(
    d: Arithmetic,
    region: Region,
    primal: Container[Node],
    outputs: Sequence[Operand],
    traps_at: Callable[[Location], Traps],
    where: str,
) -> None:
    """Make a region raise if its nodes, other than the `primal` ones, spoil one of the `outputs`.

    `where` is for the message.
    """
    derived = {node for node in region.walk() if node not in primal}
    at, origins = d.builder.at, _Origins(d, region)
    for inner in [*regions_in(region)]:
        d.builder.rebuild(inner, lambda node: origins.visit(node, node in derived))
    with d.builder.appending(region):
        origins.report(outputs, traps_at, where)
    d.builder.at = at


class _Origins:
    """Values that share memory or meet in a phi share a cell, which is that of their *leader*."""

    def __init__(self, d: Arithmetic, region: Region) -> None:
        self.d, self.builder, self.masks = d, d.builder, Masks(d.builder)
        self._sites: dict[_Site, int] = {}  # Their numbers begin at 1.
        self._parents: dict[Value, Value] = {}
        nodes, changing = [*region.walk()], list[Operand]()
        for node in nodes:
            effects = node.effects
            for phi in phis(node):
                self._unite(phi.result, phi.param, *phi.sources)
            if effects.shares:
                self._unite(*effects.shares, *node.results)
            self._unite(*effects.writes, *effects.keeps)
            changing += (*effects.writes, *(phi.result for phi in phis(node)))
        self._changing = {*self._leaders(changing)}  # Such a cell is never cleared.
        values = (each for node in nodes for each in (*node.results, *node.effects.writes))
        self._positions = {each: Affine(k) for k, each in enumerate(self._leaders(values))}
        with d.builder.inserting(region, None):
            self._cells = d.new(Array(INT.dtype, (0,)), (Affine(len(self._positions)),))

    def _leader(self, value: Value) -> Value:
        while (parent := self._parents.get(value, value)) is not value:
            self._parents[value] = self._parents.get(parent, parent)
            value = parent
        return value

    def _leaders(self, operands: Iterable[Operand]) -> list[Value]:
        values = values_in(*filter(is_inexact, operands))
        return [*dict.fromkeys(map(self._leader, values))]

    def _unite(self, *operands: Operand) -> None:
        leaders = self._leaders(operands)
        self._parents.update(dict.fromkeys(leaders[1:], leaders[0]) if leaders else {})

    def _origin(self, *operands: Operand) -> Operand:
        """The site that has spoilt one of the operands, or 0."""
        found: Operand = _NONE
        for leader in self._leaders(operands):
            if leader in self._positions:
                own = self.d.one(GetElement(), self._cells, self._positions[leader])
                found = self._first_of(found, own)
        return found

    def _first_of(self, a: Operand, b: Operand) -> Operand:
        return self.builder.select(integers.equal(self.builder, as_affine(a), 0), b, a)

    def visit(self, node: Node, is_derivative: bool) -> None:
        self.builder.region.nodes.append(node)
        if is_derivative and isinstance(node.op, PureCall) and node.op.traps is None:
            node.op = replace(node.op, quiet=True, traps=())  # Its rule was traced with none set.
        targets = self._leaders((*node.results, *node.effects.writes))
        if not (is_derivative and targets) or node.regions or is_view(node):
            return
        origin = self._origin(*node.operands)
        if isinstance(node.op, Elementwise | Reduce | Scan | HostCall) and node.results:
            origin = self._computed(node, origin)
        for target in targets:
            kept = (
                self._first_of(origin, self._origin(target)) if target in self._changing else origin
            )
            self.d.emit(SetElement(), self._cells, kept, self._positions[target])

    def _computed(self, node: Node, inherited: Operand) -> Operand:
        """An infinity is blamed where it is new, and so is a NaN, unless an infinity led to it."""
        masks, select = self.masks, self.builder.select
        function = getattr(node.op, "function", "")
        results = [each for each in node.results if is_inexact(each)]
        if function in _SELECT or isinstance(node.op, Mark) or function == "scale":
            is_spoilt = masks.either(*map(self._any_not_finite, results))
            inherited = select(is_spoilt, inherited, _NONE)
        if function in _NEVER_FAIL:
            return inherited
        is_elementwise = isinstance(node.op, Elementwise)
        given = [
            each for each in node.operands if is_inexact(each) and not isinstance(each.type, ListOf)
        ]

        def is_new(has: Callable[[Operand], Operand], had: Callable[[Operand], Operand]) -> Operand:
            if not is_elementwise:
                now = masks.either(*(masks.any(has(each)) for each in results))
                return masks.both(now, *(masks.negate(masks.any(had(each))) for each in given))
            return masks.any(masks.both(has(*results), *(masks.negate(had(x)) for x in given)))

        kind = "over" if function in _OVERFLOW or _is_product(node) else "divide"
        is_infinite = is_new(partial(masks.test, "isinf"), self._is_not_finite)
        nan = select(is_new(masks.is_nan, masks.is_nan), self._site(node, "invalid"), _NONE)
        return select(is_infinite, self._site(node, kind), self._first_of(inherited, nan))

    def _is_not_finite(self, operand: Operand) -> Operand:
        return self.masks.negate(self.masks.is_finite(operand))

    def _any_not_finite(self, operand: Operand) -> Operand:
        return self.masks.any(self._is_not_finite(operand))

    def _site(self, node: Node, kind: str) -> Affine:
        return Affine(self._sites.setdefault(_Site(node.at, kind), len(self._sites) + 1))

    def report(
        self, outputs: Sequence[Operand], traps_at: Callable[[Location], Traps], where: str
    ) -> None:
        """An infinity that may pass can still turn into a NaN that may not."""
        builder, masks = self.builder, self.masks
        of_spoilt: Operand = _NONE
        of_nan: Operand = _NONE
        for output in filter(is_inexact, outputs):
            origin, has_nan = self._origin(output), masks.any(masks.is_nan(output))
            found = builder.select(self._any_not_finite(output), origin, _NONE)
            of_spoilt = self._first_of(of_spoilt, found)
            of_nan = self._first_of(of_nan, builder.select(has_nan, origin, _NONE))
        for (at, kind), number in self._sites.items():
            builder.at, traps = at, traps_at(at)
            origin, kind = (of_spoilt, kind) if kind in traps else (of_nan, "invalid")
            if kind in traps:
                text = f"{KINDS[kind]} encountered in {where}, at {at}"
                is_other = builder.negate(integers.equal(builder, as_affine(origin), number))
                builder.check(is_other, message(FloatingPointError, text))


def _is_product(node: Node) -> bool:
    return isinstance(node.op, HostCall) and "matmul" in node.op.call.function.__name__
