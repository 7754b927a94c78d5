"""What a graph break in a loop costs, beyond its own statement."""

import io
import timeit

import numpy as np

import tostatic
from measure import timed_call, verify

ITERATIONS = 20_000
STREAM = io.BytesIO()


def foreign(*values):
    """It cannot be recorded, as it looks at its own frame."""
    return len(locals()) + 0.5


def work(x):
    for k in range(len(x)):
        x[k] = 0.5 * x[k] + 1.0


def without_break(x, n):
    for _ in range(n):
        work(x)


def method_of_a_file(x, n):
    for _ in range(n):
        work(x)
        STREAM.flush()


def given_an_array_and_a_number(x, n):
    for step in range(n):
        work(x)
        foreign(x, step)


def gives_a_number(x, n):
    for step in range(n):
        work(x)
        value = foreign(step)
        x[0] += value


def work_and_report(x, step):
    work(x)
    foreign(x, step)


def in_a_callee(x, n):
    for step in range(n):
        work_and_report(x, step)


def given_a_list_of_the_function(x, n):
    for _ in range(n):
        work(x)
        ends = [x[0], x[-1]]
        foreign(ends)


def keeps_a_history(x, n):
    history = []
    for step in range(n):
        work(x)
        history.append(x[0])
        foreign(step, history)
    return len(history)


# Each function, with its foreign statement alone.
BREAKS = {
    "a method of a file": (method_of_a_file, "STREAM.flush()"),
    "given an array and a number": (given_an_array_and_a_number, "foreign(STREAM, 1)"),
    "gives a number": (gives_a_number, "foreign(1)"),
    "in a callee": (in_a_callee, "foreign(STREAM, 1)"),
    "given a list of the function": (given_a_list_of_the_function, "foreign(STREAM)"),
    "keeps a history": (keeps_a_history, "foreign(1, STREAM)"),
}


def microseconds_per_iteration(function):
    compiled, args = tostatic.to_static(function, backend="native"), (np.ones(200), ITERATIONS)
    verify(timed_call(compiled, args)[1], timed_call(function, args)[1])
    return min(timeit.repeat(lambda: compiled(*args), number=1, repeat=7)) * 1e6 / ITERATIONS


def graph_break(item, size):
    function, statement = BREAKS[item]
    alone = min(timeit.repeat(statement, number=ITERATIONS, globals=globals())) * 1e6 / ITERATIONS
    added = microseconds_per_iteration(function) - microseconds_per_iteration(without_break)
    return {"the statement (us)": alone, "the break (us)": added - alone}
