"""Dependence analysis between the steps of a block. `distances.py` has it for single accesses."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import partial

from tostatic.program.alias import AliasAnalysis
from tostatic.program.cached import Memo
from tostatic.program.ir import Operand, Value, values_in, with_binds
from tostatic.program.program import Program
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.values import is_array
from tostatic.program.views import viewing_node
from .expressions import NOWHERE, Computed, LoopVar
from .ir import Action, Block, Kernel, Step

_NONE: frozenset[Value] = frozenset()
_NO_ARRAYS: frozenset[Operand] = frozenset()


class Footprint(NamedTuple):
    """What a step uses, defines, reads and writes, the blocks inside it included."""

    uses: frozenset[Value]  # Scalars, lists, and the bases of arrays.
    defines: frozenset[Value]
    reads: frozenset[Value]  # Roots, as in `AliasAnalysis`.
    writes: frozenset[Value]
    raises: bool
    visible: bool  # Python could tell that it has run, if the program stopped after it.
    guarded: bool  # An earlier check may be what makes it safe.


class _Needs(dict[Value, frozenset[Value]]):
    """For each value, those that must be live to use it."""

    def of(self, values: Iterable[Value]) -> frozenset[Value]:
        return _NONE.union(*map(self.__getitem__, values))

    def __missing__(self, value: Value) -> frozenset[Value]:
        if _is_inner(value):
            found = _NONE
        elif node := viewing_node(value):
            found = self.of(values_in(*node.operands, *value.shape))
        elif sizes := value.shape if value.equal is None else (*value.shape, value.equal):
            found = self.of(values_in(*sizes)) | {value}
        else:
            found = frozenset([value])
        self[value] = found
        return found


def _roots_of(alias: AliasAnalysis, array: Operand) -> frozenset[Value]:
    if isinstance(array, Value) and array.region is NOWHERE:
        return frozenset([array])
    return alias.reach(array)


class DependenceGraph:
    """The dependences between the steps of one program.

    Edges are not stored. Each query compares two footprints, so transforms may rearrange steps.
    """

    def __init__(self, program: Program) -> None:
        self.alias = alias = AliasAnalysis(program)
        outside = [node for node in program.walk() if node.effects.has_side_effects]
        outside = [node for node in outside if not node.effects.draws]
        handed = [value for node in outside for value in (*node.effects.keeps, *node.results)]
        self._exposed = alias.reach(*program.inputs, *handed)
        # These make no cycle with the graph, so its expressions are freed as soon as it is unused.
        self._needs, self._roots = _Needs(), Memo(partial(_roots_of, alias))
        self._footprints: dict[Step, Footprint] = {}
        self._aliases: dict[tuple[Operand, Operand], bool] = {}

    def needs(self, operands: Iterable[Operand]) -> frozenset[Value]:
        """The values that must be live to use the operands: their bases and their sizes too."""
        return self._needs.of(values_in(*operands))

    def may_alias(self, a: Operand, b: Operand) -> bool:
        if (a, b) not in self._aliases:
            self._aliases[a, b] = a is b or self.alias.may_alias(a, b)
        return self._aliases[a, b]

    def is_exposed(self, array: Operand) -> bool:
        """Whether Python could see the array, if the program stopped."""
        return not self._exposed.isdisjoint(self.roots([array]))

    def roots(self, arrays: Iterable[Operand]) -> frozenset[Value]:
        return _NONE.union(*map(self._roots.__getitem__, arrays))

    def of(self, step: Step) -> Footprint:
        found = self._footprints.get(step)
        if found is None:
            found = self._of_kernel(step) if isinstance(step, Kernel) else self._of_action(step)
            self._footprints[step] = found
        return found

    def forget(self) -> None:
        """Drop the footprints of actions, after a transform has changed the steps inside one."""
        self._footprints = {s: f for s, f in self._footprints.items() if isinstance(s, Kernel)}

    def _of_kernel(self, kernel: Kernel) -> Footprint:
        named: list[Operand] = [var.extent for var in kernel.loop_vars]
        named += [var.part_of for var in kernel.loop_vars if var.part_of]
        named += [] if kernel.domain is None else [kernel.domain]
        scalars, targets, values, arrays = [], [], _NONE, _NO_ARRAYS
        for write in kernel.writes:
            if is_array(write.target):
                targets.append(write.target)
                named += write.target, *write.index
            else:
                scalars.append(write.target)
            for root in write.expressions:
                values, arrays = values | root.values, arrays | root.arrays
        uses = self._needs.of(values.union(values_in(*named)))
        writes = self.roots(targets) if targets else _NONE
        return Footprint(
            uses,
            frozenset(values_in(*scalars)),
            self.roots(arrays) if arrays else _NONE,
            writes,
            raises=False,
            visible=not writes.isdisjoint(self._exposed),
            guarded=bool(arrays or targets),
        )

    def _of_action(self, action: Action) -> Footprint:
        node, effects = action.node, action.node.effects
        defines = frozenset(with_binds(node.results))
        named = [*node.operands, *[n for result in node.results for n in result.shape]]
        uses = self.needs(named).union(*map(self.live_out, action.blocks)) - defines
        reads, writes = self.alias.reads(node), self.alias.writes(node)
        reads |= self.alias.reach(*effects.keeps) if effects.keeps else _NONE
        writes |= self._exposed if effects.runs_python else _NONE
        raises, visible = effects.raises, effects.has_side_effects
        if inner := [self.of(step) for block in action.blocks for step in block.steps]:
            uses = uses.union(*[part.uses for part in inner])
            reads = reads.union(*[part.reads for part in inner])
            writes = writes.union(*[part.writes for part in inner])
            raises = raises or any(part.raises for part in inner)
            visible = visible or any(part.visible for part in inner)
        visible = visible or not writes.isdisjoint(self._exposed)
        return Footprint(uses, defines, reads, writes, raises, visible, guarded=True)

    def live_out(self, block: Block) -> frozenset[Value]:
        """The values that are live at a block's end: its results, and its parameters' sizes."""
        lengths = [n for param in block.region.params for n in param.shape]
        return self.needs([*block.region.results, *lengths])

    def last_uses(self, block: Block, live_out: frozenset[Value]) -> dict[Operand, int]:
        """Liveness: the position of the last step that uses each value, or one past the end."""
        last: dict[Operand, int] = {}
        for position, used in enumerate([*(self.of(step).uses for step in block.steps), live_out]):
            last.update(dict.fromkeys(used, position))
        return last

    def overwrites(self, writer: Step, reader: Step) -> bool:
        """Whether one step may write memory that the other reads."""
        if self.of(writer).writes.isdisjoint(self.of(reader).reads):
            return False
        if isinstance(writer, Action) or isinstance(reader, Action):
            return True
        return self._any_alias(writer, reader.arrays)

    def _both_write(self, a: Step, b: Step) -> bool:
        if self.of(a).writes.isdisjoint(self.of(b).writes):
            return False
        if isinstance(a, Action) or isinstance(b, Action):
            return True
        return self._any_alias(a, {write.target for write in b.stores})

    def _any_alias(self, writer: Kernel, arrays: Collection[Operand]) -> bool:
        return any(self.may_alias(w.target, array) for w in writer.stores for array in arrays)

    def must_follow(self, later: Step, earlier: Step) -> bool:
        """Whether two steps must keep their order.

        Besides flow, anti and output dependences, an access stays after a check that may guard it,
        and a write that Python can see stays before a step that may raise.
        """
        a, b = self.of(earlier), self.of(later)
        return (
            not a.defines.isdisjoint(b.uses)
            or (a.raises and b.guarded)
            or (a.visible and (b.raises or (b.visible and isinstance(later, Action))))
            or self.overwrites(earlier, later)
            or self.overwrites(later, earlier)
            or self._both_write(earlier, later)
        )


def _is_inner(value: Value) -> bool:
    """Whether the value varies from point to point of a kernel."""
    return isinstance(value, (LoopVar, Computed))
