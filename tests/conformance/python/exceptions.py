"""`try`, `raise` and exceptions as values, with handlers that are taken at run time."""

import collections
import math
import sys

import numpy as np

from case import case

CALLS = 0


def mixed():
    return (np.array([1.5, 0.0, -2.0, 4.0, 0.25]),)


def positive():
    return (np.array([1.5, 0.5, 2.0, 4.0, 0.25]),)


class Diverged(ArithmeticError):
    def __init__(self, step, size):
        super().__init__(f"step {step} has size {size:.2f}")
        self.step, self.size = step, size


class Found(Exception):
    """It has no constructor, and shows itself in its own way."""

    def __str__(self):
        return f"found {self.args[0]}"


def checked_root(value, step=0):
    if value < 0:
        raise Diverged(step, value)
    return np.sqrt(value + 1)


@case(
    lambda: (np.ones(3), {"rate": 2.0}),
    lambda: (np.ones(3), {"rate": 2.0, "steps": 1}),
    native=False,
)
def a_missing_key_gets_a_default(x, options):
    try:
        steps = options["steps"]
    except KeyError:
        steps = 3
    for _ in range(steps):
        x *= options["rate"]
    return x


@case(mixed, positive, exact=False)
def errors_of_arithmetic_are_caught_in_each_iteration(x):
    total, failures = 0.0, [0, 0, 0]
    for value in x.tolist():
        try:
            total += 1 / value
            total += math.log(value)
            total += math.exp(200 * value) * 1e-300
        except ZeroDivisionError:
            failures[0] += 1
        except ValueError:
            failures[1] += 1
            continue
        except OverflowError:
            failures[2] += 1
        else:
            total *= 1.5
        finally:
            total -= 0.125
        total += 1
    return total, failures


@case(lambda: (np.arange(4.0), np.array([1, 7, -2, -9])), grad=(0,))
def an_index_that_is_out_of_bounds_is_skipped(x, positions):
    total = 0.0
    for k in positions:
        try:
            total = total * 2
            total = total + x[k] ** 2
        except IndexError as error:
            print("skipped:", error)
    return total


@case(mixed, positive, grad=(0,), exact=False)
def an_error_leaves_loops_and_callees_with_its_state(x):
    y, done = x.copy(), 0
    try:
        for sweep in range(3):
            print("sweep", sweep)
            for k in range(len(y)):
                y[k] = checked_root(y[k] - sweep * 0.7, k)
                done += 1
    except Diverged as error:
        y[error.step] = error.size * done
        print(f"{error} after {done}", repr(error), error.args)
    return y


@case(
    lambda: (np.eye(3) * 2.0 + 0.1, np.ones(3)),
    lambda: (np.ones((3, 3)), np.ones(3)),
    exact=False,
    native=False,
)
def a_singular_matrix_takes_the_handler(a, b):
    for _ in range(2):
        try:
            b = np.linalg.solve(a, b)
        except np.linalg.LinAlgError as error:
            print(f"{type(error).__name__}: {error}")
            b = np.linalg.solve(a + np.eye(3), b)
    return b


@case(lambda: (np.arange(1.0, 13.0),), lambda: (np.arange(12.0) - 3.5,), grad=(0,), exact=False)
def a_failed_factorisation_has_a_gradient_through_its_handler(p):
    try:
        return np.linalg.cholesky(np.diag(p) + 0.1).sum()
    except np.linalg.LinAlgError:
        return (p**3).sum()


@case(lambda: (np.eye(12),), lambda: (np.zeros((12, 12)),), lambda: (np.full((12, 12), np.nan),))
def the_error_of_a_host_call_passes_an_inner_handler(a):
    stage = 0
    try:
        try:
            stage = 1
            np.linalg.inv(a)
            stage = 2
            np.linalg.eigvals(a)
        except KeyError:
            stage = -1
        finally:
            a[0, 0] = stage
    except ValueError as error:
        if stage == 2:
            raise
        return str(error), isinstance(error, np.linalg.LinAlgError)
    return "fine", False


@case(mixed, positive, native=False)
def a_finally_block_runs_on_each_way_out(x):
    global CALLS
    for k in range(len(x)):
        try:
            if x[k] == 0:
                continue
            if x[k] > 3:
                return k
            checked_root(x[k])
        finally:
            CALLS += 1
            x[k] = -1


@case(mixed, positive, native=False)
def an_error_is_raised_from_another(x):
    try:
        try:
            checked_root(x.min())
        except ArithmeticError as error:
            raise RuntimeError("no root", x.size) from error
    except (TypeError, RuntimeError) as outer:
        return outer.args, outer.__cause__.size, str(outer)
    return None


