"""Makes a program count what each of its runs saves over Python, in the terms of `costs`.

Only the program can tell how far its loops go. The count is an integer of nanoseconds, which a loop
multiplies by its number of iterations or, if those differ, carries along. No loop that could run on
several threads is given anything to carry.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tostatic.program import integers
from tostatic.program.alias import AliasAnalysis, disjoint_inputs
from tostatic.program.builder import Scope
from tostatic.program.editing import Editor, add_param, add_result
from tostatic.program.ir import Affine, Node, Operand, Region, Spec, Value, as_affine, values_in
from tostatic.program.location import Location
from tostatic.program.ops import (
    Check,
    Empty,
    HostCall,
    If,
    ListLength,
    Loop,
    Map,
    SetValue,
    StoreExternal,
    View,
)
from tostatic.program.ops.control import Exit
from tostatic.program.program import Program
from tostatic.program.recipes import Call, Literal, ObjectRecipe, Rows, Slot, make_tuple
from tostatic.program.types import INT, Array, ListOf, Packing
from tostatic.program.values import FALSE, TRUE, array_type
from tostatic.program.views import base_of
from ..calltime.guards.sources import Derived
from ..record import Recording
from ..record.values.characters import BUFFER
from . import costs
from .costs import in_nanoseconds
from .savings import ELEMENT, LIBRARY_ITEM, Savings

_NEGLIGIBLE = 100  # Arms of a branch that differ by less count as the cheaper one.


def add_meter(recording: Recording) -> None:
    """From now on the program gives a pair: its result, and the nanoseconds that it has gained.

    So does an exit that ends its body. Any other exit gives its bare `Exited`.
    """
    program, guards = recording.program, recording.guards
    meter = _Meter(recording)
    guards.inputs.append(Derived(costs.count_loading, (guards.loaded_values, *guards.containers)))
    loading = add_param(program.entry, Spec(INT))
    last = final_exit(program)
    handed = [*_handed_lists(program)]
    program.body.nodes[:] = [node for node in program.body.nodes if node is not last]
    gain = (
        meter.measure(program.body) - Affine.of(loading) - in_nanoseconds(costs.of_entering(guards))
    )
    gain -= in_nanoseconds(costs.CALL_OUT * len(program.body.results))
    gain -= in_nanoseconds(costs.OVERLAP_TEST * len(disjoint_inputs(AliasAnalysis(program))))
    for items, cost in dict(handed).items():
        gain -= as_affine(meter.one(ListLength(), items)) * in_nanoseconds(cost)
    if last:
        assert isinstance(last.op, Exit)
        last.op = replace(last.op, error=_paired(last.op.error, len(last.operands) - 1))
        last.operands += (gain,)
        program.body.nodes.append(last)
    else:
        program.result = _paired(program.result, len(program.body.results))
        program.body.results += (gain,)


def may_lose(recording: Recording) -> bool:
    """Whether to move a call's data, or to call back from its loops, may cost more than a call."""
    program, guards = recording.program, recording.guards
    has_lists = any(isinstance(each.type, ListOf) for each in program.inputs)
    has_lists |= any(Derived(len, (each,)) in guards.inputs for each in guards.containers)
    has_lists |= any(map(_passed_lists, program.walk()))
    if has_lists or any(_handed_lists(program)) or costs.of_entering(guards) > costs.CALL:
        return True
    savings = Savings(recording.examples, recording.of_library, are_least=True)
    loops = (node.body for node in program.walk() if isinstance(node.op, Loop))
    return any(savings.of_region(body) < 0 for body in loops)


def final_exit(program: Program) -> Node | None:
    """The exit that every run takes, unless an earlier one does."""
    ends = (node for node in program.body.nodes[-1:] if isinstance(node.op, Exit))
    return next((node for node in ends if node.test == FALSE), None)


def _paired(result: ObjectRecipe, position: int) -> Call:
    return Call(make_tuple, (result, Slot(position)))


def _handed_lists(program: Program) -> Iterator[tuple[Value, float]]:
    """The lists of the program's body that Python gets at its end, with the cost of each item."""
    uses: list[tuple[ObjectRecipe, Sequence[Operand], float]] = []
    uses.append((program.result, program.body.results, costs.ITEM_OUT))
    if (last := final_exit(program)) and isinstance(last.op, Exit):
        uses.append((last.op.error, last.operands[1:], costs.ITEM_OUT))
    for node in program.walk():
        if isinstance(node.op, StoreExternal):
            is_heap = node.op.slot == StoreExternal.AT_EXIT
            uses.append(
                (node.op.store, node.operands, costs.FIELD_OUT if is_heap else costs.ITEM_OUT)
            )
    outer = program.entry, program.body
    for recipe, operands, cost in uses:
        yield from (pair for pair in _lists_in(recipe, operands, cost) if pair[0].region in outer)


def _lists_in(
    recipe: ObjectRecipe, operands: Sequence[Operand], cost: float
) -> Iterator[tuple[Value, float]]:
    """The lists that fill a recipe, each with `cost` and that of the objects made of an item."""
    calls = dict(_calls_for_each_row(recipe))
    for position, each in enumerate(operands):
        if isinstance(each, Value) and isinstance(each.type, ListOf):
            objects = calls.get(position, 0) + 2 * isinstance(each.type.item, Array)
            yield each, cost + costs.CALL_OUT * objects


