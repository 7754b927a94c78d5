"""Transforms of loops that reduce: compensation, early ends, and versions for short loops."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from tostatic.program.ir import Affine
from ..expressions import Expr, LoopVar, Reduction, walk
from ..reducers import RUN_OF_TERMS, Reducer, reducer_of
from .lane_totals import lanes_for
from .measures import Collapsed, at_most, integer, open_length
from .tree import (
    Accumulate,
    Body,
    BreakIfSettled,
    Compensated,
    CountTerms,
    For,
    InLanes,
    Search,
    Strips,
    Term,
    Total,
    UntilSettled,
    Versions,
)

FEW, _LIGHT = 32, 12  # A short loop, in iterations; a body worth writing twice, in additions.
FIRST_STRIP = 256  # Of a reduction that may stop early.

Totals: TypeAlias = tuple[Total, ...]


def is_light(values: Iterable[Expr], given: Iterable[Expr] = ()) -> bool:
    """What is `given` has been computed already."""
    return sum(expr.cost for expr in set(walk(values)).difference(walk(given))) <= _LIGHT


def constant_length(loop_vars: Iterable[LoopVar]) -> int | None:
    extents = [var.extent.resolved().known for var in loop_vars]
    return None if None in extents else math.prod(n or 0 for n in extents)


def long_sums(reducers: Mapping[Total, Reducer], loop_vars: Iterable[LoopVar]) -> Totals:
    """The sums that need compensation, as their loops may be long."""
    if (terms := constant_length(loop_vars)) is not None and terms <= RUN_OF_TERMS:
        return ()
    return tuple(total for total, reducer in reducers.items() if reducer.is_compensated)


def compensate(sums: Totals, body: Body, across: Collapsed | None = None) -> Body:
    return (Compensated(sums, body, across),) if sums else body


def count_terms(loop: Collapsed, sums: Totals, body: Body, is_short: bool = False) -> Body:
    """Count the terms of compensated sums, in runs unless the open range `is_short` already."""
    if not sums:
        return body
    counted = (*body, CountTerms(loop))
    return counted if is_short else (Strips(loop, integer(RUN_OF_TERMS), counted),)


def settling(reducers: Mapping[Total, Reducer]) -> Totals:
    """The totals, if one value can settle each of them."""
    return tuple(reducers) if all(each.stops_early for each in reducers.values()) else ()


def stop_early(loop: Collapsed, length: int | None, totals: Totals, body: Body) -> Body:
    is_long = length is None or length > FIRST_STRIP
    return (UntilSettled(loop, totals, body),) if totals and is_long else body


def within(loops: Sequence[Collapsed], body: Body, totals: Totals = ()) -> Body:
    """Nest a body in plain loops, each of which ends once the `totals` are settled."""
    for loop in reversed(loops):
        body = (For(loop, (BreakIfSettled(totals), *body) if totals else body),)
    return body


def with_short_version(
    loop: Collapsed, length: int | None, values: Iterable[Expr], version: Callable[[bool], Body]
) -> Body:
    """A short loop gets a scalar version, as combining its lanes would outlast the loop.

    `version` makes the body for a short loop, or for any other.
    """
    if length is not None or not is_light(values):
        return version(False)
    return (Versions(at_most(open_length(loop), FEW - 1), version(True), version(False)),)


def schedule_reductions(reductions: Sequence[Reduction], in_vectors: bool) -> Body:
    """One nest of loops for reductions that have the same loop variables."""
    *outer, last = loop_vars = reductions[0].loop_vars
    if in_vectors and any(each.finds_position for each in reductions):
        return tuple(Search(loop_vars, each, each.value) for each in reductions)
    reducers: dict[Total, Reducer] = {each: reducer_of(each) for each in reductions}
    point = Accumulate(tuple(Term(each, each.value, Affine.of(last)) for each in reductions))
    is_vector = in_vectors and all(each.is_vectorised for each in reducers.values())
    loop, length, totals = (last,), constant_length([last]), settling(reducers)

    lanes = lanes_for(last, [r.value for r in reductions], reducers.values()) if is_vector else None
    lanes = None if lanes and length is not None and length < lanes else lanes

    def version(is_short: bool) -> Body:
        sums = () if is_short and not outer else long_sums(reducers, loop_vars)
        body: Body = (For(loop, (point,), is_vector and not is_short),)
        body = (InLanes(loop, point.terms, lanes),) if lanes and not is_short else body
        body = count_terms(loop, sums, body, is_short)
        body = body if is_short else stop_early(loop, length, totals, body)
        return compensate(sums, within([(var,) for var in outer], body, totals))

    if lanes and length is None:
        return (Versions(at_most(open_length(loop), lanes - 1), version(True), version(False)),)
    values = [each.value for each in reductions]
    return with_short_version(loop, length, values, version) if is_vector else version(False)
