"""Reads off a recording what the tiers go by, so that they never look at a program themselves."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable

from tostatic.program.ir import Affine, Node, Operand, Region, Value, values_in
from tostatic.program.location import Location
from tostatic.program.ops import EntryGuard, HostCall, Loop, Map, SetValue, View
from tostatic.program.ops.control import Exit
from tostatic.program.program import Program
from tostatic.program.types import Scalar
from tostatic.program.values import is_array
from ..calltime.generated import Args, Kwargs
from ..calltime.guards.sizes import size_reader
from ..persistence.later import Later, Need
from ..record import Recording
from . import costs, metering
from .bypass import CallEstimate
from .outcomes import Comparison, Example, InputTest, Outcome
from .payoffs import RegionEstimate
from .savings import Savings

_COMPARISONS = {
    "equal": operator.eq,
    "less": operator.lt,
    "greater": operator.gt,
    "not_equal": operator.ne,
    "less_equal": operator.le,
    "greater_equal": operator.ge,
}
_ENDLESS = 2**40  # A loop with a greater count is one that only its data end.
# The work of compiling, in the unit of `budget`; fitted to the samples.
_PER_PROGRAM, _PER_ARRAY_OP, _PER_LOOP, _PER_HOST_CALL = 1_000, 18, 65, 30


def of_region(
    recording: Recording, loop: Location | None, iterations: int, may_meter: bool
) -> Outcome:
    """If the region is the `loop` at that line, it has so many `iterations` left in this call."""
    savings, body = Savings(recording.examples, recording.of_library), recording.program.body
    if own := [node for node in body.nodes if isinstance(node.op, Loop) and node.at == loop]:
        saving = max(savings.of_region(node.body) for node in own)
    else:
        saving = savings.of_region(body) / max(iterations, 1)
    counts = [node.count.known for node in body.walk() if isinstance(node.op, Loop)]
    estimate = RegionEstimate(
        saving,
        costs.of_entering(recording.guards),
        recording.guards.loaded_reader(),
        has_loop=bool(loop or counts),
        may_be_long=any(count is None or count > _ENDLESS for count in counts),
    )
    work = work_of_compiling(recording.program)
    if may_meter and estimate.loaded and estimate.may_be_long and not recording.failure:
        metering.add_meter(recording)  # The lengths of its loops are mere guesses.
    return _outcome(recording, estimate, savings, work)


def is_futile(recording: Recording, savings: Savings) -> bool:
    """Whether its breaks cost more than it saves, or it always exits before any loop."""
    if savings.of_region(recording.program.body) < 0:
        return True
    always_exits = metering.final_exit(recording.program) is not None
    return always_exits and not any(isinstance(n.op, Loop) for n in recording.program.walk())


def of_call(
    recording: Recording, savings: Savings, work: int, may_bypass: bool, args: Args, kwargs: Kwargs
) -> Outcome:
    """The program gets a meter if it `may_bypass` and may lose."""
    program, guards = recording.program, recording.guards
    is_watched = may_bypass and (bool(recording.failure) or metering.may_lose(recording))
    of_guards = costs.of_entering(guards) + costs.INTERPRETED_OP * len(program.entry.nodes)
    if recording.failure:  # The recording may have failed on reading one.
        of_guards += costs.of_loading_for(guards.loaded_reader(), args, kwargs) or 0
    elif is_watched:
        metering.add_meter(recording)
    sizes = size_reader(guards, args, kwargs) if is_watched else None
    has_exit = any(isinstance(node.op, Exit) for node in program.walk())
    return _outcome(recording, CallEstimate(sizes, of_guards, has_exit), savings, work)


def _outcome(recording: Recording, estimate: object, savings: Savings, work: int) -> Outcome:
    program, guards, breaks = recording.program, recording.guards, recording.breaks
    examples = _examples(recording)
    guards.assumptions.settle(guards.steps, bool(recording.failure or breaks.reasons))
    return Outcome(
        entry=guards.generate(),
        assumptions=guards.assumptions.test(),
        input_test=_input_test(recording, examples),
        guards=Later(guards, Need.SELDOM),
        exact=program.exact,
        failure=recording.failure,
        reasons=breaks.reasons,
        too_large=breaks.too_large,
        awaited=[*breaks.awaited],
        observed=[each for each in breaks.reasons if each in breaks.policy.observed],
        steps=recording.steps,
        work=work,
        python_count=count_python(recording),
        estimate=estimate,
        sizes=_among(examples, _inputs_behind(savings.consulted)),
        warnings=recording.warnings,
    )


def _input_test(recording: Recording, examples: dict[Value, Example]) -> InputTest:
    program, comparisons, others = recording.program, list[Comparison](), list[Value]()
    for node in program.entry.nodes:
        if isinstance(node.op, EntryGuard):
            if comparison := _comparison(node.test, examples):
                comparisons.append(comparison)
            else:
                others += values_in(node.test)
    guarded = _inputs_behind(others)
    head = Program(program.name, program.entry, Region())  # It keeps no node of the body alive.
    return InputTest(
        types=tuple(value.type for value in program.inputs),
        comparisons=comparisons,
        examples=_among(examples, guarded) if guarded <= examples.keys() else None,
        program=Later(head, Need.SELDOM),
    )


def _comparison(test: Operand, examples: dict[Value, Example]) -> Comparison | None:
    node = test.node if isinstance(test, Value) else None
    if not (node and isinstance(node.op, Map) and node.op.function in _COMPARISONS):
        return None
    left, right = node.operands
    if not (isinstance(left, Affine) and isinstance(right, Affine)):
        return None
    difference = left - right
    if not all(value in examples for value, _ in difference.terms):
        return None
    terms = [(examples[value], factor) for value, factor in difference.terms]
    return Comparison(_COMPARISONS[node.op.function], difference.constant, terms)


def _inputs_behind(values: Iterable[Value]) -> set[Value]:
    """The inputs, and the lengths of inputs, from which values of the entry region are computed."""
    waiting, seen = [*values], set[Value]()
    while waiting:
        if (value := waiting.pop()) not in seen:
            seen.add(value)
            operands = value.node.operands if value.node else ()
            waiting += (each for operand in operands for each in values_in(operand))
    return {value for value in seen if not value.node}


def _examples(recording: Recording) -> dict[Value, Example]:
    """The numbers of the call: its scalar inputs, and the lengths of its arrays."""
    return {
        value: Example(position, axis, recording.examples[value])
        for position, given in enumerate(recording.program.inputs)
        for axis, value in ((None, given), *given.binds)
        if value in recording.examples and isinstance(value.type, Scalar)
    }


def _among(examples: dict[Value, Example], values: set[Value]) -> list[Example]:
    return [each for value, each in examples.items() if value in values]


def count_python(recording: Recording) -> float:
    """How much of a recording is left to Python."""
    calls = sum(isinstance(node.op, HostCall) for node in recording.program.walk())
    return math.inf if recording.failure else calls + len(recording.breaks.reasons)


def work_of_compiling(program: Program) -> int:
    return _PER_PROGRAM + sum(map(_work_of_node, program.walk()))


def _work_of_node(node: Node) -> int:
    if isinstance(node.op, Loop):
        return _PER_LOOP
    if isinstance(node.op, HostCall):
        return _PER_HOST_CALL
    makes_array = any(map(is_array, node.results)) and not isinstance(node.op, View)
    return _PER_ARRAY_OP if makes_array or isinstance(node.op, SetValue) else 1
