"""The judge of the other tests must notice each way in which two functions can differ."""

import numpy as np
import pytest

from oracle import assert_equal, observe

TOTAL = np.zeros(2)


def plain(x):
    TOTAL[0] += 1.0
    x[0] = 0.0
    return x[:2]


def raises(x):
    plain(x)
    raise KeyError


IMPOSTORS = {
    "copy for a view": lambda x: plain(x).copy(),
    "other dtype": lambda x: plain(x).view(np.int64),
    "other container": lambda x: [plain(x)],
    "last bit": lambda x: (plain(x), x.put(2, np.nextafter(1, 2)))[0],
    "sign of zero": lambda x: (plain(x), x.put(0, -0.0))[0],
    "write to a global": lambda x: (plain(x), TOTAL.put(1, 1.0))[0],
    "printed text": lambda x: (plain(x), print())[0],
    "exception": raises,
}


def seen(function):
    return observe(function, plain, [lambda: (np.ones(3),)] * 2)


def test_both_runs_start_from_the_same_outside_state():
    assert_equal(seen(plain), seen(plain), exact=True)
    assert not TOTAL.any()


@pytest.mark.parametrize("difference", IMPOSTORS)
def test_a_difference_is_noticed(difference):
    with pytest.raises((AssertionError, KeyError)):
        assert_equal(seen(IMPOSTORS[difference]), seen(plain), exact=True)
