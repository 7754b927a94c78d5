"""The programs in conformance/ do what NumPy does, and have the right gradients."""

import pytest

from corpus import CONFORMANCE
from oracle import assert_gradients, assert_same


@pytest.mark.parametrize("case", CONFORMANCE, ids=str)
def test_a_case_does_what_numpy_does(case, backend):
    options = {"backend": backend, "exact": case.exact, "full_graph": case.graph}
    assert_same(case.function, *case.calls, **options)


@pytest.mark.parametrize("case", [case for case in CONFORMANCE if case.grad], ids=str)
def test_gradients_of_a_case_match_finite_differences(case, backend):
    options = {"backend": backend, "argnums": case.grad, "full_graph": case.graph}
    assert_gradients(case.function, *case.calls, **options)
