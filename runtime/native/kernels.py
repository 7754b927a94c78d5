"""Writes a kernel for a CPU: in place if it is tiny, else as a function that threads can share."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import NamedTuple

from ...program.values import Size, Value, dtype_of
from ..loops.access import costs, narrow_gathers, prefers_inside, runs
from ..loops.expressions import Choice, Counter, Expr, Fold, computed_in, counters_in, walk
from ..loops.kernel import Kernel, Mode, Write
from .code import braced, counting, declare
from .layout import Layout, product, total
from .points import Points
from .scalars import c_type, from_element, to_element
from .totals import Total

_STRIP = 512  # Points whose folds are held on the stack at a time.
_SUM_STRIP = 4096  # Terms that are summed apart, which keeps a long sum's error small.
_GRAIN = 64  # Where a vectorised loop may be cut between threads.


class Function(NamedTuple):
    declaration: str
    definition: str


class Kernels:
    """The kernels of one program. Those with the same text share a function."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._functions: dict[Function, str] = {}  # With @ for the name.

    def functions(self) -> list[Function]:
        return [
            Function(*(text.replace("@", name) for text in function))
            for function, name in self._functions.items()
        ]

    def run(self, kernel: Kernel) -> list[str]:
        """The lines that run a kernel in the entry function. Its scalar results get names."""
        has_folds = any(isinstance(expr, Fold) for expr in kernel.expressions)
        return self._in_place(kernel) if kernel.is_tiny and not has_folds else self._called(kernel)

    def _name(self, write: Write, text: str) -> None:
        assert isinstance(write.target, Value)
        self.layout.names[write.target] = text

    def _in_place(self, kernel: Kernel) -> list[str]:
        nest = _Nest(kernel, self.layout, lambda _, text: text, self.layout.fresh, vectors=False)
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

        nest = _Nest(kernel, self.layout, take, lambda prefix: f"{prefix}{next(numbers)}")
        site = _Nest(kernel, self.layout, lambda _, text: text, self.layout.fresh)
        states = [nest.open_total(reduction) for reduction in nest.totals.values()]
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
        arguments = f"&({name}_arguments){{{', '.join(text for _, text in parameters)}}}"
        launch = f"call->run(call, {name}, {arguments}, {', '.join(self._plan(kernel, nest.runs))})"
        if not outputs:
            return [f"{launch};"]
        blocks = site.temporary("int64_t", launch)
        for (write, reduction), arrays in zip(site.totals.items(), partials, strict=False):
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

    def _plan(self, kernel: Kernel, groups: Sequence[Sequence[Counter]]) -> tuple[str, str, str]:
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
        if len(groups) == 1 and any(prefers_inside(groups[0][-1], f) for f in _folds(kernel)):
            grain *= _GRAIN
        return product(*sizes(counter.extent for counter in groups[0])), work, str(grain)


def serial_because(kernel: Kernel) -> str | None:
    """Why threads cannot share a kernel, however large it is."""
    if kernel.is_tiny and not _folds(kernel):
        return "it is tiny"
    if kernel.counters and kernel.is_ordered(kernel.counters[0]):
        return "its writes must be made in order"
    return None


def _folds(kernel: Kernel) -> list[Fold]:
    """The folds that vary with the innermost loop and with no other fold, each after its parts."""
    return sorted(
        (
            expr
            for expr in walk((e for write in kernel.writes for e in write.expressions), arms=0)
            if isinstance(expr, Fold)
            and expr.free.issubset(kernel.counters)
            and not expr.free.isdisjoint(kernel.counters[-1:])
        ),
        key=lambda fold: fold.depth,
    )


def _usual_tests(kernel: Kernel) -> list[Size]:
    """The tests that nearly all points pass, and that bound the innermost loop simply."""
    usual = walk((expr for write in kernel.writes for expr in write.expressions), arms=1)
    tests = [t for expr in usual if isinstance(expr, Choice) and expr.usual for t in expr.tests]
    return [
        test
        for test in dict.fromkeys(tests)
        if not computed_in([test])
        and counters_in([test]).issubset(kernel.counters)
        and abs(dict(test.terms).get(kernel.counters[-1], 0)) <= 1
    ]


