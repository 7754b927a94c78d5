"""Checkpointing: keeps only a part of an outermost loop's tape at a time.

Now and then the loop saves its state. When the reversed loop has used up the tape, it runs the
previous interval again from the state saved for it, and tapes that.

If the sizes are known on entry, the loop's first run tapes nothing. Otherwise the checkpoints are
made online: the loop tapes as usual, and drops the tape for a checkpoint whenever it has outgrown
the interval. So a loop whose tape fits runs only once, whatever ends it.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from tostatic.program import integers
from tostatic.program.builder import Scope
from tostatic.program.editing import Cloner, ValueMap, captures, regions_in, specs_like
from tostatic.program.ir import Affine, Node, Operand, Region, Value, as_affine
from tostatic.program.ops import Check, GetElement, ListAppend, ListGet, SetElement
from tostatic.program.types import INT, Array, ListOf, Scalar
from tostatic.program.values import TRUE, as_operand, dtype_of, is_array
from ..analysis.timeline import ValueVersion
from ..core.algebra import Arithmetic
from ..core.context import Speculation
from .intervals import Interval, IntervalChooser
from .tape import Tape, TapeList


class Checkpoints(Arithmetic):
    """Adds checkpoints to one loop, after its reverse has been built.

    The loop's `state` is its index, its phis, and the outer arrays that it both reads and writes.
    """

    def __init__(self, tape: Tape, loop: Node) -> None:
        super().__init__(tape.builder)
        self.tape, self.timeline, self.loop = tape, tape.timeline, loop
        self.body = loop.body
        inside = set(regions_in(self.body))
        self.lists = [entry for entry in tape.lists if entry.region in inside]
        self.outer = captures(self.body)
        self.read = self.timeline.memory.reads(loop)
        bases = dict.fromkeys(self.timeline.base(v) for v in self.outer if is_array(v))
        written = (base for base in bases if self.timeline.is_written(base, loop))
        self.rewritten = [*filter(self._is_read, written)]
        self.state = [*self.body.params, *self.rewritten]

    def _is_read(self, value: Operand) -> bool:
        return not self.read.isdisjoint(self.timeline.memory.roots(value))

    def can_replay(self, aliased_writes: set[Value]) -> bool:
        """Whether copies of what the loop carries and rewrites are all that a second run needs."""
        timeline, memory = self.timeline, self.timeline.memory
        later = timeline.start[self.loop], timeline.end[timeline.region]
        nodes = list(self.body.walk())
        read_lists = [v for v in self.outer if isinstance(v.type, ListOf) and self._is_read(v)]
        used = [each for node in nodes for each in (*node.operands, *node.results)]
        return (
            bool(self.lists)
            and all(isinstance(value.type, Scalar | Array) for value in self.state)
            and aliased_writes.isdisjoint(memory.roots(*used, *self.body.params))
            and not any(any(timeline.writers(items, *later)) for items in read_lists)
            and not any(n.results or n.effects.writes for n in nodes if n.effects.has_side_effects)
        )

    def checkpoint_interval(self, budget: int, speculation: Speculation) -> Interval | None:
        """None if the loop needs no checkpoints."""
        chooser = IntervalChooser(self.tape, self.loop, self.lists, self.state, speculation)
        return chooser.choose(budget)

    def install(self, back: Region, index: Affine, interval: Interval) -> None:
        """Make the loop save checkpoints, and make its reverse replay them.

        `back` is the body of the reversed loop, and `index` the iteration that it reverses.
        """
        saved = [self.tape.new_list(value.type) for value in self.state]
        mapped = {value: self._again(value) for value in self.outer if not self._is_state(value)}
        with self.builder.inserting(back, None):
            is_taped = integers.at_least(self.builder, index, as_affine(self._last(saved[0])))
            self._when(self.builder.negate(is_taped), lambda: self._replay(saved, mapped, index))
        if interval.iterations is None:
            self._save_online(saved, Affine(interval.bytes), Affine(interval.budget))
        else:
            self._save_every(saved, interval.iterations)

    def _save_every(self, saved: Sequence[Operand], iterations: Affine) -> None:
        """Save the state at fixed intervals, and tape nothing. A last index marks the end."""
        tapes = [entry.items for entry in self.lists]
        for region in regions_in(self.body):
            region.nodes = [
                node
                for node in region.nodes
                if not (isinstance(node.op, ListAppend) and node.operands[0] in tapes)
            ]
        with self.builder.inserting(self.body, None):
            phase = integers.remainder(self.builder, Affine.of(self.body.index), iterations)
            self._when(integers.equal(self.builder, phase, 0), lambda: self._save(saved))
        with self.builder.inserting(self.timeline.home[self.loop], self.loop):
            self.emit(ListAppend(), saved[0], self.loop.count)

    def _save_online(self, saved: Sequence[Operand], interval: Affine, budget: Affine) -> None:
        """The tape may grow as large as the checkpoints, which bounds both by a square root."""
        with self.builder.inserting(self.timeline.region, None):  # Bytes of arrays; of checkpoints.
            taped, held = [self.new(Array(INT.dtype, ()), ()) for _ in range(2)]
        self._count_arrays(taped)

        def begin_interval() -> None:
            for entry in self.lists:
                self._shorten(entry.items, Affine(0))
            self.emit(SetElement(), taped, Affine(0))
            self._save(saved)
            self._increase(held, self.state)

        with self.builder.inserting(self.body, None):
            spent, kept = self._read(taped), self._read(held)
            for entry in self.lists:
                if not is_array(entry.pushed):
                    spent += self.length(entry.items) * dtype_of(entry.items).itemsize
            room = integers.minimum(self.builder, interval, budget - kept)
            room = integers.maximum(self.builder, room, kept)
            first = integers.equal(self.builder, Affine.of(self.body.index), 0)
            due = self.builder.either(first, integers.at_least(self.builder, spent, room))
            self._when(due, begin_interval)

    def _is_state(self, value: Value) -> bool:
        return is_array(value) and self.timeline.base(value) in self.rewritten

    def _again(self, value: Value) -> Operand:
        """Fetch a value from before the loop, for the second run."""
        if any(value is entry.items for entry in self.lists):
            return value
        if isinstance(value.type, ListOf):
            return self.tape.reference(value) if self._is_read(value) else value
        home = self.timeline.home[self.loop]
        return self.tape.recall(as_operand(value), home, self.timeline.start[self.loop])

    def _shorten(self, items: Operand, count: Affine) -> None:
        length = self.length(items)
        self.tape.drop(items, length, length - count)

    def _save(self, saved: Sequence[Operand]) -> None:
        for items, value in zip(saved, self.state, strict=True):
            changes = self.timeline.changes(ValueVersion(value, self.body, None))
            self.emit(ListAppend(), items, self.snapshot(value) if changes else as_operand(value))

    def _replay(self, saved: Sequence[Operand], mapped: ValueMap, last: Affine) -> None:
        """Emit the second run, which tapes the iterations from the previous checkpoint to `last`.

        The newest checkpoint is spent, and is dropped. A clone of the body then runs on the saved
        state, with the outer views of that state made anew.
        """
        left = self.length(saved[0]) - 1
        for items in saved:
            self._shorten(items, left)
        first, *state = map(self._last, saved)
        cloner, params = Cloner(self.builder, mapped, self._is_needed), self.body.carried
        for base, array in zip(self.rewritten, state[len(params) :], strict=True):
            mapped[base] = self.resized(array, tuple(map(self.tape.size, base.shape)))
        for value in filter(self._is_state, self.outer):
            for view in self.timeline.views(value)[1]:
                if view.results[0] not in mapped:
                    mapped.update((v, self._again(v)) for v in view.uses() if not is_array(v))
                    cloner.node(view)
        count = last + 1 - as_affine(first)
        scope = self.builder.loop_scope(count, specs_like(params, cloner.size))
        with self.builder.inside(scope) as body:
            cloner.pair(params, body.carried)
            mapped[self.body.index] = as_affine(first) + Affine.of(body.index)
            body.results = (TRUE, *cloner.inline(self.body)[1:])
        self.builder.loop(count, state[: len(params)], body)

    def _is_needed(self, node: Node) -> bool:
        """The second run has no checks and no side effects, and writes only what it reads."""
        effects = node.effects
        if isinstance(node.op, Check) or effects.has_side_effects:
            return False
        if node in self.timeline.home:
            only_writes = effects.writes and not node.results
            return not only_writes or any(map(self._is_read, effects.writes))
        tapes = [entry.items for entry in self.lists]
        return all(target in tapes or target not in self.outer for target in effects.writes)

    def _when(self, test: Operand, step: Callable[[], None]) -> None:
        with self.builder.inside(Scope(Region())) as then:
            step()
        self.builder.branch(test, then, Region())

    def _last(self, items: Operand) -> Operand:
        return self.one(ListGet(), items, self.length(items) - 1)

    def _read(self, counter: Operand) -> Affine:
        return as_affine(self.one(GetElement(), counter))

    def _increase(self, counter: Operand, values: Sequence[Operand]) -> None:
        sizes = (self.count(value.shape) * dtype_of(value).itemsize for value in values)
        self.emit(SetElement(), counter, sum(sizes, self._read(counter)))

    def _count_arrays(self, taped: Operand) -> None:
        """Make each region of the loop add to `taped` the bytes of the arrays that it tapes."""
        arrays: dict[Region, list[TapeList]] = defaultdict(list)
        for entry in self.lists:
            if is_array(entry.pushed):
                arrays[entry.region].append(entry)
        for region, lists in arrays.items():
            with self.builder.inserting(region, region.nodes[-1]):
                self._increase(taped, [entry.pushed for entry in lists])
