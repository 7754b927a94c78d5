"""Nests that become kernels once their checks are hoisted, or once they are split at a pivot."""

import os
import random

import numpy as np
import pytest

from oracle import assert_same
from program_check import loaded
from tostatic import to_static
from tostatic.runtime.loops import schedule
from tostatic.transpiler.passes import optimize

COUNT = int(os.environ.get("RANDOM_PROGRAMS", "24" if os.environ.get("EVERY_NATIVE_CASE") else "4"))


def arguments(side, *sizes):
    """The recorder cannot guard sizes that come from an array."""
    return *np.random.default_rng(side).uniform(1, 2, (2, side, side)), np.array(
        sizes or [side - 1]
    )


def has_kernel(function):
    return bool(schedule(optimize(to_static(function).program(*arguments(20)))).kernels())


def smooth(a, b, sizes):
    for i in range(1, int(sizes[0])):
        for j in range(int(sizes[0])):
            b[i, j] = a[i - 1, j] + a[i, j + 1]


def checked_in_a_branch(a, b, sizes):
    for j in range(int(sizes[0])):
        if a[0, 0] > 1.5:
            b[0, j] = 1


def indexed_by_data(a, b, sizes):
    for j in range(len(a)):
        b[0, j] = a[0, int(a[1, j])]


def shortest_paths(a, b, sizes):
    for k in range(len(a)):
        for i in range(len(a)):
            for j in range(len(a)):
                if a[i, k] + a[k, j] < a[i, j]:
                    a[i, j] = a[i, k] + a[k, j]


def loads_the_pivot_after_the_store(a, b, sizes):
    for j in range(len(a)):
        a[0, j] += 1
        b[0, j] = a[0, 5]


def two_pivots(a, b, sizes):
    for j in range(len(a)):
        a[0, j] += a[0, 5] - a[0, 7]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        *((f, True) for f in (smooth, shortest_paths)),
        *((f, False) for f in (checked_in_a_branch, indexed_by_data)),
        *((f, False) for f in (loads_the_pivot_after_the_store, two_pivots)),
    ],
)
def test_which_nests_become_kernels(function, expected):
    assert has_kernel(function) == expected


def test_a_count_that_would_overflow_the_test_takes_the_checked_copy():
    def spread(a, b, sizes):
        for j in range(int(sizes[0])):
            b[0, j] = a[0, j] + a[j, j]

    assert_same(spread, *(lambda n=n: arguments(9, n) for n in (9, 2**63 - 1, 2**62, -(2**63))))


def random_nest(seed):
    pick = random.Random(seed).choice
    ends = ["n", "n", "m", "n - 1"] if seed % 2 else ["len(a)", "len(a) - 1"]

    def element(name, row="i"):
        return f"{name}[{pick([row] * 3 + [f'{row} + 1'])}, {pick(['j', 'j', 'j', 'j + 1', 'i'])}]"

    value = f"{element('a')} * 0.5 - {element(pick('ab'))} * 0.25"
    pivoted = f"a[i, j] = a[i, j] * 0.5 + a[i, {pick(['i', 'i', '0', '3'])}] * 0.25"
    body = pick([[f"b[i, j] = {value}"], [f"b[i, 0] += {value}"], [pivoted], [pivoted]])
    body = pick([body, body, ["if a[i, j] > 1.5:", f"    {body[0]}"]])
    lines = [
        "def program(a, b, sizes):",
        "    n, m = int(sizes[0]), int(sizes[1])",
        f"    for i in range({pick(ends)}):",
        f"        for j in range({pick(['0', '0', '1', 'i + 1'])}, {pick([*ends, 'i'])}):",
    ]
    return "\n".join([*lines, *(f"            {line}" for line in body), ""])


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_nests_do_what_numpy_does_up_to_any_error(seed, monkeypatch):
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", "3")
    sizes = [(211, 209, 205), (9, 9, 9), (9, 12, 5), (9, 5, 12), (9, 1, 1), (9, 0, -3), (9, -1, 99)]
    print(source := random_nest(seed))
    assert_same(loaded(source), *(lambda each=each: arguments(*each) for each in sizes))
