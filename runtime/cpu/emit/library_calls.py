"""Prints the fast path of a pure host call: the library's own C routine, called by pointer.

Whatever the fast path doubts, such as sizes that do not fit or a singular matrix, it leaves to the
host call. So every error is the library's own.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tostatic.program.catching import CatchingCall
from tostatic.program.ir import Node, Operand, Value
from tostatic.program.ops import HostCall, PureCall
from tostatic.program.recipes import Literal, ObjectRecipe, Slot
from tostatic.program.types import Array, Scalar
from tostatic.program.values import dtype_of
from tostatic.runtime.codegen.names import CNames
from tostatic.runtime.codegen.syntax import braced, declare
from ..routines import Builtin, RoutineTable
from .abi import first_slot, slot_array
from .inner_loops import ApplicationEmitter, Plan
from .library_plans import Number, Planner, as_number

_OF_PYTHON = {
    "int64": "i",
    "float64": "f",
    "complex128": "c",
    "bool": "b",
}  # `call_builtin`'s kinds.


class _BuiltinCall(NamedTuple):
    """A function of `math` or `cmath` on numbers, which is called with no Python frame."""

    function: Builtin
    operands: list[Operand]
    kinds: str  # Of the operands, and then of the result.


def has_fast_path(node: Node) -> bool:
    return _fast_path(node, is_exact=False) is not None


def library_call(
    names: CNames, routines: RoutineTable, node: Node, slots: str, host_call: str, is_exact: bool
) -> list[str] | None:
    """Lines that put a node's results into `slots`, as the expression `host_call` would."""
    if not (path := _fast_path(node, is_exact)):
        return None
    assert isinstance(node.op, HostCall)
    flags = _flags(node.op)
    results = node.results[: len(node.results) - len(flags)]
    first = first_slot(node.results, len(results))
    lines = [f"{slots}[{first + k}].i = {flag};" for k, flag in enumerate(flags)]
    lines.append(declare("ts_status", "status", "TS_MISS"))
    if isinstance(path, Plan):
        lines += ApplicationEmitter(names, path, results, slots).lines(routines)
    else:
        given = f'"{path.kinds}", {slot_array(names, path.operands)}, {slots}'
        lines.append(
            f"status = call->call_builtin(call, &{routines.in_c(path.function)}, {given});"
        )
    lines.append(f"if (TS_UNLIKELY(status == TS_MISS)) status = {host_call};")
    return braced("", [*lines, "if (status) return status;"])


def _flags(op: HostCall) -> tuple[int, ...]:
    """The last results of an op, which tell that nothing was raised and the types are right."""
    return (0, 0) * isinstance(op.call, CatchingCall) + tuple(map(int, op.verdict))


def _fast_path(node: Node, is_exact: bool) -> Plan | _BuiltinCall | None:
    op = node.op
    if not isinstance(op, PureCall) or op.writes or op.views:
        return None
    results = node.results[: len(node.results) - len(_flags(op))]
    try:
        args = [_argument(each, node.operands) for each in op.call.args]
        kwargs = {key: _argument(each, node.operands) for key, each in op.call.kwargs}
        if getattr(op.call.function, "__self__", None) in (math, cmath) and not kwargs:
            return _builtin_call(op.call.function, args, results)
        planner = Planner(tuple(map(dtype_of, results)), is_exact)
        return planner.plan(op.call.function, *args, **kwargs) if results else None
    except TypeError:
        return None


def _argument(recipe: ObjectRecipe, operands: Sequence[Operand]) -> Any:
    """What a planner is given for an argument."""
    if isinstance(recipe, Literal):
        return recipe.value
    if isinstance(recipe, Slot):
        operand = operands[recipe.index]
        if isinstance(operand.type, Array) and operand.type.is_aligned:
            return operand
        if isinstance(operand.type, Scalar):
            if recipe.dtype is None and operand.type.dtype.name in _OF_PYTHON:
                return Number(operand, is_weak=True)
            if recipe.dtype is not None and recipe.dtype == operand.type.dtype:
                return Number(operand, is_weak=False)
    raise TypeError("only Python can make this argument")


def _builtin_call(function: Any, args: list[Any], results: Sequence[Value]) -> _BuiltinCall | None:
    """To these functions, a NumPy scalar of int64 or float64 is the same as a Python number."""
    operands = [as_number(arg).operand for arg in args]
    kinds = "".join(_OF_PYTHON.get(dtype_of(each).name, "?") for each in (*operands, *results))
    accepted = set("ifc" if function.__self__ is cmath else "if")
    if len(results) != 1 or kinds[-1] == "?" or not accepted.issuperset(kinds[:-1]):
        return None
    return _BuiltinCall(Builtin(function), operands, kinds)
