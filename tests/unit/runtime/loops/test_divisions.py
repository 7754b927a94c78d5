"""A recurrence goes on with a guess of a quotient, and still has the bits of the division."""

import itertools

import numpy as np
import pytest

from oracle import assert_same
from tostatic import to_static
from tostatic.runtime.loops import schedule
from tostatic.transpiler.passes import optimize


def back_substitution(x, d):
    for i in range(len(x) - 2, -1, -1):
        x[i] = (x[i] - x[i + 1]) / d[i]


def in_two_statements(x, d):
    for i in range(1, len(x)):
        x[i] += x[i - 1]
        x[i] /= 9.0


def continued_fraction(x, d):
    for i in range(1, len(x)):
        x[i] += d[i] / x[i - 1]


def halves(x, d):
    for i in range(1, len(x)):
        x[i] = (x[i] + x[i - 1]) / 2.0


def beside_the_chain(x, d):
    total = x[0]
    for i in range(len(x)):
        total += d[i]
        x[i] = total / 3.0


def predictions(function):
    program = to_static(function).program(np.ones(9), np.ones(9))
    return str(schedule(optimize(program))).count("predicted_divide")


@pytest.mark.parametrize("function", [back_substitution, in_two_statements])
def test_a_quotient_that_the_next_iteration_waits_for_is_predicted(function):
    assert predictions(function) == 1
    assert_same(function, lambda: tuple(np.random.default_rng(0).uniform(1, 3, (2, 50_000))))


@pytest.mark.parametrize("function", [continued_fraction, halves, beside_the_chain])
def test_other_divisions_stay(function):
    assert predictions(function) == 0


def test_a_wrong_guess_is_never_used():
    def quotients(x, d):
        last = x[0]
        for i in range(len(x)):
            x[i] = last = (x[i] if d[i] != 7.5 else last) / d[i]

    sizes = [0.0, 5e-324, 3e-310, 3e-308, 1e-160, 1 / 3, 3.0, 1e160, 1.7e308, np.inf, np.nan]
    pairs = np.array([*itertools.product([*sizes, *(-size for size in sizes)], repeat=2)])
    assert predictions(quotients) == 1
    with np.errstate(all="ignore"):
        assert_same(quotients, lambda: tuple(pairs.T.copy()))
