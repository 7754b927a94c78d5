"""The work of recording a nest of loops does not grow with its depth."""

import runpy

import numpy as np
import pytest

from oracle import assert_gradients, assert_same
from visits import visit, visits


def nest(folder, depth, sums):
    """Loops around a sum. With `sums`, each level has one of its own."""
    lines = ["def nest(x, n):", "    s0 = 0.0"]
    for level in range(1, depth + 1):
        lines += ["    " * level + f"for i{level} in range(n):"]
        lines += ["    " * (level + 1) + f"s{level} = 0.0"] * sums
    lines += ["    " * (depth + 1) + f"visit(); s{depth * sums} += x[i1] * x[i{depth}]"]
    lines += ["    " * (k + 1) + f"s{k - 1} += s{k}" for k in range(depth * sums, 0, -1)]
    (folder / "nest.py").write_text("\n".join([*lines, "    return s0"]))
    return runpy.run_path(str(folder / "nest.py"), {"visit": visit})["nest"]


def arguments():
    return np.arange(1.0, 6), 2


@pytest.mark.parametrize(("sums", "most"), [(False, 2), (True, 3)])
def test_ten_nested_loops_record_their_body_at_most_three_times(tmp_path, sums, most):
    function = nest(tmp_path, 10, sums)
    assert visits(function, *arguments()) == most
    assert_same(function, arguments, backend="reference")
    assert_gradients(function, arguments, backend="reference")


def test_loops_that_carry_nothing_add_no_round():
    def product(a, b, out):
        for i in range(len(a)):
            for j in range(len(a)):
                total = 0.0
                for k in range(len(a)):
                    visit()
                    total += a[i, k] * b[k, j]
                out[i, j] = total

    assert visits(product, *np.ones((3, 9, 9))) == 2


def test_types_that_widen_one_iteration_at_a_time_settle_in_a_nest(backend):
    def shifted(x, n):
        a, b, c, last = 0, 0, 0, None
        for _ in range(n):
            for _ in range(n):
                for v in x:
                    a, b, c = b, c, c + v
                    last = x * a if v > 2 else last
        return a, b, c, last

    assert_same(shifted, arguments, lambda: (np.ones(5), 0), backend=backend)


def test_a_variable_that_lags_behind_an_inner_loop_causes_no_failure_and_no_guard():
    def mean_step(x, n):
        total = 0.0
        for _ in range(len(x)):
            before, steps, last, position = None, [], n, n
            for k, v in enumerate(x):
                if before is not None:
                    steps.append(v - before)
                before, last, position, total = v, position, k, total + v
            total += x[last] + x[:last].sum() + sum(steps) / len(steps)
        return total

    calls = [lambda n=n: (np.arange(40.0 + n), n) for n in (1, 90, -3)]
    assert assert_same(mean_step, *calls, backend="reference", exact=False).stats.recordings == 1
