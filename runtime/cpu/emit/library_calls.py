"""Prints the fast path of a pure host call: the library's own C routine, called by pointer.

Whatever the fast path doubts, such as sizes that do not fit or a singular matrix, it leaves to the
host call. So every error is the library's own.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tostatic.program.catching import CatchingCall
from tostatic.program.ir import Node, Operand, Region, Spec, Value, define
from tostatic.program.ops import HostCall, PureCall
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.recipes import Slot
from tostatic.program.values import array_type, as_operand, dtype_of, is_array
from tostatic.runtime.codegen.names import CNames
from tostatic.runtime.codegen.syntax import braced, declare
from ..routines import Builtin, RoutineTable
from .abi import first_slot, slot_array, unpack
from .inner_loops import ApplicationEmitter, Axes, Plan
from .library_plans import Planner
from .plan_arguments import OF_PYTHON, argument, as_number

_SHARED_HEAD = (
    "static __attribute__((noinline)) ts_status"
    " @(ts_call *call, int site, const ts_slot *operands, ts_slot *results)"
)


class _BuiltinCall(NamedTuple):
    """A function such as those of `math`, on numbers, which is called with no Python frame."""

    function: Builtin
    operands: list[Operand]
    kinds: str  # Of the operands, and then of the result.


def has_fast_path(node: Node) -> bool:
    return _fast_path(node, is_exact=False) is not None


class LibraryCallEmitter:
    """The fast paths of one program. Those on arrays are long, so like calls share a function."""

    def __init__(self, names: CNames, routines: RoutineTable, is_exact: bool) -> None:
        self.names, self.routines, self.is_exact = names, routines, is_exact
        self._functions: dict[str, str] = {}  # By their texts, with @ for the name.
        self._known: dict[Hashable, str | None] = {}

    def functions(self) -> list[str]:
        return [text.replace("@", name) for text, name in self._functions.items()]

    def lines(self, node: Node, site: int, slots: str) -> list[str] | None:
        """Lines that put a node's results into `slots`, as the host call at `site` would."""
        if not isinstance(node.op, PureCall):
            return None
        operands = slot_array(self.names, node.operands)
        if not any(map(is_array, node.operands)):
            host_call = f"call->call_host(call, {site}, {operands}, {slots})"
            lines = _status_of(self.names, self.routines, node, slots, host_call, self.is_exact)
        elif name := self._function_for(node, node.op):
            lines = [declare("ts_status", "status", f"{name}(call, {site}, {operands}, {slots})")]
        else:
            return None
        return lines and braced("", [*lines, "if (status) return status;"])

    def _function_for(self, node: Node, op: PureCall) -> str | None:
        """Like `_function`, but quick for a repeated call whose arguments are all operands."""
        call = op.call
        if call.kwargs or not all(isinstance(each, Slot) for each in call.args):
            return self._function(node)
        types = tuple(each.type for each in (*node.operands, *node.results))
        effects = op.writes, op.views, op.traps
        key = id(call.function), call.args, types, op.shapes, effects, _flags(op)
        if key not in self._known:
            self._known[key] = self._function(node)
        return self._known[key]

    def _function(self, node: Node) -> str | None:
        """The function for this call on any operands that have the same types."""
        names, specs = CNames(), [Spec(o.type, (None,) * len(o.shape)) for o in node.operands]
        params = define(specs, Region())
        lines = unpack(names, params, "operands")
        general = replace(node, operands=tuple(map(as_operand, params)))
        host_call = "call->call_host(call, site, operands, results)"
        body = _status_of(names, self.routines, general, "results", host_call, self.is_exact)
        if body is None:
            return None
        text = "\n".join(braced(_SHARED_HEAD, [*lines, *body, "return status;"]))
        return self._functions.setdefault(text, f"library_call{len(self._functions)}")


def _status_of(
    names: CNames, routines: RoutineTable, node: Node, slots: str, host_call: str, is_exact: bool
) -> list[str] | None:
    """Lines that try the fast path, and then the expression `host_call`. They set `status`."""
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
    return [*lines, f"if (TS_UNLIKELY(status == TS_MISS)) status = {host_call};"]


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
        if not results or (op.traps and _reports_errors(op.call.function)):
            return None
        if is_exact and not all(array_type(each).certain for each in results if is_array(each)):
            return None  # Only NumPy can tell how to lay it out.
        planner = Planner(tuple(map(dtype_of, results)), is_exact)
        plan = planner.plan(op.call.function, *args, **kwargs)
        Axes(plan, results)  # It refuses ranks that do not fit, as a damaged file may have.
        return plan
    except TypeError:
        return None


def _reports_errors(function: object) -> bool:
    """Whether it is NumPy's, and so looks at the floating-point flags, as no fast path does."""
    if isinstance(function, np.ufunc):
        return getattr(np, function.__name__, None) is function
    return not getattr(function, "__module__", "").startswith("scipy")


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
