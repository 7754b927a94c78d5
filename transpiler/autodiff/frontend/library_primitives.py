"""What the functions of `library/differentiation.py` mean in code that is differentiated."""

from typing import Any

from tostatic.program.builder import Scope
from tostatic.program.editing import move_nodes, regions_in
from tostatic.program.host_ops import PythonCall, StoreExternal
from tostatic.program.ir import Node, Region
from tostatic.program.values import substitute
from tostatic.transpiler.library import differentiation
from tostatic.transpiler.record import current
from tostatic.transpiler.record.control.arms import record_arm
from tostatic.transpiler.record.core.errors import Declined, Unreachable, Unsupported
from tostatic.transpiler.record.numpy import arrays
from tostatic.transpiler.record.python.purity_trial import without_exits
from tostatic.transpiler.record.values.array import SymArray, numeric, only_element
from tostatic.transpiler.record.values.dispatch import call
from tostatic.transpiler.record.values.numbers import is_number
from tostatic.transpiler.record.values.scalars import SymScalar, as_symbol, scalar
from tostatic.transpiler.registry import primitive
from ..core.marks import Detach, Surrogate
from .tracing import differentiations, editing, isolated
from .trees import Tree, map_numbers


@primitive(differentiation.derivative_order)
def _derivative_order() -> int:
    return len(differentiations())


@primitive(differentiation.detached)
def _detached(value: object) -> Any:
    if not differentiations():
        return value
    tree, leaves = Tree.flatten(value)
    return tree.build((current().one(Detach(1), leaf) for leaf in leaves), value)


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
    with without_exits():
        arm = record_arm(Scope(Region()), lambda: call(function, *args))
    region = arm.scope.region
    for inner in regions_in(region):
        inner.nodes = [node for node in inner.nodes if not _is_mere_effect(node)]
    if found := next((node for node in region.walk() if node.effects.irrevocable), None):
        problem = "a callback that draws numbers or calls into Python has no derivative"
        raise Unsupported(problem, "do that outside the solver", found.at)
    mapped = isolated(region)
    with editing() as d:
        move_nodes(d.builder.region, region)
    if arm.raised:
        raise Unreachable
    return map_numbers(arm.value, lambda operand: substitute(operand, mapped))


def _is_mere_effect(node: Node) -> bool:
    return isinstance(node.op, StoreExternal | PythonCall) and not node.results
