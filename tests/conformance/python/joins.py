"""Variables whose type or identity depends on the path that reached them."""

import numpy as np

from case import case
from conformance.inputs import forty, other_ramp, ramp, six


@case(ramp, other_ramp)
def optional_values(x):
    best, where, previous = None, None, None
    for i in range(len(x)):
        if previous is not None:
            x[i] += 0.1 * previous[0]
        if x[i] > 8.5 and (best is None or x[i] > best):
            best, where = x[i], i
        previous = x[i : i + 1].copy()
    status = "none" if best is None else "found"
    return best, where, status, status == "found"


@case(ramp, lambda: (np.zeros(0),))
def sums_keep_their_plain_types(x):
    total = 0
    for v in x:
        total += v
    return total, np.array([sum(v for v in x[:k]) for k in range(len(x) + 1)]), np.array([total])


@case(ramp, other_ramp, lambda: (-np.ones(6),), exact=False)
def a_number_that_changes_type_gives_arrays_their_plain_dtypes(x):
    rate, count, single = 0.1, 0, x.astype(np.float32)
    for v in x:
        if v > 0:
            rate, count = rate * np.exp(-v), count + v
    return rate, 2 * rate, single * rate, np.where(x > 0, single, rate), np.arange(3) * count


@case(lambda: (np.arange(80.0).reshape(40, 2),))
def a_sum_over_some_rows_is_an_array(x):
    total = sum(row for row in x)
    return np.maximum(total, 0, out=total)


@case(lambda: (np.arange(40),), lambda: (-np.arange(40),))
def lists_and_totals_whose_dtype_depends_on_the_path(x):
    counts, times, total = [], [0], 0
    for v in x[x > 0]:
        counts.append(v)
        times.append(v / 2)
        total += v / 4
    rounded = np.round(total, 1), round(total, 1), np.mean([total, 1])
    return np.mean(counts), np.delete(x, counts), np.mean(times), np.diff(times), rounded


@case(lambda: (six(int),), lambda: (-six(int),))
def integers_that_may_be_pythons_or_numpys(x):
    n = x[4] if x[1] > 0 else 3
    return np.ravel_multi_index((n, 1), (6, 6)), np.linspace(0, 1, num=n), np.eye(n), np.roll(x, n)


@case(forty, graph=False, native=False)
def merged_tuples_are_compared(x):
    first = x[0], x[1]
    return (first if x[1] > 0 else (x[2], x[3])) is first