def _passed_lists(node: Node) -> list[tuple[Value, float]]:
    """The lists that a host call makes Python's, with the cost of each item."""
    op = node.op
    return [*_lists_in(op.call, node.operands, costs.ITEM_OUT)] if isinstance(op, HostCall) else []


def _calls_for_each_row(recipe: ObjectRecipe) -> Iterator[tuple[int, int]]:
    """For each list that a recipe makes: one of its columns, and the calls that make an item."""
    for part in recipe.walk():
        match part:
            case Rows((position, *_), row):
                pass
            case Call(args=(Literal(ObjectRecipe() as row), *_, Slot(position))):
                pass  # These rows refer to outside objects.
            case _:
                continue
        yield position, sum(isinstance(each, Call) for each in row.walk())


class _Meter(Editor):
    def __init__(self, recording: Recording) -> None:
        super().__init__(recording.program.body, Location())
        self._savings = Savings(recording.examples, recording.of_library, are_least=True)
        self._of_library, self._call_at = recording.of_library, Location()
        self._in_library_loop = False
        self._is_for_checks = _only_for_checks(recording.program.body)

    def measure(self, region: Region) -> Affine:
        """What one run of the open region saves. The nodes that compute it join the region's."""
        nodes, region.nodes, total = region.nodes, [], Affine(0)
        for node in nodes:
            self.at = node.at
            if isinstance(node.op, Loop):
                total += self._of_loop(node)
            elif isinstance(node.op, If):
                total += self._of_branch(node)
            else:
                region.nodes.append(node)
                total += self._of_op(node)
                for items, cost in _passed_lists(node):
                    total -= as_affine(self.one(ListLength(), items)) * in_nanoseconds(cost)
        return total

    def _inner(self, region: Region) -> Affine:
        with self.inside(Scope(region)):
            return self.measure(region)

    def _of_op(self, node: Node) -> Affine:
        if node in self._is_for_checks or _saves_nothing(node):
            return Affine(0)
        fixed, shape = self._savings.of_op(node)
        if node in self._of_library and fixed > 0:  # One call makes several ops.
            fixed, self._call_at = fixed * (node.at != self._call_at), node.at
        elements = Affine(0) if shape is None else integers.element_count(self, shape)
        return elements * in_nanoseconds(ELEMENT) + in_nanoseconds(fixed)

    def _of_branch(self, node: Node) -> Affine:
        then, otherwise = map(self._inner, node.regions)
        self.region.nodes.append(node)
        if (gap := (then - otherwise).known) is not None and abs(gap) < _NEGLIGIBLE:
            return otherwise if gap > 0 else then
        for arm, saved in zip(node.regions, (then, otherwise), strict=True):
            arm.results += (saved,)
        return Affine.of(add_result(node, Spec(INT), self.region))

    def _of_loop(self, node: Node) -> Affine:
        body = node.body
        estimate = self._savings.of_region(body) if _may_be_parallel(node) else None
        if node in self._of_library:
            self._call_at = node.at
        is_over_items = node in self._of_library and not self._in_library_loop
        self._in_library_loop |= is_over_items
        each = self._inner(body) + in_nanoseconds(LIBRARY_ITEM) * is_over_items
        self._in_library_loop &= not is_over_items
        if varies := any(value.region is body for value in values_in(each)):
            each = each if estimate is None else Affine(in_nanoseconds(estimate))
        self.region.nodes.append(node)
        if body.proceeds == TRUE and (estimate is not None or not varies):
            return integers.multiply(self, integers.maximum(self, node.count, Affine(0)), each)
        node.operands += (Affine(0),)
        body.results += (Affine.of(add_param(body, Spec(INT))) + each,)
        return Affine.of(add_result(node, Spec(INT), self.region))


def _saves_nothing(node: Node) -> bool:
    """It allocates, may only broadcast, handles characters, or is the store of a `+=`."""
    if isinstance(node.op, View):
        return array_type(node.results[0]).packing == Packing.STRIDED
    if isinstance(node.op, SetValue):
        target, value = map(base_of, node.operands[:2])
        if isinstance(value, Value) and value.node and target in map(base_of, value.node.operands):
            return True
    return isinstance(node.op, Empty) or any(each.type == BUFFER for each in node.operands)


def _may_be_parallel(loop: Node) -> bool:
    operands = (each for node in loop.body.walk() for each in node.operands)
    return loop.body.results == (TRUE,) and not any(isinstance(o.type, ListOf) for o in operands)


def _only_for_checks(body: Region) -> set[Node]:
    """The scalar ops that serve only the tests of bounds and overflows, which save nothing."""
    idle: set[Node] = set()
    needed = set(values_in(*body.results))
    nodes = [*body.walk()]
    needed.update(v for node in nodes for inner in node.regions for v in values_in(*inner.results))
    for node in reversed(nodes):
        is_unused = isinstance(node.op, Map) and needed.isdisjoint(node.results)
        if isinstance(node.op, ListLength) or (is_unused and not node.results[0].shape):
            idle.add(node)
        elif not isinstance(node.op, Check):
            needed.update(values_in(*node.operands))
    return idle
