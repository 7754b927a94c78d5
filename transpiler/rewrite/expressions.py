"""Expressions become hook calls. Each class has the rules of one construct; one visit runs all."""

from collections.abc import Callable
from functools import reduce
from itertools import groupby
from typing import Any, ClassVar

import gast

from .build import call, constant, hook, hook_attribute, load, store, thunk, tuple_of
from .names import FunctionScope, comprehension_uses, uses
from .nodes import (
    CHILD_FIELDS,
    MAX_NESTING,
    Node,
    is_hook,
    is_name,
    is_user_scope,
    iterated,
    located,
    walk,
)


class _Rules:
    """Walks one function, and leaves the bodies of the user's nested functions alone.

    As in `ast.NodeTransformer`, the method `visit_X` gives what replaces a node of the class `X`.
    """

    _methods: ClassVar[dict[type, Callable[[Any, Node], Node]]]

    def __init_subclass__(cls) -> None:
        named = {each: f"visit_{each.__name__}" for each in CHILD_FIELDS}
        cls._methods = {each: getattr(cls, name, cls.generic_visit) for each, name in named.items()}

    def __init__(self, scope: FunctionScope) -> None:
        self.scope = scope

    def visit(self, node: Any) -> Node:
        """An operand that a frame state may need is also shown to the recorder; see `waiting`."""
        if (method := self._methods.get(type(node))) is None:
            return node
        rewritten = method(self, node)
        if "operand_number" not in node.__dict__:
            return rewritten
        return hook("keep", constant(node.operand_number, node), rewritten, at=node)

    def generic_visit(self, node: Node) -> Node:
        values = node.__dict__
        for field in CHILD_FIELDS[type(node)]:
            if value := values[field]:
                values[field] = self.visit_all(value) if type(value) is list else self.visit(value)
        return node

    def visit_all(self, nodes: list[Node]) -> list[Node]:
        return [self.visit(node) for node in nodes]

    def visit_test(self, node: Node) -> Node:
        """Rewrite an expression of which only the truth matters."""
        node.only_truth = True
        return self.visit(node)

    def can_defer(self, *nodes: Node) -> bool:
        """Whether the expressions can mean the same in a lambda, where `:=` would bind a local.

        If so, each `:=` in them is marked to become a hook that stores to the function's variable.
        """
        if not (self.scope.uses.inline and uses(*nodes).inline):
            return True
        if not self.scope.has_statements:
            return False
        for node in walk(list(nodes)):
            if type(node) is gast.NamedExpr:
                node.deferred = True
                self.scope.assigned_by_hook.add(node.target.id)
        return True

    def visit_NamedExpr(self, node: Node) -> Node:
        if not getattr(node, "deferred", False):
            return self.generic_visit(node)
        return hook("assign", thunk(load(node.target.id, node)), self.visit(node.value), at=node)

    def visit_Constant(self, node: Node) -> Node:
        return node

    def visit_Lambda(self, node: Node) -> Node:
        if not is_user_scope(node):
            return self.generic_visit(node)
        node.args.defaults = self.visit_all(node.args.defaults)
        node.args.kw_defaults = self.visit_all(node.args.kw_defaults)
        return node

    def visit_FunctionDef(self, node: Node) -> Node:
        node = self._decorated(self.visit_Lambda(node))
        if node.name in self.scope.given_attributes:  # The recorder must know when it was made.
            node.decorator_list.append(hook_attribute("fresh", node))
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: Node) -> Node:
        node.bases, node.keywords = self.visit_all(node.bases), self.visit_all(node.keywords)
        return self._decorated(node)

    def _decorated(self, node: Node) -> Node:
        node.decorator_list = [hook("call", d, at=d) for d in self.visit_all(node.decorator_list)]
        return node

    def visit_TypeAlias(self, node: Node) -> Node:
        return node


