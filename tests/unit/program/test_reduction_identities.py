"""The table of reductions, held against NumPy's ufuncs."""

import numpy as np
import pytest

from tostatic.program.ops.reductions import IDEMPOTENT, REDUCTIONS, identity


@pytest.mark.parametrize("function", sorted(REDUCTIONS))
def test_an_identity_changes_no_element(function):
    ufunc = getattr(np, function)
    for code in (c for c in "?bBlLefd" if f"{c}{c}->{c}" in ufunc.types):
        values = np.array([0, 1, -1, 100]).astype(code)
        assert np.array_equal(ufunc(identity(function, values.dtype), values), values)
        assert function not in IDEMPOTENT or np.array_equal(ufunc(values, values), values)
