"""Reads what a call's work depends on, its lengths and its numbers, without loading anything."""

from __future__ import annotations

import math

import numpy as np

from ..generated import Args, Generated, Kwargs, SizeReader
from .code import Code, Guard
from .guard_set import GuardSet
from .predicates import Equals, HasLength, HasType, Is, Predicate
from .sources import ARGS, Item, Known, Member, Parameter, Source

_MOST_SOURCES = 24  # To read more would take a noticeable time.
_MOST_ITEMS = 4  # Of one list or tuple. The first few stand for the rest.
_SIZES: dict[type, str] = {
    **dict.fromkeys((int, float, bool), "{}"),
    **dict.fromkeys((np.int64, np.int32, np.float64, np.float32), "float({})"),
    **dict.fromkeys((list, tuple, dict, set, frozenset), "len({})"),
    np.ndarray: "{}.size",
}
_ARRAY_TYPE = "{0}.dtype, {0}.flags.forc, "


def size_reader(guards: GuardSet, args: Args, kwargs: Kwargs) -> SizeReader:
    """It looks only at the sources that are nearest to the arguments and the globals.

    The arguments are those of the call that was recorded.
    """
    sources = dict.fromkeys(step for step in guards.steps if not isinstance(step, Guard))
    near = sorted((each for each in sources if _depth(each) < math.inf), key=_depth)
    chosen, code = set(near[:_MOST_SOURCES]), Code()
    lines, sizes, arrays = [], {}, {}
    for step in guards.steps:
        if not isinstance(step, Guard):
            lines.append(code.bind(step) if step in chosen else "")
        elif (step.source in chosen or step.source == ARGS) and _is_quick(step.predicate):
            lines.append(f"if not ({code.test(step)}): return None")
            if isinstance(step.predicate, HasType) and step.predicate.cls in _SIZES:
                sizes[step.source] = _SIZES[step.predicate.cls].format(code.name(step.source))
            if step.predicate == HasType(np.ndarray):
                arrays[step.source] = _ARRAY_TYPE.format(code.name(step.source))

    def define(result: str) -> Generated:
        return code.define([*lines, f"return {result}"], "None")

    if arrays:  # No guard tests their types: a program does that as it takes them.
        types = f"({''.join(arrays.values())})"
        code.scope["array_types"] = define(types).function()(args, kwargs)
        lines.append(f"if {types} != array_types: return None")
    reader = define(f"({''.join(f'{each}, ' for each in sizes.values())})")
    tests = [f"low{k} <= {size} <= high{k}" for k, size in enumerate(sizes.values())]
    return SizeReader(reader, define(" and ".join([*tests, "next(turns, False)"])))


def _depth(source: Source) -> float:
    """How many items and attributes lead to it. It is infinite if it is not to be read."""
    is_item = isinstance(source, Item) and source.owner != ARGS
    position = getattr(source, "key", None)
    if is_item and type(position) is int and position >= _MOST_ITEMS:
        return math.inf
    if isinstance(source, Member):
        return _depth(source.owner) + 1
    return 0 if isinstance(source, Parameter | Known) else math.inf


def _is_quick(predicate: Predicate) -> bool:
    is_constant = isinstance(predicate, Is) and isinstance(predicate.other, Known)
    return is_constant or isinstance(predicate, HasType | HasLength | Equals)
