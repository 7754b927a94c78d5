"""The list ops in C. They are inline, because a gradient's tape may be made of lists."""

from __future__ import annotations

from tostatic.program.ir import Node
from tostatic.program.ops import ListAppend, ListGet, ListPop, ListSet, NewList
from tostatic.program.ops.lists import ListCopy, ListMove, item_type
from tostatic.program.types import Array
from tostatic.runtime.codegen.names import CNames
from .abi import to_slots, width


def list_lines(names: CNames, node: Node, slots: str) -> list[str]:
    """Run a list op, and leave its result, if it has one, in a C array named `slots`."""
    op, operands = node.op, node.operands
    type_ = item_type(node.results[0] if isinstance(op, NewList) else operands[0])
    size, holds_arrays = width(type_), isinstance(type_, Array)
    if isinstance(op, NewList):
        return [
            f"ts_slot {slots}[] = {{{{.p = call->new_list(call, {size}, {int(holds_arrays)})}}}};",
            f"if (!{slots}[0].p) return TS_NO_MEMORY;",
        ]
    items = names.scalar(operands[0])
    if isinstance(op, ListMove):
        return _move_lines(items, size, holds_arrays, *map(names.scalar, operands[1:]))
    if isinstance(op, ListCopy):
        return _copy_lines(items, size, op.step, *map(names.scalar, operands[1:]))
    index = f"{items}->length++" if isinstance(op, ListAppend) else names.scalar(operands[1])
    lines = [f"ts_slot *{slots} = {items}->items + {index} * {size};"]
    if isinstance(op, ListAppend):
        full = f"TS_UNLIKELY({items}->length == {items}->capacity)"
        lines.insert(0, f"if ({full} && !call->grow(call, {items}, 0)) return TS_NO_MEMORY;")
    if holds_arrays and isinstance(op, ListAppend | ListSet):
        lines.append(f"{names.array(operands[-1]).buffer}->references++;")
    if holds_arrays and isinstance(op, ListGet):
        lines.append(f"((ts_buffer *){slots}[TS_BUFFER].p)->references++;")
    if holds_arrays and isinstance(op, ListSet | ListPop):
        lines.append(f"call->release(call, {slots}[TS_BUFFER].p);")
    if isinstance(op, ListAppend | ListSet):
        stored = enumerate(to_slots(names, operands[-1], type_))
        lines += [f"{slots}[{k}].{member} = {text};" for k, (member, text) in stored]
    if isinstance(op, ListPop):
        lines.append(f"ts_list_remove({items}, {index}, {size});")
    return lines


def _copy_lines(items: str, size: int, step: int, source: str, *positions: str) -> list[str]:
    to, start, count = positions
    slot = f"to[k * {size} + j] = from[k * {step * size} + j];"
    strided = [
        "#pragma omp simd",
        f"for (int64_t k = 0; k < count; k++) for (int j = 0; j < {size}; j++) {slot}",
    ]
    packed = [f"__builtin_memcpy(to, from, count * {size} * sizeof *to);"]
    return [
        f"if ({count} > 0) {{",
        f"int64_t count = {count}, end = {to} + count;",
        f"if (end > {items}->capacity && !call->grow(call, {items}, end)) return TS_NO_MEMORY;",
        f"int64_t *to = (int64_t *)({items}->items + (end - count) * {size});",
        f"int64_t *from = (int64_t *)({source}->items + ({start}) * {size});",
        *(packed if step == 1 else strided),
        f"{items}->length = ts_max({items}->length, end);",
        "}",
    ]


def _move_lines(items: str, size: int, holds_arrays: bool, *positions: str) -> list[str]:
    """Only the items at the two ends, where the stretches do not overlap, change their counts."""
    to, start, count = positions
    counting = [
        "int64_t by = to > from ? to - from : from - to;",
        "int64_t ends = by < count ? by : count, far = count - ends;",
        f"ts_slot *gained = {items}->items + (from + (to > from ? 0 : far)) * {size} + TS_BUFFER;",
        f"ts_slot *lost = {items}->items + (to + (to > from ? far : 0)) * {size} + TS_BUFFER;",
        f"for (int64_t k = 0; k < ends; k++) ((ts_buffer *)gained[k * {size}].p)->references++;",
        f"for (int64_t k = 0; k < ends; k++) call->release(call, lost[k * {size}].p);",
    ]
    places = f"{items}->items + to * {size}, {items}->items + from * {size}"
    return [
        f"if ({count} > 0) {{",
        f"int64_t to = {to}, from = {start}, count = {count};",
        *(counting if holds_arrays else ()),
        f"__builtin_memmove({places}, count * {size} * sizeof(ts_slot));",
        "}",
    ]
