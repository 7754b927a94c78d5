"""A traced rule is a template: a region over placeholders, which is cloned where it is needed.

The recorder cannot append to the reverse sweep, whose values it has never seen. So a rule is traced
on placeholders that have the types and shapes of the real operands.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from tostatic.program.editing import Cloner, Editor, as_program, captures, move_nodes
from tostatic.program.ir import Affine, Operand, Region, Spec, Value, define, values_in
from tostatic.program.ops import StoreExternal
from tostatic.program.types import Type
from tostatic.program.values import as_operand, dtype_of, is_array
from tostatic.transpiler.passes.dead_code import eliminate_dead_code
from .algebra import Arithmetic
from .context import Context, RuleTracer

Operands: TypeAlias = Sequence[Operand]
Transform: TypeAlias = Callable[[Editor, Region, Operands, Operands, Context], Any]
"""`pull_back` or `push_forward`. Both apply rules, so a rule that needs one is handed it."""


class RuleTemplate:
    """A region with two sorts of free variable: `inputs` from the program, and `derivatives`."""

    def __init__(self, tracer: RuleTracer) -> None:
        self.tracer, self.region = tracer, Region()
        self.derivatives: list[Value] = []
        self.inputs: list[Value] = []  # The region's free variables, other than the derivatives.
        self.sources: list[Operand] = []  # The operand of the program that each input stands for.
        self._placeholders: dict[Value, Value] = {}

    def placeholder(self, operand: Operand) -> Operand:
        if isinstance(operand, Affine):
            size = operand.resolved()
            return size.substitute({value: self._for(value) for value in values_in(size)})
        return self._for(operand) if isinstance(operand, Value) else operand

    def _for(self, value: Value) -> Value:
        """The placeholder of a value. One that the tracer sees stays, so guards can decide it."""
        if self.tracer.sees(value):
            return value
        if value not in self._placeholders:
            self._placeholders[value] = self._new(value.type, value)
            self._placeholders[value].limits = value.limits
        return self._placeholders[value]

    def _new(self, type_: Type, like: Operand) -> Value:
        return define([Spec(type_, tuple(map(self.placeholder, like.shape)))], self.region)[0]

    def derivative(self, type_: Type, like: Operand) -> Operand:
        """Add a placeholder for a tangent or a cotangent, with the shape of `like`."""
        self.derivatives.append(self._new(type_, like))
        return as_operand(self.derivatives[-1])

    def finish(self) -> None:
        """Find the inputs of the region, once the rule has been traced into it."""
        self.region.nodes = [n for n in self.region.nodes if not isinstance(n.op, StoreExternal)]
        used = {value for node in self.region.walk() for value in node.uses()}
        used.update(value for result in self.region.results for value in values_in(result))
        pairs = self._placeholders.items()
        kept = {old: new for old, new in pairs if new in used or not is_array(new)}
        seen = captures(self.region)
        self.inputs = [*kept.values(), *seen]
        self.sources = [*map(as_operand, (*kept, *seen))]

    def emit(self, builder: Editor, values: Iterable[Operand], derivatives: Operands) -> Operands:
        """Clone the region, with `values` for its `sources`, and give the clone's results."""
        mapped = dict(zip([*self.inputs, *self.derivatives], [*values, *derivatives], strict=True))
        at = builder.at
        results = Cloner(builder, mapped).inline(self.region)
        builder.at = at
        return results

    def region_at(
        self, d: Arithmetic, values: Iterable[Operand], point: Operands
    ) -> tuple[Region, list[Operand]]:
        """Clone the region to differentiate it at `point`. Give the clone and its inputs."""
        values, inputs, region = list(values), [*map(d.distinct, point)], Region()
        with d.builder.appending(region):
            region.results = tuple(self.emit(d.builder, values, inputs))
        return region, inputs

    def pulled_back(
        self,
        d: Arithmetic,
        pull_back: Transform,
        context: Context,
        values: Iterable[Operand],
        point: Operands,
        cotangents: Mapping[int, Operand],
    ) -> list[Operand]:
        """Emit the cotangents of the `derivatives`. For a linear rule, that is its transpose.

        `cotangents` has one for each result that is used, by its position.
        """
        region, inputs = self.region_at(d, values, point)
        region.results = tuple(region.results[k] for k in cotangents)
        pairs = zip(cotangents.values(), region.results, strict=True)
        seeds = [d.cast(term, dtype_of(like)) for term, like in pairs]
        with d.builder.appending(region):
            for term, like in zip(seeds, region.results, strict=True):
                if is_array(term):
                    d.conformed(term, like, "a derivative")
        with d.builder.appending(sweeps := Region()):
            found = [each for (each,) in pull_back(d.builder, region, inputs, seeds, context)]
        # The forward sweep only repeats work of the program, or applies a linear rule to zeros.
        sweeps.results = tuple(found)
        eliminate_dead_code(as_program(sweeps), drops_calls=True)
        move_nodes(d.builder.region, sweeps)
        return found
