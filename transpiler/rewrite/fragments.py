"""Fragments: pieces of a function's normal form, compiled for CPython to run in the Python tier.

But for `binder` and `by_value`, every fragment of a function has the same free variables: all those
of the function, and `__ts__`. So one tuple of cells is a whole frame.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import cache
from types import CodeType

import gast

from .build import branch, call, constant, define, hook, load, negation, statement, tuple_of
from .nodes import (
    HOOKS,
    PREFIX,
    Block,
    Node,
    block_fields,
    clone,
    is_hook,
    is_user_scope,
    located,
    map_statements,
    parameters,
    walk,
)
from .normal_form import NormalForm, Statement, is_hook_call
from .pipeline import deep_stack
from .waiting import OPERANDS, RESUME, resumed

MISSING = f"{PREFIX}missing"
_GIVEN = f"{PREFIX}given"  # The parameter of a fragment that has one.


@cache
def frame_names(form: NormalForm) -> tuple[str, ...]:
    """The names of a frame's cells, in their order."""
    return tuple(sorted({*form.variables, HOOKS}))


def _fragment(build: Callable[..., Block], *names: str) -> Callable[..., CodeType]:
    """Make a cached compiler from `build(node, *options)`, which edits a copy of a statement."""

    @cache
    def compile_for(of: Statement, *options: object) -> CodeType:
        form = of.form
        with deep_stack():
            head = [gast.Nonlocal([*frame_names(form)])]
            head += [gast.Global(sorted(form.scope.uses.globals))] * bool(form.scope.uses.globals)
            body = [*(located(each, of.node) for each in head), *build(clone(of.node), *options)]
            function = define(PREFIX, list(names), body, of.node)
            return form.original.compile(function, frame_names(form))

    return compile_for


def _routed(block: Block) -> Block:
    """Let the `call` hook see each callee, so that it can have its loops compiled."""
    for node in list(walk(block)):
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


# Each of these takes a statement, and gives the code of a function that runs a part of it.
plain = _fragment(lambda node: _with_jumps([node]))
"""The whole statement, as the user wrote it."""
routed = _fragment(lambda node: _routed(_with_jumps([node])))
"""The whole statement, with its callees left to the `call` hook."""
test = _fragment(_test)
"""Gives the truth of the test of an `if` or a `while`; or the value of a `yield`."""
stop = _fragment(lambda node: _give(node.stop))
"""Gives whether a loop has been left."""
operands = _fragment(_operands)
"""Gives the operands of a `for` loop's header."""
take = _fragment(_take, _GIVEN)
"""Assigns the given item to the target of a `for` loop."""
rest_of_loop = _fragment(_rest_of_loop, _GIVEN)
"""Runs a loop to its end, as the user wrote it. A `for` calls `release` for its iterator."""
skeleton = _fragment(_skeleton, _GIVEN)
"""A `try` statement that calls the given function with a block's number, in each block's place."""
from_call = _fragment(lambda node, *call: _routed(resumed(node, *call)), RESUME, OPERANDS)
"""Finishes a statement from the call with a given number and waiting operands; see `resumed`."""


@cache
def binder(form: NormalForm) -> tuple[tuple[str, ...], CodeType]:
    """The parameters, and a function with the same signature that gives their values."""
    function = form.function
    names = tuple(parameter.id for parameter in parameters(function))
    made = define(
        PREFIX, [], _give(tuple_of([load(n, function) for n in names], function)), function
    )
    made.args = function.args
    return names, form.original.compile(made, ())


@cache
def by_value(of: Statement, inputs: tuple[str, ...], cells: tuple[str, ...]) -> CodeType:
    """A statement as a function of its `inputs`, with these free `cells`, that gives its outputs.

    An input or an output that has no value is what the cell `MISSING` holds.
    """
    form, node = of.form, of.node
    with deep_stack():
        lines = [f"global {name}" for name in sorted(form.scope.uses.globals)]
        lines += [f"nonlocal {name}" for name in cells]
        lines += [f"if {name} is {MISSING}: del {name}" for name in _unsure(of, inputs)]
        results = [f"try: {name}\nexcept NameError: {name} = {MISSING}" for name in of.outputs]
        results.append(f"return ({''.join(f'{name}, ' for name in of.outputs)})")
        body = [
            *_parsed(lines, node),
            *_routed(_with_jumps([clone(node)])),
            *_parsed(results, node),
        ]
        function = define(PREFIX, list(inputs), body, node)
        return form.original.compile(function, (*cells, HOOKS, MISSING))


def _unsure(of: Statement, inputs: tuple[str, ...]) -> list[str]:
    marked = {node.id for node in walk([of.node]) if getattr(node, "maybe_unbound", False)}
    return [name for name in inputs if name in marked or name in of.writes | of.form.cells]


def _parsed(lines: list[str], at: Node) -> Block:
    """Statements from our own text, in which the only words of the user's are identifiers."""
    block: Block = gast.ast_to_gast(ast.parse("\n".join(lines))).body
    for node in walk(block):
        located(node, at)
    return block
