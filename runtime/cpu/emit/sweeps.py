"""Prints what the support library is told of a sweep: its stages, and their new arrays."""

from __future__ import annotations

from collections.abc import Mapping

from tostatic.program.ir import Value
from tostatic.program.values import array_type, dtype_of
from tostatic.runtime.codegen.names import CNames, pointer_type, product, total
from tostatic.runtime.loops.ir import Kernel, Mode, RowAccess, Stage, Sweep

DRAIN = "TS_DRAIN(call);"

Parameters = Mapping[tuple[str, str], str]  # A kernel's, by C type and the caller's expression.


def reservation(names: CNames, sweep: Sweep, array: Value) -> str:
    rows = names.sizes(array.shape[axis] for axis in array_type(array).order[:1]) or ["1"]
    least = sweep.least_rolling if array in sweep.rolling else 0
    return f"call->reserve(call, {names.bytes(array)}, {rows[0]}, {least})"


def deferred_call(
    names: CNames, sweep: Sweep, kernel: Kernel, name: str, parameters: Parameters, partition: str
) -> str:
    """The expression that queues a stage, whose function has this name."""
    stage = sweep.stages[kernel]
    rolling = {a.array: names.array(a.array) for a in stage.accesses if a.array in sweep.rolling}
    promised = " || ".join(f"{each.buffer}->is_promise" for each in rolling.values()) or "0"
    pointers = {
        array: f"TS_FIELD({name}, {parameters[pointer_type(array), each.data]})"
        for array, each in rolling.items()
    }
    count = names.size(kernel.loop_vars[0].extent) if stage.step else "1"
    rows = f"{names.size(stage.first)}, {stage.step or 1}, {count}"
    given = ", ".join(text for _, text in parameters)
    reduces = any(write.mode is Mode.REDUCE for write in kernel.writes)
    layout = f"({rows}, {stage.grain}, {int(reduces)})"
    fields = [name, f"({given})", promised, partition, str(sweep.least_work(kernel)), layout]
    fields += [_access(names, stage, a, pointers.get(a.array, "-1")) for a in stage.accesses]
    return f"TS_DEFER(call, {', '.join(fields)})"


def _access(names: CNames, stage: Stage, access: RowAccess, pointer: str) -> str:
    """A `ts_access`."""
    array, order = names.array(access.array), array_type(access.array).order
    strides = (array.strides[axis] for axis in order)
    data = total([array.data, *map(product, names.sizes(access.leading), strides)])
    lengths = names.sizes(access.array.shape[axis] for axis in order[len(access.leading) :])
    if access.offsets:
        origin, rows, offsets = "0", lengths.pop(0), names.sizes(access.offsets)
    else:
        origin, rows, offsets = names.size(stage.first), "1", ["0", "0"]
    row_bytes = product(*lengths, str(dtype_of(access.array).itemsize))
    fields = [data, origin, rows, row_bytes, *offsets, pointer, str(int(access.writes))]
    return f"{{{', '.join(fields)}}}"
