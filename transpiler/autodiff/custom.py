"""`custom_vjp`: a function whose reverse-mode derivative the user gives."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...program.derivatives import Shadows, Tangents
from ...program.ir import Effects, Node, Op, Region, Spec, regions_in
from ...program.ops import Map
from ...program.types import Array, Scalar
from ...program.values import Operand, array_type, is_array
from ..record import Wrapper, calls, current, primitive
from .activity import Detach
from .algebra import Algebra
from .editing import Editor
from .gradient import pull_back
from .tracing import Traced
from .trees import Tree, conformed, map_numbers

DIFFERENTIATING = "differentiating"  # In the memo of a scope that will be differentiated.


class CustomVJP(Wrapper):
    """What `custom_vjp` returns."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.__wrapped__ = functools.partial(_call, function, None, None, "")

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """`fwd(*args)` gives `(result, saved)`, and `bwd(saved, cotangent)` a tuple that holds
        each argument's cotangent, or None for zero."""
        self.__wrapped__ = functools.partial(_call, self.function, fwd, bwd, os.urandom(8).hex())

    def __call__(self, *args: Any) -> Any:
        return self.function(*args)


def custom_vjp(function: Callable[..., Any]) -> CustomVJP:
    """Give a function a derivative of your own, by calling `defvjp` on the result."""
    return CustomVJP(function)


@dataclass(frozen=True, eq=False)
class Custom(Op):
    """Copies of its first `count` operands; then come the arguments, and what `rule` uses."""

    name = "custom_vjp"
    count: int
    rule: Traced

    def infer(self, *operands: Operand) -> Sequence[Spec]:
        return [spec for each in operands[: self.count] for spec in Detach().infer(each)]

    def effects(self, *operands: Operand) -> Effects:
        return Effects(reads=[operand for operand in operands if is_array(operand)])

    def tangent(self, d: Tangents, *operands: Operand) -> Sequence[Operand]:
        """The rule is linear in the cotangents, and its transpose takes tangents."""
        assert isinstance(d, Algebra)
        end = self.count + len(self.rule.region.results)
        origin = [d.zeros_like(result, result.shape) for result in d.results]
        tangents = [d.copy(d.tangent(argument)) for argument in operands[self.count : end]]
        terms = self.rule.pulled_back(d, pull_back, operands[end:], origin, tangents)
        pairs = zip(operands, terms, strict=False)
        return [d.map("add", d.tangent(inner), term) for inner, term in pairs]

    def adjoint(self, d: Shadows, *operands: Operand) -> None:
        assert isinstance(d, Algebra)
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


@primitive()
def _call(function: Any, fwd: Any, bwd: Any, identity: str, /, *args: Any) -> Any:
    """Within its own `fwd` and `bwd`, the function is plain."""
    rec, key = current(), (Custom, identity)
    if not rec.recall(DIFFERENTIATING) or rec.recall(key):
        return calls.call(function, *args)
    if fwd is None:
        rec.raises(TypeError, "a `custom_vjp` function is differentiated before its `defvjp`")
    memo = rec.scopes[-1].memo
    memo[key] = True
    try:
        return _call_with_rule(fwd, bwd, args)
    finally:
        memo.pop(key, None)


def _call_with_rule(fwd: Any, bwd: Any, args: tuple[Any, ...]) -> Any:
    rec = current()
    inputs: list[Operand] = []
    outputs: list[Operand] = []
    arguments = Tree.of(args, inputs)
    pair = calls.call(fwd, *arguments.build((rec.one(Detach(), each) for each in inputs), args))
    if not isinstance(pair, tuple) or len(pair) != 2:
        rec.raises(TypeError, "the `fwd` of a `custom_vjp` must return a pair")
    results, rule = Tree.of(pair[0], outputs), Traced()

    def backward() -> Iterator[Operand]:
        d = Algebra(Editor(rule.region, rec.location()))
        given = [rule.derivative(Detach().infer(each)[0].type, each) for each in outputs]
        saved = map_numbers(pair[1], rule.stand_in)
        found = calls.call(bwd, saved, results.build(d.map("conjugate", g) for g in given))
        what = "what the `bwd` of a `custom_vjp` returns"
        for term, like in zip(arguments.match(found, what), inputs, strict=True):
            yield d.map("conjugate", conformed(d, term, rule.stand_in(like), what))

    rule.record(backward)
    copies = rec.emit(Custom(len(outputs), rule), *outputs, *inputs, *rule.sources)
    return results.build(iter(copies), pair[0])


def strip_marks(region: Region) -> None:
    """Turn the ops of this file, which no back end knows, into plain copies."""
    for inner in regions_in(region):
        inner.nodes = [plain for node in inner.nodes for plain in _plain(node)]


def _plain(node: Node) -> Iterator[Node]:
    if not isinstance(node.op, Custom | Detach):
        yield node
        return
    for result, source in zip(node.results, node.operands, strict=False):
        assert isinstance(result.type, Scalar | Array)
        result.node = Node(Map("cast", result.type), (source,), node.at, results=(result,))
        yield result.node
