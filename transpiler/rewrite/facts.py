"""The facts that a `NormalForm` and its `Statement`s hold, as data that `marshal` can store.

Those two classes say what each fact means. `live_before` and `live_after` are given as the
symmetric difference from the live set just before, as whole sets would grow with the square of a
function's length.
"""

from __future__ import annotations

import inspect
from typing import Any

import gast

from tostatic.runtime import cache
from .names import COMPREHENSIONS
from .nodes import LOOPS, Node, is_hook_call, is_name, last_name, parameters, walk
from .normal_tree import Names, NormalTree, Step
from .reserved import PREFIX, Adapted

Facts = dict[str, Any]
Described = list[tuple[Facts, list[Any]]]
"""A block: each statement's facts, and its own blocks."""


def facts_of_function(tree: NormalTree) -> tuple[Facts, Described]:
    text, flag = tree.definition.text(), f"{PREFIX}returned"
    facts = {
        "text": text,
        "digest": cache.key_for(text),
        "class_name": tree.definition.class_name,
        "is_generator": bool(tree.code.co_flags & inspect.CO_GENERATOR),
        "delegates": tree.delegates,
        "result": tree.result,
        "returned": next((name for name in tree.bound if name.startswith(flag)), ""),
        "parameters": tuple(parameter.id for parameter in parameters(tree.function)),
        "locals": Names(tree.scope.locals),
        "variables": tree.variables,
        "cells": tree.cells,
        "frame_names": tree.frame_names,
    }
    return facts, _Describer(tree).block(tree.body, (), is_handler=False)


class _Describer:
    def __init__(self, tree: NormalTree) -> None:
        self._tree = tree
        self._sets: dict[Names, Names] = {}

    def _shared(self, names: Names) -> Names:
        """One object for equal sets, which is then stored and loaded once."""
        return self._sets.setdefault(names, names)

    def block(self, block: list[Step], around: tuple[Node, ...], is_handler: bool) -> Described:
        """`around` has the `try` statements that hold the block."""
        described: Described = []
        must_survive = any(map(_runs_on_interrupt, around))
        leads_to_raise, rest_repeats = is_handler, False
        earlier = [Names(), *(step.live_after for step in block[:-1])]
        for step, live in zip(reversed(block), reversed(earlier)):
            tries = (*around, step.node) if type(step.node) is gast.Try else around
            blocks = [self.block(each, tries, k >= 3) for k, each in enumerate(step.blocks)]
            facts = self._facts(step, [facts for each in blocks for facts, _ in each])
            facts["leads_to_raise"] = leads_to_raise = leads_to_raise or _raises(step.node)
            facts["rest_repeats"] = rest_repeats = rest_repeats or facts["repeats"]
            facts["live_before"] = self._shared(step.live_before ^ live)
            facts["must_survive_interrupt"] = must_survive
            facts["can_run_whole"] = not (facts["yields"] and around)
            described.append((facts, blocks))
        return described[::-1]

    def _facts(self, step: Step, inner: list[Facts]) -> Facts:
        """Those that depend only on the statement, and on the `inner` ones that it holds."""
        node, node_type = step.node, type(step.node)
        is_yield = node_type is gast.If and is_hook_call(node.test, "yield_")
        facts = {
            "line_offset": node.lineno - self._tree.code.co_firstlineno,
            "refusal": step.refusal,
            "context": getattr(node, "context", ""),
            "is_loop": node_type in LOOPS,
            "is_for": node_type is gast.For,
            "is_if": node_type is gast.If,
            "is_try": node_type is gast.Try,
            "is_yield": is_yield,
            "has_stop": bool(getattr(node, "stop", None)),
            "calls_in_header": _calls_in_header(step.operands),
            "outputs": step.outputs,
            "calls": step.calls,
            "source": _plain(step.source),
        }
        flags = {
            "yields": is_yield,
            "repeats": not _REPEATING.isdisjoint(map(type, step.parts)),
            "may_retype_array": _may_retype_array(step.parts),
        }
        for name, flag in flags.items():
            facts[name] = flag or any(each[name] for each in inner)
        captures = self._tree.variables & step.header.captured
        sets = {
            "reads": step.reads,
            "writes": step.writes,
            "stores_into": _stores_into(step.parts).union(*(each["stores_into"] for each in inner)),
            "captures": captures.union(*(each["captures"] for each in inner)),
            "rebinds_early": _rebinds_early(step),
            "live_after": step.live_after ^ step.live_before,
            "live_on_error": step.live_on_error,
        }
        return facts | {name: self._shared(names) for name, names in sets.items()}


_REPEATING = frozenset(LOOPS + COMPREHENSIONS)


def _plain(source: int | Adapted) -> object:
    return source if isinstance(source, int) else (source.function, (*map(_plain, source.parts),))


def _calls_in_header(operands: list[Node]) -> bool:
    calls = [node for node in operands if type(node) in (gast.Call, gast.GeneratorExp)]
    return not all(is_name(getattr(node, "func", None), "range") for node in calls)


def _stores_into(parts: list[Node]) -> Names:
    subscripts = (node for node in parts if type(node) is gast.Subscript)
    owners = [node.value for node in subscripts if type(node.ctx) is gast.Store]
    return Names(node.id for node in walk(owners) if type(node) is gast.Name)


def _may_retype_array(parts: list[Node]) -> bool:
    return any(
        node.attr in ("setflags", "flags")
        or (node.attr in ("shape", "dtype", "strides") and type(node.ctx) is gast.Store)
        for node in parts
        if type(node) is gast.Attribute
    )


def _rebinds_early(step: Step) -> Names:
    header, targets = step.header, walk(getattr(step.node, "targets", []))
    stores_too = any(type(node) in (gast.Attribute, gast.Subscript) for node in targets)
    return Names(header.reads & (header.writes if stores_too else header.inline))


def _raises(node: Node) -> bool:
    called = getattr(node.value, "func", None) if type(node) is gast.Expr else None
    return type(node) is gast.Raise or last_name(called) in ("exit", "quit")


def _runs_on_interrupt(attempt: Node) -> bool:
    """Whether a `try` has a handler or a `finally` that Ctrl-C would lead to."""
    if hasattr(attempt, "context"):
        return False
    types = [handler.type for handler in attempt.handlers]
    names = {*map(last_name, walk([*filter(None, types)]))}
    catches = None in types or names & {"KeyboardInterrupt", "BaseException"}
    return bool(attempt.finalbody or catches)
