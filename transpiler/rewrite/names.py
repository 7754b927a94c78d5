"""Scope analysis: which names a piece of code reads, binds and leaves to closures."""

from collections import Counter
from dataclasses import field

import gast

from tostatic.program.quick_dataclass import dataclass
from .nodes import (
    COMPOUND,
    SCOPES,
    Node,
    body_of,
    children,
    clauses,
    header_of,
    header_parts,
    is_name,
    parameters,
    walk,
)
from .reserved import PREFIX

COMPREHENSIONS = (gast.ListComp, gast.SetComp, gast.DictComp, gast.GeneratorExp)
# The commonest nodes that bind no name themselves. They skip the tests for those that do.
_PLAIN = {gast.Attribute, gast.Subscript, gast.BinOp, gast.Constant, gast.Tuple, gast.Compare}
_PLAIN |= {gast.Assign, gast.Slice, gast.UnaryOp, gast.Expr, gast.Return}
# A generator expression handed straight to one of these is used up before the call returns.
CONSUMERS = "sum min max any all tuple list set frozenset dict sorted next Counter".split()
_CONSUMERS_IN_MODULES = {"math": ("fsum", "prod"), "np": ("fromiter",), "collections": ("Counter",)}


@dataclass
class Uses:
    """The names in some code of one scope."""

    loads: list[Node] = field(default_factory=list)
    stores: set[str] = field(default_factory=set)
    deletes: set[str] = field(default_factory=set)
    captured: set[str] = field(default_factory=set)  # May be read later, from a closure.
    inline: set[str] = field(default_factory=set)  # Bound by `:=`, so perhaps not at all.
    fixed: set[str] = field(default_factory=set)  # Bound by syntax that takes only a name.
    globals: set[str] = field(default_factory=set)
    nonlocals: set[str] = field(default_factory=set)

    @property
    def reads(self) -> set[str]:
        return {node.id for node in self.loads} | self.deletes | self.captured

    @property
    def writes(self) -> set[str]:
        return self.stores | self.deletes | self.inline | self.fixed

    def add(self, node: Node) -> None:
        node_type = type(node)
        if node_type is gast.Name:
            if type(node.ctx) is gast.Load:
                self.loads.append(node)
            else:
                (self.deletes if type(node.ctx) is gast.Del else self.stores).add(node.id)
        elif node_type in _PLAIN:
            for child in children(node):
                self.add(child)
        elif node_type in SCOPES:
            self._add_scope(node)
        elif node_type in COMPREHENSIONS:
            self._add_comprehension(node, lazy=node_type is gast.GeneratorExp)
        elif node_type is gast.Call and _consumes_generator(node):
            self._add_comprehension(node.args[0], lazy=False)
            self.add_all([node.func, *node.args[1:], *node.keywords])
        elif node_type is gast.NamedExpr:
            self.inline.add(node.target.id)
            self.add(node.value)
        elif node_type is gast.AnnAssign and not (node.simple or node.value):
            self.add_all(children(node.target))  # `(x): int` does not make `x` local.
        else:
            self.add_bindings(node)
            self.add_all(children(node))

    def add_all(self, nodes: list[Node]) -> "Uses":
        for node in nodes:
            self.add(node)
        return self

    def add_bindings(self, node: Node) -> None:
        node_type = type(node)
        if node_type is gast.AugAssign and type(node.target) is gast.Name:
            self.loads.append(node.target)
        elif node_type is gast.alias:
            self.fixed.add(node.asname or node.name.partition(".")[0])
        elif node_type is gast.ExceptHandler and node.name:
            self.fixed.add(node.name.id)
            self.deletes.add(node.name.id)
        elif node_type in (gast.MatchAs, gast.MatchStar) and node.name:
            self.stores.add(node.name)
        elif node_type is gast.MatchMapping and node.rest:
            self.stores.add(node.rest)
        elif node_type is gast.TypeAlias:
            self.fixed.add(node.name.id)
            self.captured |= uses(node.value, *node.type_params).reads
        elif node_type is gast.Global:
            self.globals.update(node.names)
        elif node_type is gast.Nonlocal:
            self.nonlocals.update(node.names)

    def _add_scope(self, node: Node) -> None:
        self.add_all(header_of(node))
        inner = uses(*body_of(node))
        free = inner.reads
        if type(node) is not gast.ClassDef:
            free -= inner.writes | {parameter.id for parameter in parameters(node)}
            notes = [parameter.annotation for parameter in parameters(node)]
            free |= uses(*filter(None, [*notes, getattr(node, "returns", None)])).reads
        if type(node) is not gast.Lambda:
            self.fixed.add(node.name)
            free |= uses(*node.type_params).reads
        self.captured |= free | inner.nonlocals

    def _add_comprehension(self, node: Node, *, lazy: bool) -> None:
        self.add(node.generators[0].iter)
        inner = comprehension_uses(node)
        self.loads += [name for name in inner.loads if name.id not in inner.stores]
        self.captured |= (inner.reads if lazy else inner.captured) - inner.stores
        self.inline |= inner.inline


