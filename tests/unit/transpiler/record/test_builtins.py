"""Builtins and `itertools` where their arithmetic or their errors are easy to get wrong."""

import itertools

import numpy as np
import pytest

from oracle import assert_gradients, assert_same


@pytest.mark.parametrize("ends", [(-1,), (None,), (2.0,), (0,), (3,), (4, 2), (1, None), (-1, 3)])
def test_islice_of_a_generator(ends):
    def taken(x, ends):
        def marked():
            for k in range(len(x)):
                x[k] += 10
                yield x[k]

        return list(itertools.islice(marked(), *ends))

    assert_same(taken, lambda: (np.arange(5.0), ends), backend="reference")


SUMS = [
    [0.1] * 10,
    [0.1] * 100,
    [1e100, 1.0, -1e100, 1.0],
    [0.1, 0.2, 3, 0.3, True, 0.7],
    [0.1] * 10 + [np.float64(0.1)] + [0.1] * 3,
    [np.float64(0.1)] * 10,
    [10**17, 1.0, 1.0, -1e17],
    [1e308, 1e308, -1e308],
    [-0.0],
    [],
]
COMPLEX_SUMS = [
    [0.1 + 0.3j] * 10,
    [1e100, 1.0, 1e100j, 1j, 2, -1e100j, 0.5, -1e100],
    [1e100j, 1j, np.complex128(0), -1e100j],
]


@pytest.mark.parametrize("lists", [SUMS, COMPLEX_SUMS], ids=["real", "complex"])
def test_sum_rounds_as_this_python_does(lists):
    assert_same(lambda values: sum(values), *[lambda v=v: (v,) for v in lists], backend="reference")


def test_sum_of_a_generator(backend):
    def totals(x):
        return sum(float(v) for v in x), sum((v for v in x), 0.5), sum(x.tolist(), -3)

    assert_same(totals, lambda: (np.full(50, 0.1),), lambda: (np.zeros(0),), backend=backend)
    assert_gradients(lambda x: sum(float(v) ** 2 for v in x), lambda: (np.arange(9.0),))


def test_sum_of_complex_numbers_that_cancel(backend):
    def totals(z):
        return sum(complex(v) for v in z), sum(z.tolist(), 0.5), sum(v for v in z)

    z = np.array([1e100, 1 + 1j, 1e100j, 2j, -1e100, -1e100j])
    assert_same(totals, lambda: (z.copy(),), backend=backend)
    assert_gradients(lambda x: abs(sum(complex(v, v * v) for v in x)), lambda: (np.arange(9.0),))


FORMATS = {
    "f-string": lambda v: f"{v:d}",
    "percent": lambda v: "%d" % v,
    "too few": lambda v: "%f %f" % v,
    "method": lambda v: "{:s}".format(v),
    "character": lambda v: chr(int(v) - 2),
    "array": lambda v: f"{np.full(2, v):.2f}",
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_fails_on_its_own_line(name):
    def formatted(x, make):
        text = make(x[1])
        x[1] = 9
        return text if x[0] else None

    calls = [lambda v=v: (np.array([0.0, v]), FORMATS[name]) for v in (1.0, np.nan, np.inf)]
    assert_same(formatted, *calls, backend="reference")


def test_a_sound_format_costs_nothing_until_it_is_used():
    def formatted(x):
        text = f"{x[1]:.2f} of {len(x):d}" + "%d" % x[0]
        return text if x[0] else None

    compiled = assert_same(formatted, lambda: (np.arange(2.0),), backend="reference")
    assert "_call " not in str(compiled.program(np.arange(2.0)))