class Calls(_Rules):
    """`f(a)` becomes `__ts__.call(f)(a)`: the call itself is still made from the user's frame."""

    def visit_Call(self, node: Node) -> Node:
        if is_hook(node.func):
            if node.func.attr in ("if_", "truth"):
                node.args[0].only_truth = True
            node.args = self.visit_all(node.args)
            return node
        if self.scope.receiver and is_name(node.func, "super") and not node.args + node.keywords:
            node.args = [load("__class__", node), load(self.scope.receiver, node)]
        self.generic_visit(node)
        if is_name(node.func, "zip") and [*map(type, node.args)] == [gast.Starred]:
            (rows,) = node.args
            rows.value = hook("spread", load("zip", node), rows.value, at=rows)
        number = [constant(node.call_number, node)] if hasattr(node, "call_number") else []
        node.func = hook("call", node.func, *number, at=node)
        return node

    def visit_Raise(self, node: Node) -> Node:
        self.generic_visit(node)
        node.exc = node.exc and hook("error", node.exc, at=node)
        return node


class Accesses(_Rules):
    """`x[k] = v` becomes `__ts__.target(x)[k] = v`; Python keeps its order of evaluation."""

    def visit_Subscript(self, node: Node) -> Node:
        if not is_hook(node):
            self.generic_visit(node)
            name = "read" if type(node.ctx) is gast.Load else "target"
            node.value = hook(name, node.value, at=node)
        return node

    visit_Attribute = visit_Subscript

    def visit_Name(self, node: Node) -> Node:
        if type(node.ctx) is gast.Load:
            return hook("bound", node, at=node) if getattr(node, "maybe_unbound", False) else node
        if type(node.ctx) is gast.Param or node.id not in self.scope.uses.globals:
            return node
        key = constant(self.scope.mangled(node.id), node)
        return located(gast.Subscript(hook("namespace", at=node), key, node.ctx), node)


def _is_starred(node: Node) -> bool:
    return type(node) is gast.Starred


class Containers(_Rules):
    """`[a, b]` or `{a: b}` goes through `fresh`, and the value for `a, b =` through `unpack`."""

    def visit_List(self, node: Node) -> Node:
        is_target = type(getattr(node, "ctx", None)) in (gast.Store, gast.Del)
        if type(node) is gast.List and not is_target and any(map(_is_starred, node.elts)):
            return self._extended(node)
        self.generic_visit(node)
        return node if is_target else hook("fresh", node, at=node)

    def _extended(self, node: Node) -> Node:
        """`[a, *b, c]` becomes `extend(extend([a], b), [c])`."""
        parts = [located(gast.List([], gast.Load()), node)] * _is_starred(node.elts[0])
        for is_starred, group in groupby(node.elts, _is_starred):
            items = list(group)
            plain = [located(gast.List(items, gast.Load()), node)]
            parts += [each.value for each in items] if is_starred else plain
        return reduce(lambda a, b: hook("extend", a, b, at=node), self.visit_all(parts))

    def visit_Dict(self, node: Node) -> Node:
        """Python would ask a computed key for its hash, so such keys go to the hook in a tuple."""
        keys = node.elts if type(node) is gast.Set else node.keys
        if None in keys:
            return self._merged(node)
        if not uses(*keys).loads:
            return self.visit_List(node)
        self.generic_visit(node)
        if type(node) is gast.Set:
            return hook("collect", constant("set", node), tuple_of(node.elts, node), at=node)
        pairs = [tuple_of(list(pair), node) for pair in zip(node.keys, node.values)]
        return hook("collect", constant("dict", node), tuple_of(pairs, node), at=node)

    def _merged(self, node: Node) -> Node:
        """`{a: b, **c, d: e}` becomes `merge(merge({a: b}, c), {d: e})`."""
        parts: list[Node] = []
        for is_spread, pairs in groupby(zip(node.keys, node.values), lambda pair: not pair[0]):
            keys, values = map(list, zip(*pairs, strict=True))
            parts += values if is_spread else [located(gast.Dict(keys, values), node)]
        if node.keys[0] is None:
            parts.insert(0, located(gast.Dict([], []), node))
        return reduce(lambda a, b: hook("merge", a, b, at=node), self.visit_all(parts))

    def visit_Set(self, node: Node) -> Node:
        """Python loops over `{1, 2}` as a frozenset, whose order may differ from a set's."""
        if not getattr(node, "is_iterated", False) or uses(*node.elts).loads:
            return self.visit_Dict(node)
        item = self.scope.new_name("item")
        clause = gast.comprehension(store(item, node), self.generic_visit(node), [], 0)
        items = located(gast.ListComp(load(item, node), [clause]), node)
        return hook("set_items", items, at=node)

    def visit_Assign(self, node: Node) -> Node:
        self.generic_visit(node)
        names = {target.id for target in node.targets if type(target) is gast.Name}
        if type(node.value) is gast.Lambda and names & self.scope.given_attributes:
            node.value = hook("fresh", node.value, at=node.value)
        if len(node.targets) == 1:
            node.value = _unpacked(node.value, node.targets[0])
        return node


