"""What `grad`, `vjp` and `jvp` mean while recording: record the function, then transform it."""

from collections.abc import Callable, Sequence
from typing import Any

from tostatic.program.ir import Operand
from tostatic.program.selected_rows import SelectedRows
from tostatic.program.values import constant, dtype_of, is_array
from tostatic.transpiler.library import differentiation
from tostatic.transpiler.record import current
from tostatic.transpiler.record.numpy import arrays
from tostatic.transpiler.record.values.array import numeric
from tostatic.transpiler.record.values.bound import Bound
from tostatic.transpiler.record.values.dispatch import call, specialized
from tostatic.transpiler.record.values.instance import Instance
from tostatic.transpiler.record.values.lists import SymList
from tostatic.transpiler.record.values.scalars import scalar
from tostatic.transpiler.registry import primitive
from ..programs import emit_jvp, emit_vjp
from ..rules import models  # noqa: F401 (it registers its recordings)
from . import (
    jacobians,  # noqa: F401 (likewise)
    linear_maps,  # noqa: F401 (likewise)
    pullbacks,
)
from .library_primitives import without_effects
from .recorded_call import RecordedCall
from .tracing import editing, recording_context
from .trees import map_numbers


def bound(transform: Callable[..., Any], *args: object) -> Bound:
    """A transformed function, as recorded code holds it."""
    return Bound(transform, args)


def apply(function: Bound, *args: object) -> Any:
    return call(function, *args)


def is_list(value: object) -> bool:
    return isinstance(value, SymList)


def _specialized(numbers: object) -> Any:
    if isinstance(numbers, tuple):
        return tuple(map(_specialized, numbers))
    return numbers if numbers is None else specialized(numbers, "this option")


def _gradient_leaf(like: Operand, parts: Sequence[Operand]) -> Operand | Instance:
    """The leaf of a tree for what `emit_vjp` gives for the input `like`."""
    if len(parts) == 1:
        return parts[0]
    leaf, fields = Instance(SelectedRows), (*map(numeric, parts), scalar(like.shape[0], True))
    for name, field in zip(("rows", "values", "height"), fields, strict=True):
        leaf.set(name, field)
    return leaf


def value_and_gradient(
    f: Any, argnums: Any, has_aux: bool, sparse: Any, memory: Any, /, *args: Any, **kwargs: Any
) -> Any:
    rec, argnums = current(), _specialized(argnums)
    call = RecordedCall(f, args, kwargs, argnums, has_aux)
    results = call.region.results
    if call.results.cls or not results or results[0].shape or dtype_of(results[0]).kind != "f":
        rec.raises(TypeError, "a gradient needs a function that returns a real scalar; see `vjp`")
    tables = call.tables(_specialized(sparse), args)
    with editing() as d:
        one, context = constant(1, dtype_of(results[0])), recording_context()
        found = emit_vjp(d, call.region, call.inputs, [one], context, tables, _specialized(memory))
    gradients = call.arguments.build(map(_gradient_leaf, call.inputs, found))
    return call.result, gradients if isinstance(argnums, tuple) else gradients[0]


def gradient(function: Any, argnums: Any, has_aux: bool, /, *args: Any, **kwargs: Any) -> Any:
    value, found = value_and_gradient(function, argnums, has_aux, *args, **kwargs)
    return (found, value[1]) if has_aux else found


def directional(function: object, primals: Any, tangents: Any, /) -> Any:
    rec = current()
    if not all(isinstance(each, tuple | SymList) for each in (primals, tangents)):
        rec.raises(TypeError, "the primals and the tangents must be tuples or lists")
    args, tangents = tuple(primals), tuple(tangents)
    if len(args) != len(tangents):
        rec.raises(TypeError, "there must be one tangent, or None, for each of the primals")
    argnums = tuple(k for k, tangent in enumerate(tangents) if tangent is not None)
    call = RecordedCall(function, args, {}, argnums, mode="forward")
    given = list(call.arguments.match(tuple(tangents[k] for k in argnums), "a tangent"))
    with editing() as d:
        found = emit_jvp(d, call.region, call.inputs, given, recording_context())
    return call.result, call.results.build(iter(found))


@primitive(differentiation.along)
def _along(function: object, x: object, direction: object) -> Any:
    return without_effects(Bound(_directional, (function, (x,), (direction,))))


@primitive()
def _directional(function: object, primals: object, tangents: object, /) -> Any:
    return directional(function, primals, tangents)


@primitive(differentiation.gradient_of)
def _gradient_of(function: object, x: object) -> Any:
    return without_effects(Bound(_plain_gradient, (function, x)))


@primitive()
def _plain_gradient(function: object, x: object, /) -> Any:
    return gradient(function, 0, False, (), None, x)


def curvature(function: object, primals: Any, tangents: Any, /) -> Any:
    """Reverse over forward mode: the gradient of the directional derivative is the `hvp`."""
    argnums = tuple(k for k, tangent in enumerate(tangents) if tangent is not None)
    # A tangent may be the very array of a primal, whose gradient must not flow through it.
    tangents = map_numbers(tangents, lambda each: arrays.copy(each) if is_array(each) else each)
    slope = Bound(_slope, (function, tangents))
    return gradient(slope, argnums[0] if len(argnums) == 1 else argnums, False, (), None, *primals)


@primitive()
def _slope(function: object, tangents: object, /, *args: object) -> Any:
    return directional(function, args, tangents)[1]


def value_and_pullback(
    function: Any, argnums: Any, args: Sequence[Any], make_class: Callable[..., type]
) -> Any:
    return pullbacks.value_and_pullback(function, _specialized(argnums), args, make_class)


def pulled_back(pullback: Instance, cotangent: object) -> Any:
    return pullbacks.pulled_back(pullback, cotangent)
