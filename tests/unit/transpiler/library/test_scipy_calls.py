"""Every line of the tables in `scipy_calls/`, held against plain SciPy and finite differences.

The plain suite takes a seeded sample. EVERY_NATIVE_CASE=1 takes the values of every line, and
larger samples of the rest; TOSTATIC_TEST_ALL=1 takes everything.
"""

import functools
import os
import random

import pytest
import scipy

import scipy_table
from derivatives import assert_derivatives, assert_second_derivatives
from numpy_calls import arguments
from oracle import assert_same
from scipy_calls import function_of, label, rows

EVERYTHING, IN_CI = map(os.environ.get, ("TOSTATIC_TEST_ALL", "EVERY_NATIVE_CASE"))


def sampled(order, plain, in_ci):
    """One in `plain` or `in_ci` of the rows that have derivatives of this order."""
    every = 1 if EVERYTHING else in_ci if IN_CI else plain
    takes_all = EVERYTHING or (every == 1 and not order)

    def is_chosen(row):
        rarity = 1 if takes_all else getattr(row.table, "RARITY", 1)
        return row.order >= order and not random.Random(row.call).randrange(every * rarity)

    chosen = [*filter(is_chosen, rows())]
    return pytest.mark.parametrize("row", chosen, ids=label)


def check_values(row, folder, backend):
    make = functools.partial(arguments, row.call, "float64")
    assert_same(function_of(row, folder), make, backend=backend, exact=False)


def check(assertion, row, folder, **options):
    tolerance = getattr(row.table, "TOLERANCE", 1e-5)
    args = arguments(row.call, "float64")
    assertion(function_of(row, folder), *args, tolerance=tolerance, **options)


@sampled(0, plain=6, in_ci=1)
def test_a_call_does_what_scipy_does(row, tmp_path):
    check_values(row, tmp_path, "reference")


@sampled(0, plain=80, in_ci=10)
def test_a_compiled_call_does_what_scipy_does(row, tmp_path):
    check_values(row, tmp_path, "native")


@sampled(1, plain=15, in_ci=1)
def test_a_call_has_the_right_derivative(row, tmp_path):
    check(assert_derivatives, row, tmp_path)


@sampled(1, plain=160, in_ci=30)
def test_a_compiled_call_has_the_right_derivative(row, tmp_path):
    check(assert_derivatives, row, tmp_path, backend="native")


@sampled(2, plain=60, in_ci=8)
def test_a_call_has_the_right_second_derivative(row, tmp_path):
    check(assert_second_derivatives, row, tmp_path)


@pytest.mark.skipif(not (IN_CI or EVERYTHING), reason="it records a call of every function")
def test_the_support_page_is_current():
    if not scipy.__version__.startswith(f"{scipy_table.RELEASE}."):
        pytest.skip("SciPy has other functions")
    written = scipy_table.PAGE.read_text(encoding="utf-8")
    assert written == scipy_table.page(), "run tests/support/scipy_table.py"
