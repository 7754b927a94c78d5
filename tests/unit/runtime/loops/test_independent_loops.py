"""Loops whose iterations are independent become kernels, or are shared between threads."""

import os
import random

import numpy as np
import pytest

from oracle import assert_same
from program_check import loaded
from tostatic import to_static
from tostatic.runtime.loops import Action, schedule
from tostatic.transpiler.passes import optimize

COUNT = int(os.environ.get("RANDOM_PROGRAMS", "36")) // 3


@pytest.fixture(autouse=True)
def threads(monkeypatch):
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", "3")


def whole_numbers(*shapes):
    """Sums of these are exact in any order."""
    return lambda: tuple(
        np.random.default_rng(k).integers(1, 9, shape).astype(float)
        for k, shape in enumerate(shapes)
    )


def outer_loop(function, make):
    """What becomes of the function's loop, once it has been held against NumPy."""
    assert_same(function, make)
    plan = schedule(optimize(to_static(function).program(*make())))
    loops = [step for step in plan.body.steps if isinstance(step, Action) and step.blocks]
    if not loops:
        return "kernels"
    return "shared" if loops[0].parallel else "serial"


def windows(a, b):
    for i in range(len(a) - 2):
        for j in range(a.shape[1] - 5):
            b[i, j] = (a[i : i + 3, j : j + 6] * a[:3, :6]).sum()


def swap(a, b):
    for i in range(1, len(a)):
        a[i, 0], b[i, 1] = b[i, 1], a[i, 0] * 2


def eliminate(a, b):
    for i in range(1, len(a)):
        a[i] -= b[i, 0] * a[0]


def eliminate_by_multiples(a, b):
    for i in range(1, len(a)):
        multiple = a[i, 0] / a[0, 0]
        a[i] -= multiple * a[0]


def by_columns(a, b):
    for j in range(a.shape[1]):
        b[0, j] = a[:, j].max() + a[:, j].argmin()
        a[:, j] -= b[0, j]


def odd_from_even(a, b):
    for i in range(1, len(a) - 1, 2):
        a[i] = a[i - 1] + a[i + 1]


def right_from_left(a, b):
    half = len(a) // 2
    for j in range(half, len(a)):
        a[0, j] -= a[0, :half] @ a[1 : half + 1, j]


def triangle(a, b):
    for i in range(len(a)):
        b[i, : i + 1] = a[: i + 1].sum(axis=1)


def halvings(a, b):
    for i in range(len(a)):
        for j in range(a.shape[1]):
            rest = a[i, j] * 1e9
            while rest > 1:
                rest, b[i, j] = rest / 2, b[i, j] + 1


def own_arrays(a, b):
    for i in range(len(a)):
        row = a[i]
        for _ in range(i % 4):
            row = np.cumsum(row) % 7
        b[i] = row


def next_from_last(a, b):
    for i in range(1, len(a)):
        a[i] = a[i - 1] + b[i]


def last_from_next(a, b):
    for i in range(len(a) - 1):
        b[i] = a[i]
        a[i + 1] = b[i] + 1


def from_a_row_that_changes(a, b):
    for i in range(len(a)):
        a[i] += a[3]


def through_a_transpose(a, b):
    for i in range(len(a)):
        a[i] += a.T[i]


def into_one_row(a, b):
    for i in range(len(a)):
        b[0] = a[i]


def by_index(a, b):
    for i in range(len(a)):
        b[int(a[i, 0])] += a[i]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        *((f, "kernels") for f in (windows, swap, eliminate, by_columns, odd_from_even)),
        *((f, "kernels") for f in (right_from_left, eliminate_by_multiples)),
        *((f, "shared") for f in (triangle, halvings, own_arrays)),
        *((f, "serial") for f in (next_from_last, last_from_next, from_a_row_that_changes)),
        *((f, "serial") for f in (through_a_transpose, into_one_row, by_index)),
    ],
)
def test_only_independent_iterations_are_reordered(function, expected):
    size = 200 if function in (triangle, own_arrays) else 40
    assert outer_loop(function, whole_numbers((size, size), (size, size))) == expected


