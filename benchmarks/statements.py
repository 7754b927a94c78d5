"""Single statements: large writes, small writes into large arrays, and the cost of a call."""

import contextlib
import timeit
from types import SimpleNamespace

import numpy as np

from harness import Contest, compiled
from measure import timed_call, verify


def set_slice(x, v):
    x[1:-1] = v


def set_strided(x, v):
    x[::2] = v


def set_where_negative(x):
    x[x < 0] = 0.0


def copy_where(x, mask, v):
    x[mask] = v[mask]


def set_at(x, index, v):
    x[index] = v


def set_in_row(x, index, v):
    x[1, index] = v


def add_at(x, index, v):
    np.add.at(x, index, v)


def set_element(x, i, j):
    x[i, j] = 1.0


def set_window(x, i, j):
    x[i : i + 4, j : j + 20] = 1.0


def set_column(x, j):
    x[..., None, j] = 1.0


def set_in_column(x, mask, j):
    x[mask, j] = 1.0


def read_element(x, i, j):
    return x[i, j] + 1.0


def new_array(x):
    return x * 2.0


# Each writes about as many elements as `a.x` has.
LARGE_WRITES = {
    "x[1:-1] = v": (set_slice, lambda a: (a.x, a.v[2:])),
    "x[::2] = v": (set_strided, lambda a: (a.x, a.v[: len(a.v) // 2])),
    "x[x < 0] = 0": (set_where_negative, lambda a: (a.x,)),
    "x[mask] = v[mask]": (copy_where, lambda a: (a.x, a.x > 0, a.v)),
    "x[index] = v": (set_at, lambda a: (a.x, a.index, a.v)),
    "x[1, index] = v": (set_in_row, lambda a: (np.stack([a.x, a.x]), a.index, a.v)),
    "np.add.at(x, index, v)": (add_at, lambda a: (a.x, a.index, a.v)),
}

# Each writes a few elements of a matrix with ten rows.
ROWS, COLUMNS = np.arange(8), np.arange(8) * 11
SMALL_WRITES = {
    "x[i, j] = 1": (set_element, 3, 7),
    "x[i:i+4, j:j+20] = 1": (set_window, 3, 7),
    "x[..., None, j] = 1": (set_column, 7),
    "x[mask, j] = 1": (set_in_column, np.arange(10) % 2 == 0, 7),
    "x[rows, columns] = v": (set_at, (ROWS, COLUMNS), np.ones(8)),
    "x[1, columns] = v": (set_in_row, COLUMNS, np.ones(8)),
    "np.add.at(x, (rows, columns), v)": (add_at, (ROWS, COLUMNS), np.ones(8)),
}

TINY_CALLS = {
    "x[i, j] = 1": (set_element, 1, 2),
    "return x[i, j] + 1": (read_element, 1, 2),
    "return x * 2": (new_array,),
}


def microseconds(function, args):
    timer = timeit.Timer("function(*args)", globals={"function": function, "args": args})
    return min(timer.repeat(repeat=20, number=500)) / 500 * 1e6


def large_write(name, size):
    plain, arguments = LARGE_WRITES[name]
    function, rng, row = compiled(plain), np.random.default_rng(0), {}
    for power in range(3, 8 if size == "full" else 5):
        n = 10**power
        x, v, index = rng.uniform(-1, 1, n), rng.random(n), rng.integers(0, n, n)
        contest = Contest(plain, arguments(SimpleNamespace(x=x, v=v, index=index)))
        row[f"10^{power} (x)"] = contest.speed_up(function)
    return row


def small_write(name, size):
    plain, *key = SMALL_WRITES[name]
    function, row = compiled(plain), {}
    for power in (3, 8 if size == "full" else 5):
        x, expected = np.zeros((2, 10, 10 ** (power - 1)))
        verify((function(x, *key), x), (plain(expected, *key), expected))
        row[f"NumPy, 10^{power} (us)"] = microseconds(plain, (x, *key))
        row[f"tostatic, 10^{power} (us)"] = microseconds(function, (x, *key))
    return row


def tiny_call(name, size):
    plain, *rest = TINY_CALLS[name]
    args, row = (np.ones((3, 3)), *rest), {}
    contestants = {"NumPy": plain, "tostatic": compiled(plain)}
    with contextlib.suppress(ModuleNotFoundError):
        import numba

        contestants["Numba"] = numba.njit(plain)
    for label, function in contestants.items():
        verify(timed_call(function, args)[1], timed_call(plain, args)[1])
        row[f"{label} (us)"] = microseconds(function, args)
    return row
