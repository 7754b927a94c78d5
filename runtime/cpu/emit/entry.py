"""Prints a program's entry function: control flow, reference counts, and calls to the host."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from tostatic.program import ops
from tostatic.program.ir import Node, Operand, Value
from tostatic.program.types import Array, ListOf
from tostatic.program.values import TRUE, array_type, dtype_of, is_array
from tostatic.program.views import base_of
from tostatic.runtime.codegen.names import NO_BUFFER, CNames, Descriptor, pointer_type
from tostatic.runtime.codegen.scalars import element_type
from tostatic.runtime.codegen.syntax import braced, counting, declare
from tostatic.runtime.loops import Action, Block, Kernel, LoopProgram, Step
from tostatic.runtime.loops.ir import ParallelLoop, Sweep
from ..routines import RoutineTable
from .abi import CVariable, first_slot, name_variables, parts, slot_array, unpack, width
from .draws import with_fast_path
from .kernels import KernelEmitter
from .library_calls import LibraryCallEmitter
from .lists import list_lines
from .polling import ScalarLoop, inline_work, rereads_of, tick
from .sweeps import DRAIN, reservation

_STACK_ARRAY, _STACK_TOTAL = 1 << 10, 1 << 16  # In bytes.
_NAME = re.compile(r"\w+")
_SMALL_STORE = 3  # The slots for operands in a `ts_small_store`.

Marker = Callable[[Step], list[str]]  # It gives lines to put before a step, as for a profile.
Phis = Mapping[Value, Sequence[CVariable]]  # The C variables of each phi of a branch or a loop.


def _unless_it_fails(call: str) -> str:
    return f"{{ ts_status status = {call}; if (status) return status; }}"


def _has_buffer(operand: Operand) -> bool:
    return isinstance(operand.type, Array | ListOf)


def _is_small_store(node: Node) -> bool:
    """Such a store needs no call, so a loop over global variables runs at nearly full speed."""
    has_room = sum(width(operand.type) for operand in node.operands) <= _SMALL_STORE
    return has_room and not any(map(_has_buffer, node.operands))


class EntryEmitter:
    """Every array and list holds one reference, from its definition to its last use.

    A view holds none, and counts as a use of its base. An exit releases nothing, because the call's
    heap frees whatever is left.
    """

    def __init__(self, loops: LoopProgram, mark: Marker) -> None:
        self.loops, self.mark, self.names = loops, mark, CNames()
        self.routines = RoutineTable()
        self.kernels = KernelEmitter(loops.schedules, self.names, self.routines)
        self.library = LibraryCallEmitter(self.names, self.routines, loops.program.exact)
        self.sites: list[Node] = []  # By number. The number of the return is the one after.
        self.escaping = {*self._escaping(loops.entry), *self._escaping(loops.body)}
        stores = (n.op for n in loops.program.walk() if isinstance(n.op, ops.StoreExternal))
        self.store_slots = {slot: k for k, slot in enumerate(sorted({op.slot for op in stores}))}
        self.stack_bytes = 0
        self.waiting: set[Block] = set()  # The blocks that begin by draining a sweep.
        self.outlined: list[list[str]] = []  # The function for the body of each parallel loop.

    def _escaping(self, block: Block) -> Iterable[Operand]:
        """The arrays that escape to something other than a kernel, and so need a buffer."""
        yield from map(base_of, block.region.results)
        for stage in (kernel for sweep in block.sweeps for kernel in sweep.stages):
            yield from (base_of(array) for array, _ in stage.accesses)  # It may run much later.
        for step in block.steps:
            if isinstance(step, Action):
                yield from map(base_of, step.node.operands)
                for inner in step.blocks:
                    yield from self._escaping(inner)

    def text(self) -> str:
        loops = self.loops
        lines = unpack(self.names, loops.program.inputs, "inputs")
        lines += self.steps(loops.entry, [], self._used_in(loops.body))
        lines += self.steps(loops.body, [], loops.graph.live_out(loops.body))
        lines.append(f"return {self.call_host(len(self.sites), loops.body.region.results)};")
        clocks = [declare("int64_t", f"untimed{k}", "0") for k in range(len(self.outlined))]
        entry = braced("ts_status ts_program(ts_call *call, const ts_slot *inputs)", clocks + lines)
        return "\n\n".join([*self.library.functions(), *map("\n".join, [*self.outlined, entry])])

    def _used_in(self, block: Block) -> frozenset[Value]:
        graph = self.loops.graph
        return graph.live_out(block).union(*(graph.of(step).uses for step in block.steps))

    def buffer(self, operand: Operand) -> str:
        return self.names.array(operand).buffer if is_array(operand) else self.names.scalar(operand)

    def retain(self, operands: Iterable[Operand]) -> list[str]:
        return [f"{self.buffer(o)}->references++;" for o in operands if _has_buffer(o)]

    def release(self, values: Iterable[Value]) -> list[str]:
        return [f"call->release(call, {self.buffer(value)});" for value in values]

    def steps(self, block: Block, owned: list[Value], live_out: frozenset[Value]) -> list[str]:
        """Emit a block. `owned` tracks the references held, and ends with those in `live_out`."""
        last = self.loops.graph.last_uses(block, live_out)

        def expired(position: int, still_used: frozenset[Value] = frozenset()) -> list[Value]:
            found = [v for v in owned if last.get(v, -1) <= position and v not in still_used]
            for value in found:
                owned.remove(value)
            return found

        lines = [DRAIN] * (block in self.waiting) + self.release(expired(-1))
        self.waiting.update(arm for sweep in block.sweeps for arm in sweep.waiting)
        drains, totals = block.drained_after(), []
        for position, step in enumerate(block.steps):
            held, uses = len(owned), self.loops.graph.of(step).uses
            sweep = block.sweep_of(step)
            lines += self.mark(step) + self.allocate(uses & block.fresh, owned, sweep)
            if isinstance(step, Kernel) and sweep:
                queued, results = self.kernels.called(step, sweep)
                lines += queued
                totals += results
            elif isinstance(step, Kernel) and step.clears in owned[held:]:
                new = f"{self.buffer(owned[held])}, {self.names.bytes(owned[held])}"
                lines += braced(f"if (!call->clear_lazily({new}))", self.kernels.run(step))
            elif isinstance(step, Kernel):
                lines += self.kernels.run(step)
            elif isinstance(step.node.op, ops.Loop):
                lines += self.emit_loop(step, expired(position, self._used_in(step.blocks[0])))
            else:
                lines += self.action(step)
            owned += filter(_has_buffer, step.node.results) if isinstance(step, Action) else ()
            lines += self.release(expired(position))
            if step in drains:
                lines += [DRAIN, *totals]
                totals = []
        return lines + self.allocate(live_out & block.fresh, owned)

    def allocate(
        self, arrays: Iterable[Value], owned: list[Value], sweep: Sweep | None = None
    ) -> list[str]:
        lines = []
        new = [array for array in arrays if array not in self.names.arrays]
        for array in sorted(new, key=lambda a: a.serial):
            name, dtype = self.names.fresh("a"), dtype_of(array)
            strides = self.names.dense_strides(array)
            if count := self._count_on_stack(array):
                lines.append(declare(element_type(dtype), f"{name}[{count}]"))
                self.names.arrays[array] = Descriptor(NO_BUFFER, name, "0", strides)
                continue
            self.names.arrays[array] = Descriptor(f"{name}_buffer", name, "0", strides)
            made, failure = f"call->allocate(call, {self.names.bytes(array)})", "TS_NO_MEMORY"
            if sweep:
                made, failure = reservation(self.names, sweep, array), "call->failure"
            lines += [
                declare("ts_buffer *", f"{name}_buffer", made),
                f"if (TS_UNLIKELY(!{name}_buffer)) return {failure};",
                declare(pointer_type(array), name, f"TS_MEMORY({name}_buffer)"),
            ]
            owned.append(array)
        return lines

    def _count_on_stack(self, array: Value) -> int:
        count = math.prod(length.known or 0 for length in array.shape)
        size = count * dtype_of(array).itemsize
        if array in self.escaping or size > min(_STACK_ARRAY, _STACK_TOTAL - self.stack_bytes):
            return 0
        self.stack_bytes += size
        return count

    def call_host(self, site: int, operands: Sequence[Operand], results: str = "0") -> str:
        return f"call->call_host(call, {site}, {slot_array(self.names, operands)}, {results})"

    def site(self, node: Node) -> int:
        self.sites.append(node)
        return len(self.sites) - 1

    def action(self, action: Action) -> list[str]:
        node, op = action.node, action.node.op
        if isinstance(op, ops.If):
            return self.branch(action)
        if isinstance(op, ops.Check | ops.EntryGuard):
            fails = f"if (TS_UNLIKELY(!{self.names.scalar(node.test)}))"
            if isinstance(op, ops.EntryGuard):
                return [f"{fails} return TS_MISS;"]
            return [f"{fails} return {self.call_host(self.site(node), node.operands[1:])};"]
        if isinstance(op, ops.StoreExternal) and _is_small_store(node):
            operands = slot_array(self.names, node.operands).removeprefix("(ts_slot[])")
            store = f"(ts_small_store){{{self.site(node) + 1}, {operands}}}"
            return [f"call->small_stores[{self.store_slots[op.slot]}] = {store};"]
        slots = self.names.fresh("s")
        if isinstance(op, ops.Latest):
            latest = f"call->inputs[{first_slot(self.loops.program.inputs, op.position)}]"
            return [f"ts_slot {slots}[] = {{{latest}}};", *unpack(self.names, node.results, slots)]
        if isinstance(op, ops.HostCall | ops.StoreExternal):
            count = sum(width(result.type) for result in node.results)
            lines, site = [f"ts_slot {slots}[{count}];"] if count else [], self.site(node)
            if by_pointer := self.library.lines(node, site, slots):
                lines += by_pointer
            else:
                call = self.call_host(site, node.operands, slots if count else "0")
                lines += with_fast_path(self.names, node, slots, _unless_it_fails(call))
        elif isinstance(op, ops.ListLength):
            ((length,),) = name_variables(self.names, node.results)
            items = self.names.scalar(node.operands[0])
            return [declare(length.c_type, length.name, f"{items}->length")]
        elif isinstance(op, ops.Reshape):
            lines = self.reshape(node, op, slots)
        else:
            lines = list_lines(self.names, node, slots)
        return lines + unpack(self.names, node.results, slots)

    def reshape(self, node: Node, op: ops.Reshape, slots: str) -> list[str]:
        base, *shape = node.operands
        given = [self.names.fresh(""), *self.names.sizes(shape)]
        arguments = [slot_array(self.names, [base]), array_type(base).ndim, slots, len(shape)]
        arguments += [dtype_of(base).itemsize, int(op.ravel)]
        return [
            f"ts_slot {slots}[{width(node.results[0].type)}];",
            *(f"{slots}[TS_TAG + {k}].i = {text};" for k, text in enumerate(given)),
            f"if (!call->reshape(call, {', '.join(map(str, arguments))})) return TS_NO_MEMORY;",
        ]

    def move_to(self, sources: Sequence[Operand], targets: Phis, owned: list[Value]) -> list[str]:
        """The parallel move at a control-flow edge. It drops the `owned` references that stay."""
        dropped, retained = list(owned), []
        for source in sources:
            held = base_of(source)
            if isinstance(held, Value) and held in dropped:
                dropped.remove(held)  # Its reference moves.
            else:
                retained.append(source)
        moves = [
            (variable, text)
            for source, (phi, variables) in zip(sources, targets.items(), strict=True)
            for texts in [parts(self.names, source, phi.type)]
            for variable in variables
            if (text := texts[variable.slot]) != variable.name
        ]
        written: set[str] = set()
        saves, stores = [], []
        for variable, text in moves:
            saved = text
            if not written.isdisjoint(_NAME.findall(text)):  # It reads what a store overwrites.
                saves.append(declare(variable.c_type, saved := self.names.fresh("t"), text))
            stores.append(f"{variable.name} = {saved};")
            written.add(variable.name)
        return [*self.retain(retained), *self.release(dropped), *saves, *stores]

    def declare_phis(self, values: Sequence[Value]) -> tuple[Phis, list[str]]:
        targets = name_variables(self.names, values)
        lines = [declare(ctype, name) for each in targets for ctype, name, _ in each]
        return dict(zip(values, targets, strict=True)), lines

    def branch(self, action: Action) -> list[str]:
        targets, lines = self.declare_phis(action.node.results)
        heads = (f"if ({self.names.scalar(action.node.test)})", "else")
        for head, block in zip(heads, action.blocks, strict=True):
            owned: list[Value] = []
            body = self.steps(block, owned, self.loops.graph.live_out(block))
            body += self.move_to(block.region.results, targets, owned)
            lines += braced(head, body) if body or head != "else" else []
        return lines

    def emit_loop(self, action: Action, expiring: list[Value]) -> list[str]:
        """Emit a loop. The references in `expiring` are not needed once it has begun."""
        if action.parallel:
            return self.parallel_for(action, action.parallel) + self.release(expiring)
        node, (block,) = action.node, action.blocks
        index, carried, proceeds = node.body.index, node.body.carried, node.body.proceeds
        targets, lines = self.declare_phis(carried)
        lines += self.move_to(node.initial, targets, expiring)
        name = self.names.scalars[index] = self.names.fresh("i")
        owned = list(filter(_has_buffer, carried))
        rereads = rereads_of(block) if block.is_scalar else []
        after_poll = [line for step in rereads for line in self.action(step)]
        rest = replace(block, steps=[step for step in block.steps if step not in rereads])
        body = self.steps(rest, owned, self.loops.graph.live_out(block))
        if proceeds != TRUE:
            body.append(declare("bool", f"{name}_goes_on", self.names.scalar(proceeds)))
        body += self.move_to(node.body.updates, targets, owned)
        start, end = "0", self.names.size(node.count)
        if action.lanes:
            variables = [variable for each in targets.values() for variable in each]
            in_lanes, start = self.kernels.run_lanes(action.lanes, start, end, variables)
            lines += in_lanes
        scalar = ScalarLoop(block, name, node.count, end) if block.is_scalar else None
        if proceeds != TRUE:
            leaving = [*(scalar.counted(name) if scalar else []), f"goto {name}_end;"]
            body += braced(f"if (!{name}_goes_on)", leaving)
        for result, param in zip(node.results, carried, strict=True):
            self.rename(result, param)
        if scalar:
            lines += scalar.around(start, body, after_poll)
        else:
            lines += braced(counting(name, start, end), [tick(inline_work(block)), *body])
        return lines if proceeds == TRUE else [*lines, f"{name}_end:;"]

    def parallel_for(self, action: Action, loop: ParallelLoop) -> list[str]:
        """Hand a loop to the support library, with a function that runs any range of its chunks."""
        names, number, grain = self.names, len(self.outlined), loop.grain
        captured = slot_array(names, loop.captured)
        with names.set_aside():
            self.outlined.append(self._outline(action, loop, f"loop_body{number}"))
        spans = [f"{{{names.array(a).data}, {names.bytes(a)}}}" for a in loop.saved]
        count = f"ts_max({names.size(action.node.count)}, 0)"
        count = count if grain == 1 else f"({count} + {grain - 1}ull) / {grain}"
        saved = f"(ts_span[]){{{', '.join(spans)}}}" if spans else "0"
        fields = [f"loop_body{number}", captured, count, saved, len(spans), int(loop.can_rerun)]
        fields += [1] if loop.fuses else []
        description = f"&(ts_loop){{{', '.join(map(str, fields))}}}"
        return [_unless_it_fails(f"call->parallel_for(call, {description}, &untimed{number})")]

    def _outline(self, action: Action, loop: ParallelLoop, name: str) -> list[str]:
        """A worker counts no references to what it captures, as other threads use that too."""
        (block,), count, grain = action.blocks, action.node.count, loop.grain
        lines = unpack(self.names, loop.captured, "captured")
        for array in filter(is_array, loop.captured):
            lines.append(f"if (call->is_worker) {self.names.arrays[array].buffer} = {NO_BUFFER};")
        index = self.names.scalars[block.region.index] = self.names.fresh("i")
        body = self.steps(block, [], frozenset())
        start, stop = "start", "stop"
        if action.lanes:  # They take all the chunks at once.
            stop = f"ts_min({self.names.size(count)}, stop * {grain})"
            in_lanes, start = self.kernels.run_lanes(action.lanes, f"start * {grain}", stop)
            lines, grain = lines + in_lanes, 1
        elif grain > 1:
            end = f"ts_min({self.names.size(count)}, (chunk + 1) * {grain})"
            body = braced(counting(index, f"chunk * {grain}", "end"), body)
            body, index = [declare("int64_t", "end", end), *body], "chunk"
        lines += braced(counting(index, start, stop), [tick(grain * inline_work(block)), *body])
        parameters = "ts_call *call, const ts_slot *captured, int64_t start, int64_t stop"
        return braced(f"static ts_status {name}({parameters})", [*lines, "return TS_DONE;"])

    def rename(self, result: Value, param: Value) -> None:
        """After a loop, its results are in the variables of its parameters."""
        if is_array(result):
            self.names.arrays[result] = self.names.array(param)
        else:
            self.names.scalars[result] = self.names.scalars[param]
        for axis, length in result.binds:
            self.names.scalars[length] = self.names.size(param.shape[axis])
