"""Nests that add to totals become kernels, blocked where points share loads, with the same bits."""

import os
import random
import signal

import numpy as np
import pytest

from oracle import assert_equal, assert_same, observe
from program_check import loaded
from tostatic import to_static
from tostatic.runtime.loops import Action, schedule
from tostatic.transpiler.passes import optimize

COUNT = int(os.environ.get("RANDOM_PROGRAMS", "40" if os.environ.get("EVERY_NATIVE_CASE") else "6"))
FIRST = int(os.environ.get("FIRST_SEED", "0"))


def matrices(n, dtype=float):
    rng = np.random.default_rng(n)
    c, a, b = (rng.uniform(-9, 9, (n, n)).astype(dtype) for _ in range(3))
    return c + (90 * np.eye(n)).astype(dtype), a, b


def planned(function, *args):
    return schedule(optimize(to_static(function).program(*(args or matrices(20)))))


def loops_left(plan):
    return sum(
        isinstance(step, Action) and step.node.op.name == "loop" for step in plan.body.walk()
    )


def ijk(c, a, b):
    for i in range(len(c)):
        for j in range(len(c)):
            for k in range(len(c)):
                c[i, j] += a[i, k] * b[k, j]


def distances(c, a, b):
    for i in range(len(c)):
        for j in range(len(c)):
            total = 0.0
            for k in range(len(c)):
                gap = a[i, k] - b[j, k]
                total += gap * gap
            c[i, j] = np.sqrt(total)


def outer_products(c, a, b):
    for k in range(len(c)):
        c -= np.outer(a[:, k], b[k])


def lower_update(c, a, b):
    for i in range(len(c)):
        c[i, : i + 1] *= 0.5
        for k in range(len(c)):
            c[i, : i + 1] += a[: i + 1, k] * 1.5 * b[i, k] + b[: i + 1, k] * a[i, k]


def covariance(c, a, b):
    for i in range(len(c)):
        for j in range(i, len(c)):
            for k in range(len(c)):
                c[i, j] += a[k, i] * a[k, j]
            c[j, i] = c[i, j]


def windows(c, a, b):
    for i in range(len(c) - 4):
        for j in range(len(c) - 4):
            for p in range(5):
                for q in range(5):
                    c[i, j] += a[i + p, j + q] * b[p, q]


def pairs(c, a, b):
    for i in range(len(c)):
        x = y = 0.0
        for j in range(len(c)):
            if i != j:
                x += 1 / (a[j, 0] - a[i, 0])
                y -= b[j, 0]
        c[i, 0], c[i, 1] = x, y


def reads_its_totals(c, a, b):
    for k in range(len(c)):
        c[0] += a[k, 0] * c[k]


def scales_its_total(c, a, b):
    for k in range(len(c)):
        c[0] = c[0] * 0.5 + a[k]


def adds_twice(c, a, b):
    for k in range(len(c)):
        c[0] = c[0] + a[k] + b[k]


def reads_ahead_in_a_branch(c, a, b):
    for k in range(len(c)):
        if a[k, 0] > 99:
            c[0] += b[int(a[k, 0])]


@pytest.mark.parametrize("function", [ijk, distances, outer_products, lower_update, covariance])
def test_sums_whose_points_share_loads_are_blocked(function):
    plan = planned(function)
    assert not loops_left(plan) and "hold tile" in str(plan)
    assert_same(function, lambda: matrices(19))


@pytest.mark.parametrize("function", [windows, pairs])
def test_other_sums_run_in_vectors_across_their_points(function):
    plan = planned(function)
    assert not loops_left(plan) and "hold reductions" in str(plan)
    assert_same(function, lambda: matrices(19))


@pytest.mark.parametrize(
    "function", [reads_its_totals, scales_its_total, adds_twice, reads_ahead_in_a_branch]
)
def test_a_loop_that_does_more_than_add_stays(function):
    assert loops_left(planned(function)) == 1


def test_a_factor_that_may_be_the_target_keeps_all_loops():
    c, a, _ = matrices(20)
    assert loops_left(planned(ijk, c, a, c)) == 3


@pytest.mark.parametrize("dtype", [complex, np.float16, np.int8])
def test_totals_of_other_types_keep_their_bits(dtype):
    def gated(c, a, b):
        for i in range(len(c)):
            for j in range(len(c)):
                for k in range(len(c)):
                    if k != j:
                        c[i, j] -= a[i, k]

    with np.errstate(over="ignore"):
        assert_same(gated, lambda: matrices(11, dtype))


def count_up(u, steps):
    for _ in range(steps):
        u += 1


def count_pairs(u, steps):
    for _ in range(steps):
        for _ in range(steps):
            u += 1


