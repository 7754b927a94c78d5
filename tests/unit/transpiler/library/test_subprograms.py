"""Compiled callbacks, under a solver that is plain Python."""

import numpy as np
import pytest

from derivatives import assert_derivatives, assert_second_derivatives
from oracle import assert_same
from tostatic import ConversionError, grad, to_static
from tostatic.transpiler.library.differentiation import implicit
from tostatic.transpiler.library.subprograms import compiled, with_callbacks


def iterate(step, start, *, rounds=40):
    x = np.repeat(start, 2)[::2]  # The first argument is strided.
    for k in range(rounds):
        x = np.array(step(x, k))
    return x, rounds


def fixed_point(step, start, **options):
    x, rounds = with_callbacks(iterate, (start, 0), compiled(step, start, 0), start, **options)
    return implicit(x.reshape(len(start)), lambda x: x - np.asarray(step(x, 0))), rounds


def closure(a, gain):
    rest = a[1:]
    return fixed_point(lambda x, k: gain * np.cos(x[::-1] * rest) + a[0], np.zeros(len(rest)))


def work_array(a, gain):
    work = np.zeros(2)

    def step(x, k):
        work[:] = np.cos(x) * a[:2]
        return [work[1] * gain, work[0]]

    return fixed_point(step, np.zeros(2))[0], work


def nested(a, gain):
    def step(x, k):
        return fixed_point(lambda y, k: gain * np.sin(y + x) + a[:2], x, rounds=25)[0] / 4

    return fixed_point(step, np.zeros(2), rounds=15)[0]


def printing(a, gain):
    def step(x, k):
        print(k)
        if k > len(a):
            raise KeyError(k)
        return x * gain

    try:
        return fixed_point(step, a, rounds=7)[0]
    except KeyError:
        return a


def given(n=6):
    return np.linspace(0.1, 0.5, n), 0.3


@pytest.mark.parametrize("function", [closure, work_array, nested, printing])
def test_a_callback_does_what_the_plain_one_does(function, backend):
    assert_same(function, given, lambda: given(5), backend=backend, exact=False)


def test_a_solution_has_derivatives_by_what_its_callback_closes_over():
    assert_derivatives(closure, *given(), backend="native")
    assert_second_derivatives(closure, *given())
    assert_derivatives(nested, *given())


def test_what_a_callback_leaves_in_a_work_array_has_the_derivative_nan():
    assert_derivatives(lambda *args: work_array(*args)[0], *given())
    assert np.isnan(grad(lambda *args: work_array(*args)[1].sum())(*given())[:2]).all()


def test_a_callback_that_counts_its_calls_is_refused():
    def counting(a):
        calls = 0

        def step(x, k):
            nonlocal calls
            calls += 1
            return x / 2

        return fixed_point(step, a), calls

    with pytest.raises(ConversionError, match="changes a variable"):
        to_static(counting, full_graph=True)(np.ones(2))
