"""Every decomposition, held against NumPy through `to_static`.

The suite takes float64 for each row and another dtype for half, and compiles a seeded share.
EVERY_NATIVE_CASE=1 compiles every row, and TOSTATIC_TEST_ALL=1 takes every dtype as well.
"""

import ast
import functools
import os
import random
import warnings

import numpy as np
import pytest

import support_table
from library_calls import EXACT, ROUNDED
from numpy_calls import DTYPES, arguments, as_functions, single_calls
from oracle import assert_same
from tostatic import to_static
from tostatic.transpiler.registry import MEANINGS, Role

ROWS = EXACT + ROUNDED
PAGE_RELEASE = np.__version__.startswith(support_table.RELEASE + ".")
only_in_page_release = pytest.mark.skipif(not PAGE_RELEASE, reason="NumPy has other functions")
EVERYTHING = bool(os.environ.get("TOSTATIC_TEST_ALL"))
DRAWN = DTYPES + DTYPES[:1] * 8
EVERY_ROW = EVERYTHING or os.environ.get("EVERY_NATIVE_CASE")
COMPILED_ROWS = ROWS if EVERY_ROW else random.Random(0).sample(ROWS, 10)


@pytest.fixture(scope="module")
def functions(tmp_path_factory):
    return as_functions(ROWS, tmp_path_factory.mktemp("calls"))


def succeeds(function, args):
    try:
        with warnings.catch_warnings(action="ignore"):
            function(*args)
    except Exception:
        return False
    return True


def check(function, row, backend, dtypes):
    """A dtype that NumPy rejects may be left to plain Python, which then raises."""
    for dtype in dtypes:
        make = functools.partial(arguments, row, dtype)
        whole = (dtype == DTYPES[0] and PAGE_RELEASE) or succeeds(function, make())
        assert_same(function, make, backend=backend, exact=row in EXACT, full_graph=whole)


@pytest.mark.parametrize("row", ROWS)
def test_a_decomposition_does_what_numpy_does(row, functions):
    dtypes = DTYPES if EVERYTHING else sorted({DTYPES[0], random.Random(row).choice(DRAWN)})
    check(functions[row], row, "reference", dtypes)


@pytest.mark.parametrize("row", COMPILED_ROWS)
def test_a_compiled_decomposition_does_what_numpy_does(row, functions):
    check(functions[row], row, "native", DTYPES[:3] if EVERYTHING else DTYPES[:1])


def test_every_decomposition_has_a_row():
    called = [np.vectorize.__call__]  # It needs an object from outside: see the test below.
    modules = support_table.MODULES | {"np.emath": np.emath}
    for node in ast.walk(ast.parse("\n".join(ROWS))):
        if isinstance(node, ast.Attribute):
            called += [getattr(owner, node.attr, None) for owner in (np.ndarray, np.ufunc)]
            if ast.unparse(node.value) in modules:
                found = getattr(modules[ast.unparse(node.value)], node.attr, None)
                called += [found, getattr(type(found), "__getitem__", None)]
    ours = MEANINGS[Role.DECOMPOSITION].items()
    elsewhere = (".scipy.", ".polynomial.", ".installed")  # They have rows in `scipy_calls/`.
    targets = [t for t, meaning in ours if not any(p in meaning.__module__ for p in elsewhere)]
    assert [target for target in targets if not any(target is each for each in called)] == []


@pytest.mark.parametrize("keyword", [{"skips_nan": True}, {"ufunc": np.multiply}], ids=str)
def test_a_caller_cannot_pass_what_a_family_has_fixed(keyword):
    (name,) = keyword
    with pytest.raises(TypeError, match=name), warnings.catch_warnings(action="ignore"):
        to_static(lambda x: np.sum(x, **keyword), backend="reference")(np.ones(3))


def test_a_function_vectorized_outside_is_inlined(backend):
    @np.vectorize
    def ramp(value, slope=2.0):
        return value * slope if value > 0 else 0.0

    def both(x):
        return ramp(x) + ramp(x, slope=3.0)

    assert not assert_same(both, lambda: (np.linspace(-1, 2, 6),), backend=backend).stats.host_calls


@only_in_page_release
def test_a_row_of_several_calls_does_not_stop_at_an_error(functions):
    several = [row for row in ROWS if len(single_calls([row])) > 1]
    assert [row for row in several if not succeeds(functions[row], arguments(row, DTYPES[0]))] == []


@pytest.fixture(scope="module")
def statuses():
    return support_table.survey()


def test_nearly_all_of_numpy_records_as_one_graph(statuses):
    names = support_table.public_functions()
    plain = [name for name in names if statuses[name].runs == "fallback"]
    assert len(plain) <= 0.05 * len(names), f"{len(plain)} of {len(names)} fall back: {plain}"


@only_in_page_release
def test_the_support_page_is_current(statuses):
    written = support_table.PAGE.read_text(encoding="utf-8")
    assert written == support_table.page(statuses), "run tests/support/support_table.py"
