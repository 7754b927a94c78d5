"""The handlers by which the support library has Python make a program's host calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tostatic.program.catching import CatchingCall
from tostatic.program.float_errors import raising_only
from tostatic.program.host_ops import HostCall
from tostatic.program.recipe_code import CompiledCall
from tostatic.program.recipes import Call, Made, ObjectRecipe
from ..boundary import Stats, fail
from .appends import DirectAppend
from .artifact import Site
from .tables import ResultsRow, results_row


def handlers(site: Site, stats: Stats) -> tuple[object, object, ResultsRow]:
    """The `handler`, `conform` and `results` of the site's row."""
    op = site.action
    assert isinstance(op, HostCall)
    if append := DirectAppend.of(op):
        return append.forms, None, ResultsRow()
    return _caller(site, op, stats), partial(_conform, site, op), results_row(op)


def _fill(recipe: ObjectRecipe, values: Sequence[Any], made: Made) -> Any:
    return recipe.fill(values, made)


def _compiled(op: HostCall) -> HostCall:
    if isinstance(op.call, CatchingCall):
        return replace(op, call=replace(op.call, op=_compiled(op.call.op)))
    return replace(op, call=CompiledCall.of(op.call)) if type(op.call) is Call else op


def _caller(site: Site, op: HostCall, stats: Stats) -> Callable[[Sequence[Any]], Any]:
    """A function that makes the call. What it gives has the op's results as its leaves, if all
    goes as recorded; the support library checks that, and else turns to `_conform`."""
    recipe, verdict = _compiled(op).call, op.verdict
    quietly = raising_only(op.traps)(_fill) if op.quiet else None

    def call(values: Sequence[Any]) -> Any:
        stats.host_calls += 1
        try:
            return quietly(recipe, values, {}) if quietly else recipe.fill(values, {}), verdict
        except Exception as error:
            fail(error, site.at, site.may_follow_effect)

    return call


def _conform(site: Site, op: HostCall, values: Sequence[Any], given: Sequence[Any]) -> Any:
    try:
        return op.conformed(given[0], values)
    except Exception as error:
        fail(error, site.at, site.may_follow_effect)
