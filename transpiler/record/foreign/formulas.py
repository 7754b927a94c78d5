"""Records the code of SciPy's distributions as it is installed, like that of our library."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache
from types import FunctionType
from typing import Any, TypeGuard

import numpy as np

from tostatic.program.ir import Node
from tostatic.program.ops import Check, HostCall, Loop
from tostatic.transpiler.calltime.guards.sources import Attribute, Known
from tostatic.transpiler.library.scipy import installed
from tostatic.transpiler.library.scipy.differences import partial_derivative
from tostatic.transpiler.probed import nested_codes
from tostatic.transpiler.registry import primitive
from ..core.errors import Declined, TooLarge, Unreachable, Unsupported
from ..core.recorder import current
from ..core.transaction import Transaction
from ..numpy import views
from ..values.dispatch import call, get_attribute, inline
from ..values.opaque import SymOpaque
from ..values.protocol import SymbolicValue
from . import allowed
from .host_calls import call_pure

_SOLVERS = {"integrate", "optimize"}  # They would take long to record, and give no formula.


def is_recorded(function: object) -> TypeGuard[FunctionType]:
    if not isinstance(function, FunctionType):
        return False
    pattern = allowed.RECORDED.get(function.__module__)
    if not (pattern and re.fullmatch(pattern, function.__name__, re.VERBOSE)):
        return False
    codes = function.__code__, *nested_codes(function.__code__)
    return all(_SOLVERS.isdisjoint(code.co_names) for code in codes)


def record_installed(function: FunctionType, /, *args: object, **kwargs: object) -> Any:
    """Formulas that call each other on ever fewer elements would be inlined without end."""
    if function.__code__ in current().frames.inlined:
        raise Declined
    return inline(_as_ours(function), *args, **kwargs)


@cache
def _as_ours(function: FunctionType) -> FunctionType:
    """A copy that names no module of SciPy's, and so does not stand for itself."""
    parts = function.__globals__, None, function.__defaults__, function.__closure__
    copy = FunctionType(function.__code__, *parts)
    copy.__module__, copy.__kwdefaults__ = __name__, function.__kwdefaults__
    return copy


@primitive(installed.as_formula)
def _as_formula(function: object, /, *args: object) -> Any:
    nodes, transaction = current().scopes[-1].region.nodes, Transaction()
    first = len(nodes)
    try:
        found = call(function, *args)
    except TooLarge:
        raise
    except (Declined, Unsupported, Unreachable):
        found = None
    if found is None or not all(map(_suits_formula, _walk(nodes[first:]))):
        transaction.rollback()
        return None
    return found


def _suits_formula(node: Node) -> bool:
    if not isinstance(node.op, HostCall):
        return not isinstance(node.op, Check | Loop)
    function = node.op.call.function  # Any other, such as a solver, may not bear being given NaN.
    module = str(getattr(function, "__module__", ""))
    return isinstance(function, np.ufunc) or module.startswith("scipy.special")


def _walk(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        yield from (inner for region in node.regions for inner in region.walk())


@primitive(partial_derivative)
def _partial_derivative(path: str, positions: object, /, *args: object) -> Any:
    shape = views.broadcast_shapes([getattr(arg, "shape", ()) for arg in args])
    return call_pure(partial_derivative, (path, positions, *args), {}, shape)


primitive()(installed.is_stock)


@primitive(installed.current_attribute)
def _current_attribute(owner: object, name: str) -> Any:
    if isinstance(owner, SymOpaque):  # A discrete family has a `__new__`, so it is no `Instance`.
        return current().wrap(getattr(owner.real, name), Attribute(owner.source, name))
    if isinstance(owner, SymbolicValue):
        return get_attribute(owner, name)
    return current().wrap(getattr(owner, name), Attribute(Known(owner), name))
