"""Records a solver's callbacks as programs of their own, over the values that they capture."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from types import FunctionType
from typing import TYPE_CHECKING, Any

from tostatic.program.alias import AliasAnalysis
from tostatic.program.builder import Scope
from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.editing import Cloner, Editor, ValueMap, as_program, captures
from tostatic.program.host_ops import PureCall, PythonCall, StoreExternal, leaves
from tostatic.program.ir import Affine, Node, Operand, Region, Spec, Value, define, values_in
from tostatic.program.ops import EntryGuard, Latest
from tostatic.program.program import Program
from tostatic.program.recipes import Call, Literal, ObjectRecipe, make_tuple
from tostatic.program.types import BOOL, Array, ListOf, Scalar, c_order
from tostatic.program.values import as_operand, is_array
from tostatic.runtime.lazy import LazyModule
from tostatic.transpiler.library import subprograms
from tostatic.transpiler.persistence.subprograms import Subprogram, call_solver
from tostatic.transpiler.registry import primitive
from ..control.arms import outlives, record_arm
from ..control.handlers import handlers
from ..core.errors import Unsupported
from ..core.recorder import current
from ..core.transaction import Transaction
from ..foreign.host_calls import rebuilt
from ..values.array import SymArray
from ..values.dispatch import call
from ..values.protocol import Reconstructor, SymbolicValue
from ..values.scalars import SymScalar, as_symbol, scalar
from ..values.text import lazy_text
from .purity_trial import without_exits

if TYPE_CHECKING:
    from . import constant_calls
else:
    constant_calls = LazyModule("tostatic.transpiler.record.python.constant_calls")

_HINT = "let the callback only compute its result"


class _Callback(SymbolicValue):
    what = "callback"

    def __init__(self, function: object, examples: Sequence[object], stretched: int) -> None:
        self.function, self.examples = function, [*map(_symbol, examples)]
        self.stretched = stretched

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        if not isinstance(into, _Arguments):
            return super().reconstruct(into)
        exact_calls = current().state(_ExactCalls)
        before, (region, result) = exact_calls.count, self._recorded()
        into.regions.append(region)
        program, captured = _as_program(region, result)
        program.exact = current().exact or exact_calls.count > before
        dtypes = [each.dtype for each in self.examples]
        ranks = [each.ndim if isinstance(each, SymArray) else -1 for each in self.examples]
        values = Call(make_tuple, tuple(into.slot(as_operand(each)) for each in captured))
        return Call(Subprogram.closure, (Literal(Subprogram(program, dtypes, ranks)), values))

    def _recorded(self) -> tuple[Region, ObjectRecipe]:
        """It may run any number of times, like the body of a loop. Its errors pass the solver."""
        rec, region, into = current(), Region(), Reconstructor(by_value=True)
        specs = [Spec(_dense_type(each), each.operand.shape) for each in self.examples]
        for k in range(self.stretched):
            specs[k] = Spec(specs[k].type, (*specs[k].shape[:-1], "one length"))
        region.params = define(specs, region)
        args = map(_like, map(as_operand, region.params), self.examples)
        scope = Scope(region, loop=True, memo={DIFFERENTIATING: ()})
        with without_exits(), handlers().outside(), rec.writes.unknown():
            arm = record_arm(scope, lambda: into.pack(call(self.function, *args)))
        region.results = tuple(into.operands)
        stores = (isinstance(node.op, StoreExternal | Latest) for node in region.walk())
        if any(map(outlives, arm.changes)) or any(stores):
            raise Unsupported("a solver's callback changes a variable or an attribute", _HINT)
        if any(node.effects.clobbers for node in region.walk()):
            raise Unsupported("a solver's callback calls into Python", _HINT)
        return region, Literal(None) if arm.raised else arm.value


class _ExactCalls:
    """How many calls of one recording have been given NumPy's rounding."""

    count = 0


class _Arguments(Reconstructor):
    def __init__(self) -> None:
        super().__init__(by_value=True)
        self.regions: list[Region] = []  # Of the callbacks among them.

    def written(self) -> list[Value]:
        """The captured arrays that the callbacks write."""
        found = [
            value
            for region in self.regions
            for value in AliasAnalysis(as_program(region)).written() & {*captures(region)}
        ]
        if any(isinstance(value.type, ListOf) for value in found):
            raise Unsupported("a solver's callback changes a list", _HINT)
        return sorted({*found}, key=lambda value: value.serial)


def _symbol(example: object) -> SymArray | SymScalar:
    return example if isinstance(example, SymArray) else as_symbol(example)


def _dense_type(example: SymArray | SymScalar) -> Array | Scalar:
    if isinstance(example, SymScalar):
        return Scalar(example.dtype)
    return Array(example.dtype, c_order(example.ndim))


def _like(operand: Operand, example: SymArray | SymScalar) -> Any:
    return scalar(operand, example.weak) if isinstance(example, SymScalar) else SymArray(operand)


