"""Lowers a recursive procedure to one loop over explicit stacks, which are lists of the program.

The loop is a state machine. It carries a label, and its body has one branch for each *segment*: a
block that control comes to by a call, by a return or from several places, with the blocks that only
it leads to. A number or a list goes from one segment to the next in a *register*, which is one more
phi of the loop. An array goes on its stack, as only taking it from a list can restate its shape.
A call pushes whatever is needed after it, and the label to come back to.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeAlias

from tostatic.program import bounds, integers
from tostatic.program.builder import Scope
from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.editing import ValueMap, add_param, move_nodes, replace_everywhere
from tostatic.program.ir import Affine, Operand, Region, Spec, Value, as_affine, with_binds
from tostatic.program.ops.control import FOREVER
from tostatic.program.ops.lists import ListAppend, ListGet, ListLength, ListPop, NewList
from tostatic.program.types import INT, ListOf, Opaque
from tostatic.program.values import as_operand, is_array, substitute, undefined
from ..core.errors import Unsupported
from ..core.recorder import current
from .call_graph import Block, Branch, Call, CallGraph, Jump

Registers: TypeAlias = dict[Value, Operand]  # Those that have been set in this iteration.
Step: TypeAlias = Callable[[Registers], None]  # It emits code, and updates the registers.
_DONE = Affine(-1)  # The label at the bottom of the stack.


def run_procedure(
    procedure: Region, results: Sequence[Spec], arguments: Sequence[Operand]
) -> list[Operand]:
    """Emit a call of a region that calls itself. The region is used up."""
    return _Machine(CallGraph(procedure, results, arguments)).emit()


class _Machine:
    def __init__(self, graph: CallGraph) -> None:
        self.rec, self.graph = current(), graph
        self.calls = {call.continuation: call for call in graph.calls}
        segments = [*filter(self._is_segment, graph.blocks), graph.exit]
        self.labels = {block: Affine(number) for number, block in enumerate(segments)}
        self.scope = self.rec.loop_scope(FOREVER, [])
        self.label = Value(INT, Region())  # The variable that says which segment comes next.
        self.lengths = defaultdict[Value, Value](lambda: Value(INT, Region()))  # Of saved lists.
        self.phis: dict[Value, Value] = {}
        self.stacks: dict[Value, Operand] = {}

    def _is_segment(self, block: Block) -> bool:
        if block in (self.graph.entry, self.graph.exit) or block in self.calls:
            return True
        only_forwards = not block.nodes and isinstance(block.terminator, Jump)
        return self.graph.predecessors[block] > 1 and not only_forwards

    def emit(self) -> list[Operand]:
        rec, initial, registers = self.rec, Registers(), Registers()
        self._push(self.label, _DONE)
        self._jump(self.graph.start, {}, initial)
        with rec.inside(self.scope) as body:
            for block, label in self.labels.items():
                is_due = integers.equal(rec, as_affine(self._read(self.label, registers)), label)
                self._branch(is_due, partial(self._segment, block), lambda _: None, registers)
            proceeds = integers.at_least(rec, as_affine(registers[self.label]), 0)
            for variable in self._sorted(self.graph.live[self.graph.exit]):
                if not is_array(variable):
                    self._read(variable, registers)
            body.results = (proceeds, *(self._read(each, registers) for each in self.phis))
        starts = [initial.get(each, undefined(each.type)) for each in self.phis]
        ends = map(_within_limits, self.phis, rec.loop(FOREVER, starts, body))
        mapped = dict(self.graph.invariant)
        self._receive(self.graph.live[self.graph.exit], mapped, dict(zip(self.phis, ends)))
        return [mapped[result] for result in self.graph.exit.params]

    def _segment(self, block: Block, registers: Registers) -> None:
        graph, mapped = self.graph, dict(self.graph.invariant)
        if block is graph.exit:
            registers[self.label] = self._pop(self.label, mapped)
        elif block in self.calls:
            self._receive(graph.live[graph.exit], mapped, registers)
            for variable in self._sorted(self._saved(block)):
                mapped[variable] = self._pop(variable, mapped)
            self._inline(Jump(block, [*map(as_operand, graph.exit.params)]), mapped, registers)
        else:
            self._receive(graph.live[block], mapped, registers)
            self._block(block, mapped, registers)

    def _block(self, block: Block, mapped: ValueMap, registers: Registers) -> None:
        code, end = Region(nodes=block.nodes), block.terminator
        replace_everywhere(code, mapped, self.graph.values - {*block.defined()})
        move_nodes(self.rec.scopes[-1].region, code)
        if isinstance(end, Branch):
            arms = (partial(self._block, arm, dict(mapped)) for arm in (end.then, end.otherwise))
            self._branch(substitute(end.test, mapped), next(arms), next(arms), registers)
        elif isinstance(end, Call):
            for variable in self._sorted(self._saved(end.continuation)):
                self._push(variable, substitute(as_operand(variable), mapped))
            self._push(self.label, self.labels[end.continuation])
            self._jump(end.entry, mapped, registers)
        else:
            assert end is not None
            (self._jump if end.target in self.labels else self._inline)(end, mapped, registers)

    def _inline(self, jump: Jump, mapped: ValueMap, registers: Registers) -> None:
        given = {param: substitute(source, mapped) for param, source in jump.given().items()}
        self._block(jump.target, mapped | given | self.graph.invariant, registers)

    def _jump(self, jump: Jump, mapped: ValueMap, registers: Registers) -> None:
        given = jump.given()
        for variable in self._sorted(self.graph.live[jump.target]):
            operand = substitute(given.get(variable, as_operand(variable)), mapped)
            if is_array(variable):
                self._push(variable, operand)
            else:
                registers[variable] = operand
        registers[self.label] = self.labels[jump.target]

    def _receive(self, variables: set[Value], mapped: ValueMap, registers: Registers) -> None:
        """Take over what `_jump` has passed."""
        for each in self._sorted(variables):
            mapped[each] = (
                self._pop(each, mapped) if is_array(each) else self._read(each, registers)
            )

    def _saved(self, continuation: Block) -> set[Value]:
        return self.graph.live[continuation] - {*with_binds(continuation.params)}

    @staticmethod
    def _sorted(variables: Iterable[Value]) -> list[Value]:
        """Arrays come last, after their lengths."""
        return sorted(variables, key=lambda variable: (is_array(variable), variable.serial))

    def _read(self, variable: Value, registers: Registers) -> Operand:
        if variable not in self.phis:
            self.phis[variable] = add_param(self.scope.region, Spec(variable.type))
            _within_limits(variable, as_operand(self.phis[variable]))
        return registers.get(variable, as_operand(self.phis[variable]))

    def _branch(self, test: Operand, then: Step, otherwise: Step, registers: Registers) -> None:
        arms = [(Region(), dict(registers), run) for run in (then, otherwise)]
        for region, own, run in arms:
            with self.rec.inside(Scope(region)):
                run(own)
        (first, a, _), (second, b, _) = arms
        changed = [each for each in a | b if self._read(each, a) != self._read(each, b)]
        first.results, second.results = (
            tuple(self._read(v, own) for v in changed) for own in (a, b)
        )
        results = self.rec.branch(test, first, second)
        registers.update(a | dict(zip(changed, map(_within_limits, changed, results))))

    def _stack(self, variable: Value) -> Operand:
        """It is made outside the user's loops, as each run of the machine leaves it as it was."""
        rec, item = self.rec, variable.type
        if isinstance(item, Opaque):
            raise Unsupported("a recursive function holds a Python object across a call of itself")
        if variable not in self.stacks:
            depth = max(k for k, s in enumerate(rec.scopes) if k == 1 or DIFFERENTIATING in s.memo)
            op = NewList(item if isinstance(item, ListOf) else ListOf(item))
            (self.stacks[variable],) = rec.append(op, [], op.infer(), depth=depth)
        return self.stacks[variable]

    def _push(self, variable: Value, operand: Operand) -> None:
        """No list holds lists, so one is pushed as its items and then their number."""
        rec, stack = self.rec, self._stack(variable)
        if isinstance(variable.type, ListOf):
            count = _length(operand)
            rec.repeat(count, lambda k: rec.emit(ListAppend(), stack, _item(operand, k)))
            stack, operand = self._stack(self.lengths[variable]), count
        rec.emit(ListAppend(), stack, operand)

    def _pop(self, variable: Value, mapped: ValueMap) -> Operand:
        rec, stack = self.rec, self._stack(variable)
        top = _length(stack) - 1
        if isinstance(variable.type, ListOf):
            count, items = (
                as_affine(self._pop(self.lengths[variable], {})),
                rec.one(NewList(variable.type)),
            )
            first = top - count + 1
            rec.repeat(count, lambda k: rec.emit(ListAppend(), items, _item(stack, first + k)))
            rec.repeat(count, lambda k: rec.emit(ListPop(), stack, top - k))
            return items
        item = _item(stack, top, *(size.substitute(mapped) for size in variable.shape))
        rec.emit(ListPop(), stack, top)
        return _within_limits(variable, item)


def _length(items: Operand) -> Affine:
    return as_affine(current().one(ListLength(), items))


def _item(items: Operand, index: Affine, *shape: Affine) -> Operand:
    return current().one(ListGet(tuple(range(len(shape)))), items, index, *shape)


def _within_limits(variable: Value, new: Operand) -> Operand:
    """Give a new integer the limits of the variable that it holds. It may also be 0, unused."""
    if isinstance(new, Affine):
        bounds.learn_between(new, min(variable.limits[0], 0), max(variable.limits[1], 0))
    return new
