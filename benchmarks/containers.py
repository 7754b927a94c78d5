"""Programs on lists, dicts, strings and objects. None of them may lose by being compiled."""

import bisect
import collections
import dataclasses

import numpy as np

import tostatic
from harness import Contest

PROGRAMS = {}  # By name: the function, and what makes its arguments for a length.
LENGTHS = {"small": 200, "full": 10_000}


def given(make_arguments):
    def register(function):
        PROGRAMS[function.__name__] = function, make_arguments
        return function

    return register


def uniform(*shape):
    return np.random.default_rng(0).random(shape)


@dataclasses.dataclass
class Body:
    position: object
    velocity: object


@given(lambda n: (uniform(n), []))
def append_to_a_log(x, log):
    level = 0.0
    for step, value in enumerate(x):
        level += 0.1 * (value - level)
        log.append((step, level))


@given(lambda n: (n, []))
def append_records_to_a_log(n, log):
    for step in range(n):
        log.append({"step": step, "time": step / 2})


@given(lambda n: (uniform(n),))
def keep_a_sorted_window(x):
    window, total = [], 0.0
    for value in x:
        bisect.insort(window, value)
        total += window.pop(0) if len(window) > 500 else 0.0
    return total


@given(lambda n: (uniform(n), collections.deque(maxlen=50)))
def moving_maximum(x, recent):
    peaks = np.empty_like(x)
    for k, value in enumerate(x):
        recent.append(value)
        peaks[k] = max(recent)
    return peaks


@given(lambda n: (1e9 + uniform(n) / 1000,))
def distinct_close_floats(x):
    return len({(value, -value) for value in x.tolist()})


@given(lambda n: ([f"{k * k % 997}" for k in range(n)],))
def count_words(words):
    counts = {}
    for word in words:
        counts[word] = counts.get(word, 0) + 1
    return counts


@given(lambda n: (uniform(n, 3),))
def return_nested_lists(x):
    return np.sqrt(1 + x * x).tolist()


@given(lambda n: (n,))
def return_objects(n):
    return [Body(k / 2, k / 4) for k in range(n)]


@given(lambda n: (uniform(n // 100, 100).tolist(),))
def transpose_nested_lists(table):
    return [[row[k] for row in table] for k in range(len(table[0]))]


@given(lambda n: ([row.copy() for row in uniform(n // 10, 3)],))
def norms_of_small_arrays(rows):
    return [np.sqrt(row @ row) for row in rows]


@given(lambda n: ([Body(*pair.copy()) for pair in uniform(20, 2, 3)],))
def pull_all_pairs(bodies):
    for one in bodies:
        for other in bodies:
            if one is not other:
                gap = other.position - one.position
                one.velocity += gap / np.linalg.norm(gap) ** 3


@given(lambda n: (np.matrix(uniform(4, 4)), n // 10))
def iterate_a_matrix(a, steps):
    state = a
    for _ in range(steps):
        state = (a * state).T / 2.1
    return state


def program(item, size):
    """The column `runs` tells whether warm calls are left to the plain function."""
    function, make_arguments = PROGRAMS[item]
    contest, compiled = (
        Contest(function, make_arguments(LENGTHS[size])),
        tostatic.to_static(function),
    )
    contest.first_call(compiled)
    speed_up = contest.speed_up(compiled)
    return {"tostatic (x)": speed_up, "runs": "plain" if compiled.stats.fallbacks else "compiled"}
