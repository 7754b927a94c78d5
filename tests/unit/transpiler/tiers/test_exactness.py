"""Whatever Python does at a graph break, the function does what the plain one does."""

import contextlib
import io
import itertools
import json
import logging
import sys
import traceback
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import integrate, optimize

from eagerness import compiling_everything
from oracle import assert_same
from tostatic import not_to_static, to_static

RATE = 0.5
SEEN = []
PROGRAMS = []

pytestmark = pytest.mark.filterwarnings("ignore::tostatic.FallbackWarning")


def python(action, *args):
    """A call that cannot be recorded, as this function looks at its own frame."""
    locals()
    return action(*args)


def program(function):
    PROGRAMS.append(function)
    return function


def set_rate(value):
    global RATE
    RATE = value


@program
def rebinds_a_global(x, n):
    set_rate(0.5)
    for k in range(n):
        x += RATE
        if k % 7 == 3:
            python(set_rate, k if k % 2 else k / 4)
    return RATE


class Damper:
    factor = 0.5

    def apply(self, x):
        x *= self.factor


class Stiffener(Damper):
    def apply(self, x):
        x += 1


DAMPER = Damper()


@program
def changes_an_attribute_its_type_and_a_class(x, n):
    vars(DAMPER).clear()
    DAMPER.__class__ = Damper
    for k in range(n):
        DAMPER.apply(x)
        if k == 5:
            python(setattr, DAMPER, "factor", np.float32(0.75))
        if k == 9:
            python(setattr, DAMPER, "factor", np.linspace(0, 1, len(x)))
        if k == 20:
            python(setattr, DAMPER, "__class__", Stiffener)
    python(setattr, DAMPER, "__class__", Damper)
    python(vars(DAMPER).clear)


@program
def keeps_an_array_and_writes_it_later(x, n):
    y, kept = x * 2, python(list)
    for k in range(n):
        y += 1
        if k == 2:
            python(kept.append, y[1:])
        if k % 4 == 3:
            python(np.negative, kept[0], kept[0])
        x += y
    return y, kept[0]


@program
def keeps_a_list_that_goes_on_growing(x, n):
    history, holder = [], python(SimpleNamespace)
    for k in range(n):
        history.append(x[k % 3] + k)
        if k == 4:
            python(setattr, holder, "history", history)
        if k == 30:
            python(lambda: holder.history.clear())
        x[0] = len(history)
    return history, holder.history is history


@program
def is_given_lists_that_the_program_is_done_with_or_not(x, n):
    kept, holder = python(list), python(SimpleNamespace)
    for k in range(n):
        x += 1
        ends = [x[0], [k]]
        python(kept.append, ends)
    for k in range(n):
        inner = [k]
        outer = [inner, x[1]]
        python(lambda given: given[0].append(0.5), outer)
        x[0] += len(inner)
    for k in range(n):
        holder.latest = row = [k]
        python(list.append, row, k)
        x[1] += len(holder.latest)
    return kept


@program
def edits_the_list_that_it_loops_over(x, n):
    items = [float(k) for k in range(n)]
    for position, item in enumerate(items):
        x[position % 3] += item
        if position % 9 == 4:
            python(items.pop, position)
        if position == 12:
            python(items.extend, [0.5, 0.25])
    for item in reversed(items):
        x[0] = x[0] / 2 + item
        if item == 20:
            python(items.pop, 0)
    return items


@program
def adds_to_the_dict_that_it_loops_over(x, n):
    table = {"a": 1.0, "b": 2.0, "c": 3.0}
    for key, value in table.items():
        x += value
        if x[0] > 3:
            python(table.update, {key * 2: 1.0})


@program
def draws_from_the_same_generator(x, n):
    rng = np.random.default_rng(n)
    for k in range(n):
        x[k % 3] += rng.random()
        if k % 5 == 0:
            x[0] += python(rng.normal)
    return rng.random()


@program
def raises_after_some_writes(x, n):
    for k in range(n):
        x += 1
        python(json.loads, "{" if k == 17 else "1")
        x *= 0.5


