"""All the passes together on recorded programs, with NumPy as the judge."""

import numpy as np
import pytest

from oracle import assert_same
from tostatic import to_static
from tostatic.program.ops import Nonzero
from tostatic.program.verify import verify


def make():
    return np.linspace(-1, 2, 30), np.linspace(3, 1, 30)


def masked_update(x, y):
    x[x > 0] += np.sqrt(y[x > 0])


def masked_maximum(x, y):
    return y[x > 0].max()


def invariant_work(x, y):
    for step in range(len(x)):
        x += step * (1 / y)


def recurrence(x, y):
    for i in range(1, len(x)):
        x[i] -= y[i] * x[i - 1]


def unused_math(x, y):
    np.negative(x)
    x[1:][0] = 0.0


@pytest.mark.parametrize(
    "function", [masked_update, masked_maximum, invariant_work, recurrence, unused_math]
)
def test_what_a_pass_rewrites_still_agrees_with_numpy(function, backend):
    assert_same(function, make, backend=backend)


def source_changes_after_the_gather(x, y):
    mask = x > 0
    picked = y[mask]
    y += 1
    x[mask] = picked


def gathered_values_change(x, y):
    mask = x > 0
    picked = y[mask]
    picked[0] = 9
    x[mask] = picked


def mask_changes_after_nonzero(x, y):
    mask = x > 0
    at = np.nonzero(mask)
    mask[:3] = True
    x[at] = y[at]
    return mask


def positions_change(x, y):
    (at,) = np.nonzero(x > 0)
    at[0] = 1
    x[at] = y[at]


def invariant_result_is_written(x, y):
    for _ in range(len(x)):
        scaled = 1 / y
        scaled += x
        x[:] = scaled


def source_changes_in_the_loop(x, y):
    for _ in range(len(x)):
        x += 1 / y
        y[0] += 1


def first_reached_in_a_later_iteration(x, y):
    for step in range(len(x)):
        if x[step] > 0.5:
            x -= 0.01 / y


def recurrence_with_a_second_write(x, y):
    for i in range(1, len(x)):
        x[i] -= y[i] * x[i - 1]
        x[i // 2 * 2] += 1


def each_iteration_keeps_its_own_array(x, y):
    kept = []
    for _ in range(len(x) // 10):
        kept.append(1 / y)
    return kept


@pytest.mark.parametrize(
    "function",
    [
        source_changes_after_the_gather,
        gathered_values_change,
        mask_changes_after_nonzero,
        positions_change,
        invariant_result_is_written,
        source_changes_in_the_loop,
        first_reached_in_a_later_iteration,
        recurrence_with_a_second_write,
        each_iteration_keeps_its_own_array,
    ],
)
def test_a_pass_notices_a_write_or_an_escape(function):
    verify(assert_same(function, make, backend="reference").program(*make()))


def test_rows_under_a_mask_are_still_gathered():
    program = to_static(lambda a: a[a[:, 0] > 0].sum()).program(np.ones((9, 50)))
    assert any(isinstance(node.op, Nonzero) for node in program.walk())
