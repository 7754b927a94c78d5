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
from tostatic.program.values import array_type, dtype_of, is_array
from tostatic.runtime.codegen.names import CNames
from tostatic.runtime.codegen.syntax import braced, declare
from ..routines import Builtin, RoutineTable
from .abi import first_slot, slot_array
from .inner_loops import ApplicationEmitter, Axes, Plan
from .library_plans import Planner
from .plan_arguments import OF_PYTHON, argument, as_number


class _BuiltinCall(NamedTuple):
    """A function such as those of `math`, on numbers, which is called with no Python frame."""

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
        stated = [[None if at is None else node.operands[at] for at in s] for s in node.op.shapes]
        lines += ApplicationEmitter(names, path, results, slots).lines(routines, stated)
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
        args = [argument(each, node.operands) for each in op.call.args]
        kwargs = {key: argument(each, node.operands) for key, each in op.call.kwargs}
        if _is_builtin(op.call.function, args) and not kwargs:
            return _builtin_call(op.call.function, args, results)
        if not results:
            return None
        if is_exact and not all(array_type(each).certain for each in results if is_array(each)):
            return None  # Only NumPy can tell how to lay it out.
        planner = Planner(tuple(map(dtype_of, results)), is_exact)
        plan = planner.plan(op.call.function, *args, **kwargs)
        Axes(plan, results)  # It refuses ranks that do not fit, as a damaged file may have.
        return plan
    except TypeError:
        return None


def _is_builtin(function: object, args: list[Any]) -> bool:
    """To `math` and `cmath`, a NumPy scalar of int64 or float64 is the same as a Python number."""
    if function is round or function is pow:
        return all(as_number(arg).is_weak for arg in args)
    return any(getattr(function, "__self__", None) is module for module in (math, cmath))


def _builtin_call(function: Any, args: list[Any], results: Sequence[Value]) -> _BuiltinCall | None:
    operands = [as_number(arg).operand for arg in args]
    kinds = "".join(OF_PYTHON.get(dtype_of(each).name, "?") for each in (*operands, *results))
    accepted = set("ifc" if function.__self__ is cmath else "if")
    if len(results) != 1 or is_array(results[0]):
        return None
    if kinds[-1] == "?" or not accepted.issuperset(kinds[:-1]):
        return None
    return _BuiltinCall(Builtin(function), operands, kinds)
