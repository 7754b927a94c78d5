"""A loop carries in a register what one iteration stores and the next one loads."""

import numpy as np
import pytest

from oracle import assert_same
from tostatic import to_static
from tostatic.runtime.loops import Action, Kernel, schedule
from tostatic.transpiler.passes import optimize


def decay(x, y, n):
    for i in range(1, n):
        x[i] = 0.5 * x[i - 1] + y[i]


def backwards_in_two_steps(x, y, n):
    for i in range(n - 2, -1, -1):
        x[i] -= x[i + 1]
        x[i] /= 3.0


def in_every_arm(x, y, n):
    for i in range(1, n):
        if y[i] > 0.6:
            x[i] = y[i - 1]
        elif y[i] > 0.3:
            x[i] = x[i - 1] + y[0]
        else:
            x[i] = -x[i - 1]


def total_in_memory(x, y, n):
    for i in range(n):
        x[2] = 0.5 * x[2] + y[i]


def scattered_backwards(x, y, n):
    for i in range(n - 1, 0, -1):
        flowing = x[i]
        x[i] = y[i]
        x[i - 1] += 0.5 * flowing


def loaded_after_a_store(x, y, n):
    for i in range(n - 1, 0, -1):
        x[int(y[i] * 30)] = y[i]
        x[i - 1] += 0.5 * x[i]


def two_back(x, y, n):
    for i in range(2, n):
        x[i] = 0.5 * x[i - 2] + y[i]


def in_one_arm(x, y, n):
    for i in range(1, n):
        if y[i] > 0.5:
            x[i] = x[i - 1] + y[0]


def overwritten_by_index(x, y, n):
    for i in range(1, n):
        x[i] = 0.5 * x[i - 1] + y[i]
        x[int(y[i] * 3)] = 1.0


def overwritten_by_a_slice(x, y, n):
    for i in range(1, n):
        x[i] = 0.5 * x[i - 1] + y[i]
        x[i:] *= 0.5


def swapped(x, y, n):
    for i in range(1, n):
        x[i] = 0.5 * x[i - 1] + 1.0
        x, y = y, x


CARRIED = (decay, backwards_in_two_steps, in_every_arm, total_in_memory, scattered_backwards)
RELOADED = (two_back, in_one_arm, overwritten_by_index, overwritten_by_a_slice, swapped)
RELOADED += (loaded_after_a_store,)


def vectors(length, count):
    return lambda: (*(np.random.default_rng(k).random(length) for k in range(2)), count)


@pytest.mark.parametrize("function", [*CARRIED, *RELOADED])
def test_only_the_last_store_of_every_iteration_is_carried(function):
    assert_same(function, vectors(30, 30), vectors(30, 0), vectors(30, 1), vectors(30, 33))
    loops = schedule(optimize(to_static(function).program(*vectors(30, 30)())))
    (loop,) = (step for step in loops.body.steps if isinstance(step, Action) and step.blocks)
    carried = [result for result in loop.node.results if not result.shape]
    assert len(carried) == (function in CARRIED)
    if function is decay:
        kernels = [step for step in loop.blocks[0].walk() if isinstance(step, Kernel)]
        assert sum(len(kernel.loads) for kernel in kernels) == 1