def _consumes_generator(node: Node) -> bool:
    first = node.args[0] if node.args else None
    if type(first) is not gast.GeneratorExp or type(node.func) is not gast.Attribute:
        return type(first) is gast.GeneratorExp and is_name(node.func, *CONSUMERS)
    owner, name = node.func.value, node.func.attr
    if type(owner) is gast.Constant:
        return bool(name == "join")
    return name in _CONSUMERS_IN_MODULES.get(getattr(owner, "id", ""), ())


def uses(*nodes: Node) -> Uses:
    return Uses().add_all(list(nodes))


def comprehension_uses(node: Node) -> Uses:
    """The names in a comprehension's own scope: all of it but the first iterable."""
    first = node.generators[0]
    return uses(first.target, *first.ifs, *(part for part in children(node) if part is not first))


def header_uses(node: Node) -> Uses:
    """The names in a statement, leaving out the blocks that it holds."""
    if type(node) not in COMPOUND:
        return uses(node)
    found = Uses()
    for holder in (node, *clauses(node)):
        found.add_bindings(holder)
        found.add_all(header_parts(holder))
    return found


class FunctionScope:
    """The symbol table of the function as the user wrote it, and the source of fresh names."""

    def __init__(self, function: Node, class_name: str | None) -> None:
        self.class_name = class_name
        self.uses = found = uses(*body_of(function))
        self.parameters = {parameter.id for parameter in parameters(function)}
        self.locals = (found.writes | self.parameters) - found.globals - found.nonlocals
        self.given_attributes = {  # The names in `name.attribute = value`.
            node.value.id
            for node in walk(body_of(function))
            if type(node) is gast.Attribute and type(node.ctx) is gast.Store
            if type(node.value) is gast.Name
        }
        self._taken = found.reads | found.writes | self.parameters
        self.made: set[str] = set()  # The names that `new_name` has given out.
        self.has_statements = type(function) is not gast.Lambda
        self.assigned_by_hook: set[str] = set()  # No longer by syntax, so they need declaring.
        self._counts: Counter[str] = Counter()
        positional = [*function.args.posonlyargs, *function.args.args]
        calls_super = class_name and positional and "super" in self._taken - self.locals
        # `super()` finds the first parameter by its frame, so in a body it must be named.
        self.receiver: str | None = positional[0].id if calls_super else None

    def new_name(self, role: str) -> str:
        while True:
            self._counts[role] += 1
            name = f"{PREFIX}{role}_{self._counts[role]}"
            if name not in self._taken:
                self.made.add(name)
                return name

    def mangled(self, name: str) -> str:
        owner = (self.class_name or "").lstrip("_")
        private = owner and name.startswith("__") and not name.endswith("__")
        return f"_{owner}{name}" if private else name
