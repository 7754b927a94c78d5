"""Applies the rules of `host_rules` to the host calls of a program."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ...program.derivatives import NoDerivative, Shadows, Tangents, zero
from ...program.ir import Node
from ...program.ops import Host
from ...program.ops.host import leaves
from ...program.templates import Call, Literal, Slot, Template, call_method, make_list, make_tuple
from ...program.values import Operand, as_operand, dtype_of, is_array
from ..record import calls
from ..record.symbols import SymArray, as_symbol, numeric, scalar
from .algebra import Algebra, is_inexact
from .host_rules import Rule, rules_for
from .tracing import Traced


def tangents(d: Tangents, algebra: Algebra, node: Node) -> Sequence[Operand]:
    totals = [zero(dtype_of(result)) for result in node.results]
    for operand, rule in _active_arguments(d.active, node):
        terms = _apply(algebra, node, rule.push, [operand], [d.tangent(operand)], d.value)
        totals = [
            d.map("add", total, d.cast(term, dtype_of(total))) if is_inexact(total) else total
            for total, term in zip(totals, terms, strict=True)
        ]
    return totals


def adjoint(d: Shadows, algebra: Algebra, node: Node) -> None:
    flowing = [
        d.spread(d.cotangent(result), d.shape(result)) if is_array(result) else d.cotangent(result)
        for result in node.results
    ]
    for operand, rule in _active_arguments(d.active, node):
        (term,) = _apply(algebra, node, rule.pull, node.results, flowing, d.value)
        d.add(operand, d.cast(term, dtype_of(operand)))


def _active_arguments(
    active: Callable[[Operand], bool], node: Node
) -> Iterator[tuple[Operand, Rule]]:
    assert isinstance(node.op, Host)
    call, function = node.op.call, node.op.call.function
    rules = () if node.op.writes else rules_for(function)
    name = "a call into Python" if node.op.outside else f"`{_name(call)}`"
    covered = {
        arg.index: rule
        for arg, rule in zip(call.args, rules, strict=False)
        if isinstance(arg, Slot)
    }
    for index in sorted({part.index for part in call.walk() if isinstance(part, Slot)}):
        if active(node.operands[index]):
            if index not in covered:
                raise NoDerivative(name)
            try:
                inspect.signature(covered[index].pull).bind(0, 0, *call.args, **dict(call.kwargs))
            except TypeError:
                raise NoDerivative(f"{name} with these arguments") from None
            yield node.operands[index], covered[index]


def _name(call: Call) -> Template:
    return call.args[1] if call.function is call_method else Literal(call.function)


def _apply(
    d: Algebra,
    node: Node,
    rule: Callable[..., Any],
    likes: Sequence[Operand],
    derivatives: Sequence[Operand],
    value: Callable[[Operand], Operand],
) -> Sequence[Operand]:
    """Emit `rule(derivatives, results, *arguments)`. The derivatives are shaped like `likes`."""
    assert isinstance(node.op, Host)
    call, traced = node.op.call, Traced()
    given = [
        numeric(traced.derivative(each.type, like))
        for like, each in zip(likes, derivatives, strict=True)
    ]
    results = [numeric(traced.stand_in(as_operand(result))) for result in node.results]
    operands = [*map(traced.stand_in, node.operands)]
    args = [_one_or_all(given), _one_or_all(results), *(_symbolic(a, operands) for a in call.args)]
    kwargs = {name: _symbolic(arg, operands) for name, arg in call.kwargs}

    def run() -> Iterator[Operand]:
        for found in leaves(calls.inline(rule, *args, **kwargs)):
            yield (found if isinstance(found, SymArray) else as_symbol(found)).operand

    traced.record(run)
    for inner in traced.region.walk():
        inner.at = node.at
    return traced.emit(d.builder, map(value, traced.sources), derivatives)


def _one_or_all(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)


def _symbolic(template: Template, operands: Sequence[Operand]) -> Any:
    """An argument of a host call, as the recorded code saw it."""
    if isinstance(template, Slot):
        operand = operands[template.index]
        return numeric(operand) if is_array(operand) else scalar(operand, template.dtype is None)
    if isinstance(template, Call) and template.function in (make_tuple, make_list):
        return tuple(_symbolic(item, operands) for item in template.args)
    if not isinstance(template, Literal):
        raise NoDerivative(f"a host call with the argument `{template}`")
    return template.value
