"""Every case in the folders here does what NumPy does, and has the right gradients."""

import collections

import pytest

from corpus import CONFORMANCE
from oracle import assert_gradients, assert_same

# These cases must fail, so that whoever mends a fault also takes it off the list.
KNOWN_FAULTS = {
    "syntax.generator_expressions_stay_lazy_generators": "`inspect.isgenerator` gives False",
    "syntax.globals_are_written_and_deleted": "`del` of an unbound global raises no NameError",
}


def on_each_backend(cases):
    runs = []
    for case in cases:
        fault = KNOWN_FAULTS.get(str(case))
        marks = [pytest.mark.xfail(reason=fault, strict=True)] if fault else []
        runs += [pytest.param(backend, case, marks=marks) for backend in case.backends]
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
