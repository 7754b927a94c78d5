"""Indices whose range is known are neither checked nor wrapped."""

import numpy as np
import pytest

from oracle import assert_same
from tostatic import to_static
from tostatic.transpiler.passes import optimize


def clipped(table, at):
    for _ in range(3):
        table[np.clip(at, 0, len(table) - 1)] += 1


def wrapped_in_place(table, at):
    at %= len(table)
    for _ in range(3):
        np.add.at(table, at, 1.0)


def narrowed(table, at):
    for _ in range(3):
        table[(at % len(table)).astype(np.uint64)] += 1


def changed_after_the_wrap(table, at):
    k = at % len(table)
    k[::2] -= at[::2]
    return table[k]


def changed_by_a_later_iteration(table, at):
    k = at % len(table)
    for _ in range(3):
        np.add.at(table, k, 1.0)
        k -= at


def wrapped_in_one_branch(table, at):
    if table[0] > 0:
        at %= len(table)
    return table[at]


def overflowing(table, at):
    return table[(np.clip(at, 0, 200) + 100).astype(np.int8)]


@pytest.mark.parametrize(
    ("function", "left"),
    [
        *((f, set()) for f in (clipped, wrapped_in_place, narrowed)),
        *((f, {"minimum", "maximum"}) for f in (changed_after_the_wrap, wrapped_in_one_branch)),
        *((f, {"minimum", "maximum"}) for f in (changed_by_a_later_iteration, overflowing)),
    ],
)
def test_only_a_proved_bound_is_not_looked_for(function, left):
    def make(*at):
        return lambda: (np.arange(130.0), np.array(at))

    calls = make(3, -2, 0), make(1, 400, -131, 90), make(-130, 129, 0)
    assert_same(function, *calls, backend="reference")
    text = str(optimize(to_static(function).program(*make(3, -2, 0)())))
    assert {name for name in ("minimum", "maximum") if f"reduce {name}" in text} == left
