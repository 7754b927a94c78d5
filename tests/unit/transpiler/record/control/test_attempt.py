"""What `try` costs, what an exception that leaves the program looks like, and what is refused."""

import contextlib
import logging
import math
import sys
import threading
import traceback

import numpy as np
import pytest

import tostatic
from tostatic.transpiler.pipeline import recorded_program

LOG = logging.getLogger(__name__)


def compiled(function, **options):
    return tostatic.to_static(function, backend="reference", **{"full_graph": True} | options)


def body_text(function, *args):
    return str(recorded_program(function, args, {})).partition("\n")[2]


def test_a_handler_that_nothing_can_reach_costs_nothing():
    def plain(x, rows):
        for k in rows:
            x[k] += np.linalg.solve(np.diag(x), x)[0]

    def guarded(x, rows):
        try:
            for k in rows:
                with contextlib.suppress(ZeroDivisionError), contextlib.nullcontext():
                    x[k] += np.linalg.solve(np.diag(x), x)[0]
        except KeyError:
            open("never recorded")  # noqa: SIM115

    args = np.ones(20), np.arange(9)
    assert body_text(guarded, *args) == body_text(plain, *args)


def test_an_error_that_is_certain_needs_no_branch():
    def scaled(x, options):
        try:
            factor = options["factor"]
        except KeyError:
            factor = 2.0
        return x * factor

    assert body_text(scaled, np.ones(9), {}) == body_text(lambda x, _: x * 2.0, np.ones(9), {})


def test_an_error_keeps_its_line_through_a_clean_up():
    def logarithms(x):
        try:
            x[0] = math.log(x[0])
            x[1] = math.log(x[1])
        finally:
            x[2] = 0

    with pytest.raises(ValueError) as raised:
        compiled(logarithms)(np.array([1.0, -1.0, 1.0]))
    assert "x[1] = math.log(x[1])" in [frame.line for frame in traceback.extract_tb(raised.tb)]


def test_an_error_has_its_cause_or_its_context():
    def root(x):
        try:
            return math.sqrt(x[0])
        except ValueError as error:
            if x[1] > 0:
                raise KeyError("cause") from error
            raise KeyError("context")  # noqa: B904

    for second, chained in ((1.0, "__cause__"), (-1.0, "__context__")):
        with pytest.raises(KeyError) as raised:
            compiled(root)(np.array([-1.0, second]))
        assert type(getattr(raised.value, chained)) is ValueError


@pytest.mark.parametrize("backend", ["reference", "native"])
def test_the_very_exception_of_a_callback_passes_a_clean_up(backend):
    error, x = SystemExit(4), np.zeros(2)

    @tostatic.not_to_static
    def fail():
        raise error

    def closing(x):
        try:
            fail()
        except Exception:
            x[0] = 1
        finally:
            x[1] = 1

    with pytest.raises(SystemExit) as raised:
        tostatic.to_static(closing, backend=backend, full_graph=True)(x)
    assert raised.value is error and x.tolist() == [0, 1]


def test_an_exit_leaves_with_its_code():
    def checked(x):
        if x[0] < 0:
            sys.exit(int(-x[0]))

    with pytest.raises(SystemExit) as raised:
        compiled(checked)(np.array([-3.0]))
    assert raised.value.code == 3


@pytest.mark.filterwarnings("ignore::tostatic.FallbackWarning")
def test_a_failed_speculation_is_not_caught():
    def power(x):
        try:
            return int(x[0]) ** 40
        except (OverflowError, Exception):
            return -1

    assert compiled(power, full_graph=False)(np.array([7.0])) == 7**40


def test_a_callback_that_changes_outside_state_and_raises_is_noticed():
    options = {"rate": 1.0}

    @tostatic.not_to_static
    def fail():
        options["rate"] += 1
        raise ValueError

    def scaled(x):
        with contextlib.suppress(Exception):
            fail()
        return x * options["rate"]

    with pytest.raises(RuntimeError, match="rebound a value"):
        compiled(scaled)(np.ones(3))


def test_a_flag_ends_a_loop_by_a_caught_error():
    class Stop(Exception):
        pass

    state = {"stop": False}

    def spin(x):
        try:
            while True:
                x[0] += 1
                if state["stop"]:
                    raise Stop
        except Stop:
            return x[0]

    function, timer = compiled(spin), threading.Timer(0.3, state.update, [{"stop": True}])
    timer.start()
    assert function(np.zeros(1)) >= 1
    timer.join()


def test_a_saved_program_has_its_handlers(tmp_path):
    def roots(x):
        total = 0.0
        for value in x:
            try:
                total += math.sqrt(value)
            except ValueError:
                total -= 1
            finally:
                total *= 2
        return total

    x = np.array([4.0, -1.0, 9.0, 1.0, 1.0])
    tostatic.save(roots, tmp_path / "roots.tsp", x)
    assert tostatic.load(tmp_path / "roots.tsp")(x) == roots(x)


def catches_a_warning(x):
    try:
        return 1 / x
    except RuntimeWarning:
        return x


def logs_the_traceback(x):
    try:
        return math.log(x[0])
    except ValueError:
        LOG.warning("no logarithm", exc_info=True)


def closing(x):
    try:
        yield from x
    finally:
        x[0] = -1


def holds_a_generator_with_a_clean_up(x):
    values = closing(x)
    for value in values:
        if value > 0:
            break
    return x[0]


@pytest.mark.parametrize(
    ("function", "problem"),
    [
        (catches_a_warning, "a warning is caught"),
        (logs_the_traceback, "is logged"),
        (holds_a_generator_with_a_clean_up, "yields inside a clean-up"),
    ],
)
def test_what_only_python_can_do_exactly_is_refused(function, problem):
    with pytest.raises(tostatic.ConversionError, match=problem):
        compiled(function)(np.ones(9))


def test_many_errors_in_a_row_do_not_nest_as_deeply():
    def gathered(x, positions):
        total = 0.0
        try:
            for k in tuple(range(60)):
                total += x[positions[k % 5] + k]
        except IndexError:
            return -total
        return total

    lines = body_text(gathered, np.ones(70), np.arange(5)).splitlines()
    assert max(len(line) - len(line.lstrip()) for line in lines) < 40
    for length in (70, 50, 20):
        args = np.arange(float(length)), np.arange(5)
        assert compiled(gathered)(*args) == gathered(*args)
