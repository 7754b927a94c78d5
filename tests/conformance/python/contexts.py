"""`with`, on classes of the user's, on generators, and on the managers of `contextlib`."""

import contextlib
import math
import time

import numpy as np

from case import case

DEPTH = 0


def mixed():
    return (np.array([1.5, 0.5, -2.0, 4.0]),)


def positive():
    return (np.array([1.5, 0.5, 2.0, 4.0]),)


class Stopwatch:
    def __enter__(self):
        self.start = time.perf_counter()
        return self

    def __exit__(self, *error):
        self.elapsed = time.perf_counter() - self.start


class Rollback:
    """Restores an array after an error, and stops the errors of one class."""

    def __init__(self, array, stopped):
        self.array, self.stopped, self.failures = array, stopped, 0

    def __enter__(self):
        self.saved = self.array.copy()
        return self.array

    def __exit__(self, cls, error, traceback):
        if cls is None:
            return False
        self.array[:] = self.saved
        self.failures += 1
        print(f"rolled back after {cls.__name__}: {error}")
        return issubclass(cls, self.stopped)


@contextlib.contextmanager
def nested(log, name):
    global DEPTH
    DEPTH += 1
    try:
        yield DEPTH
    except ValueError:
        log.append(f"{name} failed")
    finally:
        DEPTH -= 1
        log.append(name)


@contextlib.contextmanager
def scaled(x, factor):
    x *= factor
    yield x
    x /= factor


@case(mixed, grad=(0,), native=False)
def a_stopwatch_stands_around_loops(x):
    y = x.copy()
    with Stopwatch() as watch:
        for _ in range(3):
            for k in range(len(y)):
                y[k] += y[(k * 3) % 4] * 0.5
    return y * (watch.elapsed >= 0)


@case(mixed, positive, lambda: (np.array([1.0, 0.0]),))
def a_manager_sees_the_error_and_may_stop_it(x):
    guard = Rollback(x, ValueError)
    with guard as y:
        for k in range(len(y)):
            y[k] = math.sqrt(y[k])
            if y[k] == 0:
                raise LookupError(f"item {k} is zero")
    return guard.failures


@case(mixed, positive, native=False)
def a_generator_manager_gets_the_error_at_its_yield(x):
    log = []
    with nested(log, "outer") as first, nested(log, "inner") as second:
        x[0] = first * 10 + second
        x[1] = math.sqrt(x[2])
    with nested(log, "last"):
        if x[3] > 0:
            return log, x[int(x[2]) * 3]
    return log, 0.0


@case(mixed, positive, grad=(0,), native=False, exact=False)
def a_generator_manager_without_a_handler(x):
    with contextlib.suppress(ValueError), scaled(x.copy(), 4.0) as y:
        y[0] = math.log(y[2])
    return y


@nested([], "decorated")
def root_or_none(value):
    return math.sqrt(value)


@case(mixed, positive, native=False)
def a_generator_manager_as_a_decorator(x):
    return root_or_none(x[2])


@case(
    lambda: (np.arange(3.0), np.array([0, 5, 2]), True),
    lambda: (np.ones(3), np.arange(3), False),
    native=False,
)
def suppress_and_nullcontext(x, positions, is_lenient):
    for k in positions:
        with contextlib.suppress(IndexError) if is_lenient else contextlib.nullcontext(2) as step:
            x[k] += step or 1
    return x


class Failing:
    def __init__(self, fails):
        self.fails = fails

    def __enter__(self):
        return None

    def __exit__(self, *error):
        if self.fails:
            raise ValueError("in the clean-up")


@case(mixed, positive, native=False)
def an_error_in_a_clean_up_cancels_a_return(x):
    log = []
    with nested(log, "outer"), Failing(x[2] < 0):
        return log, 1
    return log, 2


@case(mixed, grad=(0,), native=False)
def a_generator_manager_that_is_defined_inside(x):
    y = x.copy()

    @contextlib.contextmanager
    def left_out(k):
        kept, y[k] = y[k], 0.0
        try:
            yield kept
        finally:
            y[k] = kept

    total = 0.0
    for k in range(len(y)):
        with left_out(k) as value:
            total += y.sum() * value
    return total


class StopsIndexError:
    def __enter__(self):
        return None

    def __exit__(self, cls, error, traceback):
        return cls is IndexError


@case(mixed, native=False)
def the_class_of_an_error_is_compared_where_a_host_call_may_fail_too(x):
    with StopsIndexError():
        print("begun")
        x[int(x[3])] = 0
    return x
