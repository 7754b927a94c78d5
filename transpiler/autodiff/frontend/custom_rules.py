"""Records a call of a `custom_vjp` function.

A call is recorded as its `fwd` on detached arguments. A `Custom` mark on the results then carries
the traced `bwd` to the differentiation.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tostatic.program.derivatives import Shadows, Tangents
from tostatic.program.editing import Editor
from tostatic.program.ir import Node, Operand, Region, Spec
from tostatic.program.values import array_type, is_array
from tostatic.transpiler.record import current
from tostatic.transpiler.record.core.errors import Declined
from tostatic.transpiler.record.core.transaction import Transaction
from tostatic.transpiler.record.values.dispatch import call
from ..core.algebra import Arithmetic
from ..core.marks import Detach, Mark, copy_spec
from ..core.templates import Operands, RuleTemplate
from ..forward import ForwardMode
from ..reverse.gradient import pull_back
from .tracing import InlineTracer, differentiations, record_into
from .trees import Tree, map_numbers


class Custom(Mark, eq=False):
    """Copies of its first `count` operands. The arguments follow, then the sources of `rule`.

    It serves the differentiation at `depth`. Those around that one have marks of their own.
    """

    name = "custom_vjp"
    identity: str
    count: int
    rule: RuleTemplate
    depth: int

    def infer(self, *operands: Operand) -> Sequence[Spec]:
        return [*map(copy_spec, operands[: self.count])]

    def tangent(self, d: Tangents, *operands: Operand) -> Operands:
        """The rule is linear in the cotangents, so its transpose maps tangents to tangents."""
        assert isinstance(d, ForwardMode)
        end = self.count + len(self.rule.region.results)
        origin = [d.zeros_like(result, result.shape) for result in d.results]
        tangents = [d.copy(d.tangent(argument)) for argument in operands[self.count : end]]
        seeds = dict(enumerate(tangents))
        terms = self.rule.pulled_back(d, pull_back, d.context, operands[end:], origin, seeds)
        pairs = zip(operands, terms, strict=False)
        return [d.map("add", d.tangent(inner), term) for inner, term in pairs]

    def adjoint(self, d: Shadows, *operands: Operand) -> None:
        assert isinstance(d, Arithmetic)
        flowing = [d.cotangent(result) for result in d.results]
        for inner, term in zip(operands, flowing, strict=False):
            d.add(inner, term)  # For what the function reads apart from its arguments.
        own = [
            d.new(array_type(result), d.shape(result), term) if is_array(result) else term
            for result, term in zip(d.results, flowing, strict=True)
        ]
        end = self.count + len(self.rule.region.results)
        terms = self.rule.emit(d.builder, map(d.value, operands[end:]), own)
        for argument, term in zip(operands[self.count : end], terms, strict=True):
            d.add(argument, term)


class _Identities(dict[int, str]):
    """Those of one recording, by the `id` of the real token."""


def identity_of(token: Any) -> str:
    """A number within this recording. Guards say which tokens are the same, and nothing more."""
    rec = current()
    rec.inputs.identities_matter, known = True, rec.state(_Identities)
    return known.setdefault(id(token.external.real), str(len(known)))


def record_call(function: object, fwd: object, bwd: object, identity: str, /, *args: object) -> Any:
    """Record a call of a `custom_vjp` function, with its rule if a differentiation needs that.

    Each differentiation has one *use* for the rule, and forward mode has a second one, as it
    transposes `bwd`. A call within the function's own `fwd` or `bwd` serves only the uses that are
    left, so the recursion ends with a plain call.
    """
    rec, key = current(), (Custom, identity)
    served = rec.recall(key) or frozenset()
    uses = [
        (depth, k)
        for depth, mode in enumerate(differentiations(), 1)
        for k in range(2 if mode == "forward" else 1)
        if (depth, k) not in served
    ]
    if uses and fwd is None:
        rec.raises(TypeError, "a `custom_vjp` function is differentiated before its `defvjp`")
    if uses:
        transaction = Transaction()
        try:
            return _call_with_rule(function, fwd, bwd, identity, args, uses)
        except _Misfit:
            transaction.rollback()
    return call(function, *args)


class _Misfit(Declined):
    """The rule calls its function on arguments of ranks for which it was not written."""


def _call_with_rule(
    function: Any, fwd: Any, bwd: Any, identity: str, args: Any, uses: list[tuple[int, int]]
) -> Any:
    """Serve the last of the `uses`, which is the innermost: record `fwd`, `bwd` and the mark.

    If outer uses remain and `fwd` did not call the function, its result is recorded once more by
    such a call, so that the outer differentiations meet the rule as well.
    """
    rec, key, depth = current(), (Custom, identity), uses[-1][0]
    served = rec.recall(key) or frozenset()
    arguments, inputs = Tree.flatten(args)
    still = arguments.build((rec.one(Detach(depth), each) for each in inputs), args)
    with remembering(key, served | {(depth, 0), (depth, 1)}):
        start = len(rec.scopes[-1].region.nodes)
        pair = call(fwd, *still)
        if not isinstance(pair, tuple) or len(pair) != 2:
            rec.raises(TypeError, "the `fwd` of a `custom_vjp` must return a pair")
        if uses[0][0] < depth and _bypasses_rule(rec.scopes[-1].region.nodes[start:], identity):
            pair = _with_result(pair, record_call(function, fwd, bwd, identity, *still))
    results, outputs = Tree.flatten(pair[0])
    with remembering(key, served | {uses[-1]}):
        rule = _traced_rule(bwd, pair[1], (arguments, inputs), (results, outputs), bool(served))
    op = Custom(identity, len(outputs), rule, depth)
    return results.build(iter(rec.emit(op, *outputs, *inputs, *rule.sources)), pair[0])


@contextmanager
def remembering(key: Hashable, value: object) -> Iterator[None]:
    rec = current()
    memo, before = rec.scopes[-1].memo, rec.recall(key)
    memo[key] = value
    try:
        yield
    finally:
        memo[key] = before


def _bypasses_rule(nodes: list[Node], identity: str) -> bool:
    """Whether these nodes of a `fwd` compute its result without the function, and may run again."""
    return not any(
        (isinstance(node.op, Custom) and node.op.identity == identity) or node.effects.irrevocable
        for node in Region(nodes=nodes).walk()
    )


def _with_result(pair: tuple[Any, ...], result: object) -> Any:
    """Replace the result in what `fwd` returned by an equal one, also where `fwd` saved it."""
    mapped = dict(zip(Tree.flatten(pair[0])[1], Tree.flatten(result)[1], strict=True))
    return result, map_numbers(pair[1], lambda operand: mapped.get(operand, operand))


def _traced_rule(
    bwd: Any, saved: Any, given: tuple[Tree, Operands], made: tuple[Tree, Operands], nested: bool
) -> RuleTemplate:
    """Trace `bwd` on placeholders. Complex cotangents are conjugated to and from JAX's form."""
    (arguments, inputs), (results, outputs) = given, made
    rule = RuleTemplate(InlineTracer())

    def backward() -> Iterator[Operand]:
        d = Arithmetic(Editor(rule.region, current().location()))
        flowing = [rule.derivative(copy_spec(each).type, each) for each in outputs]
        kept = map_numbers(saved, rule.placeholder)
        found = call(bwd, kept, results.build(d.map("conjugate", g) for g in flowing))
        what = "what the `bwd` of a `custom_vjp` returns"
        for term, like in zip(arguments.match(found, what), inputs, strict=True):
            if nested and term is not None and len(term.shape) != len(like.shape):
                raise _Misfit
            yield d.map("conjugate", d.conformed(term, rule.placeholder(like), what))

    record_into(rule.region, backward, None)
    rule.finish()
    return rule
