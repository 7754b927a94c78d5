"""Every case in the folders here does what NumPy does, and has the right gradients."""

import collections

import pytest

from corpus import CONFORMANCE, CORE, natively
from oracle import assert_gradients, assert_same


def on_each_backend(cases):
    runs = [(backend, case) for case in cases for backend in case.backends]
    optional = [run for run in runs if run[0] == "native" and run[1] not in CORE]
    runs = [run for run in runs if run not in optional] + natively(optional, 3)
    return pytest.mark.parametrize(("backend", "case"), runs, ids=str)


@on_each_backend(CONFORMANCE)
def test_a_case_does_what_numpy_does(backend, case):
    options = {"backend": backend, "exact": case.exact, "full_graph": case.graph}
    assert_same(case.function, *case.calls, **options)


@on_each_backend(case for case in CONFORMANCE if case.grad)
def test_gradients_of_a_case_match_finite_differences(backend, case):
    options = {"backend": backend, "argnums": case.grad, "full_graph": case.graph}
    assert_gradients(case.function, *case.calls, **options)


def test_no_two_cases_share_a_name():
    """The process replay knows a case by its function's name, so that it may change files."""
    counts = collections.Counter(case.function.__name__ for case in CONFORMANCE)
    assert [name for name, count in counts.items() if count > 1] == []
