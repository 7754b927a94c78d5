"""Splits reverse mode in two, for a pullback that runs in a later call than its function.

The *residuals* are the values of the forward sweep that the reverse one uses, such as the tape.
Shadows are the exception. They hold only zeros, but share their memory in ways that no copy would
keep. So the pullback makes them itself, by a slice of the forward sweep that computes nothing.
"""

from collections.abc import Iterable, Sequence

from tostatic.program import ops
from tostatic.program.alias import AliasAnalysis
from tostatic.program.builder import Scope
from tostatic.program.editing import (
    Cloner,
    Editor,
    ValueMap,
    captures,
    copy_facts,
    move_nodes,
    previous,
    regions_in,
    replace_uses,
)
from tostatic.program.ir import (
    Affine,
    Node,
    NoDerivative,
    Operand,
    Region,
    Spec,
    Value,
    define,
    values_in,
    with_binds,
)
from tostatic.program.program import Program
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import INT, Array, DType, ListOf, Opaque, Scalar
from tostatic.program.values import as_operand, dtype_of
from ..core.algebra import Arithmetic
from ..core.context import Context
from ..core.marks import copy_spec, strip_marks
from .gradient import reverse_sweep
from .log import Cursor, LogReader, write_log


class Pullback(NamedTuple):
    """A reverse sweep with no free variables. Its results are the gradients."""

    region: Region
    residuals: dict[Value, bool]  # Those of its parameters that are logged; whether it writes each.
    cotangents: Sequence[Operand]  # The other parameters.

    def emit(
        self, d: Arithmetic, log: Sequence[Operand], given: Iterable[Operand | None]
    ) -> tuple[Operand, ...]:
        """Emit it for a user's cotangents, in the convention of `emit_vjp`."""
        reader = LogReader(d.builder, log)
        for value, is_written in self.residuals.items():
            reader.restore(value, is_written)
        for param, term in zip(values_in(*self.cotangents), given, strict=True):
            like = Value(param.type, param.region)
            like.shape = tuple(map(reader.size, param.shape))
            seed = d.map("conjugate", d.conformed(term, like, "the cotangent"))
            if isinstance(param.type, Array):
                seed = d.new(param.type, like.shape, seed)
            reader.mapped[param] = seed
        return tuple(d.map("conjugate", each) for each in reader.inline(self.region))


def split(
    d: Arithmetic, region: Region, inputs: Sequence[Operand], context: Context
) -> tuple[Pullback, list[Operand]]:
    """Emit the forward sweep of an isolated region. Gives the pullback and the log."""
    builder, forward = d.builder, Region()
    cotangents = define([*map(copy_spec, region.results)], Region())
    with builder.appending(forward):
        reverse, gradients, shadows = reverse_sweep(builder, region, inputs, cotangents, context)
    move_nodes(forward, region)
    reverse.results = tuple(each for (each,) in gradients)
    # Slopes stay, since the pullback may yet be differentiated by its cotangents.
    strip_marks(d, builder, reverse, max(context.depth, 1))
    memory = AliasAnalysis(_in_sequence(forward, reverse))
    written = {root for node in reverse.nodes for root in memory.writes(node)}
    runs_python = any(node.effects.runs_python for node in reverse.walk())

    def is_written(value: Value) -> bool:
        arrays = (root for root in memory.reach(value) if isinstance(root.type, Array))
        return runs_python or not written.isdisjoint(arrays)

    if shadows:
        _ShadowSlice(builder, forward, memory, shadows).put_before(reverse)
    closed, free = _closed(builder, reverse, cotangents)
    logged = {value: param for value, param in free.items() if value not in cotangents}
    move_nodes(builder.region, forward)
    residuals = {param: is_written(value) for value, param in logged.items()}
    return Pullback(closed, residuals, [free[each] for each in cotangents]), write_log(d, [*logged])


def _in_sequence(*regions: Region) -> Program:
    """A program for analysis, in which the nodes still belong to their regions."""
    inside = set(regions)
    free = dict.fromkeys(v for each in regions for v in captures(each) if v.region not in inside)
    nodes = [node for each in regions for node in each.nodes]
    return Program("", Region(tuple(free)), Region((), nodes, regions[-1].results))


def _closed(
    builder: Editor, region: Region, others: Sequence[Value]
) -> tuple[Region, dict[Value, Value]]:
    """Closure conversion: copy a region, with a parameter for each free variable and the `others`.

    The lengths of arrays come first.
    """
    found = [*captures(region), *others]
    if any(isinstance(value.type, Opaque) for value in found):
        raise NoDerivative("a call that takes a Python object")
    sizes = [n for v in found for n in ([Affine.of(v)] if v.type == INT else v.shape)]
    numbers = sorted({v for n in sizes for v in values_in(n.resolved())}, key=lambda v: v.serial)
    cloner, copy, params = Cloner(builder, ValueMap()), Region(), dict[Value, Value]()
    for value in dict.fromkeys([*numbers, *(value for value in found if value.type != INT)]):
        (params[value],) = define([Spec(value.type, tuple(map(cloner.size, value.shape)))], copy)
        copy_facts(value, params[value], cloner.fact)
        cloner.mapped[value] = as_operand(params[value])
    copy.params = tuple(params.values())
    with builder.appending(copy):
        copy.results = cloner.inline(region)
    return copy, params