def _unpacked(value: Node, target: Node) -> Node:
    if type(value) is gast.Tuple or not isinstance(target, gast.Tuple | gast.List):
        return value
    if any(type(item) is gast.Starred for item in target.elts):
        return value
    return hook("unpack", value, constant(len(target.elts), target), at=target)


class Logic(_Rules):
    """Operators that Python lets no object overload. A lazy operand becomes a thunk."""

    def visit_BoolOp(self, node: Node) -> Node:
        if not self.can_defer(*node.values[1:]):
            return self.generic_visit(node)
        if getattr(node, "only_truth", False):
            values = [_truth(self.visit_test(value)) for value in node.values]
        else:
            values = self.visit_all(node.values)
        return _lazily("and_" if type(node.op) is gast.And else "or_", values, node)

    def visit_UnaryOp(self, node: Node) -> Node:
        if type(node.op) is not gast.Not:
            return self.generic_visit(node)
        return hook("not_", self.visit_test(node.operand), at=node)

    def visit_IfExp(self, node: Node) -> Node:
        if not self.can_defer(node.body, node.orelse):
            return self.generic_visit(node)
        arms = map(thunk, self.visit_all([node.body, node.orelse]))
        return hook("if_exp", self.visit_test(node.test), *arms, at=node)

    def visit_Compare(self, node: Node) -> Node:
        if not self.can_defer(*node.comparators[1:]):
            return self.generic_visit(node)
        self.generic_visit(node)
        return self._chain(node.left, node.ops, node.comparators, node)

    def _chain(self, left: Node, ops: list[Node], rights: list[Node], at: Node) -> Node:
        right = rights[0]
        if len(ops) == 1:
            return _comparison(left, ops[0], right, at)
        if type(right) not in (gast.Name, gast.Constant):  # Parameters hold what is used twice.
            names = [self.scope.new_name("operand") for _ in range(2)]
            chain = self._chain(load(names[0], at), ops, [load(names[1], at), *rights[1:]], at)
            return call(hook("call", thunk(chain, *names), at=at), left, right, at=at)
        links = [_comparison(left, ops[0], right, at), self._chain(right, ops[1:], rights[1:], at)]
        if getattr(at, "only_truth", False):
            links = [_truth(link) for link in links]
        return _lazily("and_", links, at)


_MAY_GIVE_TUPLE = (gast.Name, gast.Subscript, gast.Attribute, gast.Call)


def _comparison(left: Node, op: Node, right: Node, at: Node) -> Node:
    name = {gast.Is: "is_", gast.IsNot: "is_", gast.In: "in_", gast.NotIn: "in_"}.get(type(op))
    if name is None:
        is_equality = type(op) in (gast.Eq, gast.NotEq)
        may_be_tuples = all(type(side) in _MAY_GIVE_TUPLE for side in (left, right))
        may_be_tuples |= is_equality and type(right) is not gast.Constant
        if may_be_tuples or gast.Tuple in (type(left), type(right)):
            left = hook("read", left, at=at)  # Else tuples, such as shapes, bypass the hooks.
        return located(gast.Compare(left, [op], [right]), at)
    test = hook(name, left, right, at=at)
    return hook("not_", test, at=at) if type(op) in (gast.IsNot, gast.NotIn) else test


def _truth(node: Node) -> Node:
    is_bool = type(node) is gast.Call and is_hook(node.func) and node.func.attr in ("not_", "is_")
    return node if is_bool else hook("truth", node, at=node)


def _lazily(name: str, values: list[Node], at: Node) -> Node:
    if len(values) == 1:
        return values[0]
    cut = 1 if len(values) <= MAX_NESTING else len(values) // 2
    first, rest = _lazily(name, values[:cut], at), _lazily(name, values[cut:], at)
    return hook(name, first, thunk(rest), at=at)


