"""Hands values of the forward pass to the backward pass: as they are, taped, or computed again."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tostatic.program.derivatives import NoDerivative
from tostatic.program.ir import Node, Region, Spec, define
from tostatic.program.ops import ListAppend, ListGet, ListPop, Loop, NewList
from tostatic.program.types import Array, ListOf, Scalar, Type
from tostatic.program.values import Affine, Operand, Value, as_affine, as_operand, values_in
from ..analysis.timeline import Flow, Moment
from ..core.algebra import Algebra
from ..editing import Editor, copy_facts, specs_like, with_binds
from .remat import Plan


class Track(NamedTuple):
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


class Tape(Algebra):
    """One list for each taped value, so the order in which they are asked for does not matter.

    Without a plan it only notes in `wanted` what is asked for, and leaves the region alone.
    """

    def __init__(self, builder: Editor, flow: Flow, plan: Plan | None) -> None:
        super().__init__(builder)
        self.flow, self.plan = flow, plan
        self.wanted: dict[Value, Moment] = {}  # By the value that stands in for it.
        self.tracks: list[Track] = []
        self._found: dict[Moment, Operand] = {}
        self._depths: dict[Region, int] = {}

    def enter(self, region: Region, *index: Affine) -> None:
        """The innermost scope is the reverse of `region`; of its pass `index` if it is a loop."""
        self._depths[region] = len(self.builder.scopes)
        self._found.update(zip(map(self.flow.born, region.params), index, strict=False))

    def recall(self, operand: Operand, region: Region, time: int) -> Operand:
        if isinstance(operand, Affine):
            return self.size(operand)
        if isinstance(operand, Value):
            return self._get(self.flow.moment(operand, region, time))
        return operand

    def size(self, size: Affine) -> Affine:
        size = size.resolved()
        return size.substitute({v: self._get(self.flow.born(v)) for v in values_in(size)})

    def reference(self, value: Value) -> Operand:
        """An array or a list itself, whatever has been written to it since."""
        return self._get(self.flow.born(value), exact=False)

    @contextmanager
    def _reversing(self, region: Region) -> Iterator[None]:
        scopes, depth = self.builder.scopes, self._depths[region]
        inner, scopes[depth:] = scopes[depth:], []
        try:
            yield
        finally:
            scopes += inner

    def _get(self, moment: Moment, exact: bool = True) -> Operand:
        if moment not in self._found:
            with self._reversing(moment.region):
                self._found[moment] = self._fetch(moment, exact)
        return self._found[moment]

    def _fetch(self, moment: Moment, exact: bool) -> Operand:
        value = moment.value
        if self.plan is not None and exact and self.plan.recomputes(moment):
            return self._recompute(moment, self.plan)
        shape = tuple(map(self.size, value.shape))
        if self.plan is None:
            (found,) = define([Spec(value.type, shape)], self.builder.region)
            found.limits = value.limits
            if exact:
                self.wanted[found] = moment
            return as_operand(found)
        kept, after = as_operand(value), moment.after
        if exact and self.flow.changes(moment):
            with self.builder.inserting(moment.region, after):
                kept = self.copy(value)
            assert isinstance(kept, Value)
            after = kept.node
        if moment.region is self.flow.region:
            return self.resized(kept, shape)
        if isinstance(value.type, ListOf):
            return self._tape_list(value, value.type)
        popped = self._pop(self._push(kept, moment.region, after), shape)
        for new in values_in(popped):
            copy_facts(value, new, self._fact)
        return popped

    def new_list(self, item: Type) -> Operand:
        """A list that both passes see."""
        assert isinstance(item, Scalar | Array)
        with self.builder.inserting(self.flow.region, None):
            return self.one(NewList(ListOf(item)))

    def _tape_list(self, items: Value, kind: ListOf) -> Operand:
        """A list with the items that one made in a loop or a branch has at the end of that."""
        region = items.region
        owner = self.flow.owner[region]
        if items in region.results and not isinstance(owner.op, Loop):
            return self.reference(owner.results[region.results.index(items)])
        if items in region.results or not _is_new(items):
            raise NoDerivative("a list that a loop replaces by another")
        flat = self.new_list(kind.item)

        def push(k: Affine) -> None:
            item = self.one(ListGet(), items, k)
            self.emit(ListAppend(), flat, item)
            self.tracks.append(Track(flat, self.builder.region, item))

        with self.builder.inserting(region, region.nodes[-1]):
            self.repeat((length := self.length(items),), push)
        count = as_affine(self._pop(self._push(length, region, region.nodes[-1]), ()))
        again, end = self.one(NewList(kind)), self.length(flat)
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
        self.tracks.append(Track(items, region, kept))
        return items

    def _pop(self, items: Operand, shape: tuple[Affine, ...]) -> Operand:
        last = self.length(items) - 1
        item = self.one(ListGet(tuple(range(len(shape)))), items, last, *shape)
        self.emit(ListPop(), items, last)
        return item

    def _recompute(self, moment: Moment, plan: Plan) -> Operand:
        node = moment.value.node
        assert node is not None
        sources = plan.sources(moment)
        operands = [
            self._get(sources[o]) if isinstance(o, Value) else self.recall(o, moment.region, 0)
            for o in node.operands
        ]
        self.builder.append(node.op, operands, specs_like(node.results, self.size))
        copy = self.builder.region.nodes[-1]
        copy.at = node.at
        for old, new in zip(with_binds(node.results), with_binds(copy.results), strict=True):
            copy_facts(old, new, self._fact)
            self._found[moment._replace(value=old)] = as_operand(new)
        return self._found[moment]

    def _fact(self, bound: Affine) -> Affine | None:
        """A bound for the backward pass, unless it would have to be taped for that alone."""
        moments = map(self.flow.born, values_in(bound.resolved()))
        at_hand = all(m in self._found or m.region is self.flow.region for m in moments)
        return self.size(bound) if at_hand else None