def _parts(value: Value) -> Iterable[Value]:
    """The value itself, or those in what a guard has proved it to be."""
    return values_in(Affine.of(value).resolved()) if value.type == INT else [value]


class _ShadowSlice(Cloner):
    """Copies the nodes of a forward sweep that make shadows, with the loops and branches around.

    The sizes, indices and tests that they need come through queues, which are residuals.
    """

    builder: Editor

    def __init__(
        self, builder: Editor, forward: Region, memory: AliasAnalysis, shadows: Iterable[Operand]
    ) -> None:
        super().__init__(builder, ValueMap(), self._makes_shadows)
        self.d, self.forward, self.memory = Arithmetic(builder), forward, memory
        self.roots = memory.reach(*shadows)
        self._inner = {*regions_in(forward)} - {forward}
        self._start = Region()  # Of the slice.
        self._home = forward  # The region that is being copied.
        self._queues: dict[DType, tuple[Operand, Cursor]] = {}

    def put_before(self, reverse: Region) -> None:
        with self.builder.appending(copy := Region()):
            self._copy_nodes(self.forward)
        replace_uses(reverse, {k: v for k, v in self.mapped.items() if self._is_shadow(k)})
        move_nodes(reverse, copy, 0)
        move_nodes(reverse, self._start, 0)

    def _is_shadow(self, operand: Operand) -> bool:
        return not self.roots.isdisjoint(self.memory.reach(operand))

    def _makes_shadows(self, node: Node) -> bool:
        inside = Region(nodes=[node]).walk()
        return any(
            self._is_shadow(each) for n in inside for each in (*n.results, *n.effects.writes)
        )

    def _copy_nodes(self, region: Region) -> None:
        for node in [*filter(self.keeps, region.nodes)]:
            self._home, self.builder.at = region, node.at
            if node.regions:
                self._copy_control(node, region)
            else:
                self._fetch(node.uses(), previous(region, node))
                self.node(node)

    def _fetch(self, values: Iterable[Value], after: Node | None) -> None:
        """Bring over numbers of an inner region. Those of the outermost need no queue."""
        for value in dict.fromkeys(v for old in values for v in _parts(old)):
            if value not in self.mapped and value.region in self._inner:
                queue, cursor = self._queue(dtype_of(value))
                with self.builder.inserting(self._home, after):
                    self.d.emit(ops.ListAppend(), queue, as_operand(value))
                after = self._home.nodes[0 if after is None else self._home.nodes.index(after) + 1]
                self.mapped[value] = self.d.one(ops.ListGet(), queue, cursor.advance(Affine(1)))
                next(values_in(self.mapped[value])).limits = value.limits

    def _queue(self, dtype: DType) -> tuple[Operand, Cursor]:
        if dtype not in self._queues:
            with self.builder.inserting(self.forward, None):
                queue = self.d.one(ops.NewList(ListOf(Scalar(dtype))))
            with self.builder.appending(self._start):
                self._queues[dtype] = queue, Cursor(self.d)
        return self._queues[dtype]

    def _copy_control(self, node: Node, home: Region) -> None:
        """The copy has only the phis of shadows. These bind the lengths that other phis did."""
        is_loop = isinstance(node.op, ops.Loop)
        kept = [phi for phi in ops.phis(node) if self._is_shadow(phi.param)]
        operands = [node.operands[0], *(each for phi in kept for each in phi.initial)]
        shapes = [n for phi in kept for n in (*phi.param.shape, *phi.result.shape)]
        own = {*with_binds((*node.results, *node.regions[0].params))}
        self._fetch(
            (v for v in values_in(*operands, *shapes) if v not in own), previous(home, node)
        )
        regions = []
        for region in node.regions:
            outer = dict(self.mapped)
            with self.builder.inside(Scope(Region(), is_loop)) as copy:
                params = [region.index, *(phi.param for phi in kept)] if is_loop else []
                copy.params = define(self._specs(params, own), copy)
                self._pair(params, copy.params, own)
                self._copy_nodes(region)
                results = [*region.results[:is_loop], *(phi.yields[region] for phi in kept)]
                self._home = region
                self._fetch(values_in(*results), region.nodes[-1] if region.nodes else None)
                copy.results = tuple(map(self.operand, results))
            regions.append(copy)
            self.mapped.clear()
            self.mapped.update(outer)
        phis = [phi.result for phi in kept]
        unknown = own if home is not self.forward else set()
        given = [*map(self.operand, operands)]
        made = self.builder.append(node.op, given, self._specs(phis, unknown), tuple(regions))
        self._pair(phis, [*values_in(*made)], unknown)

    def _specs(self, values: Sequence[Value], unknown: set[Value]) -> list[Spec]:
        def length(size: Affine) -> object:
            return self.size(size) if unknown.isdisjoint(values_in(size)) else (size,)

        return [Spec(value.type, tuple(map(length, value.shape))) for value in values]

    def _pair(self, old: Sequence[Value], new: Sequence[Value], unknown: set[Value]) -> None:
        for before, after in zip(old, new, strict=True):
            after.limits, self.mapped[before] = before.limits, as_operand(after)
            for size, length in zip(before.shape, after.shape, strict=True):
                self.mapped.update((v, length) for v in values_in(size) if v in unknown)