class _Nest(Points):
    """The loops of one kernel."""

    def __init__(
        self,
        kernel: Kernel,
        layout: Layout,
        take: Callable[[str, str], str],
        fresh: Callable[[str], str],
        vectors: bool = True,
    ) -> None:
        super().__init__(layout, take, fresh)
        self.kernel, self.vectors = kernel, vectors
        self.totals = {
            write: Total(write.function, write.value.dtype)
            for write in kernel.writes
            if write.mode is Mode.REDUCE and write.function
        }
        self.runs: list[tuple[Counter, ...]] = []
        self._held: dict[Expr, list[str]] = {}  # What is in arrays for the current strip.
        self._span = ("0", "0")
        self._carried = ""  # The length of a packed vector, or the last value of a scan.

    def initial(self, write: Write) -> str:
        assert write.other is not None
        return self.value(write.other)

    def vector_hint(self, clauses: Sequence[str | None]) -> list[str]:
        if not self.vectors or None in clauses:
            return []
        return [f"#pragma omp simd{''.join(filter(None, clauses))}"]

    def write(self, states: Sequence[Sequence[str]], span: tuple[str, str] | None = None) -> None:
        """The loops; the outermost one over `span`, if there is one."""
        self.runs = runs(self.kernel)
        first = self.kernel.writes[0]
        if first.mode is Mode.PACK:
            self._carried = self.temporary("int64_t", "0")
        elif first.mode is Mode.SCAN:
            kind = c_type(first.value.dtype)
            self._carried = self.temporary(kind, f"({kind}){{0}}")
        if not self.runs:
            self._point(states, "0")
            return
        spans = [("0", self._length(group)) for group in self.runs[bool(span) :]]
        spans = [span, *spans] if span else spans
        with ExitStack() as loops:
            for group, limits in zip(self.runs[:-1], spans, strict=False):
                loops.enter_context(self._run(group, limits))
            self._innermost(states, spans[-1])

    def _length(self, group: Sequence[Counter]) -> str:
        return self.outer(product(*self.layout.sizes(counter.extent for counter in group)))

    @contextmanager
    def _run(
        self, group: Sequence[Counter], span: tuple[str, str], hint: Sequence[str] = ()
    ) -> Iterator[str]:
        name = self.fresh("i")
        counters = {**dict.fromkeys(group, "0"), group[-1]: name}
        with self.inside([*hint, counting(name, *span)], counters):
            yield name

    def _innermost(self, states: Sequence[Sequence[str]], span: tuple[str, str]) -> None:
        clauses = [t.clause(state) for t, state in zip(self.totals.values(), states, strict=True)]
        hint = [] if self.kernel.is_ordered(self.runs[-1][-1]) else self.vector_hint(clauses)
        folds = _folds(self.kernel)
        sums = any(t.function == "add" and t.dtype.char == "d" for t in self.totals.values())
        gathers = narrow_gathers(self.kernel) if hint else []
        self._span = span
        if self.kernel.writes[0].mode is Mode.PACK:
            self._pack()
            return
        with ExitStack() as strip:
            if folds or gathers or (sums and self.vectors):
                strip.enter_context(self._strips(_STRIP if folds or gathers else _SUM_STRIP))
            for _, group in itertools.groupby(folds, lambda fold: fold.counters):
                self._hold(list(group))
            if gathers:
                self._stage(gathers)
            if hint and (tests := _usual_tests(self.kernel)):
                self._split(states, hint, tests)
            else:
                with self._across(hint) as position:
                    self._point(states, position)

    def _split(
        self, states: Sequence[Sequence[str]], hint: Sequence[str], tests: Sequence[Size]
    ) -> None:
        """A loop without branches where the tests hold, and a plain one for the points around."""
        group, (start, stop) = self.runs[-1], self._span
        counter, low, high = Size.of(group[-1]), start, stop
        for test in tests:
            factor = dict(test.terms).get(group[-1], 0)
            rest = self.size(test - counter * factor)
            if factor > 0:
                low = f"ts_max({low}, -{rest})"
            else:
                high = f"ts_min({high}, {rest} + 1)" if factor else f"({rest} < 0 ? 0 : {high})"
        low = self.temporary("int64_t", low)
        high = self.temporary("int64_t", f"ts_max({low}, {high})")
        self.settled = set(tests)
        branch = self.inside([f"if ({low} < {high})"], {}, is_branch=True)
        with branch, self._run(group, (low, high), hint) as position:
            self._point(states, position)
        self.settled = set()
        i = self.fresh("i")
        first, step = f"{start} == {low} ? {high} : {start}", f"{i} + 1 == {low} ? {high} : {i} + 1"
        head = f"for (int64_t {i} = {first}; {i} < {stop}; {i} = {step})"
        with self.inside([head], {**dict.fromkeys(group, "0"), group[-1]: i}):
            self._point(states, i)

    @contextmanager
    def _strips(self, length: int) -> Iterator[None]:
        (start, stop), name = self._span, self.fresh("j")
        head = f"for (int64_t {name} = {start}; {name} < {stop}; {name} += {length})"
        with self.inside([head], {}):
            self._span = name, self.temporary("int64_t", f"ts_min({stop}, {name} + {length})")
            yield

    def _across(self, hint: Sequence[str]) -> AbstractContextManager[str]:
        """The innermost loop, or one strip of it."""
        return self._run(self.runs[-1], self._span, hint)

    def _slots(self, arrays: Sequence[str]) -> list[str]:
        position = self.size(Size.of(self.runs[-1][-1]))
        return [f"{array}[{position} - {self._span[0]}]" for array in arrays]

    def _compute(self, expr: Expr) -> str:
        if expr not in self._held:
            return super()._compute(expr)
        text, *_ = slots = self._slots(self._held[expr])
        if isinstance(expr, Fold):
            text = Total(expr.function, expr.value.dtype).result(slots)
        return self.temporary(c_type(expr.dtype), text)

    def _strip_array(self, kind: str) -> str:
        name = self.fresh("f")
        self.lines.append(declare(kind, f"{name}[{_STRIP}]"))
        return name

    def _stage(self, loads: Sequence[Expr]) -> None:
        """Make loads for a whole strip one by one, so that the work on them can be vectorised."""
        held = {load: [self._strip_array(c_type(load.dtype))] for load in loads}
        with self._across([]):
            for load, arrays in held.items():
                self._assign(arrays, [self.value(load)])
        self._held.update(held)

    def _hold(self, folds: Sequence[Fold]) -> None:
        """Compute folds for a whole strip, so that they and what uses them are both vectorised."""
        held = {}
        for fold in folds:
            reduction = Total(fold.function, fold.value.dtype)
            held[fold] = reduction, [*map(self._strip_array, reduction.c_types)]
        if prefers_inside(self.runs[-1][-1], folds[0]):
            self._fold_by_rows(held)
        else:
            with self._across([]):
                for (_, arrays), state in zip(held.values(), self.fold_states(folds), strict=True):
                    self._assign(arrays, state)
        self._held.update((fold, arrays) for fold, (_, arrays) in held.items())

    def _assign(self, arrays: Sequence[str], state: Sequence[str]) -> None:
        self.lines.extend(f"{slot} = {part};" for slot, part in zip(self._slots(arrays), state))

    def _fold_by_rows(self, held: dict[Fold, tuple[Total, list[str]]]) -> None:
        with self._across(self.vector_hint([])):
            for fold, (reduction, arrays) in held.items():
                self._assign(arrays, reduction.start(self.value(fold.initial)))
        with self.nest(next(iter(held)).counters) as position, self._across(self.vector_hint([])):
            for fold, (reduction, arrays) in held.items():
                self.add(reduction, self._slots(arrays), fold.value, position)

    def _point(self, states: Sequence[Sequence[str]], position: str) -> None:
        for (write, reduction), state in zip(self.totals.items(), states, strict=True):
            self.add(reduction, state, write.value, position)
        first = self.kernel.writes[0]
        if first.mode is Mode.PACK:
            with self.inside([f"if ({self.initial(first)})"], {}):
                self._append()
        elif first.mode is Mode.SCAN:
            self._scan(first)
        else:
            self.store(self.kernel.stores)

    def _pack(self) -> None:
        """Find 64 flags in vectors, then visit those that are set, with few branches to miss."""
        flags, group, first = self.fresh("f"), self.runs[-1], self.kernel.writes[0]
        self.scopes[0].lines.append(declare("uint8_t", f"{flags}[64]", "{0}"))
        with self._strips(64):
            with self._across(self.vector_hint([])):
                self._assign([flags], [self.initial(first)])
            (start, stop), bits = self._span, self.fresh("b")
            found = f"uint64_t {bits} = ts_bits({flags}, {stop} - {start})"
            # Another thread may have changed the mask since it was counted.
            room = f"{self._carried} < {self.outer(*self.layout.sizes(first.target.shape))}"
            head = f"for ({found}; {bits} && {room}; {bits} &= {bits} - 1)"
            with self.inside([head], {group[-1]: f"({start} + __builtin_ctzll({bits}))"}):
                self._append()

    def _append(self) -> None:
        for write in self.kernel.writes:
            value = to_element(write.value.dtype, self.value(write.value))
            self.lines.append(f"{self.pointer(write.target)}[{self._carried}] = {value};")
        self.lines.append(f"{self._carried}++;")

    def _scan(self, write: Write) -> None:
        dtype, along = dtype_of(write.target), write.index[write.axis]
        value, started = self.value(write.value), self.size(along)
        previous = self._carried
        if along != Size.of(self.kernel.counters[-1]):
            index = tuple(i - (axis == write.axis) for axis, i in enumerate(write.index))
            before = from_element(dtype, self.element(write.target, index))
            previous = f"{started} ? {before} : {value}"
        running = f"{started} ? {self.combined(write, previous, value)} : {value}"
        result = self.temporary(c_type(dtype), running)
        if previous == self._carried:
            self.lines.append(f"{self._carried} = {result};")
        self.lines.append(
            f"{self.element(write.target, write.index)} = {to_element(dtype, result)};"
        )
