"""Prints the fast path of a random draw. Whatever that does not cover, the host call does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tostatic.program.ir import Affine, Node, Operand
from tostatic.program.ops.host import Draw
from tostatic.program.recipes import Literal, ObjectRecipe, Slot, call_method
from tostatic.program.types import FLOAT, INT, Scalar
from tostatic.program.values import constant, dtype_of, is_array
from tostatic.runtime.codegen.names import CNames
from tostatic.runtime.codegen.scalars import c_type
from tostatic.runtime.codegen.syntax import braced, counting, declare
from ..compiler import NUMPYS_DRAWS
from . import distributions
from .abi import width
from .distributions import Distribution

_FAMILIES = {
    "Generator": ("TS_GENERATOR", distributions.GENERATOR),
    "RandomState": ("TS_RANDOM_STATE", distributions.RANDOM_STATE),
    "Random": ("TS_PYTHON_RANDOM", distributions.PYTHON_RANDOM),
}
_MOST_BYTES = 1 << 16  # NumPy fills a larger array as fast, and lets other threads run meanwhile.
_WORK = 8  # Of one draw; see `polling`.


class _Parameter(NamedTuple):
    name: str
    type: Scalar  # As the distribution takes it.
    given: Operand | None


class _FastPath(NamedTuple):
    family: str
    generator: Operand
    distribution: Distribution
    parameters: list[_Parameter]


def is_native_draw(node: Node) -> bool:
    return _fast_path(node) is not None


def with_fast_path(names: CNames, node: Node, slots: str, host_call: str) -> list[str]:
    """Lines that put a node's results into `slots`, as the statement `host_call` would."""
    if not (path := _fast_path(node)):
        return [host_call]
    borrowed = f"ts_borrow(call, {names.scalar(path.generator)}, {path.family})"
    lines, tests = [declare("ts_generator *", "g", borrowed)], ["g", path.distribution.domain]
    for name, type_, given in path.parameters:
        assert given is not None
        lines.append(declare(c_type(type_.dtype), name, names.scalar(given)))
        if given.type != type_:
            tests.append(f"ts_is_small({names.scalar(given)})")

    result, *others = node.results
    assignment = f"{'i' if dtype_of(result) == INT.dtype else 'f'} = {path.distribution.value}"
    drawn = [f"{slots}[0].{assignment};"]
    if is_array(result):
        sizes = [*names.sizes(result.shape), names.bytes(result)]
        tests += [f"(uint64_t)({each}) <= {_MOST_BYTES}" for each in sizes]
        drawn = _filled(names, result, slots, assignment)
    # Within a `try`, further results tell that nothing was raised.
    drawn += [f"{slots}[{width(result.type) + k}].i = 0;" for k in range(len(others))]
    lines.append(f"if (TS_UNLIKELY(!({' && '.join(tests)}))) {host_call}")
    return braced("", [*lines, *braced("else", drawn)])


def _fast_path(node: Node) -> _FastPath | None:
    op = node.op
    if not (NUMPYS_DRAWS and isinstance(op, Draw) and op.call.function is call_method):
        return None
    family, table = _FAMILIES[op.family]
    if not (found := _match(op, table, node.operands)):
        return None
    distribution, parameters = found
    if any(getattr(each.given, "type", None) not in (INT, each.type) for each in parameters):
        return None  # It is an array; or Python would compute in another precision.
    if dtype_of(node.results[0]) not in (INT.dtype, FLOAT.dtype) or None in op.shapes[0]:
        return None
    generator = next(part for part in op.call.args[0].walk() if isinstance(part, Slot))
    return _FastPath(family, node.operands[generator.index], distribution, parameters)


def _match(
    op: Draw, table: Sequence[Distribution], operands: Sequence[Operand]
) -> tuple[Distribution, list[_Parameter]] | None:
    """The first row that takes these arguments. The result's shape tells the size."""
    _, method, *args = op.call.args
    name = getattr(method, "value", None)
    args = [] if name in ("rand", "randn") else args  # They take only lengths.
    sized = [] if op.family == "Random" else ["size"]
    for distribution in (each for each in table if name in each.names.split()):
        declared = [each.partition("=") for each in distribution.parameters.split()]
        types = {n.removesuffix(":int"): INT if ":" in n else FLOAT for n, _, _ in declared}
        given = {n: Literal(float(default)) for n, _, default in declared if default}
        bound = given | dict(zip([*types, *sized], args)) | dict(op.call.kwargs)
        if len(args) <= len(types) + len(sized) and bound.keys() - sized == types.keys():
            found = (_Parameter(n, each, _operand(bound[n], operands)) for n, each in types.items())
            return distribution, [*found]
    return None


def _operand(argument: ObjectRecipe, operands: Sequence[Operand]) -> Operand | None:
    """The operand that has the argument's value and its precision, if there is one."""
    if isinstance(argument, Slot):
        operand = operands[argument.index]
        return operand if argument.dtype is None or Scalar(argument.dtype) == operand.type else None
    value = argument.value if isinstance(argument, Literal) else None
    if type(value) is int and abs(value) < 2**63:
        return Affine(value)
    return constant(value, FLOAT.dtype) if isinstance(value, float) else None


def _filled(names: CNames, array: Operand, slots: str, assignment: str) -> list[str]:
    """Make a new array, whose elements are as large as slots, and describe it in `slots`."""
    described = ["0", *names.sizes(array.shape), *names.dense_strides(array)]
    return [
        declare("int64_t", "count", f"{names.bytes(array)} / sizeof(ts_slot)"),
        declare("ts_buffer *", "buffer", "call->allocate(call, count * sizeof(ts_slot))"),
        "if (TS_UNLIKELY(!buffer)) return TS_NO_MEMORY;",
        declare("ts_slot *", "items", "TS_MEMORY(buffer)"),
        f"{counting('k', '0', 'count')} items[k].{assignment};",
        f"call->ticks -= count * {_WORK};",
        f"{slots}[TS_BUFFER].p = buffer, {slots}[TS_DATA].p = items;",
        *(f"{slots}[TS_TAG + {k}].i = {text};" for k, text in enumerate(described)),
    ]
