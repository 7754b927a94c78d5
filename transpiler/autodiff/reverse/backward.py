"""The reverse sweep: visits a region's nodes from the last, and applies their adjoint rules."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from tostatic.program.builder import Scope
from tostatic.program.cached import cached
from tostatic.program.derivatives import Term, zero
from tostatic.program.editing import ValueMap, captures, keep_phis, replace_uses
from tostatic.program.ir import Affine, Node, Operand, Region, Shape, Spec, Value
from tostatic.program.ops import Gather, GetElement, HostCall, IndexPut, Loop, SetElement
from tostatic.program.ops.control import phis
from tostatic.program.ops.indexing import are_distinct
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import Array, Scalar
from tostatic.program.values import TRUE, array_type, constant, dtype_of, is_array
from tostatic.program.views import is_view
from ..analysis.activity import Activity
from ..core.algebra import Arithmetic
from ..core.context import Context
from ..core.host_calls import HostDerivative, Templates
from ..core.marks import dense
from ..core.templates import Transform
from .buffers import Buffers
from .checkpoints import Checkpoints
from .cotangents import LazyCotangent
from .elements import add_to_element
from .factors import Factors
from .layout import lay_out
from .sparse import SparseCotangent
from .stencils import Stencils
from .tape import Tape
from .windows import WHOLE, Window, may_repeat, view_of, window_of

Reverser = Callable[[Region], list[Operand]]  # It gives the cotangents of the outer scalars.


class ForwardSweep(NamedTuple):
    """What the reverse sweep needs to know of the region, once that has been augmented."""

    active: Activity
    shadows: ValueMap  # The cotangents that the forward sweep allocates.
    trip_counts: dict[Node, Affine]
    aliased_writes: set[Value]
    traced: Templates  # The rules of host calls, which the dry run leaves to the real one.


class ReverseMode(Arithmetic):
    """Implements `program.derivatives.Shadows`, and takes its rules through loops and branches.

    The cotangent of a scalar is an SSA value. That of an array is a window of the `LazyCotangent`
    of its base, and the cotangent of a phi is a phi of the reversed loop or branch. Lists and
    arrays with aliased writes are the exception: the forward sweep allocates their cotangents as
    `shadows`, which share memory as the arrays do.
    """

    def __init__(
        self, forward: ForwardSweep, tape: Tape, context: Context, budget: int, pull_back: Transform
    ) -> None:
        super().__init__(tape.builder)
        self.active, self.shadows, self.trip_counts, self.aliased_writes, self.traced = forward
        self.timeline, self.tape, self.budget = tape.timeline, tape, budget
        self.context, self.size, self.pull_back = context, tape.size, pull_back
        # To name the line at which a NaN arose, each product has to stay on its line.
        self.factors = Factors(self, is_enabled=context.traps_at is None)
        self.stencils, self.buffers = Stencils(self, self.factors), Buffers(self.builder)
        self.scalars: dict[Value, Operand] = {}
        self.arrays: dict[Value, LazyCotangent] = {}
        self.sparse: dict[Operand, SparseCotangent] = {}
        self.results: tuple[Operand, ...] = ()
        self.node: Node | None = None
        self._primal: set[Operand] = set()  # Values that depend on the forward sweep alone.

    def value(self, operand: Operand) -> Operand:
        assert self.node is not None
        times = self.timeline.end if operand in self.node.results else self.timeline.start
        found = self.tape.recall(operand, self.timeline.home[self.node], times[self.node])
        self._primal.add(found)
        return found

    def map(self, function: str, *terms: Term) -> Operand:
        """Also numbers values, where they depend on the forward sweep alone and so never change."""
        if not self._primal.issuperset(t for t in terms if isinstance(t, Value) and is_array(t)):
            return self._factored(function, *terms) or super().map(function, *terms)
        found: Operand | None = self.builder.recall((function, terms))
        if found is None:
            found = self.builder.scopes[-1].memo[function, terms] = super().map(function, *terms)
            self._primal.add(found)
        return found

    def _factored(self, function: str, *terms: Term) -> Operand | None:
        """The product of an array's cotangent and a slope, if that is what the terms are."""
        if function not in ("multiply", "scale"):
            return None
        flowing, slope = terms
        if not isinstance(flowing, Value) or not is_array(flowing) or isinstance(slope, complex):
            return None
        slope = constant(slope, np.dtype(float)) if isinstance(slope, int | float) else slope
        return self.factors.product(flowing, slope)

    def shape(self, operand: Operand) -> Shape:
        return tuple(map(self.size, operand.shape))

    def cells(self, items: Operand) -> Operand | None:
        assert isinstance(items, Value)
        contents = self.timeline.memory.reach(items) - self.timeline.memory.roots(items)
        return None if any(root in self.shadows for root in contents) else self.shadow(items)

    def shadow(self, value: Value) -> Operand:
        shadow = self.shadows[value]
        assert isinstance(shadow, Value)
        return self.tape.reference(shadow)

    @contextmanager
    def _locate(self, array: Operand) -> Iterator[tuple[LazyCotangent, Window]]:
        """Find the cotangent of an array's base, and the array's window in it.

        A shadow may be read under another name, so its terms are stored as soon as the block ends.
        """
        assert isinstance(array, Value)
        base, views = self.timeline.views(array)
        if base not in self.arrays:
            self.arrays[base] = LazyCotangent(self.stencils, array_type(base), self.shape(base))
            if base in self.shadows:
                shared = self.arrays[base]
                shared.initial = shared.buffer = self.shadow(base)
                shared.pins, shared.is_shadow = 1, True
        lazy = self.arrays[base]
        yield lazy, window_of(self.builder, lazy.shape, views, self.size)
        if base in self.shadows:
            lazy.settle()
        else:
            self.buffers.seen.add(lazy.buffer)

    def cotangent(self, result: Operand) -> Operand:
        assert isinstance(result, Value)
        if not is_array(result):
            return self.scalars.get(result, zero(dtype_of(result)))
        with self._locate(result) as (lazy, window):
            return view_of(self, lazy.settle(), window) if window else lazy.total()

    def add(self, operand: Operand, term: Operand, owned: bool = False) -> None:
        """Add a term to a cotangent. An `owned` term is an array that nothing else uses."""
        is_zero = term == zero(dtype_of(term))
        if is_zero or not (isinstance(operand, Value) and self.active(operand)):
            return
        if not is_array(operand):
            term = self.one(GetElement(), term) if is_array(term) else term  # It has no axes.
            self.scalars[operand] = self.map("add", self.cotangent(operand), term)
            return
        term = self.resized(term, self.shape(operand))
        with self._locate(operand) as (lazy, window):
            if (rows := self.sparse.get(self.timeline.base(operand))) is not None:
                rows.add(window, term)
            elif owned and window == WHOLE:
                lazy.give(term)
            else:
                lazy.add(window, term)

    def take(self, window: Operand, wanted: bool = True) -> Operand:
        assert isinstance(window, Value) and self.node is not None
        filling = self.timeline.is_unread(self.timeline.base(window), self.node)
        with self._locate(window) as (lazy, part):
            return self.resized(lazy.take(part, wanted, filling), self.shape(window))

    def elements(self, array: Operand) -> Operand:
        with self._locate(array) as (lazy, window):
            return view_of(self, lazy.settle(), window)

    def scatter(self, array: Operand, term: Operand, *at: Operand) -> None:
        if not self.active(array):
            return
        assert isinstance(array, Value)
        many = any(map(is_array, at))
        with self._locate(array) as (lazy, window):
            if (rows := self.sparse.get(self.timeline.base(array))) is not None:
                rows.scatter(window, self.shape(array), term, at)
            elif many and may_repeat(window):
                spare = self.new(array_type(array), self.shape(array))
                self.emit(IndexPut("add"), spare, term, *at)
                lazy.add(window, spare)
            elif many and len(at) == len(array.shape) and are_distinct(at):
                target = view_of(self, lazy.settle(), window)  # Predication fuses this form.
                total = self.map("add", self.one(Gather(), target, *at), term)
                self.emit(IndexPut(), target, total, *at)
            elif many:
                self.emit(IndexPut("add"), view_of(self, lazy.settle(), window), term, *at)
            elif not (lazy.is_shadow or may_repeat(window)):
                add_to_element(self, view_of(self, lazy.settle(), window), term, at)
            else:
                target = view_of(self, lazy.settle(), window)
                total = self.map("add", self.one(GetElement(), target, *at), term)
                self.emit(SetElement(), target, total, *at)

    def region(self, region: Region) -> None:
        for node in reversed(self.timeline.nodes[region]):
            self.builder.at = node.at
            if node.regions:
                if self._is_active(node):
                    self._control(node)
            elif not is_view(node) and self._has_work(node):
                self.node, self.results = node, node.results
                if isinstance(node.op, HostCall):
                    call = HostDerivative(
                        self.builder, node, self.active, self.context, self.traced
                    )
                    call.adjoint(self, self.pull_back)
                else:
                    node.op.adjoint(self, *node.operands)

    def _has_work(self, node: Node) -> bool:
        targets = [each for each in (*node.results, *node.effects.writes) if self.active(each)]
        return any(map(self.active, node.operands)) and not all(map(self.is_zero, targets))

    def is_zero(self, operand: Operand) -> bool:
        """Whether no cotangent has reached the operand so far."""
        if not isinstance(operand, Value) or not is_array(operand):
            return operand not in self.scalars and operand not in self.shadows
        base = self.timeline.base(operand)
        lazy = self.arrays.get(base)
        return base not in self.shadows and (lazy is None or lazy.is_zero())

    def _has_own_cotangent(self, value: Value) -> bool:
        return self.active(value) and value not in self.shadows

    def _is_active(self, node: Node) -> bool:
        inside = (each for region in node.regions for each in region.walk())
        has_active_phi = any(map(self.active, node.regions[0].params))
        return has_active_phi or any(map(self.active.involves, (node, *inside)))

    def _control(self, node: Node) -> None:
        """Reverse a loop or a branch, whose regions add to the cotangents of their free variables.

        Those of scalars become phis. Those of arrays are pinned in buffers, and are brought up to
        date on entering and on leaving each region. One that ends in a new buffer becomes a phi.
        """
        outer = [value for value in captures(*node.regions) if self.active(value)]
        scalars = [value for value in outer if isinstance(value.type, Scalar)]
        bases = dict.fromkeys(self.timeline.base(value) for value in outer if is_array(value))
        pinned = []
        for base in bases:
            if base not in self.sparse:
                with self._locate(base) as (lazy, _):
                    pinned.append(lazy)

        before = [lazy.settle() for lazy in pinned]
        after: list[dict[Region, Operand]] = [{} for _ in pinned]  # At the end of each region.

        def reverse(region: Region) -> list[Operand]:
            for lazy, buffer in zip(pinned, before, strict=True):
                lazy.initial = lazy.buffer = buffer
            self.region(region)
            for lazy, ends in zip(pinned, after, strict=True):
                ends[self.builder.region] = lazy.settle()
            return [*map(self.cotangent, scalars)]

        for lazy in pinned:
            lazy.pins += 1
        control = self._loop if isinstance(node.op, Loop) else self._branch
        self.scalars.update(zip(scalars, control(node, scalars, reverse), strict=True))
        for lazy, start, ends in zip(pinned, before, after, strict=True):
            lazy.pins -= 1
            lazy.initial = lazy.buffer = self.buffers.joined(start, ends)

    def _branch(self, node: Node, scalars: list[Value], reverse: Reverser) -> Sequence[Operand]:
        """Emit a branch on the same test, whose arms reverse the old ones."""
        active_phis = [phi for phi in phis(node) if self._has_own_cotangent(phi.result)]
        flowing = [self.cotangent(phi.result) for phi in active_phis]
        before = [*map(self.cotangent, scalars)]
        test = self.tape.recall(node.test, self.timeline.home[node], 0)
        arms = []
        for region in node.regions:
            with self.builder.inside(Scope(Region())) as arm:
                self.tape.enter(region)
                self.scalars.update(zip(scalars, before, strict=True))
                for phi, term in zip(active_phis, flowing, strict=True):
                    self.add(phi.yields[region], term)
                arm.results = tuple(reverse(region))
            arms.append(arm)
        self.builder.at = node.at
        return self.builder.branch(test, *arms)

    def _loop(self, node: Node, scalars: list[Value], reverse: Reverser) -> Sequence[Operand]:
        """Emit a loop that reverses the iterations from the last to the first.

        It carries the cotangents of the old loop's phis, and then those of the outer `scalars`.
        """
        body = node.body
        active_phis = [phi for phi in phis(node) if self._has_own_cotangent(phi.param)]
        initial = [self._owned(phi.result) for phi in active_phis]
        specs = [self._carried(phi.param) for phi in active_phis] + [Spec(v.type) for v in scalars]
        count = self.size(self.trip_counts[node])
        initial += map(self.cotangent, scalars)
        with self.builder.inside(self.builder.loop_scope(count, specs)) as back:
            index, carried = count - 1 - Affine.of(back.index), back.carried
            self.tape.enter(body, index)
            self.scalars.update(zip(scalars, carried[len(active_phis) :], strict=True))
            for phi, term in zip(active_phis, carried, strict=False):
                self.add(phi.yields[body], term, owned=True)
            sums = reverse(body)
            back.results = (TRUE, *(self._final(phi.param) for phi in active_phis), *sums)
        self.builder.at = node.at
        self._bound_memory(node, back, index)
        results = self._loop_of_changes(count, initial, back)
        self.scalars.update(zip(scalars, results[len(active_phis) :], strict=True))
        for phi, total in zip(active_phis, results, strict=False):
            self.add(phi.initial[0], total, owned=True)
        return [*map(self.cotangent, scalars)]

    def _loop_of_changes(
        self, count: Affine, initial: Sequence[Operand], body: Region
    ) -> list[Operand]:
        """Emit a loop without the numbers that it would carry unchanged, as that of a total."""
        results = self.builder.loop(count, initial, body)
        pairs = zip(body.carried, body.updates, strict=True)
        kept = [is_array(param) or update is not param for param, update in pairs]
        triples = zip(body.carried, initial, kept, strict=True)
        replace_uses(body, {param: first for param, first, varies in triples if not varies})
        keep_phis(self.builder.region.nodes[-1], kept)
        return [a if varies else b for a, b, varies in zip(results, initial, kept, strict=True)]

    def _is_outermost(self, loop: Node) -> bool:
        return not self.timeline.loops(self.timeline.home[loop])

    @cached
    def _share_of_budget(self) -> int:
        outermost = filter(self._is_outermost, self.trip_counts)
        return self.budget // sum(map(self._is_active, outermost))

    def _bound_memory(self, loop: Node, back: Region, index: Affine) -> None:
        """Checkpoint the loop if it is an outermost one. Those share the budget equally."""
        if self.tape.lists and self._is_outermost(loop):
            checkpoints, share = Checkpoints(self.tape, loop), self._share_of_budget
            interval = None
            if checkpoints.can_replay(self.aliased_writes):
                interval = checkpoints.checkpoint_interval(share, self.context.speculation)
            lay_out(self.tape, loop, is_checkpointed=bool(interval))
            if interval:
                Checkpoints(self.tape, loop).install(back, index, interval)

    def gradient(self, value: Operand) -> tuple[Operand, ...]:
        """Give the final cotangent of an input, in memory of its own."""
        if value in self.sparse:
            return self.sparse[value].joined()
        assert isinstance(value, Value)
        shared = is_array(value) and self.timeline.base(value) is not value
        return (self.copy(self._owned(value)) if shared else self._final(value),)

    def _owned(self, value: Value) -> Operand:
        return self.elements(value) if is_array(value) else self.cotangent(value)

    def _final(self, value: Value) -> Operand:
        """`_owned` at the end of a region, where an array of that region need not be copied."""
        if is_array(value):
            with self._locate(value) as (lazy, _):
                self.buffers.adopt_sum(lazy)
        return self._owned(value)

    def _carried(self, param: Value) -> Spec:
        """The spec of a phi's cotangent. Lengths that vary between iterations are bound anew."""
        type_ = dense(param.type) if isinstance(param.type, Array) else param.type
        inner = {n for n in param.shape if any(v.region is param.region for v, _ in n.terms)}
        return Spec(type_, tuple(None if n in inner else self.size(n) for n in param.shape))
