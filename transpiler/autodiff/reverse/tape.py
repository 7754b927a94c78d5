"""Hands values of the forward pass to the backward pass: as they are, taped, or computed again."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tostatic.program.derivatives import NoDerivative
from tostatic.program.editing import Editor, copy_facts, specs_like
from tostatic.program.ir import Node, Region, Spec, define, with_binds
from tostatic.program.ops import ListAppend, ListGet, ListPop, Loop, NewList
from tostatic.program.types import Array, ListOf, Scalar, Type
from tostatic.program.values import Affine, Operand, Value, as_affine, as_operand, values_in
from ..analysis.timeline import MemoryTimeline, ValueVersion
from ..core.algebra import Arithmetic
from .remat import RematPlan


class TapeList(NamedTuple):
    """A list that the forward pass pushes one value onto, in `region`."""

    items: Operand
    region: Region
    pushed: Operand


def _is_new(items: Operand) -> bool:
    """Whether a list is made where it is defined, or in either arm of the branch that gives it."""
    if not isinstance(items, Value) or items.node is None or isinstance(items.node.op, Loop):
        return False
    k = items.node.results.index(items)
    sources = [(arm, arm.results[k]) for arm in items.node.regions]
    return all(_is_new(each) and getattr(each, "region", None) is arm for arm, each in sources)


class Tape(Arithmetic):
    """One list for each taped value, so the order in which they are asked for does not matter.

    Without a plan it only notes in `wanted` what is asked for, and leaves the region alone.
    """

    def __init__(self, builder: Editor, timeline: MemoryTimeline, plan: RematPlan | None) -> None:
        super().__init__(builder)
        self.timeline, self.plan = timeline, plan
        self.wanted: dict[Value, ValueVersion] = {}  # By the value that stands in for it.
        self.lists: list[TapeList] = []
        self._found: dict[ValueVersion, Operand] = {}
        self._depths: dict[Region, int] = {}

    def enter(self, region: Region, *index: Affine) -> None:
        """The innermost scope is the reverse of `region`; of its pass `index` if it is a loop."""
        self._depths[region] = len(self.builder.scopes)
        self._found.update(zip(map(self.timeline.born, region.params), index, strict=False))

    def recall(self, operand: Operand, region: Region, time: int) -> Operand:
        if isinstance(operand, Affine):
            return self.size(operand)
        if isinstance(operand, Value):
            return self._get(self.timeline.version(operand, region, time))
        return operand

    def size(self, size: Affine) -> Affine:
        size = size.resolved()
        return size.substitute({v: self._get(self.timeline.born(v)) for v in values_in(size)})

    def reference(self, value: Value) -> Operand:
        """An array or a list itself, whatever has been written to it since."""
        return self._get(self.timeline.born(value), exact=False)

    @contextmanager
    def _reversing(self, region: Region) -> Iterator[None]:
        scopes, depth = self.builder.scopes, self._depths[region]
        inner, scopes[depth:] = scopes[depth:], []
        try:
            yield
        finally:
            scopes += inner

    def _get(self, version: ValueVersion, exact: bool = True) -> Operand:
        if version not in self._found:
            with self._reversing(version.region):
                self._found[version] = self._fetch(version, exact)
        return self._found[version]

    def _fetch(self, version: ValueVersion, exact: bool) -> Operand:
        value = version.value
        if self.plan is not None and exact and self.plan.recomputes(version):
            return self._recompute(version, self.plan)
        shape = tuple(map(self.size, value.shape))
        if self.plan is None:
            (found,) = define([Spec(value.type, shape)], self.builder.region)
            found.limits = value.limits
            if exact:
                self.wanted[found] = version
            return as_operand(found)
        kept, after = as_operand(value), version.after
        if exact and self.timeline.changes(version):
            with self.builder.inserting(version.region, after):
                kept = self.copy(value)
            assert isinstance(kept, Value)
            after = kept.node
        if version.region is self.timeline.region:
            return self.resized(kept, shape)
        if isinstance(value.type, ListOf):
            return self._tape_list(value, value.type)
        popped = self._pop(self._push(kept, version.region, after), shape)
        for new in values_in(popped):
            copy_facts(value, new, self._fact)
        return popped

    def new_list(self, item: Type) -> Operand:
        """A list that both passes see."""
        assert isinstance(item, Scalar | Array)
        with self.builder.inserting(self.timeline.region, None):
            return self.one(NewList(ListOf(item)))

    def _tape_list(self, items: Value, type_: ListOf) -> Operand:
        """A list with the items that one made in a loop or a branch has at the end of that."""
        region = items.region
        owner = self.timeline.owner[region]
        if items in region.results and not isinstance(owner.op, Loop):
            return self.reference(owner.results[region.results.index(items)])
        if items in region.results or not _is_new(items):
            raise NoDerivative("a list that a loop replaces by another")
        flat = self.new_list(type_.item)

        def push(k: Affine) -> None:
            item = self.one(ListGet(), items, k)
            self.emit(ListAppend(), flat, item)
            self.lists.append(TapeList(flat, self.builder.region, item))

        with self.builder.inserting(region, region.nodes[-1]):
            self.repeat((length := self.length(items),), push)
        count = as_affine(self._pop(self._push(length, region, region.nodes[-1]), ()))
        again, end = self.one(NewList(type_)), self.length(flat)
        self.repeat(
            (count,),
            lambda k: self.emit(ListAppend(), again, self.one(ListGet(), flat, end - count + k)),
        )
        self.repeat((count,), lambda k: self.emit(ListPop(), flat, end - 1 - k))
        return again

    def _push(self, kept: Operand, region: Region, after: Node | None) -> Operand:
        items = self.new_list(kept.type)
        with self.builder.inserting(region, after):
            self.emit(ListAppend(), items, kept)
        self.lists.append(TapeList(items, region, kept))
        return items

    def _pop(self, items: Operand, shape: tuple[Affine, ...]) -> Operand:
        last = self.length(items) - 1
        item = self.one(ListGet(tuple(range(len(shape)))), items, last, *shape)
        self.emit(ListPop(), items, last)
        return item

    def _recompute(self, version: ValueVersion, plan: RematPlan) -> Operand:
        node = version.value.node
        assert node is not None
        sources = plan.sources(version)
        operands = [
            self._get(sources[o]) if isinstance(o, Value) else self.recall(o, version.region, 0)
            for o in node.operands
        ]
        self.builder.append(node.op, operands, specs_like(node.results, self.size))
        copy = self.builder.region.nodes[-1]
        copy.at = node.at
        for old, new in zip(with_binds(node.results), with_binds(copy.results), strict=True):
            copy_facts(old, new, self._fact)
            self._found[version._replace(value=old)] = as_operand(new)
        return self._found[version]

    def _fact(self, bound: Affine) -> Affine | None:
        """A bound for the backward pass, unless it would have to be taped for that alone."""
        versions = map(self.timeline.born, values_in(bound.resolved()))
        at_hand = all(m in self._found or m.region is self.timeline.region for m in versions)
        return self.size(bound) if at_hand else None