@case(mixed, positive, native=False)
def an_exception_carries_a_result_out_of_a_search(x):
    try:
        for k, value in enumerate(x):
            if value < 0:
                raise Found(k, x[k:])
    except Found as found:
        found.args[1][0] = 9.0
        return f"{found}"
    return "nothing"


@case(mixed, positive, native=False)
def the_last_error_is_kept_and_raised_later(x):
    last = None
    for k in range(len(x)):
        try:
            x[k] = checked_root(x[k], k) + 1 / float(x[k])
        except (Diverged, ZeroDivisionError) as error:
            last = error
    if last is not None:
        raise last
    return x


@case(mixed, positive, native=False)
def the_name_of_an_exception_is_unbound_afterwards(x):
    error = "none"
    try:
        checked_root(x[2])
    except Diverged as error:
        x[0] = error.size
    return error


@case(mixed, positive, native=False)
def an_exit_is_an_exception(x):
    try:
        if x.min() < 0:
            sys.exit(3)
    except Exception:
        return "never"
    except SystemExit as stop:
        x[0] = stop.code
    try:
        sys.exit(f"too large: {x.max()}" if x.max() > 3.5 else None)
    except BaseException as stop:
        print(stop.args)
    return x


@case(mixed, positive, native=False)
def an_exhausted_search_is_caught(x):
    try:
        return next(k for k in range(len(x)) if x[k] < 0)
    except StopIteration:
        return -1


def first_negatives(rows):
    for row in rows:
        yield next(value for value in row if value < 0)


@case(lambda: (np.array([[1.0, -1.0], [2.0, 3.0]]),), native=False)
def a_stop_iteration_that_leaves_a_generator_is_a_runtime_error(rows):
    seen = []
    try:
        seen.append(sum(first_negatives(rows)))
    except RuntimeError as error:
        seen.append(str(error))
    try:
        seen.append([next(value for value in row if value < 0) for row in rows])
    except StopIteration:
        seen.append("a comprehension lets it through")
    return seen, sum(next(value for value in row if value < 0) for row in rows[: len(seen) - 1])


def roots(x, log):
    try:
        for value in x:
            try:
                yield checked_root(value)
            except Diverged:
                log[0] += 1
    finally:
        log[1] += 1


@case(mixed, positive, native=False)
def a_generator_does_not_catch_the_errors_of_its_consumer(x):
    log = [0, 0]
    try:
        for root in roots(x, log):
            checked_root(2 - root)
    except Diverged:
        log[0] += 100
    for root in roots(x, log):
        if root > 1.7:
            break
    return log


@case(lambda: (0,), lambda: (2,), native=False)
def constants_fail_as_in_python(n):
    count, results = 0, []
    for _ in range(n):
        count += 1
    for text in ("12", "twelve"):
        try:
            results.append(int(text) // 0)
        except (ValueError, ZeroDivisionError) as error:
            results.append(f"{error!r}")
    try:
        return results, 1.0 / count
    except ZeroDivisionError:
        return results, 0.0


def depth_of(parents, node):
    if parents[node] == node:
        raise Found(node)
    return 0 if parents[node] < 0 else 1 + depth_of(parents, parents[node])


@case(lambda: (np.array([-1, 0, 1, 3, 3, 9]),), native=False)
def an_error_leaves_a_recursion(parents):
    depths = np.zeros(len(parents), int)
    for node in range(len(parents)):
        try:
            depths[node] = depth_of(parents, node)
        except Found as cycle:
            depths[node] = -cycle.args[0]
        except IndexError:
            depths[node] = -99
    return depths


FAILURES = (
    lambda x, k: x[k],
    lambda x, k: x.tolist()[k],
    lambda x, k: [value for value in x if value > k].pop(),
    lambda x, k: collections.deque(value for value in x if value > k).popleft(),
    lambda x, k: max(value for value in x if value > k),
    lambda x, k: (1, 2)[k],
    lambda x, k: {1: 2}[k],
    lambda x, k: {1: 2}[3],
    lambda x, k: k // (k - 9),
    lambda x, k: 1.5 / (k - 9),
    lambda x, k: int(x[0] * np.inf),
    lambda x, k: x + x[x > 0],
)


@case(lambda: (np.array([1.0, -1.0, 2.0, 3.0, 4.0]), 9), native=False)
def common_errors_have_pythons_text(x, k):
    for fail in FAILURES:
        try:
            fail(x, k)
        except Exception:
            cls, error, _ = sys.exc_info()
            print(cls.__name__, error)
