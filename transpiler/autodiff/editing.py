"""Copying nodes, and changing regions that are already built."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from tostatic.program.builder import Builder, Scope
from tostatic.program.ir import Node, Region, Spec, define, regions_in
from tostatic.program.location import Location
from tostatic.program.ops import Loop
from tostatic.program.values import Affine, Operand, Value, as_operand, substitute, values_in

Mapped = dict[Value, Operand]


def with_binds(values: Iterable[Value]) -> list[Value]:
    return [each for value in values for each in (value, *(bound for _, bound in value.binds))]


def captures(*regions: Region) -> list[Value]:
    """The values of enclosing regions that the regions use, oldest first."""
    inside = list(regions_in(*regions))
    used = {value for region in inside for node in region.nodes for value in node.uses()}
    for region in inside:
        for operand in (*region.results, *region.params):
            used.update(v for part in (operand, *operand.shape) for v in values_in(part))
    return sorted((value for value in used if value.region not in inside), key=lambda v: v.serial)


def previous(region: Region, node: Node) -> Node | None:
    position = region.nodes.index(node)
    return region.nodes[position - 1] if position else None


def replace_uses(region: Region, mapped: Mapping[Value, Operand]) -> None:
    """Change operands in place. The replacements of arrays have the same shapes."""
    for inner in regions_in(region):
        inner.results = tuple(substitute(result, mapped) for result in inner.results)
        for node in inner.nodes:
            node.operands = tuple(substitute(operand, mapped) for operand in node.operands)


def specs_like(values: Sequence[Value], size: Callable[[Affine], Affine]) -> list[Spec]:
    """Specs for new values like these: they bind the same sizes; `size` translates the rest."""
    labels = {Affine.of(bound): bound for value in values for _, bound in value.binds}
    return [Spec(v.type, tuple(labels.get(n) or size(n) for n in v.shape)) for v in values]


def copy_facts(old: Value, new: Value, size: Callable[[Affine], Affine | None]) -> None:
    """Know of `new` what is known of `old`, as far as `size` can translate it."""
    new.name, new.limits = old.name, old.limits
    new.lower_bounds = tuple(bound for bound in map(size, old.lower_bounds) if bound is not None)
    new.upper_bounds = tuple(bound for bound in map(size, old.upper_bounds) if bound is not None)


def adopt(region: Region, source: Region, position: int | None = None) -> None:
    """Move the nodes of `source` into `region`, by default to its end."""
    for value in with_binds(v for node in source.nodes for v in node.results):
        value.region = region
    position = len(region.nodes) if position is None else position
    region.nodes[position:position] = source.nodes


class Editor(Builder):
    """A builder for regions that are finished. What is not in an open scope is taken to enclose it.

    Nothing is hoisted out of the region being edited, so the recording around it is not disturbed.
    """

    def __init__(self, region: Region, at: Location) -> None:
        self.scopes, self.at = [Scope(region)], at

    def depth(self, *operands: Operand) -> int:
        regions = {value.region for operand in operands for value in values_in(operand)}
        return max((k for k, s in enumerate(self.scopes) if s.region in regions), default=0)

    def loop(self, count: Affine, initial: Sequence[Operand], body: Region) -> tuple[Operand, ...]:
        return self.append(
            Loop(), [count, *initial], specs_like(body.params[1:], Affine.of), (body,)
        )

    @property
    def region(self) -> Region:
        return self.scopes[-1].region

    @contextmanager
    def appending(self, region: Region) -> Iterator[None]:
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
        adopt(region, inserted, 0 if after is None else region.nodes.index(after) + 1)

    def rebuild(self, region: Region, visit: Callable[[Node], None]) -> None:
        """Fill a region anew: `visit` appends each old node, or whatever is to replace it."""
        nodes, region.nodes = region.nodes, []
        with self.appending(region):
            for node in nodes:
                self.at = node.at
                visit(node)


def add_result(node: Node, spec: Spec, region: Region) -> Operand:
    """Give a loop or a branch, which stands in `region`, one more result."""
    (result,) = define([spec], region, node)
    node.results += (result,)
    return as_operand(result)


def add_param(body: Region, spec: Spec) -> Operand:
    (param,) = define([spec], body)
    body.params += (param,)
    return as_operand(param)


class Cloner:
    """Emits copies of nodes, with `mapped` in the place of the values that they use."""

    def __init__(
        self, builder: Editor, mapped: Mapped, keeps: Callable[[Node], bool] = lambda node: True
    ) -> None:
        self.builder, self.mapped, self.keeps = builder, mapped, keeps

    def size(self, size: Affine) -> Affine:
        return size.resolved().substitute(self.mapped)

    def operand(self, operand: Operand) -> Operand:
        return (
            self.size(operand) if isinstance(operand, Affine) else substitute(operand, self.mapped)
        )

    def inline(self, region: Region) -> tuple[Operand, ...]:
        """Copy the nodes of a region whose parameters are mapped already; give its results."""
        for node in filter(self.keeps, region.nodes):
            self.node(node)
        return tuple(map(self.operand, region.results))

    def node(self, node: Node) -> None:
        regions = tuple(map(self.region, node.regions))
        operands, specs = [*map(self.operand, node.operands)], specs_like(node.results, self.size)
        self.builder.at = node.at
        self.builder.append(node.op, operands, specs, regions)
        self.pair(node.results, self.builder.scopes[-1].region.nodes[-1].results)

    def region(self, region: Region) -> Region:
        with self.builder.inside(Scope(Region())) as copy:
            copy.params = define(specs_like(region.params, self.size), copy)
            self.pair(region.params, copy.params)
            copy.results = self.inline(region)
        return copy

    def pair(self, old: Sequence[Value], new: Sequence[Value]) -> None:
        for before, after in zip(with_binds(old), with_binds(new), strict=True):
            copy_facts(before, after, self.fact)
            self.mapped[before] = as_operand(after)

    def fact(self, bound: Affine) -> Affine | None:
        """A bound in the copy's values, if they all have counterparts."""
        seen = all(value in self.mapped for value in values_in(bound.resolved()))
        return self.size(bound) if seen else None
