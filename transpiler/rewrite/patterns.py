"""Desugaring of `match`: its cases become a chain of `if` statements.

A pattern becomes a list of *steps*: tests, and assignments that take a value apart for the tests
after them. The hooks in `matching` do the taking apart. As in Python, no name is bound before the
whole pattern has matched, and the names stay bound if the guard then fails.
"""

from dataclasses import field

import gast

from tostatic.program.quick_dataclass import dataclass
from .build import assign, branch, constant, hook, hook_attribute, load, store, tuple_of
from .names import FunctionScope
from .nodes import Block, Node, located


def lower_match(node: Node, scope: FunctionScope) -> Block:
    if type(node) is not gast.Match:
        return [node]
    subject = scope.new_name("subject")
    cases = [(case, _Pattern(scope).add(case.pattern, subject)) for case in node.cases]
    chain: Block = []
    for case, pattern in reversed(cases):
        chain = _lower_case(case, pattern, chain)
    return [assign(subject, node.subject), *chain]


def _lower_case(case: Node, pattern: "_Pattern", otherwise: Block) -> Block:
    at, scope = case.pattern, pattern.scope
    before, tests, captures = list[Node](), pattern.steps, pattern.captures
    if any(map(_is_statement, tests)):
        before, test, captures = _first_match([pattern], at)
        tests = [test]
    binding = [assign(name, load(source, at)) for name, source in captures.items()]
    if not case.guard:
        body = [*binding, *case.body]
        return [*before, branch(_all(tests), body, otherwise)] if tests else body
    if not (tests and binding):
        return [*before, *binding, branch(_all([*tests, case.guard]), case.body, otherwise)]
    chosen = scope.new_name("chosen")
    guard = assign(chosen, hook("truth", case.guard, at=case.guard))
    decide = branch(_all(tests), [*binding, guard], [assign(chosen, constant(False, at))])
    return [*before, decide, branch(load(chosen, at), case.body, otherwise)]


@dataclass
class _Pattern:
    scope: FunctionScope
    steps: list[Node] = field(default_factory=list)
    captures: dict[str, str] = field(default_factory=dict)  # Where each name gets its value from.

    def add(self, node: Node, subject: str) -> "_Pattern":
        """Add the steps that match the variable `subject` against the pattern `node`."""
        if type(node) is gast.MatchValue:
            self.steps.append(_compare(subject, gast.Eq(), node.value))
        elif type(node) is gast.MatchSingleton:
            self.steps.append(_compare(subject, gast.Is(), constant(node.value, node)))
        elif type(node) is gast.MatchOr:
            self._add_alternatives(node, subject)
        elif isinstance(node, gast.MatchAs | gast.MatchStar):
            if getattr(node, "pattern", None):
                self.add(node.pattern, subject)
            if node.name:
                self.captures[node.name] = subject
        else:
            self._add_parts(node, *_taking_apart(node, load(subject, node)))
        return self

    def _add_alternatives(self, node: Node, subject: str) -> None:
        options = [_Pattern(self.scope).add(option, subject) for option in node.patterns]
        if all(len(option.steps) == 1 and not option.captures for option in options):
            tests = [option.steps[0] for option in options]
            self.steps.append(located(gast.BoolOp(gast.Or(), tests), node))
            return
        statements, test, captures = _first_match(options, node)
        self.steps += [*statements, test]
        self.captures |= captures

    def _add_parts(self, node: Node, parts: Node, patterns: list[Node]) -> None:
        """`parts` gives None, or a tuple with a value for each of the `patterns`."""
        found = self.scope.new_name("parts")
        self.steps += [assign(found, parts), _compare(found, gast.IsNot(), constant(None, node))]
        names = [self.scope.new_name("part") for _ in patterns]
        if names:
            targets = located(gast.Tuple([store(name, node) for name in names], gast.Store()), node)
            self.steps.append(located(gast.Assign([targets], load(found, node), None), node))
        for pattern, name in zip(patterns, names, strict=True):
            self.add(pattern, name)


def _taking_apart(node: Node, subject: Node) -> tuple[Node, list[Node]]:
    """The call of the hook for a class, mapping or sequence pattern, and the patterns within it."""
    if type(node) is gast.MatchClass:
        given = constant(len(node.patterns), node), constant(tuple(node.kwd_attrs), node)
        parts = hook("match_class", subject, node.cls, *given, at=node)
        return parts, [*node.patterns, *node.kwd_patterns]
    if type(node) is gast.MatchMapping:
        rest = [located(gast.MatchAs(None, node.rest), node)] if node.rest else []
        given = tuple_of(node.keys, node), constant(bool(rest), node)
        return hook("match_mapping", subject, *given, at=node), [*node.patterns, *rest]
    stars = [k for k, each in enumerate(node.patterns) if type(each) is gast.MatchStar]
    star = stars[0] if stars else None
    shape = len(node.patterns), star, star is not None and bool(node.patterns[star].name)
    parts = hook("match_sequence", subject, *(constant(each, node) for each in shape), at=node)
    return parts, node.patterns


def _first_match(options: list[_Pattern], at: Node) -> tuple[Block, Node, dict[str, str]]:
    """Statements that try patterns in turn, the test of their success, and what they capture."""
    scope = options[0].scope
    matched = scope.new_name("matched")
    holders = {name: scope.new_name("captured") for name in options[0].captures}
    statements = [assign(holder, hook_attribute("UNSET", at)) for holder in holders.values()]
    statements.append(assign(matched, constant(False, at)))
    for option in options:
        success = [
            assign(holders[name], load(at_hand, at)) for name, at_hand in option.captures.items()
        ]
        success.append(assign(matched, constant(True, at)))
        earlier = (
            [] if option is options[0] else [_compare(matched, gast.Is(), constant(False, at))]
        )
        statements += _nested([*earlier, *option.steps], success)
    return statements, load(matched, at), holders


def _nested(steps: list[Node], innermost: Block) -> Block:
    """The steps as statements, in which all that follows a test runs only if that holds."""
    block, tests = innermost, list[Node]()
    for step in reversed(steps):
        if not _is_statement(step):
            tests.insert(0, step)
            continue
        block, tests = [step, *([branch(_all(tests), block, [])] if tests else block)], []
    return [branch(_all(tests), block, [])] if tests else block


def _is_statement(step: Node) -> bool:
    return isinstance(step, gast.stmt)


def _compare(name: str, op: Node, value: Node) -> Node:
    return located(gast.Compare(load(name, value), [op], [value]), value)


def _all(tests: list[Node]) -> Node:
    return tests[0] if len(tests) == 1 else located(gast.BoolOp(gast.And(), tests), tests[0])
