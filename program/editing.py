"""The IR editing kit: use queries, insertion, changes to phis, and cloning.

Compiler passes, differentiation and inlining all change finished regions through this module.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import compress
from typing import TypeAlias

from .builder import Builder, Scope
from .ir import Affine, Node, Operand, Region, Spec, Value, define, values_in, with_binds
from .location import Location
from .ops import If, Loop
from .program import Program
from .values import as_operand, substitute, undefined

ValueMap: TypeAlias = dict[Value, Operand]


def regions_in(*regions: Region) -> Iterator[Region]:
    """The regions and those in them, each before those inside it."""
    for region in regions:
        yield region
        for node in region.nodes:
            yield from regions_in(*node.regions)


def loops_in(region: Region) -> list[tuple[Node, Region]]:
    """Every loop at every depth, each with the region that holds it."""
    return [(n, r) for r in regions_in(region) for n in r.nodes if isinstance(n.op, Loop)]


def nested_uses(node: Node) -> Iterator[Value]:
    """The values that a node uses, and those that anything in its regions uses or yields."""
    yield from node.uses()
    for region in node.regions:
        yield from values_in(*region.results)
        for inner in region.nodes:
            yield from nested_uses(inner) if inner.regions else inner.uses()


def captures(*regions: Region) -> list[Value]:
    """The free variables of the regions: the outer values that they use, oldest first."""
    inside = set(regions_in(*regions))
    used = {value for region in inside for node in region.nodes for value in node.uses()}
    for operand in (each for region in inside for each in (*region.results, *region.params)):
        used.update(values_in(operand, *operand.shape))
    return sorted((value for value in used if value.region not in inside), key=lambda v: v.serial)


def previous(region: Region, node: Node) -> Node | None:
    position = region.nodes.index(node)
    return region.nodes[position - 1] if position else None


def replace_uses(region: Region, mapped: Mapping[Value, Operand]) -> None:
    """Replace operands and yielded values at every depth. An array must keep its shape."""
    for inner in regions_in(region):
        inner.results = tuple(substitute(result, mapped) for result in inner.results)
        for node in inner.nodes:
            node.operands = tuple(substitute(operand, mapped) for operand in node.operands)


def replace_everywhere(code: Region, mapped: ValueMap, foreign: set[Value]) -> None:
    """Replace values in shapes too. Bounds that name `foreign` values are dropped."""
    replace_uses(code, mapped)
    for region in regions_in(code):
        for value in with_binds([*region.params, *(v for n in region.nodes for v in n.results)]):
            value.shape = tuple(size.substitute(mapped) for size in value.shape)
            value.lower_bounds, value.upper_bounds = (
                tuple(bound for bound in known if foreign.isdisjoint(values_in(bound)))
                for known in (value.lower_bounds, value.upper_bounds)
            )


def as_program(region: Region) -> Program:
    """Wrap a region as the body of a program whose inputs are the region's free variables."""
    return Program("", Region(tuple(captures(region))), region)


def move_nodes(region: Region, source: Region, position: int | None = None) -> None:
    """Move the nodes of `source` into `region`, by default to its end."""
    for value in with_binds(v for node in source.nodes for v in node.results):
        value.region = region
    position = len(region.nodes) if position is None else position
    region.nodes[position:position] = source.nodes


def add_result(node: Node, spec: Spec, region: Region) -> Value:
    """Give a loop or a branch, which stands in `region`, one more result."""
    node.results += define([spec], region, node)
    return node.results[-1]


def add_param(body: Region, spec: Spec) -> Value:
    body.params += define([spec], body)
    return body.params[-1]


def carry(loop: Node, region: Region, updates: Mapping[Value, Operand]) -> None:
    """Add phis to a loop in `region`: new parameters of its body, each with its update.

    In the first iteration such a parameter is zero, false or an empty array.
    """
    for param, update in updates.items():
        loop.operands += (undefined(param.type),)
        loop.body.params += (param,)
        loop.body.results += (update,)
        add_result(loop, Spec(param.type, param.shape), region)


def keep_phis(node: Node, kept: Sequence[bool]) -> None:
    """Remove the phis of a loop or a branch whose flags in `kept` are false."""
    node.results = tuple(compress(node.results, kept))
    if isinstance(node.op, Loop):
        body = node.body
        node.operands = (node.count, *compress(node.initial, kept))
        body.params = (body.index, *compress(body.carried, kept))
        body.results = (body.proceeds, *compress(body.updates, kept))
    else:
        for arm in node.regions:
            arm.results = tuple(compress(arm.results, kept))


def reuse_or_compute(
    test: Operand, kept: Sequence[Value], nodes: Sequence[Node], needed: Sequence[Value]
) -> Node:
    """A branch to replace `nodes`: it gives `kept` if `test` holds, and otherwise runs copies.

    The branch takes over the `needed` results of the nodes, so their uses stay as they are.
    """
    reused, computed = Region(results=tuple(map(as_operand, kept))), Region()
    cloner = Cloner(Editor(computed, nodes[0].at), {})
    computed.results = cloner.inline(Region((), list(nodes), tuple(map(as_operand, needed))))
    branch = Node(If(), (test,), nodes[0].at, (reused, computed), tuple(needed))
    for value in needed:
        value.node = branch
    return branch


