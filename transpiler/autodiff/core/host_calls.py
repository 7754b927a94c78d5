"""Applies the rules of `host_rules` to the host calls of a program."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import Any

from tostatic.program.derivatives import NoDerivative, Shadows, Tangents, zero
from tostatic.program.ir import Node
from tostatic.program.ops import HostCall
from tostatic.program.ops.host import leaves
from tostatic.program.recipes import (
    Call,
    Literal,
    ObjectRecipe,
    Slot,
    call_method,
    make_list,
    make_tuple,
)
from tostatic.program.values import Operand, Value, as_operand, dtype_of, is_array
from tostatic.transpiler.record import calls, views
from tostatic.transpiler.record.context import Unreachable, Unsupported
from tostatic.transpiler.record.symbols import SymArray, as_symbol, numeric, scalar
from ..frontend.trees import conformed
from ..rules.common import Rule
from ..rules.numpy_rules import rules_for
from .algebra import Arithmetic, is_inexact
from .marks import Surrogate
from .templates import RuleTemplate, Transform

PYTHON_CALL = "a call into Python"


class HostDerivative:
    """One node, of which some operands are active."""

    def __init__(self, algebra: Arithmetic, node: Node, active: Callable[[Operand], bool]) -> None:
        assert isinstance(node.op, HostCall)
        self.algebra, self.node, self.call = algebra, node, node.op.call
        named = (
            self.call.args[1] if self.call.function is call_method else Literal(self.call.function)
        )
        self.name = PYTHON_CALL if node.effects.runs_python else f"`{named}`"
        self.rules = () if node.op.writes else rules_for(self.call.function)
        slots = sorted({part.index for part in self.call.walk() if isinstance(part, Slot)})
        self.varied = {k: node.operands[k] for k in slots if active(node.operands[k])}
        self.results = [result for result in node.results if is_inexact(result)]

    def surrogates(self) -> dict[Value, Operand]:
        """Emit the equivalent, and for each result a copy that has its derivatives from that."""
        assert callable(self.rules)
        d, template = self.algebra, self._equivalent(self.rules)
        models = template.emit(d.builder, template.sources, list(self.varied.values()))
        return {
            result: d.retyped(d.one(Surrogate(), result, self._fitted(model, result)), result.type)
            for result, model in zip(self.results, models, strict=True)
        }

    def tangents(self, d: Tangents, push_forward: Transform) -> Sequence[Operand]:
        parts = []
        if callable(self.rules):
            template, point = self._equivalent(self.rules), list(self.varied.values())
            region, inputs = template.region_at(self.algebra, template.sources, point)
            parts.append(
                push_forward(self.algebra.builder, region, inputs, [*map(d.tangent, point)])
            )
        for operand, rule in self._argument_rules():
            template = self._rule(rule.push, [operand], [d.tangent(operand)])
            parts.append(
                template.emit(self.algebra.builder, template.sources, [d.tangent(operand)])
            )
        totals: dict[Operand, Operand] = {
            result: self.algebra.total([self._fitted(term, result) for term in terms])
            for result, *terms in zip(self.results, *parts, strict=True)
        }
        return [totals.get(result, zero(dtype_of(result))) for result in self.node.results]

    def adjoint(self, d: Shadows, pull_back: Transform) -> None:
        flowing = [
            d.spread(d.cotangent(y), d.shape(y)) if is_array(y) else d.cotangent(y)
            for y in self.results
        ]

        def pulled_back(template: RuleTemplate, point: Sequence[Operand]) -> Sequence[Operand]:
            values, used = map(d.value, template.sources), [*map(d.active, self.results)]
            template.region.results = tuple(compress(template.region.results, used))
            seeds = [*compress(flowing, used)]
            return template.pulled_back(self.algebra, pull_back, values, point, seeds)

        if callable(self.rules):
            operands = list(self.varied.values())
            terms = pulled_back(self._equivalent(self.rules), [*map(d.value, operands)])
            for operand, term in zip(operands, terms, strict=True):
                d.add(operand, term)
        for operand, rule in self._argument_rules():
            if rule.admit is not None:
                template = self._rule(rule.admit, self.results, flowing, with_arguments=False)
                flowing = [
                    *template.emit(self.algebra.builder, map(d.value, template.sources), flowing)
                ]
            if rule.pull is None:
                origin = self.algebra.zeros_like(operand, d.shape(operand))
                (term,) = pulled_back(self._rule(rule.push, [operand], [origin]), [origin])
            else:
                template = self._rule(rule.pull, self.results, flowing)
                (term,) = template.emit(
                    self.algebra.builder, map(d.value, template.sources), flowing
                )
            d.add(operand, d.cast(term, dtype_of(operand)))

    def _fitted(self, term: Operand, result: Operand) -> Operand:
        if is_array(term):
            term = self.algebra.resized(
                conformed(self.algebra, term, result, "a derivative"), result.shape
            )
        return self.algebra.cast(term, dtype_of(result))

    def _argument_rules(self) -> Iterator[tuple[Operand, Rule]]:
        if callable(self.rules):
            return
        covered = {}
        for k, rule in enumerate(self.rules):
            arguments = self._bound(rule.push, 0, 0, *self.call.args, **dict(self.call.kwargs)).args
            if isinstance(slot := arguments[2 + k], Slot):
                covered[slot.index] = rule
        for index, operand in self.varied.items():
            if index not in covered:
                raise NoDerivative(self.name)
            yield operand, covered[index]

    def _bound(
        self, rule: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> inspect.BoundArguments:
        try:
            return inspect.signature(rule).bind(*args, **kwargs)
        except TypeError:
            raise NoDerivative(f"{self.name} with these arguments") from None

    def _rule(
        self,
        rule: Callable[..., Any],
        likes: Sequence[Operand],
        derivatives: Sequence[Operand],
        with_arguments: bool = True,
    ) -> RuleTemplate:
        """`rule(derivatives, results, *arguments)`. The derivatives are shaped like `likes`."""
        template = RuleTemplate()
        given = [
            numeric(template.derivative(each.type, like))
            for like, each in zip(likes, derivatives, strict=True)
        ]
        results = [
            numeric(template.placeholder(as_operand(result))) for result in self.node.results
        ]
        operands = [*map(template.placeholder, self.node.operands)]
        args, kwargs = self._arguments(operands) if with_arguments else ([], {})
        return self._recorded(
            template, rule, [_one_or_all(given), _one_or_all(results), *args], kwargs
        )

    def _equivalent(self, function: Callable[..., Any]) -> RuleTemplate:
        """The call of another function, with the active operands as the `derivatives`."""
        template = RuleTemplate()
        operands = [
            template.derivative(each.type, each) if k in self.varied else template.placeholder(each)
            for k, each in enumerate(self.node.operands)
        ]
        return self._recorded(template, function, *self._arguments(operands), mode="reverse")

    def _arguments(self, operands: Sequence[Operand]) -> tuple[list[Any], dict[str, Any]]:
        args = [_symbolic(arg, operands) for arg in self.call.args]
        return args, {name: _symbolic(arg, operands) for name, arg in self.call.kwargs}

    def _recorded(
        self,
        template: RuleTemplate,
        rule: Callable[..., Any],
        args: list[Any],
        kwargs: dict[str, Any],
        mode: str | None = None,
    ) -> RuleTemplate:
        self._bound(rule, *args, **kwargs)

        def run() -> Iterator[Operand]:
            for found in leaves(calls.inline(rule, *args, **kwargs)):
                if not isinstance(found, SymArray):
                    yield as_symbol(found).operand
                else:
                    yield found.operand if found.ndim else views.only_element(found.operand)

        try:
            template.record(run, mode)
        except (NotImplementedError, Unsupported, Unreachable):
            raise NoDerivative(f"{self.name} with these arguments") from None
        for inner in template.region.walk():
            inner.at = self.node.at
        return template


def _one_or_all(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)


def _symbolic(template: ObjectRecipe, operands: Sequence[Operand]) -> Any:
    """An argument of a host call, as the recorded code saw it."""
    if isinstance(template, Slot):
        operand = operands[template.index]
        return numeric(operand) if is_array(operand) else scalar(operand, template.dtype is None)
    if isinstance(template, Call) and template.function in (make_tuple, make_list):
        return tuple(_symbolic(item, operands) for item in template.args)
    if isinstance(template, Call) and template.function is list:
        return _symbolic(template.args[0], operands)
    if not isinstance(template, Literal):
        raise NoDerivative(f"a host call with the argument `{template}`")
    return template.value
