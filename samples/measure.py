"""Time a function, and say how far its outcome is from another's."""

import contextlib
import copy
import io
import time

import numpy as np


def timed_call(function, args):
    """Call silently on a copy of `args`; give the seconds and the outcome: result and arguments."""
    args = copy.deepcopy(args)
    with contextlib.redirect_stdout(io.StringIO()):
        start = time.perf_counter()
        result = function(*args)
        return time.perf_counter() - start, (result, args)


def best_seconds(function, args, budget=0.15):
    """The shortest of three calls or more, as many as start within `budget` seconds.

    A compiled function's third call may stop to optimise it.
    """
    times, deadline = [], time.perf_counter() + budget
    while len(times) < 3 or time.perf_counter() < deadline:
        times.append(timed_call(function, args)[0])
    return min(times)


def numbers(value):
    """Every array and number inside a value, in order."""
    if isinstance(value, (np.ndarray, np.generic, int, float, complex)):
        yield np.asarray(value)
    elif isinstance(value, (tuple, list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from numbers(item)
    elif hasattr(value, "__dict__"):
        yield from numbers(vars(value))


def verify(got, expected):
    """Raise unless the two differ by rounding alone; give the largest relative difference."""
    largest = 0.0
    for have, want in zip(numbers(got), numbers(expected), strict=True):
        if np.array_equal(have, want):
            continue
        if have.shape != want.shape or want.dtype.kind not in "fc":
            raise ValueError(f"{have.dtype}{have.shape} differs from {want.dtype}{want.shape}")
        finite = np.isfinite(want)
        if not np.array_equal(have[~finite], want[~finite], equal_nan=True):
            raise ValueError("the infinities and NaNs differ")
        have, want = have[finite], want[finite]
        error = np.abs(have - want).max(initial=0) / (np.abs(want).max(initial=0) or 1)
        if not error <= np.sqrt(np.finfo(want.dtype).eps):
            raise ValueError(f"values differ by {error:.1e} of the largest")
        largest = max(largest, float(error))
    return largest
