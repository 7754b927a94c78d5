"""Implements `core/context.py` with the recorder, which traces a rule like any user's code."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tostatic.program.builder import Scope
from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.editing import ValueMap
from tostatic.program.host_ops import leaves
from tostatic.program.ir import NoDerivative, Operand, Region, Value
from tostatic.program.ops import Check
from tostatic.program.recipes import Call, Literal, ObjectRecipe, Slot, make_list, make_tuple
from tostatic.program.values import is_array
from tostatic.transpiler.calltime.options import Options, Profile
from tostatic.transpiler.errors import ConversionError
from tostatic.transpiler.record import current
from tostatic.transpiler.record.control import throws
from tostatic.transpiler.record.core.decisions import Decisions
from tostatic.transpiler.record.core.errors import Declined, Unreachable, Unsupported
from tostatic.transpiler.record.python.exact_calls import inexactly
from tostatic.transpiler.record.recording import Tracer
from tostatic.transpiler.record.values.array import SymArray, numeric, only_element
from tostatic.transpiler.record.values.dispatch import inline
from tostatic.transpiler.record.values.scalars import as_symbol, scalar
from ..core.algebra import Arithmetic
from ..core.context import Context, Rules, RuleTracer, Speculation
from ..prepare.isolate import Surroundings, isolate
from ..programs import emitting
from ..rules import scipy
from ..rules.numpy_rules import RULES


def differentiations() -> tuple[str, ...]:
    """The modes in which the code being recorded will be differentiated, outermost first."""
    return current().recall(DIFFERENTIATING) or ()


def record_into(region: Region, body: Callable[[], Iterable[Operand]], mode: str | None) -> None:
    """Record `body`, which gives the results. `mode` is given if it will be differentiated."""
    scope = Scope(region, memo={DIFFERENTIATING: (*differentiations(), mode)} if mode else {})
    with current().inside(scope):
        region.results = tuple(body())


@contextmanager
def editing() -> Iterator[Arithmetic]:
    """Append to the recording what the block emits."""
    rec = current()
    region = rec.scopes[-1].region
    first = len(region.nodes)
    try:
        with emitting(region, rec.location(), len(differentiations())) as d:
            yield d
        _offer_to_handlers(region, first)
    except ConversionError as error:
        raise Unsupported(error.problem, error.hint, error.at) from None
    finally:
        rec.writes.note(None)


def _offer_to_handlers(region: Region, first: int) -> None:
    """A `try` around a derivative may catch its floating-point errors."""
    nodes, region.nodes[first:] = region.nodes[first:], []
    for node in nodes:
        error = node.op.error if type(node.op) is Check else None
        is_trap = isinstance(error, Call) and error.function is FloatingPointError
        if not is_trap or throws.intercept(node.op, node.operands) is None:
            region.nodes.append(node)


def isolated(region: Region) -> ValueMap:
    """Have a region that is not yet emitted write to copies of outer arrays, and give those."""
    rec = current()
    regions = [scope.region for scope in rec.scopes[1:]]
    outside = Surroundings(rec.entry, regions, rec.inputs.overlapping())
    with editing() as d:
        return isolate(d.builder, region, outside)


def recording_context() -> Context:
    """The context for a differentiation at this point of the recording that is under way."""
    rec = current()
    speculation = Speculation(rec, rec.example, None if rec.options.final else rec.guard)
    is_trapped = (rec.errors.traps or rec.errors.by_line) and not rec.frames.in_library
    traps_at = rec.errors.for_derivative_of if is_trapped else None
    return Context(InlineTracer(), speculation, len(differentiations()), traps_at)


class InlineTracer(RuleTracer):
    """Traces with the recorder that is at work, so that guards can decide the sizes in a rule."""

    def rules_for(self, function: Callable[..., Any]) -> Rules:
        return RULES.get(function) or scipy.rules_for(function)

    def sees(self, value: Value) -> bool:
        return value.region is current().entry

    def trace(
        self, region: Region, call: Call, operands: Sequence[Operand], differentiated: bool
    ) -> bool:
        args = [_symbolic(arg, operands) for arg in call.args]
        kwargs = {name: _symbolic(arg, operands) for name, arg in call.kwargs}

        def body() -> Iterator[Operand]:
            for found in leaves(inline(call.function, *args, **kwargs)):
                if not isinstance(found, SymArray):
                    yield as_symbol(found).operand
                else:
                    yield found.operand if found.ndim else only_element(found.operand)

        try:
            with inexactly():  # A derivative has no bits of NumPy's to keep.
                record_into(region, body, "reverse" if differentiated else None)
        except (Declined, Unsupported, Unreachable):
            return False
        return True


class StandaloneTracer(InlineTracer):
    """The tracer for finished programs. It makes a recorder of its own for each rule."""

    def sees(self, value: Value) -> bool:
        return False

    def trace(
        self, region: Region, call: Call, operands: Sequence[Operand], differentiated: bool
    ) -> bool:
        rec = Tracer(Options(speculate=False, final=True), Profile(), Decisions())
        with rec.active():  # A finished program has no caller who could supply further inputs.
            return super().trace(region, call, operands, differentiated) and not rec.entry.params


def _symbolic(recipe: ObjectRecipe, operands: Sequence[Operand]) -> Any:
    """Rebuild an argument of a host call as the recorded code saw it."""
    if isinstance(recipe, Slot):
        operand = operands[recipe.index]
        return numeric(operand) if is_array(operand) else scalar(operand, recipe.dtype is None)
    if isinstance(recipe, Call) and recipe.function in (make_tuple, make_list):
        return tuple(_symbolic(item, operands) for item in recipe.args)
    if isinstance(recipe, Call) and recipe.function is list:
        return _symbolic(recipe.args[0], operands)
    if not isinstance(recipe, Literal):
        raise NoDerivative(f"a host call with the argument `{recipe}`")
    return recipe.value
