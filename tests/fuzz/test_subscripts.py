"""Random subscripts, bit for bit against NumPy. SUBSCRIPT_SCALE multiplies both budgets."""

import os
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

import tostatic
from outcome import assert_same_outcome, outcome
from subscripts import STATEMENTS, calls, copied_first, forms, read

SCALE = int(os.environ.get("SUBSCRIPT_SCALE", "1"))
BUDGETS = {"reference": (25, 8), "native": (3, 30)}  # Forms, and calls of each.


def examples(count, phases):
    checks = list(HealthCheck)
    return settings(
        max_examples=count,
        phases=phases,
        deadline=None,
        database=None,
        suppress_health_check=checks,
    )


def other_errors(x, key, value):
    """Of several faults in one statement, NumPy reports the one that it happens to meet first."""
    yield outcome(read, (x, key, None))["raised"]
    for item in key if isinstance(key, tuple) else ():
        if isinstance(item, slice):
            yield outcome(item.indices, (0,))["raised"]
    if isinstance(value, list):
        yield outcome(np.array, (value, x.dtype))["raised"]


def compare(compiled, call):
    expected = outcome(copied_first(call.form.statement), call())
    got = outcome(compiled, call())
    if expected["raised"] and got["raised"]:
        errors = [expected["raised"], *filter(None, other_errors(*call()))]
        if isinstance(expected["raised"], np.exceptions.AxisError):  # A slip of `ufunc.at`.
            errors.append(ValueError())
        assert isinstance(got["raised"], tuple(map(type, errors))), (got["raised"], errors)
    else:
        assert_same_outcome(got, expected)
    return expected["raised"] is not None


@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_subscript_does_what_numpy_does(statement, backend):
    (form_count, call_count), tally = BUDGETS[backend], Counter()

    @seed(list(STATEMENTS).index(statement))
    @examples(form_count * SCALE, [Phase.generate])
    @given(forms(STATEMENTS[statement]), st.integers(0, 2**32))
    def each_form(form, number):
        compiled = [tostatic.to_static(form.statement, full_graph=True, backend=backend)]

        @seed(number)
        @examples(call_count * SCALE, [Phase.generate, Phase.shrink])
        @given(calls(form))
        def each_call(call):
            if compiled[-1].stats.recordings > 12:  # It would soon give up on ever new guards.
                compiled.append(tostatic.to_static(compiled[0], full_graph=True, backend=backend))
            tally.update(examples=1, raising=compare(compiled[-1], call))

        each_call()
        tally.update(forms=1, recordings=sum(f.stats.recordings for f in compiled))
        assert not any(f.stats.host_calls for f in compiled)

    each_form()
    print(statement, backend, dict(tally))
    assert tally["raising"] < tally["examples"]
