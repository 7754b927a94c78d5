"""Short slices in a hot loop: the caller reduces them, and one pass checks all their indices."""

import numpy as np
import pytest

from native_builds import native
from oracle import assert_same
from tostatic import to_static
from tostatic.runtime.loops import schedule
from tostatic.transpiler.passes import optimize


def matvec(y, starts, columns, x):
    for i in range(len(y)):
        y[i] = x[columns[starts[i] : starts[i + 1]]].sum()


def push(y, starts, columns, x):
    for _ in range(2):
        for i in range(len(y)):
            row = columns[starts[i] : starts[i + 1]]
            y[i] += np.dot(x[row], x[row])
            x[row[::-1]] = i % 5


def rewired(y, starts, columns, x):
    for i in range(len(y)):
        y[i] = x[columns[starts[i] : starts[i + 1]]].sum()
        columns[-1] += 7


def shifted_copy(y, starts, columns, x):
    for i in range(len(y)):
        row = columns[starts[i] : starts[i + 1]].astype(np.int64)
        row += i
        y[i] = x[row].sum()


def narrowed(y, starts, columns, x):
    for i in range(len(y)):
        y[i] = x[columns[starts[i] : starts[i + 1]].astype(np.uint8)].sum()


def shrinking(y, starts, columns, x):
    for i in range(len(y)):
        y[i] = x[i:][columns[starts[i] : starts[i + 1]]].sum()


def sparse_rows(count, longest, dtype, wrong=None):
    """Sums of these are exact in any order. The last five columns belong to no row."""
    rng = np.random.default_rng(count)
    starts = np.concatenate([[0], np.cumsum(rng.integers(0, longest, count))])
    columns = rng.integers(-50, 50, starts[-1] + 5).astype(dtype)
    if wrong:
        columns[int(wrong[0] * (len(columns) - 1))] = wrong[1]
    return np.zeros(count), starts, columns, rng.integers(1, 9, 50).astype(float)


def calls_with(dtype):
    shapes = (40, 9), (3000, 40), (7, 400), (1, 1), (0, 1)
    calls = [lambda s=s: sparse_rows(*s, dtype) for s in shapes]
    wrong = (0.5, 50), (0.7, -51), (1, 99)
    return calls + [lambda w=w: sparse_rows(3000, 40, dtype, w) for w in wrong]


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize(
    ("function", "is_hoisted"),
    [
        (matvec, True),
        (push, True),
        *((f, False) for f in (rewired, shifted_copy, narrowed, shrinking)),
    ],
)
def test_one_pass_checks_the_slices_of_an_unchanged_array(function, is_hoisted, dtype):
    text = str(optimize(to_static(function).program(*sparse_rows(40, 9, dtype))))
    assert ("floor_divide" in text) == is_hoisted
    calls = [lambda: sparse_rows(40, 9, dtype), lambda: sparse_rows(40, 9, dtype, (0.5, 50))]
    assert_same(function, *calls, backend="reference")


@pytest.mark.parametrize(("function", "dtype"), [(matvec, np.int32), (push, np.int64)])
def test_a_wrong_index_raises_after_the_rows_before_it(function, dtype, monkeypatch):
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", "3")
    assert_same(function, *calls_with(dtype))


def windows(x, out):
    for i in range(len(out)):
        part = x[i : 2 * i]
        out[i, 0] = np.dot(part, part)
        out[i, 1] = np.abs(part - out[i - 1, 0]).max(initial=3)
        out[i, 2] = np.any(part > 7)
        scaled = x[:i:2] * out[i, 2]
        out[i, 3] = scaled.sum()
        out[i, 4] = np.cumsum(scaled).sum()


def test_short_and_long_reductions_agree_with_numpy_at_every_length():
    def make(nan_at):
        x = np.random.default_rng(0).integers(0, 9, 140).astype(float)
        x[nan_at] = np.nan
        return x, np.zeros((70, 5))

    assert_same(windows, lambda: make(slice(0)), lambda: make(20))
    text = str(schedule(optimize(native(windows).program(*make(0)))))
    assert "in the caller, for 1 to 15 points" in text
    assert "in the caller, for 1 to 31 points" in text


def test_a_kernel_outside_a_loop_is_only_called():
    program = to_static(lambda x: np.dot(x, x) + x.max()).program(np.ones(50))
    assert "in the caller" not in str(schedule(optimize(program)))