class Text(_Rules):
    """Formatting goes through hooks, since `str` insists on a real string from its operands."""

    def visit_JoinedStr(self, node: Node) -> Node:
        return hook("join", *self.visit_all(node.values), at=node)

    def visit_FormattedValue(self, node: Node) -> Node:
        conversion = constant(chr(node.conversion) if node.conversion > 0 else "", node)
        spec = self.visit(node.format_spec) if node.format_spec else constant("", node)
        return hook("format", self.visit(node.value), conversion, spec, at=node)

    def visit_BinOp(self, node: Node) -> Node:
        self.generic_visit(node)
        if type(node.op) is gast.Mod and type(node.right) is not gast.Constant:
            return hook("percent", node.left, node.right, at=node)
        return node


class Comprehensions(_Rules):
    """A comprehension becomes a flat map: `each` item, `when` the tests hold, gives `one` value."""

    def visit_GeneratorExp(self, node: Node) -> Node:
        if not _is_flat_map(node) or not self.can_defer(node):
            return hook("fresh", self.generic_visit(node), at=node)
        found = comprehension_uses(node)
        shared, first = sorted(found.captured & found.stores), node.generators[0]
        element = tuple_of([node.key, node.value], node) if hasattr(node, "key") else node.elt
        inner = hook("one", self.visit(element), at=element)
        for clause in reversed(node.generators):
            for test in reversed(clause.ifs):
                inner = hook("when", self.visit_test(test), thunk(inner), at=test)
            items = self.visit(iterated(clause.iter))
            if shared and clause is first:  # Its iterable sees none of the new variables.
                given = self.scope.new_name("items")
                loop = hook(
                    "each", load(given, node), self._sharing(clause, inner, shared), at=node
                )
                unset = [constant(None, node) for _ in shared]
                inner = call(thunk(loop, given, *shared), items, *unset, at=node)
            else:
                inner = hook("each", items, self._sharing(clause, inner, shared), at=node)
        name = {gast.ListComp: "list", gast.SetComp: "set", gast.DictComp: "dict"}.get(type(node))
        return hook("collect", constant(name, node), inner, at=node) if name else inner

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp

    def visit_comprehension(self, node: Node) -> Node:
        node.iter = self.visit(node.iter)
        node.ifs = [self.visit_test(test) for test in node.ifs]
        return node

    def _sharing(self, clause: Node, inner: Node, shared: list[str]) -> Node:
        """As `_binding`. But a variable that a closure captures is one cell for all iterations."""
        at, names = clause.target, sorted(uses(clause.target).stores)
        if set(names).isdisjoint(shared):
            return self._binding(clause, inner)
        own = [self.scope.new_name("value") if name in shared else name for name in names]
        stores = [
            hook("assign", thunk(load(name, at)), load(given, at), at=at)
            for name, given in zip(names, own, strict=True)
            if name in shared
        ]
        last = located(
            gast.Subscript(tuple_of([*stores, inner], at), constant(-1, at), gast.Load()), at
        )
        unpack = self._binding(clause, tuple_of([load(name, at) for name in names], at))
        item = self.scope.new_name("item")
        values = located(gast.Starred(call(unpack, load(item, at), at=at), gast.Load()), at)
        return thunk(call(thunk(last, *own), values, at=at), item)

    def _binding(self, clause: Node, inner: Node) -> Node:
        """`lambda item: inner`. Only a comprehension of one item can unpack inside a lambda."""
        at = clause.target
        if type(at) is gast.Name:
            return thunk(inner, at.id)
        item = self.scope.new_name("item")
        once = gast.comprehension(at, tuple_of([_unpacked(load(item, at), at)], at), [], 0)
        single = located(gast.ListComp(inner, [once]), at)
        return thunk(located(gast.Subscript(single, constant(0, at), gast.Load()), at), item)


def _is_flat_map(node: Node) -> bool:
    """Whether a comprehension means the same as nested calls of functions that take its items."""
    if any(getattr(n, "is_async", 0) or type(n) is gast.Await for n in walk([node])):
        return False
    read: set[str] = set()
    for index, clause in enumerate(node.generators):
        target = uses(clause.target)
        read |= uses(clause.iter).reads if index else set()
        if target.loads or target.stores & read:
            return False
        read |= uses(*clause.ifs).reads
    return True


class Expressions(Calls, Accesses, Containers, Logic, Text, Comprehensions):
    """All the rules."""