def _free_values(region: Region) -> list[Value]:
    """The captured values with the lengths of their axes, which come first."""
    used = [*values_in(*(as_operand(value) for value in captures(region)))]
    sizes = [Affine.of(value) for value in used if isinstance(as_operand(value), Affine)]
    sizes += [size for value in used for size in value.shape]
    lengths = values_in(*(size.resolved() for size in sizes))
    others = (value for value in used if not isinstance(as_operand(value), Affine))
    return [*dict.fromkeys([*lengths, *others])]


def _as_program(region: Region, result: ObjectRecipe) -> tuple[Program, list[Value]]:
    """Lambda lifting: the free variables become further inputs, and are given too."""
    captured, at = _free_values(region), current().location()
    program = Program("callback", Region(), Region(), result)
    entry, cloner = Editor(program.entry, at), Cloner(Editor(program.body, at), ValueMap())
    specs = [Spec(value.type, (None,) * len(value.shape)) for value in region.params]
    given = define(specs, program.entry)
    inputs: list[Value] = []
    for value in captured:
        inputs += define([Spec(value.type, tuple(map(cloner.size, value.shape)))], program.entry)
        inputs[-1].limits, cloner.mapped[value] = value.limits, as_operand(inputs[-1])
    for old, new in zip(region.params, given, strict=True):
        cloner.mapped.update((length, new.shape[axis]) for axis, length in old.binds)
        for found, size in zip(new.shape, map(cloner.size, old.shape), strict=True):
            if not found.same(size):
                entry.emit(EntryGuard(), entry.scalar("equal", BOOL.dtype, found, size))
                next(values_in(found)).equal = size
        cloner.mapped[old] = as_operand(new)
    program.entry.params = (*given, *inputs)
    program.body.results = cloner.inline(region)
    arrays = (k for k, value in enumerate(program.inputs) if k >= len(given) and is_array(value))
    program.overlapping = frozenset(itertools.combinations(arrays, 2))
    return program, captured


@primitive(subprograms.compiled)
def _compiled(function: object, *examples: object, stretched: int = 0) -> _Callback:
    return _Callback(function, examples, stretched)


@primitive(subprograms.with_callbacks)
def _with_callbacks(solver: Any, like: object, /, *args: object, **kwargs: object) -> Any:
    rec, into = current(), _Arguments()
    if rec.inputs.on_device:
        raise Unsupported("SciPy's solvers do not take arrays on a GPU", "copy them to the host")
    recipe = into.call(call_solver, args, kwargs)
    recipe = replace(recipe, args=(Literal(getattr(solver, "real", solver)), *recipe.args))
    written, examples = into.written(), [*map(_symbol, leaves(like))]
    has_effects = any(n.effects.has_side_effects for r in into.regions for n in r.walk())
    op = (PythonCall if has_effects else PureCall)(
        recipe,
        tuple(map(_dense_type, examples)),
        tuple((None,) * len(each.operand.shape) for each in examples),
        tuple(k for k, operand in enumerate(into.operands) if operand in written),
        quiet=rec.quiet,
    )
    if rec.recall(DIFFERENTIATING):
        results = constant_calls.emit(op, into.operands, written)
    else:
        results = [*rec.emit(op, *into.operands)]
    return rebuilt(like, map(_like, results, examples))


@primitive(subprograms.in_numpys_rounding)
def _in_numpys_rounding(function: object, x: object, may_call_python: bool) -> Any:
    rec, transaction, nodes = current(), Transaction(), current().scopes[-1].region.nodes
    start, was_exact, rec.exact = len(nodes), rec.exact, not rec.inputs.on_device
    try:
        with suppress(Unsupported), without_exits():
            result = call(function, x)
            if may_call_python or not any(map(_runs_scipy, Region(nodes=nodes[start:]).walk())):
                rec.state(_ExactCalls).count += 1
                return result
    finally:
        rec.exact = was_exact
    transaction.rollback()
    return call(function, x)


def _runs_scipy(node: Node) -> bool:
    """Whether the node calls a function of SciPy's other than a ufunc, whose loop is native."""
    function = node.op.call.function if isinstance(node.op, PureCall) else None
    return str(getattr(function, "__module__", "")).startswith("scipy")


@primitive(subprograms.text_from)
def _text_from(function: Any, *args: object) -> Any:
    return lazy_text(getattr(function, "real", function), *args)


@primitive(subprograms.parameter_count)
def _parameter_count(function: Any) -> int:
    real = getattr(function, "real", function)
    if not isinstance(real, FunctionType) or hasattr(real, "__signature__"):
        raise Unsupported("the parameters of a callback are counted", "give starting values")
    return real.__code__.co_argcount


def subprograms_in(program: Program) -> Iterator[Subprogram]:
    """Those that the program's own host calls name."""
    calls = (node.op.call for node in program.walk() if isinstance(node.op, PureCall | PythonCall))
    parts = (part for each in calls for part in each.walk() if isinstance(part, Literal))
    return (part.value for part in parts if isinstance(part.value, Subprogram))
