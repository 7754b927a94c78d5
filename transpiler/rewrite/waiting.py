"""The operands that a statement holds while it is under way, which a frame state must save.

In `a * b + f(x)`, the product waits on Python's stack while `f` runs. In `for t in zip(a, b)`, the
two sequences wait until the loop ends. These passes number such operands, and the calls that they
wait for, so that the statement can be finished from the saved values.
"""

import ast
from collections.abc import Collection, Iterator

import gast

from .build import assign, call, constant, load, store
from .nodes import Block, Node, children, is_hook, is_name, last_name, located, walk
from .reserved import OLD_VALUE, PREFIX, Adapted

OPERANDS, RESUME = f"{PREFIX}operands", f"{PREFIX}resume"  # The parameters of a resumed statement.

_GROUPS = (gast.Tuple, gast.Slice, gast.keyword)  # Their items wait, each on its own.
_EAGER = {*_GROUPS, gast.List, gast.Set, gast.BinOp, gast.UnaryOp, gast.Call, gast.Starred}
_EAGER |= {gast.Attribute, gast.Subscript, gast.JoinedStr, gast.FormattedValue}
_ADAPTORS = "enumerate zip reversed product combinations permutations ndindex".split()
_ADAPTORS += ["combinations_with_replacement"]


def evaluated(node: Node) -> tuple[Node, str] | None:
    """The statement and its field for the expression that it starts with, if it has one."""
    if type(node) in (gast.If, gast.While):
        return node, "test"
    return (node, "value") if type(node) in (gast.Assign, gast.AugAssign, gast.Expr) else None


def number_calls(node: Node, stable: Collection[str]) -> list[tuple[int, ...]]:
    """For each call at which a statement can be resumed, the numbers of the operands that wait.

    The variables in `stable` need no saving, as no callee can rebind them.
    """
    calls: list[tuple[int, ...]] = []
    numbers: dict[Node, int] = {}

    def visit(part: Node, before: list[Node], extra: tuple[int, ...]) -> None:
        if type(part) in (gast.BoolOp, gast.IfExp):  # What decided the choice is used up.
            for each in children(part):
                visit(each, before, extra)
        earlier: list[Node] = []
        for each in _operands(part):
            visit(each, before + earlier, extra)
            if type(each) is gast.Starred or (type(each) is gast.keyword and not each.arg):
                break  # It has been unpacked, and the callee might change it.
            earlier += _worth_saving(each, stable)
        if type(part) is gast.Call and not is_hook(part.func):
            for each in before:
                each.operand_number = numbers.setdefault(each, len(numbers))
            part.call_number = len(calls)
            calls.append((*extra, *map(numbers.__getitem__, before)))

    found, target = evaluated(node), getattr(node, "target", None)
    if found and type(target) in (gast.Attribute, gast.Subscript):
        owners = [saved for each in children(target) for saved in _worth_saving(each, stable)]
        visit(node.value, owners, (OLD_VALUE,))
    elif found and (target is None or target.id in stable):
        visit(getattr(*found), [], ())
    return calls


def _operands(node: Node) -> list[Node]:
    """The parts that Python evaluates before the node itself, each of them once, in their order."""
    if type(node) is gast.Dict and None not in node.keys:
        return [part for pair in zip(node.keys, node.values) for part in pair]
    if type(node) is gast.NamedExpr:
        return [node.value]
    if type(node) is gast.Compare:
        return [node.left, *node.comparators] if len(node.ops) == 1 else []
    return children(node) if type(node) in _EAGER else []


def _worth_saving(node: Node, stable: Collection[str]) -> Iterator[Node]:
    if type(node) in _GROUPS and not any(type(each) is gast.Starred for each in children(node)):
        for each in children(node):
            yield from _worth_saving(each, stable)
    elif not (type(node) is gast.Constant or is_hook(node) or is_name(node, *stable)):
        yield node


def resumed(node: Node, number: int, waiting: Collection[int]) -> Block:
    """Edit a statement to go on from a call. Of an `if` or a `while`, the result returns the test.

    `RESUME()` finishes the callee, and `OPERANDS` has the saved values by their numbers.
    """

    def saved(key: int, at: Node) -> Node:
        return located(gast.Subscript(load(OPERANDS, at), constant(key, at), gast.Load()), at)

    def leads_to_call(part: Node) -> bool:
        return any(getattr(each, "call_number", None) == number for each in walk([part]))

    class Resumer(ast.NodeTransformer):
        def visit(self, part: Node) -> Node:
            if getattr(part, "call_number", None) == number:
                return call(load(RESUME, part), at=part)
            if getattr(part, "operand_number", None) in waiting:
                return saved(part.operand_number, part)
            if type(part) is gast.IfExp and leads_to_call(part) and not leads_to_call(part.test):
                return self.visit(part.body if leads_to_call(part.body) else part.orelse)
            if type(part) is gast.BoolOp and leads_to_call(part):
                first = next(k for k, value in enumerate(part.values) if leads_to_call(value))
                part.values = part.values[first:]
                if len(part.values) == 1:
                    return self.visit(part.values[0])
            return self.generic_visit(part)

    if type(node) in (gast.If, gast.While):
        return [located(gast.Return(Resumer().visit(node.test)), node.test)]
    node = Resumer().visit(node)
    if OLD_VALUE not in waiting:
        return [node]
    name, target = f"{PREFIX}updated", node.target
    node.target = store(name, target)
    put_back = located(gast.Assign([target], load(name, target), None), node)
    return [assign(name, saved(OLD_VALUE, target)), node, put_back]


def number_sources(loop: Node) -> tuple[int | Adapted, list[Node]]:
    """Split what a `for` loop runs over into adaptors and their operands, and number those."""
    operands: list[Node] = []

    def keep(node: Node) -> int:
        node.operand_number = len(operands)
        operands.append(node)
        return len(operands) - 1

    def visit(node: Node) -> int | Adapted:
        name = last_name(node.func) if type(node) is gast.Call else ""
        if name not in _ADAPTORS:
            return keep(node)
        keywords = [each.arg for each in node.keywords]
        is_known = not keywords or (name, keywords) == ("enumerate", ["start"])
        if not is_known or any(type(each) is gast.Starred for each in node.args):
            return keep(node)
        parts = [*node.args, *(each.value for each in node.keywords)]
        return Adapted(keep(node.func), tuple(map(visit, parts)))

    calls = [node for node in walk([loop.iter]) if type(node) is gast.Call]
    inner = [last_name(node.func) for node in calls if node is not loop.iter]
    # The adaptors are applied after all the operands, one of which might change what is reversed.
    is_delicate = "reversed" in inner and not {*inner} <= {*_ADAPTORS, "range", "len"}
    return (keep if is_delicate else visit)(loop.iter), operands
