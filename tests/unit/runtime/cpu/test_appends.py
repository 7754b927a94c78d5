"""Appends to an outside list, which the support library makes without the interpreter."""

import sys

import numpy as np
import pytest

from oracle import assert_same
from tostatic import to_static


class Run:
    def __init__(self):
        self.time, self.log = 0.0, []


def simulate(run, x, last):
    for k, value in enumerate(x):
        run.time += 0.5
        run.log.append(run.time)
        run.log.append(("step", k, value, x[k:], np.complex64(k), np.float64(k), 1j * k, None))
        run.log.extend([value > 1, ()])
        if k == last:
            raise ValueError(k)


@pytest.mark.parametrize("dtype", [np.float32, np.uint64])
def test_items_keep_their_types_and_their_order_up_to_an_error(dtype):
    x = np.arange(5, dtype=dtype)
    assert_same(simulate, lambda: (Run(), x.copy(), 9), lambda: (Run(), x.copy(), 2))


def test_no_python_is_called_and_no_reference_is_left():
    compiled, run, x = to_static(simulate, full_graph=True), Run(), np.arange(50.0)
    compiled(Run(), x, 99)
    before = sys.getrefcount(x)
    compiled(run, x, 99)
    assert (compiled.stats.host_calls, len(run.log)) == (0, 200)
    run.log.clear()
    assert sys.getrefcount(x) == before
