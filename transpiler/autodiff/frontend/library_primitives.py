"""What the functions of `library/differentiation.py` mean in code that is differentiated."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from tostatic.program.alias import AliasAnalysis
from tostatic.program.builder import Scope
from tostatic.program.catching import CatchingCall
from tostatic.program.derivatives import DIFFERENTIATED, HELD_CONSTANT, REPEATED, Term
from tostatic.program.editing import Cloner, as_program, captures, move_nodes, regions_in
from tostatic.program.host_ops import PythonCall, StoreExternal
from tostatic.program.ir import Node, Operand, Region, Value
from tostatic.program.types import FLOAT, ListOf
from tostatic.program.values import dtype_of, substitute
from tostatic.transpiler.library import differentiation
from tostatic.transpiler.record import current
from tostatic.transpiler.record.control.arms import continue_with, outlives, record_arm
from tostatic.transpiler.record.control.handlers import handlers
from tostatic.transpiler.record.core.errors import Declined, Unreachable, Unsupported
from tostatic.transpiler.record.core.transaction import Transaction
from tostatic.transpiler.record.numpy import arrays
from tostatic.transpiler.record.python.purity_trial import without_exits
from tostatic.transpiler.record.values.array import SymArray, numeric, only_element
from tostatic.transpiler.record.values.bound import Bound
from tostatic.transpiler.record.values.dispatch import call
from tostatic.transpiler.record.values.numbers import is_number
from tostatic.transpiler.record.values.scalars import SymScalar, as_symbol, scalar
from tostatic.transpiler.registry import primitive
from ..analysis.activity import Activity
from ..analysis.timeline import MemoryTimeline
from ..core.algebra import Arithmetic
from ..core.marks import Detach, Surrogate, Varies
from ..prepare.switches import emit_switches
from ..programs import emit_jvp
from .tracing import differentiations, editing, isolated, record_into, recording_context
from .trees import Tree, map_numbers

_Tangents: TypeAlias = dict[Operand, Operand]
_Pair: TypeAlias = tuple[Operand, Operand]
_GOLDEN = (5**0.5 - 1) / 2


@primitive(differentiation.derivative_order)
def _derivative_order() -> int:
    return len(differentiations()) - (current().recall(HELD_CONSTANT) or 0)


@primitive(differentiation.varies)
def _varies(value: Any) -> Any:
    value = as_symbol(value) if is_number(value) else value
    if not differentiations() or value.dtype.kind not in "fc":
        return False
    return scalar(current().one(Varies(), value.operand), True)


@primitive(differentiation.detached)
def _detached(value: object) -> Any:
    if not differentiations():
        return value
    tree, leaves = Tree.flatten(value)
    return tree.build((current().one(Detach(1), leaf) for leaf in leaves), value)


@primitive(differentiation.held_constant)
def _held_constant(function: object, /, *args: object) -> Any:
    """If the call changes anything outside it, derivatives may leave that way, and need models."""
    if not _derivative_order():
        return _detached(call(function, *args))
    transaction, scope = (
        Transaction(),
        Scope(Region(), memo={HELD_CONSTANT: len(differentiations())}),
    )
    arm = record_arm(scope, lambda: _detached(call(function, *args)))
    written = AliasAnalysis(as_program(scope.region)).written()
    if arm.raised or any(map(outlives, arm.changes)) or written & {*captures(scope.region)}:
        transaction.rollback()
        return _detached(call(function, *args))
    del scope.memo[HELD_CONSTANT]
    return continue_with(arm)


@primitive(differentiation.with_derivatives)
def _with_derivatives(value: Any, model: Any) -> Any:
    if not differentiations():
        return value
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_with_derivatives, value, model))
    value, model = (as_symbol(each) if is_number(each) else each for each in (value, model))
    if not isinstance(value, SymArray | SymScalar) or value.dtype.kind not in "fc":
        return value
    twin = arrays.cast(model.operand, value.dtype)
    with editing() as d:
        if isinstance(value, SymArray):
            twin = d.resized(d.conformed(twin, value.operand, "a model"), value.operand.shape)
    if isinstance(value, SymScalar) and isinstance(model, SymArray):
        twin = only_element(twin)
    found = current().one(Surrogate(), value.operand, twin)
    return scalar(found, value.weak) if isinstance(value, SymScalar) else numeric(found)


@primitive(differentiation.without_effects)
def without_effects(function: object, /, *args: object) -> Any:
    if not differentiations():
        raise Declined
    with without_exits(), handlers().outside():
        arm = record_arm(Scope(Region(), memo={REPEATED: True}), lambda: call(function, *args))
    region = arm.scope.region
    for inner in regions_in(region):
        inner.nodes = [node for node in inner.nodes if not _is_mere_effect(node)]
    if found := next((node for node in region.walk() if _is_irrevocable(node)), None):
        problem = "a callback that draws numbers or calls into Python has no derivative"
        raise Unsupported(problem, "do that outside the solver", found.at)
    mapped = isolated(region)
    with editing() as d:
        move_nodes(d.builder.region, region)
    if arm.raised:
        raise Unreachable
    return map_numbers(arm.value, lambda operand: substitute(operand, mapped))


@primitive(differentiation.sensitivity)
def _sensitivity(function: object, x: object, direction: object = None) -> Any:
    return without_effects(Bound(_value_and_sensitivity, (function, x, direction)))


@primitive()
def _value_and_sensitivity(function: object, x: object, direction: object) -> Any:
    region, (tree, leaves) = Region(), Tree.flatten(x)
    with editing() as d:
        own = [*map(d.distinct, leaves)]
        given = [None] * len(own) if direction is None else tree.match(direction, "a direction")
        moved = {v: d.conformed(t, v, "a direction") for v, t in zip(own, given) if t is not None}
    record_into(
        region, lambda: Tree.flatten(call(function, tree.build(iter(own), x)))[1], "forward"
    )
    varied = _differentiated([v for v in captures(region) if v not in own and _holds_floats(v)])
    mapped = isolated(region)
    moved = {substitute(value, mapped): tangent for value, tangent in moved.items()}
    floats = [substitute(value, mapped) for value in varied]
    if (slope := _slope_by(region, floats, moved)) is None:  # Some of them have no derivative.
        floats = [each for each in floats if _has_slope_by(region, each)]
        slope = _emit_slope(region, floats, moved)
    return tuple(map(numeric, slope))


@primitive(differentiation.switches)
def _switches(*args: object) -> Any:
    return without_effects(Bound(_logged_switches, args))


@primitive()
def _logged_switches(function: object, t: object, y: SymArray, with_kinks: bool) -> Any:
    region, t = Region(), as_symbol(t)
    with editing() as d:
        time, state = d.distinct(t.operand), d.copy(y.operand)

    def body() -> list[Operand]:
        with editing() as d:
            own = d.distinct(time)  # The recorder would put a test of outer numbers outside.
        return Tree.flatten(call(function, scalar(own, t.weak), SymArray(state)))[1]

    record_into(region, body, None)
    closed_over = [v for v in captures(region) if v not in (time, state) and _holds_floats(v)]
    inputs = [state, *_differentiated(closed_over)]
    with editing() as d:
        found = emit_switches(d, region, inputs, with_kinks)
    return None if found is None else SymArray(found)


def _holds_floats(value: Value) -> bool:
    return not isinstance(value.type, ListOf) and dtype_of(value).kind in "fc"


def _differentiated(values: Sequence[Value]) -> list[Value]:
    """Those that depend on a differentiated argument, or on what an unfinished loop carries."""
    rec, answers = current(), current().state(_IsDifferentiated)
    if (arguments := rec.recall(DIFFERENTIATED)) is None:
        return [*values]
    if unknown := [value for value in values if value not in answers]:
        first = next(k for k, scope in enumerate(rec.scopes) if DIFFERENTIATED in scope.memo)
        regions = [scope.region for scope in rec.scopes[first:]]
        carried = tuple(param for region in regions for param in region.params)
        so_far = Region(carried, [node for region in regions for node in region.nodes])
        so_far.results = (*arguments, *unknown)
        is_active = Activity(MemoryTimeline(so_far), (*arguments, *carried), unknown)
        answers.update((value, is_active(value)) for value in unknown)
    return [value for value in values if answers[value]]


class _IsDifferentiated(dict[Value, bool]):
    """The answers of one recording."""


def _has_slope_by(region: Region, value: Operand) -> bool:
    transaction = Transaction()
    found = _slope_by(region, [value], {})
    transaction.rollback()
    return found is not None


def _slope_by(region: Region, floats: Sequence[Operand], moved: _Tangents) -> _Pair | None:
    transaction = Transaction()
    try:
        return _emit_slope(region, floats, moved)
    except Unsupported:
        transaction.rollback()
        return None


def _emit_slope(region: Region, floats: Sequence[Operand], moved: _Tangents) -> _Pair:
    """Emit a copy of the region. The `floats` change by fractions that are unlikely to cancel."""
    copy, tangents = Region(), dict(moved)
    with editing() as d:
        with d.builder.appending(copy):
            copy.results = Cloner(d.builder, {}).inline(region)
        for k, value in enumerate(floats):
            size = d.map("add", value, d.cast(d.map("equal", value, 0), dtype_of(value)))
            tangents[value] = d.map("multiply", size, _fractions(d, value, k))
        (result,), inputs, seeds = copy.results, [*tangents], [*tangents.values()]
        return result, emit_jvp(d, copy, inputs, seeds, recording_context())[0]


def _fractions(d: Arithmetic, like: Operand, k: int) -> Term:
    """Numbers between 0.5 and 1.5 for each element and each `k`. No three lie on a line."""
    if not like.shape:
        return 0.5 + _GOLDEN * (k + 1) ** 2 % 1
    places = d.map("add", d.cast(d.numbered(like.shape), FLOAT.dtype), k + 1.0)
    turns = d.map("multiply", d.map("multiply", places, places), _GOLDEN)
    fractions = d.map("add", d.map("subtract", turns, d.map("floor", turns)), 0.5)
    return d.cast(fractions, dtype_of(like))


def _is_irrevocable(node: Node) -> bool:
    """A pure call under a `try` is first tried out as a call into Python, which does no harm."""
    call = getattr(node.op, "call", None)
    is_trial = isinstance(call, CatchingCall) and not call.op.results
    return node.effects.irrevocable and not is_trial


def _is_mere_effect(node: Node) -> bool:
    return isinstance(node.op, StoreExternal | PythonCall) and not node.results
