"""The reference interpreter: it runs a program op by op through NumPy, to be plainly right."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from tostatic.program import ops
from tostatic.program.alias import AliasAnalysis, disjoint_inputs
from tostatic.program.ir import Affine, Node, Operand, Region, Value
from tostatic.program.ops.control import Exit
from tostatic.program.program import Program
from tostatic.program.recipes import Made
from tostatic.program.types import INT, INT64_RANGE, Array, ListOf, Scalar, Type, describes
from tostatic.program.values import wrapped
from .boundary import MISS, Deoptimize, Stats, any_overlap, fail


class Reference:
    def __init__(self, program: Program, stats: Stats, xp: Any = np) -> None:
        self.program, self.stats, self.xp = program, stats, xp
        alias = AliasAnalysis(program)
        self.disjoint, self.after_effects = disjoint_inputs(alias), alias.after_visible_effects()

    def __call__(self, *inputs: Any) -> Any:
        types = [value.type for value in self.program.inputs]
        if not all(map(self.has_type, inputs, types)) or any_overlap(inputs, self.disjoint):
            return MISS
        run, made = self.start(), Made()
        run.assign(self.program.inputs, inputs)
        with run.silent():
            if not all(map(run.step_or_miss, self.program.entry.nodes)):
                return MISS
            try:
                recipe, results = self.program.result, run.region(self.program.body)
            except _Exited as exited:
                recipe, results = exited.args
            except Deoptimize:
                run.pending.clear()
                raise
            finally:
                run.write_back(made)
        return recipe.fill([*map(_to_python, results)], made)

    def start(self) -> Run:
        return Run(self)

    def has_type(self, given: Any, type_: Type) -> bool:
        if isinstance(type_, Array):
            return type(given) is self.xp.ndarray and describes(type_, given)
        if isinstance(type_, ListOf):
            return all(self.has_type(item, type_.item) for item in given)
        return type_ != INT or INT64_RANGE[0] <= given <= INT64_RANGE[1]


def failed_guard(program: Program, inputs: Sequence[Any]) -> Node | None:
    """The first guard of the entry region that fails for inputs of the right types."""
    run = Run(Reference(program, Stats()))
    run.assign(program.inputs, inputs)
    with run.silent():
        return next((node for node in program.entry.nodes if not run.step_or_miss(node)), None)


class _Exited(BaseException):
    """An `Exit` has been taken. The arguments are its recipe and the values for that."""


class _List(list[Any]):
    """A list of the program's own, as opposed to a user's list that passes through it."""


def _to_python(value: Any) -> Any:
    if isinstance(value, _List):
        return [*map(_to_python, value)]
    return value.item() if isinstance(value, np.generic) else value


def _typed(value: Any, type_: Type) -> Any:
    if isinstance(type_, ListOf) and type(value) is list:
        return _List(_typed(item, type_.item) for item in value)
    if isinstance(type_, Scalar):
        return int(value) if type_ == INT else type_.dtype.type(value)
    return value


class Run:
    """The state of one call."""

    def __init__(self, executor: Reference) -> None:
        self.executor = executor
        self.values: dict[Value, Any] = {}
        self.pending: dict[int, tuple[ops.StoreExternal, Sequence[Any]]] = {}
        self._silence = ExitStack()

    @contextmanager
    def silent(self) -> Iterator[None]:
        """The program's own ops give no floating-point warnings."""
        with self._silence:
            self._silence.enter_context(np.errstate(all="ignore"))
            yield

    @contextmanager
    def _aloud(self) -> Iterator[None]:
        """A host call has the user's settings, and may change them."""
        self._silence.close()
        try:
            yield
        finally:
            self._silence.enter_context(np.errstate(all="ignore"))

    def get(self, operand: Operand) -> Any:
        if isinstance(operand, Value):
            return self.values[operand]
        if isinstance(operand, Affine):
            terms = (self.values[value] * factor for value, factor in operand.terms)
            return wrapped(sum(terms, operand.constant))
        if operand.value is None and isinstance(operand.type, Scalar):
            return operand.type.dtype.type(0)
        return operand.value

    def assign(self, targets: Sequence[Value], results: Sequence[Any]) -> None:
        for target, result in zip(targets, results, strict=True):
            self.values[target] = _typed(result, target.type)
            for axis, length in target.binds:
                self.values[length] = 0 if result is None else result.shape[axis]

    def write_back(self, made: Made, at_exit: bool = True) -> None:
        """Make the pending external stores, in the order of their slots."""
        for slot in sorted(self.pending):
            if at_exit or slot > ops.StoreExternal.AT_EXIT:
                op, arguments = self.pending.pop(slot)
                op.store.fill([*map(_to_python, arguments)], made)

    def step_or_miss(self, node: Node) -> bool:
        """Run a node of the entry region. Give False if it is a guard that fails."""
        if isinstance(node.op, ops.EntryGuard):
            return bool(self.get(node.test))
        self.step(node)
        return True

    def region(self, region: Region, *arguments: Any) -> list[Any]:
        self.assign(region.params, arguments)
        for node in region.nodes:
            self.step(node)
        return [self.get(result) for result in region.results]

    def step(self, node: Node) -> None:
        op, arguments = node.op, [self.get(operand) for operand in node.operands]
        results: Sequence[Any] = ()
        if isinstance(op, ops.If):
            results = self.region(node.regions[0 if arguments[0] else 1])
        elif isinstance(op, ops.Loop):
            results = self._loop(node.body, *arguments)
        elif isinstance(op, ops.Check):
            if not arguments[0] and isinstance(op, Exit):
                raise _Exited(op.error, arguments[1:])
            if not arguments[0]:
                error = op.error.fill([*map(_to_python, arguments[1:])], {})
                fail(error, node.at, node in self.executor.after_effects)
        elif isinstance(op, ops.StoreExternal):
            self.pending[op.slot] = op, arguments
        elif isinstance(op, ops.HostCall):
            results = self._host(node, op, arguments)
        elif isinstance(op, ops.Latest):
            results = [self._watched()[op.position]]
        else:
            results = self.compute(node, arguments)
        self.assign(node.results, results)

    def compute(self, node: Node, arguments: Sequence[Any]) -> Sequence[Any]:
        return node.op.run(self.executor.xp, *arguments)

    def invoke(self, node: Node, op: ops.HostCall, values: Sequence[Any]) -> Sequence[Any]:
        return op.invoke(*values)

    def _watched(self) -> dict[int, Any]:
        """Read the watched inputs again. That raises if one of them has changed in a wrong way."""
        program = self.executor.program
        if program.watch is None:
            return {}
        reader = self.values[program.inputs[program.watch.reader]]
        return dict(zip(program.watch.numbers, reader(), strict=True))

    def _loop(self, body: Region, count: int, *initial: Any) -> Sequence[Any]:
        carried = list(initial)
        for index in range(count):
            self._watched()
            proceeds, *carried = self.region(body, index, *carried)
            if not proceeds:
                break
        return carried

    def _host(self, node: Node, op: ops.HostCall, arguments: Sequence[Any]) -> Sequence[Any]:
        self.executor.stats.host_calls += 1
        if isinstance(op, ops.PythonCall):
            self.write_back({}, at_exit=False)
        try:
            with self._aloud():
                return self.invoke(node, op, [*map(_to_python, arguments)])
        except Exception as error:
            fail(error, node.at, node in self.executor.after_effects)