def test_of_an_update_from_its_own_row_and_column_only_those_are_copied():
    def relax(d):
        for k in range(len(d)):
            d[:] = np.minimum(d, d[:, k, None] + d[k] - 2)

    assert_same(relax, whole_numbers((41, 41)), whole_numbers((1, 1)))
    plan = schedule(optimize(to_static(relax).program(np.ones((41, 41)))))
    assert [len(kernel.loop_vars) for kernel in plan.kernels()] == [1, 1, 2]


def test_one_array_passed_twice_makes_the_iterations_depend():
    def shift(a, b):
        for i in range(len(a) - 1):
            b[i + 1] = a[i] + 1

    assert outer_loop(shift, whole_numbers(99, 99)) == "kernels"
    assert outer_loop(shift, lambda: whole_numbers(99)() * 2) == "serial"


@pytest.mark.parametrize("count", [-3, 0, 1, 5])
def test_a_loop_with_few_or_no_iterations(count):
    def fill(a, n):
        for i in range(n):
            a[i] = a[7] + i

    assert_same(fill, lambda: (np.arange(8.0), 4), lambda: (np.arange(8.0), count))


@pytest.mark.parametrize("failing", [0, 40, 700, 1499])
def test_a_shared_iteration_that_fails_leaves_the_writes_before_it_and_no_others(failing):
    def lookup(totals, table, rows):
        for i in range(len(rows)):
            totals[i, 0] += 1
            totals[i, 1] += table[rows[i]].sum()

    def make():
        rows = np.arange(1500) % 9
        rows[failing::300] = 9
        return np.ones((1500, 2)), np.ones((9, 3000)), rows

    assert outer_loop(lookup, make) == "shared"


def test_a_later_endless_iteration_does_not_outlive_an_earlier_failure():
    def count_down(out, starts):
        for i in range(len(starts)):
            assert starts[i] != 0
            left = starts[i]
            while left != 0:
                left -= 1.0
                out[i] += 1

    def make():
        return np.zeros(64), np.array([3000.0] * 20 + [0.0] + [0.5] * 43)

    assert outer_loop(count_down, make) == "shared"


def random_nest(seed):
    pick = random.Random(seed).choice

    def index(*loop_vars):
        k = pick(loop_vars)
        return pick([k] * 12 + [f"{k} + 1", f"{k} - 1", f"2 * {k}", f"n - {k}", "0", "n + 1"])

    def element():
        i, j = index("i", "i", "i", "j"), index("j", "j", "j", "i")
        return f"{pick('abc')}[{i}, {j}]"

    def row():
        return f"{pick('abc')}[{pick(['{}, :n'] * 3 + [':n, {}']).format(index('i'))}]"

    def value(part):
        forms = ["({} + {}) % 11", "{} * 2 - {}", "np.maximum({}, {})", "{} + i", "{} - t"]
        return pick(forms).format(part(), part())

    def statement(part):
        write = f"{part()} {pick(['=', '+='])} ({value(part)}) % 13"
        total = f"t = np.{pick(['sum', 'max'])}({value(row)}) % 17"
        checked = f"t = c[0, int({row()}[0] % 7 * n // 2)]"
        return pick([write] * 5 + [total, total, checked, f"if t % 3 > 1: {write}"])

    lines = ["t = a[1, 1]" if pick([0, 1]) else "t = np.float64(i)"]
    lines += [statement(row) for _ in range(pick([0, 0, 1, 2]))]
    inner = ["for j in range({}):".format(pick(["1, n", "1, n, 2", "i", "n - 1, 0, -1", "3"]))]
    lines += (inner + [f"    {statement(element)}" for _ in range(pick([1, 2]))]) * pick([0, 1, 1])
    head = f"def program(a, b, c, n):\n    for i in range({pick(['n', '1, n', '1, n, 2'])}):"
    return "\n        ".join([f"import numpy as np\n{head}", *lines, ""])


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_loop_nests_do_what_numpy_does(seed):
    def make(n):
        return lambda: (*whole_numbers(*[(2 * n + 2, 2 * n + 2)] * 3)(), n)

    assert_same(loaded(random_nest(seed)), make(60), make(5))
