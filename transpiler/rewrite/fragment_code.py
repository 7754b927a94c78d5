"""Compiles the fragments that `fragments` describes."""

from __future__ import annotations

import ast
from collections.abc import Callable
from types import CodeType
from typing import Any

import gast

from .build import branch, call, constant, define, hook, load, negation, statement, tuple_of
from .conversion import to_gast
from .nodes import (
    Block,
    Node,
    block_fields,
    clone,
    is_hook,
    is_hook_call,
    is_user_scope,
    located,
    map_statements,
    parameters,
    walk,
)
from .normal_tree import NormalTree, Step
from .reserved import HOOKS, MISSING, PREFIX
from .waiting import OPERANDS, RESUME, resumed

_GIVEN = f"{PREFIX}given"  # The parameter of a fragment that has one.


def compile_fragment(tree: NormalTree, kind: str, *options: Any) -> CodeType:
    """But for a binder, the first option is the statement's number."""
    if kind == "binder":
        return _binder(tree)
    step = tree.steps[options[0]]
    if kind == "by_value":
        return _by_value(tree, step, *options[1:])
    build, names = _BUILDERS[kind]
    head = [gast.Nonlocal([*tree.frame_names])]
    head += [gast.Global(sorted(tree.scope.uses.globals))] * bool(tree.scope.uses.globals)
    body = [*(located(each, step.node) for each in head), *build(clone(step.node), *options[1:])]
    return tree.original.compile(define(PREFIX, names, body, step.node), tree.frame_names)


def _routed(block: Block) -> Block:
    """Let the `call` hook see each callee, so that it can have its loops compiled."""
    for node in walk(block):
        if type(node) is gast.Call and not is_hook(node.func) and not is_user_scope(node):
            node.func = hook("call", node.func, at=node)
    return block


def _with_jumps(block: Block) -> Block:
    """Give the loops back their early exits, and a generator its `yield` statements."""

    def restore(node: Node) -> Block:
        if type(node) is gast.If and is_hook_call(node.test, "yield_"):
            return [statement(located(gast.Yield(node.test.args[0]), node)), *node.orelse]
        if stop := getattr(node, "stop", None):
            node.body.append(branch(stop, [located(gast.Break(), stop)], []))
        return [node]

    return map_statements(block, restore)


def _give(value: Node) -> Block:
    return [located(gast.Return(value), value)]


def _rest_of_loop(node: Node) -> Block:
    if type(node) is gast.For:
        release = gast.Attribute(load(_GIVEN, node.iter), "release", gast.Load())
        node.iter = call(located(release, node.iter), at=node.iter)
    return _with_jumps([node])


def _operands(node: Node) -> Block:
    found = {part.operand_number: part for part in walk([node.iter]) if _is_operand(part)}
    if type(node.iter) is gast.Set:  # Python loops over it as a frozenset, in another order.
        item = gast.Name(_GIVEN, gast.Store(), None, None)
        clause = gast.comprehension(located(item, node), node.iter, [], 0)
        found = {0: located(gast.ListComp(load(_GIVEN, node), [clause]), node.iter)}
    return _routed(_give(tuple_of([found[k] for k in range(len(found))], node.iter)))


def _is_operand(node: Node) -> bool:
    return hasattr(node, "operand_number")


def _test(node: Node) -> Block:
    is_yield = is_hook_call(node.test, "yield_")
    return _routed(_give(node.test.args[0] if is_yield else negation(negation(node.test))))


def _skeleton(node: Node) -> Block:
    for number, (holder, field) in enumerate(block_fields(node)):
        if getattr(holder, field):
            run = call(load(_GIVEN, node), constant(number, node), at=getattr(holder, field)[0])
            setattr(holder, field, [statement(run)])
    return [node]


def _take(node: Node) -> Block:
    return [located(gast.Assign([node.target], load(_GIVEN, node.target), None), node.target)]


# For each kind, a function that edits a copy of a statement; and the fragment's parameters.
_BUILDERS: dict[str, tuple[Callable[..., Block], list[str]]] = {
    "plain": (lambda node: _with_jumps([node]), []),
    "routed": (lambda node: _routed(_with_jumps([node])), []),
    "test": (_test, []),
    "stop": (lambda node: _give(node.stop), []),
    "operands": (_operands, []),
    "take": (_take, [_GIVEN]),
    "rest_of_loop": (_rest_of_loop, [_GIVEN]),
    "skeleton": (_skeleton, [_GIVEN]),
    "from_call": (lambda node, *call: _routed(resumed(node, *call)), [RESUME, OPERANDS]),
}


def _binder(tree: NormalTree) -> CodeType:
    at = tree.function
    values = tuple_of([load(parameter.id, at) for parameter in parameters(at)], at)
    made = define(PREFIX, [], _give(values), at)
    made.args = at.args
    return tree.original.compile(made, ())


def _by_value(
    tree: NormalTree, of: Step, inputs: tuple[str, ...], cells: tuple[str, ...]
) -> CodeType:
    node = of.node
    lines = [f"global {name}" for name in sorted(tree.scope.uses.globals)]
    lines += [f"nonlocal {name}" for name in cells]
    lines += [f"if {name} is {MISSING}: del {name}" for name in _unsure(tree, of, inputs)]
    results = [f"try: {name}\nexcept NameError: {name} = {MISSING}" for name in of.outputs]
    results.append(f"return ({''.join(f'{name}, ' for name in of.outputs)})")
    body = [*_parsed(lines, node), *_routed(_with_jumps([clone(node)])), *_parsed(results, node)]
    function = define(PREFIX, list(inputs), body, node)
    return tree.original.compile(function, (*cells, HOOKS, MISSING))


def _unsure(tree: NormalTree, of: Step, inputs: tuple[str, ...]) -> list[str]:
    marked = {node.id for node in walk([of.node]) if getattr(node, "maybe_unbound", False)}
    return [name for name in inputs if name in marked or name in of.writes | tree.cells]


def _parsed(lines: list[str], at: Node) -> Block:
    """Statements from our own text, in which the only words of the user's are identifiers."""
    block: Block = to_gast(ast.parse("\n".join(lines))).body
    for node in walk(block):
        located(node, at)
    return block
