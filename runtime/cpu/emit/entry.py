"""Writes a program's entry function: control flow, buffers, and the sites where it leaves."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from tostatic.program.ir import Node, Program
from tostatic.program.ops import Check, Guard, HostCall, If, Latest, Loop, Reshape, StoreExternal
from tostatic.program.types import Array, ListOf
from tostatic.program.values import TRUE, Operand, Value, array_type, as_affine, dtype_of, is_array
from tostatic.program.views import base_of
from tostatic.runtime.codegen.names import NO_BUFFER, CNames, Descriptor, pointer_type
from tostatic.runtime.codegen.scalars import element_type
from tostatic.runtime.codegen.syntax import braced, counting, declare
from tostatic.runtime.loops import Action, Block, Kernel, LoopProgram, Step
from tostatic.runtime.loops.loop_info import LoopInfo
from tostatic.runtime.loops.transforms.parallelise import (
    GRAIN,
    can_rerun,
    is_scalar,
    saved_arrays,
    unshared_because,
)
from .abi import Variable, from_words, name_variables, parts, width, word_array
from .kernels import Kernels
from .lists import list_lines
from .polling import ScalarLoop, rereads_of, tick, work_in_place
from .source import Source

_STACK_ARRAY, _STACK_TOTAL = 1 << 10, 1 << 16  # In bytes.


def write_program(plan: LoopProgram, mark: Callable[[Step], list[str]] = lambda step: []) -> Source:
    """`mark` gives lines to put before a step."""
    return _Entry(plan, mark).source()


def first_word(program: Program, position: int) -> int:
    """Where the input at `position` begins among the words of all inputs."""
    return sum(width(value.type) for value in program.inputs[:position])


def _unless_it_fails(call: str) -> str:
    return f"{{ ts_status status = {call}; if (status) return status; }}"


def _has_buffer(operand: Operand) -> bool:
    return isinstance(operand.type, Array | ListOf)


class _Entry:
    """Every array and list holds one reference, from its definition to its last use.

    A view holds none, and counts as a use of its owner. An exit needs no cleaning up.
    """

    def __init__(self, plan: LoopProgram, mark: Callable[[Step], list[str]]) -> None:
        self.plan, self.mark, self.layout = plan, mark, CNames()
        self.kernels = Kernels(self.layout)
        self.sites: list[Node] = []
        self.handed_on = {*self._handed_on(plan.entry), *self._handed_on(plan.body)}
        self.stack_bytes = 0
        self.shared: list[list[str]] = []  # The function for the passes of each shared loop.
        self.is_sharing = False

    def _handed_on(self, block: Block) -> Iterable[Operand]:
        """The arrays that need a buffer, because something other than a kernel is given them."""
        yield from map(base_of, block.region.results)
        for step in block.steps:
            if isinstance(step, Action):
                yield from map(base_of, step.node.operands)
                for inner in step.blocks:
                    yield from self._handed_on(inner)

    def source(self) -> Source:
        plan = self.plan
        lines = self.unpack(plan.program.inputs, "inputs")
        lines += self.steps(plan.entry, [], self._used_in(plan.body))
        lines += self.steps(plan.body, [], plan.order.at_edges(plan.body))
        lines.append(f"return {self.send(len(self.sites), plan.body.region.results)};")
        clocks = [declare("int64_t", f"untimed{k}", "0") for k in range(len(self.shared))]
        entry = braced("ts_status ts_program(ts_call *call, const ts_word *inputs)", clocks + lines)
        text = "\n\n".join(map("\n".join, [*self.shared, entry]))
        return Source(self.kernels.functions(), text, self.sites)

    def _used_in(self, block: Block) -> frozenset[Value]:
        order = self.plan.order
        return order.at_edges(block).union(*(order.of(step).uses for step in block.steps))

    def buffer(self, operand: Operand) -> str:
        return (
            self.layout.array(operand).buffer if is_array(operand) else self.layout.scalar(operand)
        )

    def retain(self, operands: Iterable[Operand]) -> list[str]:
        return [f"{self.buffer(o)}->references++;" for o in operands if _has_buffer(o)]

    def release(self, values: Iterable[Value]) -> list[str]:
        return [f"call->release(call, {self.buffer(value)});" for value in values]

    def steps(self, block: Block, owned: list[Value], kept: frozenset[Value]) -> list[str]:
        """The block's steps. Afterwards `owned` holds the references that are `kept`."""
        uses = [self.plan.order.of(step).uses for step in block.steps]
        last = {value: position for position, used in enumerate([*uses, kept]) for value in used}

        def expired(position: int, still_used: frozenset[Value] = frozenset()) -> list[Value]:
            found = [v for v in owned if last.get(v, -1) <= position and v not in still_used]
            owned[:] = [value for value in owned if value not in found]
            return found

        lines = self.release(expired(-1))
        for position, step in enumerate(block.steps):
            held = len(owned)
            lines += self.mark(step) + self.allocate(uses[position] & block.fresh, owned)
            if isinstance(step, Kernel) and step.clears in owned[held:]:
                lines += braced(
                    f"if (!{self.buffer(owned[held])}->is_zero)", self.kernels.run(step)
                )
            elif isinstance(step, Kernel):
                lines += self.kernels.run(step)
            elif isinstance(step.node.op, Loop):
                lines += self.loop(step, expired(position, self._used_in(step.blocks[0])))
            else:
                lines += self.action(step)
            owned += filter(_has_buffer, step.node.results) if isinstance(step, Action) else ()
            lines += self.release(expired(position))
        return lines + self.allocate(kept & block.fresh, owned)

    def allocate(self, arrays: Iterable[Value], owned: list[Value]) -> list[str]:
        lines = []
        for array in sorted(set(arrays) - self.layout.arrays.keys(), key=lambda a: a.serial):
            name, dtype = self.layout.fresh("a"), dtype_of(array)
            strides = self.layout.dense_strides(array)
            self.layout.arrays[array] = Descriptor(f"{name}_buffer", name, "0", strides)
            if count := self._count_on_stack(array):
                lines.append(declare(element_type(dtype), f"{name}[{count}]"))
                self.layout.arrays[array] = Descriptor(NO_BUFFER, name, "0", strides)
                continue
            size = self.layout.bytes(array)
            lines += [
                declare("ts_buffer *", f"{name}_buffer", f"call->allocate(call, {size})"),
                f"if (TS_UNLIKELY(!{name}_buffer)) return TS_NO_MEMORY;",
                declare(pointer_type(array), name, f"TS_MEMORY({name}_buffer)"),
            ]
            owned.append(array)
        return lines

    def _count_on_stack(self, array: Value) -> int:
        count = math.prod(length.known or 0 for length in array.shape)
        size = count * dtype_of(array).itemsize
        if array in self.handed_on or size > min(_STACK_ARRAY, _STACK_TOTAL - self.stack_bytes):
            return 0
        self.stack_bytes += size
        return count

    def unpack(self, values: Sequence[Value], words: str) -> list[str]:
        lines, start = [], 0
        for value, variables in zip(values, name_variables(self.layout, values), strict=True):
            texts = from_words(value.type, words, start)
            lines += [declare(kind, name, texts[word]) for kind, name, word in variables]
            start += width(value.type)
        return lines

    def send(self, site: int, operands: Sequence[Operand], results: str = "0") -> str:
        return f"call->send(call, {site}, {word_array(self.layout, operands)}, {results})"

    def site(self, node: Node) -> int:
        self.sites.append(node)
        return len(self.sites) - 1

    def action(self, action: Action) -> list[str]:
        node, op = action.node, action.node.op
        if isinstance(op, If):
            return self.branch(action)
        if isinstance(op, Check | Guard):
            fails = f"if (TS_UNLIKELY(!{self.layout.scalar(node.operands[0])}))"
            if isinstance(op, Guard):
                return [f"{fails} return TS_MISS;"]
            return [f"{fails} return {self.send(self.site(node), node.operands[1:])};"]
        words = self.layout.fresh("w")
        if isinstance(op, Latest):
            latest = f"call->inputs[{first_word(self.plan.program, op.position)}]"
            return [f"ts_word {words}[] = {{{latest}}};", *self.unpack(node.results, words)]
        if isinstance(op, HostCall | StoreExternal):
            count = sum(width(result.type) for result in node.results)
            sent = self.send(self.site(node), node.operands, words if count else "0")
            lines = [f"ts_word {words}[{count}];"] if count else []
            lines.append(_unless_it_fails(sent))
        elif isinstance(op, Reshape):
            lines = self.reshape(node, op, words)
        else:
            lines = list_lines(self.layout, node, words)
        return lines + self.unpack(node.results, words)

    def reshape(self, node: Node, op: Reshape, words: str) -> list[str]:
        base, *shape = node.operands
        given = [self.layout.fresh(""), *self.layout.sizes(shape)]
        arguments = [word_array(self.layout, [base]), array_type(base).ndim, words, len(shape)]
        arguments += [dtype_of(base).itemsize, int(op.ravel)]
        return [
            f"ts_word {words}[{width(node.results[0].type)}];",
            *(f"{words}[TS_TAG + {k}].i = {text};" for k, text in enumerate(given)),
            f"if (!call->reshape(call, {', '.join(map(str, arguments))})) return TS_NO_MEMORY;",
        ]

    def leave(
        self,
        sources: Sequence[Operand],
        targets: Sequence[Sequence[Variable]],
        owned: Sequence[Value],
    ) -> list[str]:
        """Give references to `targets` and drop those of `owned`; then assign, all at once."""
        dropped, retained = list(owned), []
        for source in sources:
            held = base_of(source)
            if isinstance(held, Value) and held in dropped:
                dropped.remove(held)  # Its reference moves.
            else:
                retained.append(source)
        moves = [
            (variable, self.layout.fresh("t"), text)
            for source, variables in zip(sources, targets, strict=True)
            for texts in [parts(self.layout, source)]
            for variable in variables
            if (text := texts[variable.word]) != variable.name
        ]
        return [
            *self.retain(retained),
            *self.release(dropped),
            *(declare(variable.c_type, held, text) for variable, held, text in moves),
            *(f"{variable.name} = {held};" for variable, held, _ in moves),
        ]

    def merged(self, values: Sequence[Value]) -> tuple[list[list[Variable]], list[str]]:
        targets = name_variables(self.layout, values)
        return targets, [declare(kind, name) for each in targets for kind, name, _ in each]

    def branch(self, action: Action) -> list[str]:
        targets, lines = self.merged(action.node.results)
        heads = (f"if ({self.layout.scalar(action.node.operands[0])})", "else")
        for head, block in zip(heads, action.blocks, strict=True):
            owned: list[Value] = []
            body = self.steps(block, owned, self.plan.order.at_edges(block))
            body += self.leave(block.region.results, targets, owned)
            lines += braced(head, body) if body or head != "else" else []
        return lines

    def loop(self, action: Action, expiring: Sequence[Value]) -> list[str]:
        node, (block,) = action.node, action.blocks
        if not (node.results or self.is_sharing):
            passes = LoopInfo(action, self.plan.order)
            if not unshared_because(passes):
                return self.share(passes) + self.release(expiring)
        (count, *initial), (index, *carried) = node.operands, block.region.params
        go_on, *results = block.region.results
        targets, lines = self.merged(carried)
        lines += self.leave(initial, targets, expiring)
        name = self.layout.names[index] = self.layout.fresh("i")
        owned = list(filter(_has_buffer, carried))
        rereads = rereads_of(block) if is_scalar(block) else []
        after_poll = [line for step in rereads for line in self.action(step)]
        rest = replace(block, steps=[step for step in block.steps if step not in rereads])
        body = self.steps(rest, owned, self.plan.order.at_edges(block))
        if go_on != TRUE:
            body.append(declare("bool", f"{name}_goes_on", self.layout.scalar(go_on)))
        body += self.leave(results, targets, owned)
        end = self.layout.size(as_affine(count))
        scalar = ScalarLoop(block, name, as_affine(count), end) if is_scalar(block) else None
        if go_on != TRUE:
            leaving = [*(scalar.counted(name) if scalar else []), f"goto {name}_end;"]
            body += braced(f"if (!{name}_goes_on)", leaving)
        for result, param in zip(node.results, carried, strict=True):
            self.rename(result, param)
        if scalar:
            lines += scalar.around(body, after_poll)
        else:
            lines += braced(counting(name, "0", end), [tick(work_in_place(block)), *body])
        return lines if go_on == TRUE else [*lines, f"{name}_end:;"]

    def share(self, passes: LoopInfo) -> list[str]:
        """Hand a loop to the support library, with a function that runs any stretch of it."""
        layout, number = self.layout, len(self.shared)
        grain = GRAIN if is_scalar(passes.body) else 1
        captured = word_array(layout, passes.captured)
        with layout.set_aside():
            self.shared.append(self._passes(passes, f"passes{number}", grain))
        spans = [f"{{{layout.array(a).data}, {layout.bytes(a)}}}" for a in saved_arrays(passes)]
        count = f"ts_max({layout.size(passes.count)}, 0)"
        count = count if grain == 1 else f"({count} + {grain - 1}ull) / {grain}"
        saved = f"(ts_span[]){{{', '.join(spans)}}}" if spans else "0"
        fields = [f"passes{number}", captured, count, saved, len(spans), int(can_rerun(passes))]
        loop = f"&(ts_loop){{{', '.join(map(str, fields))}}}"
        return [_unless_it_fails(f"call->repeat(call, {loop}, &untimed{number})")]

    def _passes(self, passes: LoopInfo, name: str, grain: int) -> list[str]:
        """It counts no references to what it has captured, since other threads use that too."""
        lines = self.unpack(passes.captured, "captured")
        for array in filter(is_array, passes.captured):
            self.layout.arrays[array] = replace(self.layout.arrays[array], buffer=NO_BUFFER)
        index = self.layout.names[passes.index] = self.layout.fresh("i")
        self.is_sharing = True
        body = self.steps(passes.body, [], frozenset())
        self.is_sharing = False
        if grain > 1:
            end = f"ts_min({self.layout.size(passes.count)}, (stretch + 1) * {grain})"
            body = braced(counting(index, f"stretch * {grain}", "end"), body)
            body, index = [declare("int64_t", "end", end), *body], "stretch"
        lines += braced(
            counting(index, "start", "stop"), [tick(grain * work_in_place(passes.body)), *body]
        )
        parameters = "ts_call *call, const ts_word *captured, int64_t start, int64_t stop"
        return braced(f"static ts_status {name}({parameters})", [*lines, "return TS_DONE;"])

    def rename(self, result: Value, param: Value) -> None:
        """After a loop, its results are in the variables of its parameters."""
        if is_array(result):
            self.layout.arrays[result] = self.layout.array(param)
        else:
            self.layout.names[result] = self.layout.names[param]
        for axis, length in result.binds:
            self.layout.names[length] = self.layout.size(param.shape[axis])
