"""The tape: brings values of the forward sweep to the reverse sweep, stored or recomputed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from tostatic.program.editing import Editor, copy_facts, specs_like
from tostatic.program.ir import (
    Affine,
    Node,
    NoDerivative,
    Operand,
    Region,
    Spec,
    Value,
    as_affine,
    define,
    values_in,
    with_binds,
)
from tostatic.program.ops import ListAppend, ListGet, ListPop, Loop, NewList
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import Array, ListOf, Scalar, Type
from tostatic.program.values import array_type, as_operand
from ..analysis.timeline import MemoryTimeline, ValueVersion
from ..core.algebra import Arithmetic
from .remat import RematPlan


class Passage(NamedTuple):
    """The nodes that take a value through a stack, if a copy of the value would serve as well."""

    push: Node
    get: Node
    pop: Node


class TapeList(NamedTuple):
    """A run-time stack, onto which the forward sweep pushes the value `pushed` in `region`."""

    items: Operand
    region: Region
    pushed: Operand
    passage: Passage | None = None


def _is_new(items: Operand) -> bool:
    """Whether a list is made where it is defined, or in either arm of the branch that gives it."""
    if not isinstance(items, Value) or items.node is None or isinstance(items.node.op, Loop):
        return False
    k = items.node.results.index(items)
    sources = [(arm, arm.results[k]) for arm in items.node.regions]
    return all(_is_new(each) and getattr(each, "region", None) is arm for arm, each in sources)


class Tape(Arithmetic):
    """Fetches versions on demand, and inserts the pushes for them into the forward sweep.

    Each taped version has a stack of its own, so the order of the requests does not matter. Without
    a plan the tape makes a dry run: it only notes the requests in `wanted`.
    """

    def __init__(self, builder: Editor, timeline: MemoryTimeline, plan: RematPlan | None) -> None:
        super().__init__(builder)
        self.timeline, self.plan = timeline, plan
        self.wanted: dict[Value, ValueVersion] = {}  # In a dry run, by their placeholders.
        self.lists: list[TapeList] = []
        self.reverses: dict[Region, Region] = {}  # Of the regions of the forward sweep.
        self._found: dict[ValueVersion, Operand] = {}
        self._depths: dict[Region, int] = {}

    def enter(self, region: Region, *index: Affine) -> None:
        """Note that the innermost scope reverses `region`; for a loop, its iteration `index`."""
        self._depths[region], self.reverses[region] = len(self.builder.scopes), self.builder.region
        self._found.update(zip(map(self.timeline.born, region.params), index, strict=False))

    def recall(self, operand: Operand, region: Region, time: int) -> Operand:
        """Fetch an operand with the contents that it had in `region` at `time`."""
        if isinstance(operand, Affine):
            return self.size(operand)
        if isinstance(operand, Value):
            return self._get(self.timeline.version(operand, region, time))
        return operand

    def size(self, size: Affine) -> Affine:
        size = size.resolved()
        return size.substitute({v: self._get(self.timeline.born(v)) for v in values_in(size)})

    def reference(self, value: Value) -> Operand:
        """Fetch an array or a list itself, whatever has been written to it since."""
        return self._get(self.timeline.born(value), exact=False)

    @contextmanager
    def _reversing(self, region: Region) -> Iterator[None]:
        """Append to the scope that reverses `region`, so that each push has exactly one pop."""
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
        """Recompute a version, or tape it. Only an `exact` fetch copies what is overwritten later.

        A value of the outermost region is still in scope in the reverse sweep, and needs no stack.
        """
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
        nodes = version.region.nodes
        popped = self.pop(self.push(kept, version.region, after), shape)
        if exact:
            push = nodes[0 if after is None else nodes.index(after) + 1]
            passage = Passage(push, *self.builder.region.nodes[-2:])
            self.lists[-1] = self.lists[-1]._replace(passage=passage)
        for new in values_in(popped):
            copy_facts(value, new, self._fact)
        return popped

    def new_list(self, item: Type) -> Operand:
        """Make a list that both sweeps see."""
        assert isinstance(item, Scalar | Array)
        with self.builder.inserting(self.timeline.region, None):
            return self.one(NewList(ListOf(item)))

    def _tape_list(self, items: Value, type_: ListOf) -> Operand:
        """Tape a list that is made in a loop or a branch, as it is at the end of that region.

        Lists cannot hold lists, so its items go on one flat stack and its length on another.
        """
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
        count = as_affine(self.pop(self.push(length, region, region.nodes[-1]), ()))
        again, end = self.one(NewList(type_)), self.length(flat)
        item = partial(self.one, ListGet(), flat)
        self.repeat((count,), lambda k: self.emit(ListAppend(), again, item(end - count + k)))
        self.drop(flat, end, count)
        return again

    def drop(self, items: Operand, length: Affine, count: Affine) -> None:
        """Remove the last `count` items of a list that has `length` of them."""
        self.repeat((count,), lambda k: self.emit(ListPop(), items, length - 1 - k))

    def push(self, kept: Operand, region: Region, after: Node | None) -> Operand:
        items = self.new_list(kept.type)
        with self.builder.inserting(region, after):
            self.emit(ListAppend(), items, kept)
        self.lists.append(TapeList(items, region, kept))
        return items

    def pop(self, items: Operand, shape: Sequence[Affine | None]) -> Operand:
        """The item binds each length that is None."""
        last = self.length(items) - 1
        fixed = {axis: length for axis, length in enumerate(shape) if length is not None}
        item = self.one(ListGet(tuple(fixed)), items, last, *fixed.values())
        self.emit(ListPop(), items, last)
        return item

    def _recompute(self, version: ValueVersion, plan: RematPlan) -> Operand:
        node, sources = plan.maker(version), plan.sources(version)

        def fetched(operand: Operand) -> Operand:
            if isinstance(operand, Value):
                return self._get(sources[operand])
            return self.recall(operand, version.region, 0)

        if node.effects.writes:
            return self._store_again(version, plan, [*map(fetched, node.operands[1:])])
        operands = [*map(fetched, node.operands)]
        self.builder.append(node.op, operands, specs_like(node.results, self.size))
        copy = self.builder.region.nodes[-1]
        copy.at = node.at
        for old, new in zip(with_binds(node.results), with_binds(copy.results), strict=True):
            copy_facts(old, new, self._fact)
            self._found[version._replace(value=old)] = as_operand(new)
        return self._found[version]

    def _store_again(self, version: ValueVersion, plan: RematPlan, given: list[Operand]) -> Operand:
        """Repeat a store on a copy of its array. `given` are its operands after the window."""
        base, store = version.value, plan.maker(version)
        type_, shape = array_type(base), tuple(map(self.size, base.shape))
        if plan.overwrites_all(store):
            return self.new(type_, shape, given[0])
        before = plan.sources(version)[base]
        is_reused = plan.is_private(before, version) and before not in self._found
        array = self._get(before)
        if is_reused:
            del self._found[before]  # The plan does not foresee a replay, which may ask for it too.
        else:
            array = self.new(type_, shape, array)
        window = array
        for view in self.timeline.views(next(values_in(store.operands[0])))[1]:
            window = self.one(
                view.op, window, *(self.size(as_affine(n)) for n in view.operands[1:])
            )
        self.emit(store.op, window, *given)
        return array

    def _fact(self, bound: Affine) -> Affine | None:
        """Translate a bound to the reverse sweep, unless that would tape a value for it alone."""
        versions = map(self.timeline.born, values_in(bound.resolved()))
        at_hand = all(m in self._found or m.region is self.timeline.region for m in versions)
        return self.size(bound) if at_hand else None
