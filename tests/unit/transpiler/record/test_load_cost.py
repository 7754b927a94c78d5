"""A large dict from outside is loaded only by the calls that use enough of it."""

import numpy as np
import pytest

from tostatic import FallbackWarning, to_static


def count(table, keys):
    for key in keys:
        table[key] += 1


def test_a_call_that_uses_few_entries_runs_as_python():
    compiled, table = to_static(count, backend="reference"), dict.fromkeys(range(600), 0)
    compiled(table, np.arange(100))
    assert compiled.stats.fallbacks == 0
    with pytest.warns(FallbackWarning, match="is large, and few of its entries are used"):
        compiled(table, np.arange(5))
    compiled(table, np.arange(100))
    assert (compiled.stats.fallbacks, table[4], table[5], table[100]) == (1, 3, 2, 0)
