"""Prints a kernel for a CPU: inline if it is tiny, else outlined so that threads can run it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import reduce

from tostatic.program.bounds import limits
from tostatic.program.ir import AXIS_RANGE, Shape, Value
from tostatic.runtime.codegen.accumulators import accumulators_of
from tostatic.runtime.codegen.names import CNames, product, total
from tostatic.runtime.codegen.scalars import c_type
from tostatic.runtime.codegen.statements import StatementEmitter
from tostatic.runtime.codegen.syntax import braced, declare
from tostatic.runtime.loops.access import costs
from tostatic.runtime.loops.ir import Kernel, Sweep, Write
from tostatic.runtime.loops.lane_ir import Lanes
from tostatic.runtime.loops.schedules.kernel import settled_totals
from tostatic.runtime.loops.schedules.tree import InCaller, Schedule
from ..artifact import KernelText
from ..routines import RoutineTable
from .abi import CVariable
from .exact import ExactLoopEmitter
from .lanes import LaneEmitter
from .loops import LoopEmitter
from .sweeps import deferred_call

_MOST_TERMS = 2**30 - 1  # It is odd, so that no product of such counts wraps around to 0.
_SLIGHT = 8  # A kernel with no more expressions may be called directly, to save overhead.


class KernelEmitter:
    """The kernels of one program. Those with the same text share a function."""

    def __init__(
        self, schedules: Mapping[Kernel, Schedule], names: CNames, routines: RoutineTable
    ) -> None:
        self.schedules, self.names, self.routines = schedules, names, routines
        self._functions: dict[tuple[str, str], str] = {}  # The texts have @ for the name.

    def functions(self) -> list[KernelText]:
        return [
            KernelText(name, *(text.replace("@", name) for text in function))
            for function, name in self._functions.items()
        ]

    def run(self, kernel: Kernel) -> list[str]:
        """The lines that run a kernel in the entry function. Its scalar results get names."""
        if kernel.is_inline:
            return self._inline(kernel)
        match self.schedules[kernel].body:
            case (InCaller() as versions,):
                return self._inline_if_short(kernel, versions)
        launch, results = self.called(kernel)
        return launch + results

    def run_lanes(
        self, lanes: Lanes, start: str, stop: str, carried: Sequence[CVariable] = ()
    ) -> tuple[list[str], str]:
        """The lines that run a range of a loop in lanes, and the first iteration that they leave.

        The function works on copies of the carried variables, which can then stay in registers.
        """
        site = StatementEmitter(self.names)
        reached, test = site.temporary("int64_t", start), site.value(lanes.test)
        with site.inside(f"if ({stop} >= {reached} + {lanes.fewest} && {test})"):
            copies = [site.temporary(each.c_type, each.name) for each in carried]
            nest = LaneEmitter(lanes, self.names, reached, copies)
            nest.write_strips()
            name = self._function(nest.parameters, nest.lines)
            given = ", ".join(text for _, text in nest.parameters)
            site.lines.append(f"{name}(&({name}_arguments){{{given}}}, {reached}, {stop}, 0);")
            site.lines.append(_unless_interrupted(reached))
            site.lines.extend(f"{each.name} = {copy};" for each, copy in zip(carried, copies))
        return site.lines, reached

    def _name(self, write: Write, text: str) -> None:
        assert isinstance(write.target, Value)
        self.names.scalars[write.target] = text

    def _inline(self, kernel: Kernel) -> list[str]:
        nest = ExactLoopEmitter(kernel, self.names, self.routines)
        states = nest.begin()
        nest.write(self.schedules[kernel])
        for (write, acc), state in zip(nest.accs.items(), states, strict=True):
            self._name(write, nest.temporary(c_type(acc.result_dtype), acc.result(state)))
        for write in kernel.definitions:
            text, ctype = nest.value(write.value), c_type(write.value.dtype)
            self._name(write, text if text.isidentifier() else nest.temporary(ctype, text))
        return nest.lines

    def _inline_if_short(self, kernel: Kernel, versions: InCaller) -> list[str]:
        """An empty loop is left to the call, as a load that is hoisted from it may be invalid."""
        site, accs = StatementEmitter(self.names), accumulators_of(kernel)
        results = {write: self.names.fresh("t") for write in accs}
        site.lines.extend(declare(c_type(accs[w].result_dtype), n) for w, n in results.items())

        def moves() -> list[str]:
            return [f"{name} = {self.names.scalar(w.target)};" for w, name in results.items()]

        short = self._inline(kernel) + moves()
        launch, combined = self.called(kernel)
        test = f"(uint64_t)({site.whole(versions.loop).stop}) - 1 < {versions.most}"
        lines = braced(f"if ({test})", short) + braced("else", launch + combined + moves())
        for write, name in results.items():
            self._name(write, name)
        return site.lines + lines

    def called(self, kernel: Kernel, sweep: Sweep | None = None) -> tuple[list[str], list[str]]:
        """Outline the kernel. Gives the lines that run or queue it, and those for its results.

        The support library calls the function for each block of the outermost loop. A block leaves
        its scalar results in the `partials` arrays, which the caller then combines in order.
        """
        nest = ExactLoopEmitter(kernel, self.names, self.routines, outlined=True)
        site, states = StatementEmitter(self.names), nest.begin()
        if kernel.loop_vars and settled_totals(kernel):
            settled_at = self._write_search(nest, site)
        else:
            settled_at = None
            nest.write(self.schedules[kernel], ("start", "stop"))
        outputs = [(acc.c_types, s) for acc, s in zip(nest.accs.values(), states, strict=True)]
        outputs += [([c_type(w.value.dtype)], [nest.value(w.value)]) for w in kernel.definitions]
        partials = [[self.names.fresh("r") for _ in c_types] for c_types, _ in outputs]
        for (c_types, state), arrays in zip(outputs, partials, strict=True):
            for ctype, part, array in zip(c_types, state, arrays, strict=True):
                site.lines.append(declare(ctype, f"{array}[TS_MAX_BLOCKS]"))
                nest.lines.append(f"{nest.capture(f'{ctype} *', array)}[block] = {part};")

        name = self._function(nest.parameters, nest.lines)
        given = ", ".join(text for _, text in nest.parameters)
        partition = self._partition(kernel, site)
        whole = f"call, {name}, &({name}_arguments){{{given}}}, {partition}"
        launch = f"call->run({whole})"
        if len(kernel.expressions) <= _SLIGHT:
            launch = f"TS_RUN(call, {name}, {partition}, {given})"
        if settled_at:
            launch = f"ts_try_first_points({whole}, &{settled_at}) ?: {launch}"
        if sweep:
            launch = deferred_call(self.names, sweep, kernel, name, nest.parameters, partition)
        elif not outputs:
            return [*site.lines, _unless_interrupted(launch)], []
        blocks = site.temporary("int64_t", launch)
        site.lines.append(_unless_interrupted(blocks, f"-{blocks}" if sweep else "TS_RAISED"))
        launched = len(site.lines)
        for (write, acc), arrays in zip(nest.accs.items(), partials, strict=False):
            if acc.keeps_order:  # It is one block, which has begun with the initial value.
                state = [f"{array}[0]" for array in arrays]
            else:
                state = site.declare_state(acc, site.other(write))
                update = acc.update(state, [f"{array}[k]" for array in arrays])
                site.lines.append(f"TS_EACH_BLOCK(k, {blocks}) {update}")
            self._name(write, site.temporary(c_type(acc.result_dtype), acc.result(state)))
        for write, (array,) in zip(kernel.definitions, partials[len(nest.accs) :], strict=True):
            self._name(write, site.temporary(c_type(write.value.dtype), f"{array}[0]"))
        return site.lines[:launched], site.lines[launched:]

    def _write_search(self, nest: LoopEmitter, site: StatementEmitter) -> str:
        """Emit loops that are skipped once an earlier block has settled the results.

        Gives the caller's variable for the start of such a block. A block that is skipped would
        not have changed the results, so it does not matter when a thread learns of that.
        """
        variable = site.temporary("int64_t", "INT64_MAX")
        shared = nest.capture("int64_t *", f"&{variable}")
        with nest.inside(
            f"if (start <= __atomic_load_n({shared}, __ATOMIC_RELAXED))", is_branch=True
        ):
            nest.write(self.schedules[nest.kernel], ("start", "stop"))
            with nest.inside(f"if ({nest.all_settled(settled_totals(nest.kernel))})"):
                nest.lines.append(f"__atomic_store_n({shared}, start, __ATOMIC_RELAXED);")
        return variable

    def _function(self, parameters: dict[tuple[str, str], str], body: Sequence[str]) -> str:
        named = [(ctype, name) for (ctype, _), name in parameters.items()]
        fields = " ".join(declare(ctype, name) for ctype, name in named)
        head = "TS_KERNEL @(const void *given, int64_t start, int64_t stop, int64_t block)"
        unpack = [declare(ctype, name, f"arguments->{name}") for ctype, name in named]
        lines = braced(head, ["const @_arguments *arguments = given;", *unpack, *body])
        declaration = f"typedef struct {{ {fields} }} @_arguments;\n{head};"
        function = declaration, "\n".join(lines)
        return self._functions.setdefault(function, f"kernel{len(self._functions)}")

    def _terms(self, extents: Shape) -> str:
        """The terms of nested sums. The user's counts must not make the work overflow."""
        sizes = self.names.sizes(extents)
        if math.prod(limits(extent)[1] for extent in extents) <= 2 * AXIS_RANGE[1]:
            return product(*sizes)
        return f"ts_min({reduce('ts_times({}, {})'.format, sizes)}, {_MOST_TERMS})"

    def _partition(self, kernel: Kernel, site: StatementEmitter) -> str:
        """The outermost loop's trip count, the total work, and the grain at which to cut it."""
        sizes, schedule = self.names.sizes, self.schedules[kernel]
        each = (product(self._terms(extents), str(cost)) for extents, cost in costs(kernel).items())
        work = product(*sizes(var.extent for var in kernel.loop_vars), total(each))
        trip_count = site.whole(schedule.loops[0]).stop if schedule.loops else "1"
        return f"{trip_count}, {work}, {site.formula(schedule.grain)}"


def _unless_interrupted(blocks: str, status: str = "TS_RAISED") -> str:
    return f"if (TS_UNLIKELY({blocks} < 0)) return {status};"
