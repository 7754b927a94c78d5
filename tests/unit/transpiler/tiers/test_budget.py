"""What is too large to compile is left to Python, and so is what does not pay."""

import collections
import gc
import os
import weakref

import numpy as np
import pytest

from tostatic import FallbackWarning, to_static
from tostatic.transpiler.record.core import frames
from tostatic.transpiler.rewrite import normal_tree
from tostatic.transpiler.tiers import budget, estimates

pytestmark = pytest.mark.filterwarnings("ignore::tostatic.FallbackWarning")


@pytest.fixture
def credit(monkeypatch):
    for name, steps in {"CREDIT": 1200, "_LEAST": 300}.items():
        monkeypatch.setattr(budget, name, steps)
    monkeypatch.setattr(estimates, "_PER_PROGRAM", 0)
    return 1200


def settle(x):
    for _ in range(2000):
        x[0] = 0.5 * x[0] + 1


def unrolled_beside_a_loop(x, stages):
    for stage in stages:  # A loop over functions has to be unrolled.
        x[1] = stage(x[1]) * 0.5 + x[2]
    settle(x)


def test_the_part_that_is_too_large_runs_in_python_and_the_rest_is_compiled(credit):
    stages = (abs, np.tanh, np.negative) * 200
    got, expected = np.ones(3), np.ones(3)
    compiled = to_static(unrolled_beside_a_loop, backend="reference")
    compiled(got, stages)
    unrolled_beside_a_loop(expected, stages)
    np.testing.assert_allclose(got, expected)
    history = compiled.tier.shared
    assert [each.is_loop for each in history.too_large] == [True]
    assert history.programs_run and history.budget.spent < 2 * credit


def test_a_program_that_would_keep_the_c_compiler_busy_is_not_compiled(monkeypatch):
    def many_kernels(x):
        for _ in range(100):
            x[1:] += 0.5 * x[:-1]

    monkeypatch.setattr(estimates, "_PER_ARRAY_OP", 10**6)
    compiled, got, expected = to_static(many_kernels), np.ones(9), np.ones(9)
    compiled(got)
    many_kernels(expected)
    assert got.tolist() == expected.tolist()
    assert not compiled.stats.recordings


def test_a_function_that_is_too_long_to_rewrite_is_left_to_python(monkeypatch):
    def long(x):
        x[1] = x[0] * x[2] + x[1] * x[0] - x[2] * x[2] + x[0] * x[0] - x[1] * x[1] + 2

    def calls_it(x):
        long(x)
        settle(x)

    monkeypatch.setattr(normal_tree, "MOST_EXPRESSIONS", 30)
    with pytest.warns(FallbackWarning, match="`long` would take too long.*30 expressions"):
        to_static(long)(np.ones(3))
    compiled, x = to_static(calls_it, backend="reference"), np.ones(3)
    compiled(x)
    assert x.tolist() == [2, 3, 1]
    assert compiled.stats.recordings == 1
    to_static(long, backend="reference", full_graph=True)(x)  # It has no budget.
    assert x.tolist() == [2, 4, 1]


def test_an_error_in_long_code_names_its_line(monkeypatch):
    def fails(x, i):
        x[0] = 1
        x[i] = 2
        x[1] = 3

    monkeypatch.setattr(frames, "_SHORT_CODE", 0)
    with pytest.raises(IndexError) as caught:
        to_static(fails, backend="reference")(np.ones(3), 7)
    assert str(caught.traceback[-1].statement).strip() == "x[i] = 2"


def test_no_region_is_rewritten_once_the_credit_is_spent(monkeypatch):
    def straight(x):
        for _ in range(100):
            x[0] += 1
            x[1] += 1
            x[2] += 1

    for name in ("CREDIT", "_LEAST"):
        monkeypatch.setattr(budget, name, 1)
    compiled, x = to_static(straight, backend="reference"), np.zeros(3)
    compiled(x)
    assert x.tolist() == [100] * 3
    assert not any(site._run for site in compiled.tier._sites.values())
    loops = [site._loop for site in compiled.tier._sites.values() if site._loop]
    assert [each.reason.at.file for each in loops] == [__file__]


def test_a_region_whose_guards_always_fail_is_recorded_ever_more_rarely():
    def scaled(x, settings):
        for k in range(len(x)):
            x[k] *= settings.factor

    def with_new_classes(x, count):
        for _ in range(count):
            scaled(x, collections.namedtuple("Settings", "factor")(-1.0))

    compiled, x = to_static(with_new_classes, backend="reference"), np.ones(400)
    compiled(x, 41)
    assert (x == -1).all()
    assert 0 < compiled.stats.recordings < 16


def test_no_argument_outlives_a_call_with_graph_breaks():
    def reports(x, steps):
        for step in range(steps):
            x += os.getpid() * 0 + step
        return x.sum()

    compiled, x = to_static(reports, backend="reference"), np.ones(500)
    compiled(x, 100)
    reference = weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None
