"""Differentiates a host call by tracing its rules. The call itself stays, and gives the value."""

import inspect
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from itertools import compress
from typing import TypeAlias

from tostatic.program.derivatives import Shadows, Tangents, zero
from tostatic.program.editing import Editor
from tostatic.program.ir import Node, NoDerivative, Operand, Value
from tostatic.program.ops import HostCall
from tostatic.program.recipes import Call, Literal, ObjectRecipe, Slot, call_method, make_tuple
from tostatic.program.values import as_operand, dtype_of, is_array
from .algebra import Arithmetic, is_inexact
from .context import Context, Decomposition, NumPyCode, Rule
from .marks import Surrogate
from .templates import Operands, RuleTemplate, Transform

PYTHON_CALL = "a call into Python"

Templates: TypeAlias = dict[Hashable, RuleTemplate]


class HostDerivative(Arithmetic):
    """Emits the derivative of one host call that has active operands."""

    def __init__(
        self,
        builder: Editor,
        node: Node,
        active: Callable[[Operand], bool],
        context: Context,
        traced: Templates | None = None,
    ) -> None:
        """A caller that visits the node again saves the tracing, if it passes the same `traced`."""
        assert isinstance(node.op, HostCall)
        super().__init__(builder)
        self.node, self.call, self.context = node, node.op.call, context
        self.traced = {} if traced is None else traced
        is_method = self.call.function is call_method
        named = self.call.args[1] if is_method else Literal(self.call.function)
        self.name = PYTHON_CALL if node.effects.irrevocable else f"`{named}`"
        self.rules = () if node.op.writes else context.tracer.rules_for(self.call.function)
        slots = sorted({part.index for part in self.call.walk() if isinstance(part, Slot)})
        self.varied = {k: node.operands[k] for k in slots if active(node.operands[k])}
        self.results = [result for result in node.results if is_inexact(result)]

    def surrogates(self) -> dict[Value, Operand]:
        """Emit the equivalent, and give copies of the results that have its derivatives."""
        assert callable(self.rules)
        template = self._equivalent(self.rules)
        models = template.emit(self.builder, template.sources, list(self.varied.values()))
        return {
            y: self.retyped(self.one(Surrogate(), y, self._fitted(model, y)), y.type)
            for y, model in zip(self.results, models, strict=True)
        }

    def tangents(self, d: Tangents, push_forward: Transform) -> Operands:
        """Push the tangents through the equivalent, or add up the `push` of each active operand."""
        parts = []
        if callable(self.rules):
            template, point = self._equivalent(self.rules), list(self.varied.values())
            region, inputs = template.region_at(self, template.sources, point)
            seeds = [*map(d.tangent, point)]
            parts.append(push_forward(self.builder, region, inputs, seeds, self.context))
        for operand, rule in self._argument_rules():
            template = self._rule(rule.push, [operand], [d.tangent(operand)])
            parts.append(template.emit(self.builder, template.sources, [d.tangent(operand)]))
        totals: dict[Operand, Operand] = {
            result: self.total([self._fitted(term, result) for term in terms])
            for result, *terms in zip(self.results, *parts, strict=True)
        }
        return [totals.get(result, zero(dtype_of(result))) for result in self.node.results]

    def adjoint(self, d: Shadows, pull_back: Transform) -> None:
        """Pull the cotangents through the equivalent, or through each active operand's rule.

        A rule without a `pull` is transposed: its `push` is linear, so reverse mode on it at the
        origin gives the transpose.
        """
        flowing: Operands = [
            d.spread(d.cotangent(y), d.shape(y)) if is_array(y) else d.cotangent(y)
            for y in self.results
        ]

        def pulled_back(template: RuleTemplate, point: Operands, given: Operands) -> Operands:
            values, used = map(d.value, template.sources), [*map(d.active, self.results)]
            seeds = dict(compress(enumerate(given), used))
            return template.pulled_back(self, pull_back, self.context, values, point, seeds)

        if callable(self.rules):
            operands = list(self.varied.values())
            terms = pulled_back(self._equivalent(self.rules), [*map(d.value, operands)], flowing)
            for operand, term in zip(operands, terms, strict=True):
                d.add(operand, term)

        @cache
        def after(common: NumPyCode) -> Operands:
            template = self._rule(common, self.results, flowing)
            found = template.emit(self.builder, map(d.value, template.sources), flowing)
            return [self.resized(x, d.shape(y)) for x, y in zip(found, self.results, strict=True)]

        for operand, rule in self._argument_rules():
            if rule.admit is not None:
                template = self._rule(rule.admit, self.results, flowing, with_arguments=False)
                flowing = template.emit(self.builder, map(d.value, template.sources), flowing)
            given = after(rule.common) if rule.common else flowing
            if rule.pull is None:
                origin = self.zeros_like(operand, d.shape(operand))
                template = self._rule(rule.rest or rule.push, [operand], [origin])
                (term,) = pulled_back(template, [origin], given)
            else:
                template = self._rule(rule.pull, self.results, given)
                (term,) = template.emit(self.builder, map(d.value, template.sources), given)
            d.add(operand, d.cast(term, dtype_of(operand)))

    def vector_results(self) -> Sequence[int]:
        """The positions of the results that hold eigenvectors or singular vectors."""
        found = self._decomposition()
        return [*found.vectors] if found and len(self.node.results) > 1 else []

    def poison(self, vectors: Value) -> Operand:
        """Emit zeros shaped like such a result, whose slopes are NaN in each tied vector."""
        found, results = self._decomposition(), self.node.results
        template = RuleTemplate(self.context.tracer)
        assert found is not None
        given = vectors, next(iter(self.varied.values())), results[found.values]
        axis = Literal(found.vectors[results.index(vectors)])
        call = Call(found.poison, (Slot(0), Slot(1), Slot(2), axis))
        self._traced(template, call, [*map(template.placeholder, given)])
        return template.emit(self.builder, template.sources, [])[0]

    def _decomposition(self) -> Decomposition | None:
        first = self.rules[0] if self.rules and not callable(self.rules) else None
        return first.decomposition if isinstance(first, Rule) else None

    def _fitted(self, term: Operand, result: Operand) -> Operand:
        """Give a derivative the dtype and the very length expressions of `result`."""
        if is_array(term):
            term = self.resized(self.conformed(term, result, "a derivative"), result.shape)
        return self.cast(term, dtype_of(result))

    def _argument_rules(self) -> Iterator[tuple[Operand, Rule]]:
        """Pair each active operand with the rule of the parameter that it is passed to."""
        if callable(self.rules):
            return
        covered = {}
        for k, entry in enumerate(self.rules):
            for position, rule in enumerate([entry] if isinstance(entry, Rule) else entry):
                call = Call(rule.push, (Literal(None),) * 2 + self.call.args, self.call.kwargs)
                found = next(iter(self._bound(call).args[2 + k :]), None)
                if rule is not entry:
                    is_tuple = isinstance(found, Call) and found.function is make_tuple
                    found = found.args[position] if is_tuple else None  # type: ignore[union-attr]
                if isinstance(found, Slot):
                    covered[found.index] = rule
        for index, operand in self.varied.items():
            if index not in covered:
                raise NoDerivative(self.name)
            yield operand, covered[index]

    def _bound(self, call: Call) -> inspect.BoundArguments:
        try:
            return inspect.signature(call.function).bind(*call.args, **dict(call.kwargs))
        except TypeError:
            raise NoDerivative(f"{self.name} with these arguments") from None

    def _rule(
        self, rule: NumPyCode, likes: Operands, derivatives: Operands, with_arguments: bool = True
    ) -> RuleTemplate:
        """Trace `rule(derivatives, results, *arguments)`, for derivatives shaped like `likes`."""
        key = (self.node, rule, *likes, *(each.type for each in derivatives))
        if key in self.traced:
            return self.traced[key]
        template = RuleTemplate(self.context.tracer)
        pairs = zip(likes, derivatives, strict=True)
        given = [template.derivative(each.type, like) for like, each in pairs]
        results = [template.placeholder(as_operand(result)) for result in self.node.results]
        operands = [*map(template.placeholder, self.node.operands)]
        call = Call(rule, (_packed(given, operands), _packed(results, operands)))
        if with_arguments:
            call = Call(rule, call.args + self.call.args, self.call.kwargs)
        return self.traced.setdefault(key, self._traced(template, call, operands))

    def _equivalent(self, function: NumPyCode) -> RuleTemplate:
        """Trace the same call of another function, with the active operands as `derivatives`."""
        if self.node in self.traced:
            return self.traced[self.node]
        template = RuleTemplate(self.context.tracer)
        operands = [
            template.derivative(each.type, each) if k in self.varied else template.placeholder(each)
            for k, each in enumerate(self.node.operands)
        ]
        call = Call(function, self.call.args, self.call.kwargs)
        return self.traced.setdefault(self.node, self._traced(template, call, operands))

    def _traced(self, template: RuleTemplate, call: Call, operands: list[Operand]) -> RuleTemplate:
        self._bound(call)
        differentiated = call.function is self.rules  # An equivalent is, and a rule is not.
        if not self.context.tracer.trace(template.region, call, operands, differentiated):
            raise NoDerivative(f"{self.name} with these arguments")
        template.finish()
        for inner in template.region.walk():
            inner.at = self.node.at
        return template


def _packed(values: Operands, operands: list[Operand]) -> ObjectRecipe:
    """Append the values to `operands`. The recipe gives the only one, or else a tuple of all."""
    slots = tuple(Slot(k, dtype_of(value)) for k, value in enumerate(values, len(operands)))
    operands += values
    return slots[0] if len(slots) == 1 else Call(make_tuple, slots)