@pytest.mark.parametrize(("function", "steps"), [(count_up, 2**62), (count_pairs, 2**32)])
def test_a_signal_ends_an_endless_sum_of_equal_terms(function, steps):
    def interrupt(*_):
        raise KeyboardInterrupt

    compiled = to_static(function, full_graph=True, backend="native")
    compiled(np.ones(99), 3)
    before = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            compiled(np.ones(128), steps)
    finally:
        signal.signal(signal.SIGVTALRM, before)


def lu(c, a, b):
    for i in range(len(c)):
        for j in range(i):
            for k in range(j):
                c[i, j] -= c[i, k] * c[k, j]
            c[i, j] /= c[j, j]
        for j in range(i, len(c)):
            for k in range(i):
                c[i, j] -= c[i, k] * c[k, j]


def solve_by_columns(c, a, b):
    for j in range(len(c)):
        a[0, j] = (b[0, j] - a[0, :j] @ c[:j, j]) / c[j, j]


def solve_by_rows(c, a, b):
    for j in range(len(c)):
        a[0, j] = (b[0, j] - a[0, :j] @ c[j, :j]) / c[j, j]


def changes_a_later_column(c, a, b):
    for j in range(len(c) - 1):
        a[0, j] = (b[0, j] - a[0, :j] @ c[:j, j]) / c[j, j]
        c[0, j + 1] = a[0, j]


@pytest.mark.parametrize(
    ("function", "looks_right"),
    [(lu, True), (solve_by_columns, True), (solve_by_rows, False), (changes_a_later_column, False)],
)
def test_a_recurrence_that_sums_down_columns_is_interchanged(function, looks_right):
    plan = planned(function)
    targets = {write.target for kernel in plan.kernels() for write in kernel.stores}
    assert bool(targets.difference(plan.program.inputs)) == looks_right
    calls = [lambda n=n: matrices(n) for n in (41, 1, 2)]
    compiled = to_static(function, full_graph=True, backend="native")
    assert_equal(
        observe(compiled, function, calls), observe(function, function, calls), function is lu
    )


def random_nest(seed):
    pick = random.Random(seed).choice
    low, high = pick([("0", "m")] * 3 + [("0", "i + 1"), ("0", "i"), ("i", "m"), ("i + 1", "m")])
    in_slices = pick([True, True, False])
    j = f"{low}:{high}" if in_slices else "j"

    def factor(point):
        name = pick("aaabbbb" + "c" * (seed % 8 == 5))
        return pick(
            [f"{name}[{point}, k]"] * 3 + [f"{name}[k, {point}]"] * 3 + [f"{name}[0, {point}]"]
        )

    def term():
        forms = [
            "{} * {}",
            "3 * {} * {}",
            "abs({} - {})",
            "np.maximum({}, {}) * k",
            "{} * {} + b[k, 0]",
        ]
        return pick(forms).format(factor("i"), factor(j))

    def summed(total):
        line = f"{total} {pick(['+=', '+=', '-='])} {term()}"
        return (
            pick([[line]] * 3 + [["if a[k, 1] > 0:", f"    {line}"]]) if not in_slices else [line]
        )

    def loop(head, lines):
        return [f"for {head}:", *(f"    {line}" for line in lines)]

    terms = f"k in range({pick(['depth'] * 5 + ['depth - 1, -1, -1', '0, depth, 2', 'i', '3'])})"
    body = pick([[], [f"c[i, {j}] *= 2"]]) + loop(terms, summed(f"c[i, {j}]"))
    if not in_slices:
        both = summed("s") + summed("t")
        scalars = ["s, t = c[i, j], b[0, 0]", *loop(terms, both), "c[i, j] = s * t"]
        body = loop(f"j in range({low}, {high})", pick([body, scalars]))
    body = loop("i in range(n)", body + pick([[]] * 4 + [["c[i, 0] += 1"]]))
    return "\n    ".join(["import numpy as np\ndef program(c, a, b, n, m, depth):", *body, ""])


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_random_sums_have_numpys_bits(seed, monkeypatch):
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", "3")
    source, dtype = random_nest(seed), "ddfl"[seed % 4]

    def make(side, *sizes):
        c, a, b = matrices(side, dtype)
        return c, np.repeat(a, 2, axis=1)[:, ::2] if seed % 5 == 4 else a, b, *sizes

    large = (131, 131, 70) if ":" in source.split("c[i, ")[1][:7] else (99, 99, 5)
    sizes = [
        (140, *large),
        (70, 9, 9, 67),
        (9, 1, 1, 1),
        (9, 7, 7, 0),
        (9, 0, 0, 3),
        (9, -1, -2, 3),
    ]
    sizes += [(9, 7, 7, 12), (9, 12, 9, 3)]  # These fail in mid-loop.
    plain, calls = loaded(source), [lambda each=each: make(*each) for each in sizes]
    compiled = to_static(plain, full_graph=True, backend="native", exact=seed % 7 == 6)
    print(source)
    assert_equal(observe(compiled, plain, calls), observe(plain, plain, calls), exact=True)
