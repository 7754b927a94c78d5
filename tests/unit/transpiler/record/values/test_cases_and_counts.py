"""What it costs that numbers keep their types, and which ints need no check for overflow."""

import numpy as np
import pytest

import tostatic


def text_of(function, *args):
    return str(tostatic.to_static(function, full_graph=True, backend="reference").program(*args))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
def test_a_sum_from_the_int_0_carries_only_its_total(dtype):
    def mean(x, n):
        total = 0
        for v in x:
            total += v
        return float(total / n)

    text = text_of(mean, np.ones(9, dtype), 3)
    (params,) = (line for line in text.splitlines() if "with" in line)
    assert params.count(":") == 2 and "if" not in text and "check" not in text


def test_arithmetic_on_a_clipped_number_needs_no_branch():
    def scale(x, n):
        for k, v in enumerate(x):
            x[k] = -(v if v > 0 else 0) * n

    assert "if" not in text_of(scale, np.ones(9), 3)


def counted(x, count):
    hits = 0
    for v in x:
        hits += bool(v > 0)
        for _ in range(int(v > 1), 3):
            count -= 2
    return count, hits / len(x)


def doubled(x, count):
    for _ in x:
        count += count
    return count


def long_steps(x, count):
    for _ in x:
        count += 2**40
    return count


@pytest.mark.parametrize(
    ("function", "start", "is_checked"),
    [(counted, 5, False), (counted, 2**62, True), (doubled, 5, True), (long_steps, 5, True)],
)
def test_only_small_steps_from_a_moderate_start_go_unchecked(function, start, is_checked):
    assert ("SpeculationFailed" in text_of(function, np.ones(9), start)) == is_checked