class Editor(Builder):
    """A builder that adds nodes to finished regions.

    A value that belongs to no open scope is taken to be defined around them. Nothing is hoisted
    out of the region being edited, so a recording that is in progress around it is not disturbed.

    There is no entry scope, so with one loop or arm open, floats too are hoisted out of it. That is
    safe: no scalar function traps, and the chain rule keeps a zero derivative zero against a NaN.
    """

    def __init__(self, region: Region, at: Location) -> None:
        super().__init__()
        self.body, self.scopes, self.at = region, [Scope(region)], at

    def depth(self, *operands: Operand) -> int:
        regions = {value.region for value in values_in(*operands)}
        return max((k for k, s in enumerate(self.scopes) if s.region in regions), default=0)

    def loop(self, count: Affine, initial: Sequence[Operand], body: Region) -> tuple[Operand, ...]:
        return self.append(Loop(), [count, *initial], specs_like(body.carried, Affine.of), (body,))

    @property
    def region(self) -> Region:
        return self.scopes[-1].region

    @contextmanager
    def appending(self, region: Region) -> Iterator[None]:
        """New nodes go to the end of `region`."""
        scopes, self.scopes = self.scopes, [Scope(region)]
        try:
            yield
        finally:
            self.scopes = scopes

    @contextmanager
    def inserting(self, region: Region, after: Node | None) -> Iterator[None]:
        """New nodes go after one of the region's nodes, or else at its start."""
        inserted = Region()
        with self.appending(inserted):
            yield
        move_nodes(region, inserted, 0 if after is None else region.nodes.index(after) + 1)

    def rebuild(self, region: Region, visit: Callable[[Node], None]) -> None:
        """Fill a region anew: `visit` appends each old node, or whatever is to replace it."""
        nodes, region.nodes = region.nodes, []
        with self.appending(region):
            for node in nodes:
                self.at = node.at
                visit(node)


def specs_like(values: Sequence[Value], size: Callable[[Affine], Affine]) -> list[Spec]:
    """Specs for new values like these: they bind the same lengths; `size` translates the rest."""
    labels = {Affine.of(bound): bound for value in values for _, bound in value.binds}
    return [Spec(v.type, tuple(labels.get(n) or size(n) for n in v.shape)) for v in values]


def values_like(operands: Iterable[Operand], region: Region) -> tuple[Value, ...]:
    """New parameters for `region`, with the very types and shapes of the operands."""
    return define([Spec(operand.type, operand.shape) for operand in operands], region)


def copy_facts(old: Value, new: Value, size: Callable[[Affine], Affine | None]) -> None:
    """Give `new` the name and the bounds of `old`, as far as `size` can translate them."""
    new.name, new.limits = old.name, old.limits
    new.lower_bounds = tuple(bound for bound in map(size, old.lower_bounds) if bound is not None)
    new.upper_bounds = tuple(bound for bound in map(size, old.upper_bounds) if bound is not None)


class Cloner:
    """Appends copies of nodes to any builder, with their regions, locations and bounds.

    `mapped` gives the replacements of old values, and gains an entry for each value that is copied.
    A value with no entry stands for itself; the lengths that an array binds need entries of their
    own. A node that `keeps` rejects is left out. The copies are neither folded nor numbered.
    """

    def __init__(
        self, builder: Builder, mapped: ValueMap, keeps: Callable[[Node], bool] = lambda node: True
    ) -> None:
        self.builder, self.mapped, self.keeps = builder, mapped, keeps

    def size(self, size: Affine) -> Affine:
        return size.resolved().substitute(self.mapped)

    def operand(self, operand: Operand) -> Operand:
        if isinstance(operand, Affine):
            return self.size(operand)
        return substitute(operand, self.mapped)

    def inline(self, region: Region) -> tuple[Operand, ...]:
        """Copy the nodes of a region whose parameters are mapped already; give its results."""
        for node in filter(self.keeps, region.nodes):
            self.node(node)
        return tuple(map(self.operand, region.results))

    def node(self, node: Node) -> None:
        regions = tuple(self.region(inner, isinstance(node.op, Loop)) for inner in node.regions)
        operands, specs = [*map(self.operand, node.operands)], specs_like(node.results, self.size)
        self.builder.at = node.at
        copies = self.builder.append(node.op, operands, specs, regions)
        self.pair(node.results, [*values_in(*copies)])

    def region(self, region: Region, is_loop: bool = False) -> Region:
        with self.builder.inside(Scope(Region(), is_loop)) as copy:
            copy.params = define(specs_like(region.params, self.size), copy)
            self.pair(region.params, copy.params)
            copy.results = self.inline(region)
        return copy

    def pair(self, old: Sequence[Value], new: Sequence[Value]) -> None:
        """Map values, and the lengths that they bind, to their copies."""
        for before, after in zip(with_binds(old), with_binds(new), strict=True):
            copy_facts(before, after, self.fact)
            self.mapped[before] = as_operand(after)

    def fact(self, bound: Affine) -> Affine | None:
        """A bound in terms of the copies, or None if it names a value that is not mapped."""
        seen = all(value in self.mapped for value in values_in(bound.resolved()))
        return self.size(bound) if seen else None
