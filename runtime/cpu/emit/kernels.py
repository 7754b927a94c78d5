"""Writes a kernel for a CPU: in place if it is tiny, else as a function that threads can share."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from tostatic.program.values import Value
from tostatic.runtime.codegen.accumulators import totals_of
from tostatic.runtime.codegen.names import CNames, product, total
from tostatic.runtime.codegen.scalars import c_type
from tostatic.runtime.codegen.syntax import braced, declare
from tostatic.runtime.loops.access import costs, prefers_inside
from tostatic.runtime.loops.expressions import LoopVar
from tostatic.runtime.loops.ir import Kernel, Mode, Write
from .loops import LoopEmitter
from .strips import strip_folds

_SLIGHT = 8  # Expressions. The call of such a kernel can cost as much as its work.
_GRAIN = 64  # Where a vectorised loop may be cut between threads.


class Function(NamedTuple):
    declaration: str
    definition: str


class Kernels:
    """The kernels of one program. Those with the same text share a function."""

    def __init__(self, layout: CNames) -> None:
        self.layout = layout
        self._functions: dict[Function, str] = {}  # With @ for the name.

    def functions(self) -> list[Function]:
        return [
            Function(*(text.replace("@", name) for text in function))
            for function, name in self._functions.items()
        ]

    def run(self, kernel: Kernel) -> list[str]:
        """The lines that run a kernel in the entry function. Its scalar results get names."""
        return self._in_place(kernel) if kernel.is_in_place else self._called(kernel)

    def _name(self, write: Write, text: str) -> None:
        assert isinstance(write.target, Value)
        self.layout.names[write.target] = text

    def _in_place(self, kernel: Kernel) -> list[str]:
        nest = LoopEmitter(
            kernel, self.layout, lambda _, text: text, self.layout.fresh, vectors=False
        )
        states = [nest.open_total(t, nest.initial(w)) for w, t in nest.totals.items()]
        nest.write(states)
        for (write, reduction), state in zip(nest.totals.items(), states, strict=True):
            kind = c_type(reduction.result_dtype)
            self._name(write, nest.temporary(kind, reduction.result(state)))
        for write in kernel.writes:
            if write.mode is Mode.DEFINE:
                text, kind = nest.value(write.value), c_type(write.value.dtype)
                self._name(write, text if text.isidentifier() else nest.temporary(kind, text))
        return nest.lines

    def _called(self, kernel: Kernel) -> list[str]:
        parameters: dict[tuple[str, str], str] = {}
        numbers = itertools.count()

        def take(kind: str, text: str) -> str:
            return parameters.setdefault((kind, text), f"p{len(parameters)}")

        nest = LoopEmitter(kernel, self.layout, take, lambda prefix: f"{prefix}{next(numbers)}")
        site = LoopEmitter(kernel, self.layout, lambda _, text: text, self.layout.fresh)
        states = [
            nest.open_total(reduction, nest.initial(write) if reduction.keeps_order else None)
            for write, reduction in nest.totals.items()
        ]
        nest.write(states, ("start", "stop"))
        outputs = [(t.c_types, s) for t, s in zip(nest.totals.values(), states, strict=True)]
        defined = [write for write in kernel.writes if write.mode is Mode.DEFINE]
        outputs += [([c_type(w.value.dtype)], [nest.value(w.value)]) for w in defined]
        partials = [[self.layout.fresh("r") for _ in kinds] for kinds, _ in outputs]
        for (kinds, state), arrays in zip(outputs, partials, strict=True):
            for kind, part, array in zip(kinds, state, arrays, strict=True):
                site.lines.append(declare(kind, f"{array}[TS_MAX_BLOCKS]"))
                nest.lines.append(f"{take(f'{kind} *', array)}[block] = {part};")

        name = self._function(parameters, nest.lines)
        given = ", ".join(text for _, text in parameters)
        plan = ", ".join(self._plan(kernel, nest.runs))
        launch = f"call->run(call, {name}, &({name}_arguments){{{given}}}, {plan})"
        if len(kernel.expressions) <= _SLIGHT:
            launch = f"TS_RUN(call, {name}, {plan}, {given})"
        if not outputs:
            return [_unless_interrupted(launch)]
        blocks = site.temporary("int64_t", launch)
        site.lines.append(_unless_interrupted(blocks))
        for (write, reduction), arrays in zip(site.totals.items(), partials, strict=False):
            if reduction.keeps_order:  # It is one block, which has begun with the initial value.
                state = [f"{array}[0]" for array in arrays]
            else:
                state = site.open_total(reduction, site.initial(write))
                update = reduction.update(state, [f"{array}[k]" for array in arrays])
                site.lines.append(f"TS_EACH_BLOCK(k, {blocks}) {update}")
            self._name(
                write, site.temporary(c_type(reduction.result_dtype), reduction.result(state))
            )
        for write, (array,) in zip(defined, partials[len(site.totals) :], strict=True):
            self._name(write, site.temporary(c_type(write.value.dtype), f"{array}[0]"))
        return site.lines

    def _function(self, parameters: dict[tuple[str, str], str], body: Sequence[str]) -> str:
        named = [(kind, name) for (kind, _), name in parameters.items()]
        fields = " ".join(declare(kind, name) for kind, name in named)
        head = "TS_KERNEL @(const void *given, int64_t start, int64_t stop, int64_t block)"
        unpack = [declare(kind, name, f"arguments->{name}") for kind, name in named]
        lines = braced(head, ["const @_arguments *arguments = given;", *unpack, *body])
        function = Function(
            f"typedef struct {{ {fields} }} @_arguments;\n{head};", "\n".join(lines)
        )
        return self._functions.setdefault(function, f"kernel{len(self._functions)}")

    def _plan(self, kernel: Kernel, groups: Sequence[Sequence[LoopVar]]) -> tuple[str, str, str]:
        """The passes of the outermost loop, the work in all, and where the loop may be cut."""
        sizes = self.layout.sizes
        each = costs(expr for write in kernel.writes for expr in write.expressions)
        each[()] += len(kernel.writes)
        per_point = total(product(*sizes(extents), str(cost)) for extents, cost in each.items())
        work = product(*sizes(counter.extent for counter in kernel.counters), per_point)
        if not groups:
            return "1", work, "0"
        is_vector = len(groups) == 1 and len(each) == 1
        grain = 0 if serial_because(kernel) else _GRAIN if is_vector else 1
        if len(groups) == 1 and any(
            prefers_inside(groups[0][-1], f) is not False for f in strip_folds(kernel)
        ):
            grain *= _GRAIN
        return product(*sizes(counter.extent for counter in groups[0])), work, str(grain)


def _unless_interrupted(blocks: str) -> str:
    return f"if (TS_UNLIKELY({blocks} < 0)) return TS_RAISED;"


def serial_because(kernel: Kernel) -> str | None:
    """Why threads cannot share a kernel, however large it is."""
    if kernel.is_tiny and not strip_folds(kernel):
        return "it is tiny"
    if kernel.counters and kernel.is_ordered(kernel.counters[0]):
        return "its writes must be made in order"
    if any(reduction.keeps_order for reduction in totals_of(kernel).values()):
        return "a product is taken in order"
    return None