@program
def catches_in_python_what_a_program_raises(x, n):
    total, k = 0.0, -1
    try:
        with io.StringIO():
            for k in range(n):
                total += 1.5
                x[k // 6] += total
    except IndexError:
        return total, k
    finally:
        SEEN[:] = [total, k]


@program
def has_a_handler_that_needs_its_exception(x, n):
    texts = []
    for k in range(n):
        try:
            if k % 16 == 15:
                raise ValueError("at", k)
            x += 1
        except ValueError as error:
            texts.append(traceback.format_exception_only(sys.exception())[0] + repr(error))
        finally:
            x *= 0.5
    return texts


@program
def gets_values_of_changing_types(x, n):
    total = 0
    for k in range(n):
        step = python([1, 1, 1, 2.5, np.float32(1), 2**70, 1].__getitem__, k // 6)
        total = total + step
        x[0] += 1
    return total, type(total).__name__


def halve_and_report(x, k):
    x *= 0.5
    if k % 8 == 7:
        python(x.fill, k)
    return x[0]


@program
def breaks_in_a_callee_in_the_middle_of_an_expression(x, n):
    cell = SimpleNamespace(total=0.0)
    for k in range(n):
        y = x * 2 + halve_and_report(x, k) * x
        cell.total += k % 2 and halve_and_report(y, k) or -halve_and_report(x, k + 1)
        x[k % 3] += max(y[1], halve_and_report(x, k + 3))
        while halve_and_report(x, k) > 8:
            k += 1
    return cell.total


@program
def shares_variables_with_a_closure(x, n):
    calls = 0

    def relax(scale=0.5):
        nonlocal calls
        calls += 1
        x[:] = x * scale + calls

    for k in range(n):
        relax()
        if k % 10 == 9:
            python(relax, 0.25)
    return calls


def snapshots(x, n):
    try:
        for k in range(n):
            x += 1
            if k % 4 == 0:
                python(SEEN.append, k)
                yield k, x.copy()
    finally:
        x[0] = -1


@program
def leaves_a_generator_that_has_a_break(x, n):
    del SEEN[:]
    for k, snapshot in snapshots(x, n):
        x[1] += snapshot.sum() / 8
        if k > 20:
            break
    return x[0], list(SEEN)


@program
def raises_out_of_a_loop_over_a_generator(x, n):
    try:
        for k, _ in snapshots(x, n):
            x[k // 4] += 1
    except IndexError:
        return x[0]


def guarded_ticks(n):
    for k in range(n):
        try:
            yield python(int, k)
        finally:
            SEEN[:] = [k]


@program
def sends_to_a_generator_and_closes_it_inside_a_try(x, n):
    for tick in guarded_ticks(20 * n):
        x += 1
        if tick == 15 * n:
            break
    ticks = guarded_ticks(n)
    return list(SEEN), next(ticks), ticks.send("ignored")


@program
def changes_the_shape_of_an_array_and_numpys_settings(x, n):
    total, before = 0.0, python(np.geterr)
    try:
        for k in range(n):
            total += x[0].sum() + (1 / (x * (k != 35))).size
            if k == 20:
                x.shape = python(tuple, [1, 3])
            if k == 30:
                python(np.seterr, "raise")
    except FloatingPointError:
        return total, k
    finally:
        np.seterr(**before)


def grown_in_place(n):
    grown = np.zeros(2)
    for k in range(n):
        grown += 1
        if k % 10 == 0:
            grown.resize(len(grown) + 100, refcheck=False)
    return grown


@program
def resizes_an_array(x, n):
    grown = grown_in_place(n)
    for k in range(n):
        x += grown[k]


class Finalised(io.StringIO):
    def __del__(self):
        SEEN.append("gone")


def forgets_a_file(x, n):
    file = Finalised()
    for _ in range(n):
        x += 1
    file.write("done")


@program
def lets_objects_go_when_python_does(x, n):
    del SEEN[:]
    forgets_a_file(x, n)
    first = len(SEEN)
    file = Finalised()
    x *= sum(k for k in range(n))
    del file
    return first, python(len, SEEN)


class Table:
    def query(self, text):
        return sys._getframe(1).f_locals[text.partition("@")[2]]


@program
def names_a_variable_in_a_query(x, n):
    text = "age > @limit"
    for k in range(n):
        limit = 2 * k  # noqa: F841
        x += 1
        if k % 10 == 0:
            x[0] += Table().query(text)


@program
def reverses_a_list_before_the_header_changes_it(x, n):
    items = python(list, range(3))
    for item, _ in zip(reversed(items), [items.append(9), 1, 2, 3]):
        x[0] = 2 * x[0] + item


@program
def raises_after_an_exit_inside_its_generator(x, n):
    try:
        for k, _ in snapshots(x, n):
            python(json.loads, "{" if k == 8 else "1")
    except ValueError:
        return x[0]


@program
def pulls_from_an_iterator_of_pythons(x, n):
    lines = python(iter, [*range(n), 0.5, "end", *range(5)])
    for count, item in enumerate(lines):
        x[count % 3] += 1
        if item == "end":
            break
        x *= 0.5 + item
    return count, list(lines)


@program
def outgrows_64_bits_in_a_callee(x, n):
    def grown(value):
        x[0] += 1
        return value * 7

    value = 1
    for k in range(n):
        value = k + grown(value)
    return str(value)


@program
def outgrows_64_bits_after_a_write_or_a_draw_in_the_same_statement(x, n):
    def noted(value):
        x[0] += 1
        return value

    rng, value, other, swapped = np.random.default_rng(n), 1, 1, 1
    for k in range(n):
        value = (k + 1) * noted(value) * 7
    for _ in range(n):
        other += int(rng.integers(5, 9)) * other
    for _ in range(n):
        swapped, x[1] = swapped * 9, swapped % 5
    return str([value, other, swapped]), rng.random()


@program
def outgrows_64_bits_beside_an_arm_that_writes_and_exits(x, n):
    x[1] += 1
    if x[0] > 5:
        x[2] = 0
        value = python(int)
    else:
        value = int(x[1]) ** 70
    return str(value)


def powers(x, n):
    value = 1
    try:
        for k in range(n):
            x[1] += 1
            value *= 5
            yield k, value % 11
            x[2] += 1
    finally:
        x[0] = -1


def relayed(x, n):
    for k, digit in powers(x, n):
        yield k + digit


@program
def outgrows_64_bits_in_a_generator(x, n):
    total = 0
    for count, item in enumerate(relayed(x, n), 1):
        x[0] += item
        total += count * item
    return total


@program
def outgrows_64_bits_between_two_yields(x, n):
    value = 1
    for k, digit in powers(x, 20):
        x[0] += digit
        value *= 1000
        if k == 12:
            break
    return str(value)


@program
def outgrows_64_bits_in_a_loop_over_pairs(x, n):
    value = 1
    for i, j in itertools.product(range(3), range(n)):
        x[i] += j
        value = value * 3 + j
    for i, j in np.ndindex(3, 5):
        x[i] += j
    return str(value)


class Congruential:
    state = 1

    def draw(self):
        self.state = (6364136223846793005 * self.state + 1) % 2**61
        return self.state / 2**61


SOURCE = Congruential()


@program
def outgrows_64_bits_in_a_comprehension_that_changes_an_object(x, n):
    x += 1
    SOURCE.state = n // n
    return [SOURCE.draw() for _ in range(n)]


@program
def hands_a_list_to_a_handler_and_out_of_a_region(x, n):
    with io.StringIO():
        rows = [0.0]
        for k in range(3):
            print(k)
        rows.append(x[0])
    return rows


@program
def outgrows_64_bits_under_errstate(x, n):
    value = 1
    with np.errstate(all="ignore"):
        for k in range(n):
            x[0] += 1
            value *= 7
        inside = python(np.geterr)["divide"]
    return str(value), inside, python(np.geterr)["divide"]


@program
def gets_complex_eigenvalues_after_a_write(x, n):
    total = 0.0
    for k in range(n // 8):
        x[0] += 1
        total = total + np.linalg.eigvals(np.array([[0.0, 1.0], [2.0 - k, 0.0]])).max()
    return total


@program
def takes_a_root_of_a_negative_float(x, n):
    for k in range(n):
        x[0] += 1
        root = (16.0 - 4 * k * k) ** 0.5
    return type(root).__name__


@not_to_static(returns=float)
def marked(history):
    history.append(1.0)
    set_rate(RATE + 1)
    return RATE


@program
def lets_a_marked_function_change_what_it_likes(x, n):
    history = []
    set_rate(0.5)
    for _ in range(n):
        x += RATE + marked(SEEN) + marked(history)
        del SEEN[:]
    return history


@program
def reads_a_variable_that_was_never_bound(x, n):
    for k in range(n):
        x += 1
        if k > n:
            late = 1
    python(len, "")
    return late


@program
def jumps_from_a_statement_of_pythons(x, n):
    for k in range(n):
        x += 1
        if python(bool, k % 3):
            continue
        for j in range(n):
            x *= 0.5
            if python(bool, j == 2):
                break
        else:
            x[:] = 0
        if python(bool, k > 25):
            return k
    return -1


class Base:
    def step(self, x):
        x += 1


class Derived(Base):
    def run(self, x, n):
        self.__count = 0
        for k in range(n):
            super().step(x)
            if k % 16 == 0:
                self.__count += python(lambda: k) + (super().step(x) is None)
        return self.__count


@program
def uses_super_and_private_names(x, n):
    return Derived().run(x, n)


@program
def defines_and_imports(x, n):
    import statistics as stats
    from fractions import Fraction

    class Local:
        size = n

    for k in range(Local.size):
        x += k
    with contextlib.suppress(ZeroDivisionError):
        Fraction(1, 0)
    return stats.median_low(x.tolist()), Local.__qualname__


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda function: function.__name__)
def test_a_function_with_graph_breaks_does_what_python_does(function, backend):
    with compiling_everything() if backend == "reference" else contextlib.nullcontext():
        compiled = assert_same(
            function, lambda: (np.ones(3), 40), backend=backend, exact=False, full_graph=False
        )
    assert compiled.stats.recordings or backend == "native"


def test_the_callbacks_of_scipys_solvers_have_their_loops_compiled():
    def decayed(times, rate):
        values = np.ones(len(times))
        for k in range(1, len(times)):
            values[k] = values[k - 1] * (1 - rate * (times[k] - times[k - 1]))
        return values

    def lands(t, y):
        return y[0]

    def fit(times, data):
        lands.terminal = True
        fall = integrate.solve_ivp(lambda t, y: [y[1], -1.0], (0, 9), [2.0, 0.0], events=lands)
        return optimize.curve_fit(decayed, times, data)[0], fall.t[-1]

    times = np.linspace(0, 1, 200)
    compiled = assert_same(
        fit, lambda: (times, np.exp(-times)), backend="reference", exact=False, full_graph=False
    )
    assert compiled.stats.recordings


@pytest.mark.skipif(sys.version_info[:2] == (3, 12), reason="it limits nested calls through C")
def test_a_compiled_function_with_a_break_may_recurse_as_deep_as_a_plain_one():
    @to_static(backend="reference")
    def depth(n):
        python(int)
        return 1 + depth(n - 1) if n else 0

    limit = sys.getrecursionlimit()
    assert depth(limit // 2) == limit // 2
    assert sys.getrecursionlimit() == limit


def test_a_log_record_and_an_error_of_a_header_name_the_users_line(caplog):
    def reads(x, log):
        for k in range(3):
            log.warning("step %d", k)
        for value in map(float, python(iter, ["1", "x"])):
            x += value

    first = reads.__code__.co_firstlineno
    with pytest.raises(ValueError) as raised:
        to_static(reads, backend="reference")(np.ones(3), logging.getLogger("reader"))
    assert {(r.pathname, r.lineno, r.funcName) for r in caplog.records} == {
        (__file__, first + 2, "reads")
    }
    assert first + 3 in [line for _, line in traceback.walk_tb(raised.tb)]


def test_a_break_may_call_the_compiled_function_again(backend):
    def descend(x, depth, again):
        for k in range(20):
            x += depth
            if depth and k % 9 == 0:
                python(again, x, depth - 1, again)
            x *= 0.75
        return x

    compiled = to_static(descend, backend=backend)
    np.testing.assert_array_equal(
        compiled(np.ones(3), 2, compiled), descend(np.ones(3), 2, descend)
    )


def test_a_compiled_generator_is_lazy_and_cleans_up():
    x, plain = np.ones(3), np.ones(3)
    with compiling_everything():
        items, wanted = to_static(snapshots, backend="reference")(x, 40), snapshots(plain, 40)
        assert items.__qualname__ == "snapshots" and (x == 1).all()
        for _ in range(3):
            np.testing.assert_array_equal(next(items)[1], next(wanted)[1])
        items.close(), wanted.close()
    np.testing.assert_array_equal(x, plain)


def test_a_library_that_reads_its_callers_frame_finds_the_variables():
    def evaluate(text):
        return eval(text, None, sys._getframe(1).f_locals)

    def scaled(x):
        for _ in range(40):
            doubled = x * 2  # noqa: F841
            x += 1
        return evaluate("doubled + 1")

    assert_same(scaled, lambda: (np.ones(3),), backend="reference", full_graph=False)


def test_ctrl_c_leaves_the_variables_to_a_handler(backend):
    def interrupt():
        raise KeyboardInterrupt

    def until_stopped(x):
        try:
            for step in range(100):
                x = x * 0.5 + step
                if step == 70:
                    python(interrupt)
        except KeyboardInterrupt:
            return step, x

    assert_same(until_stopped, lambda: (np.ones(3),), backend=backend, full_graph=False)
