"""A loop sees the flag that a signal handler or another thread sets while it runs."""

import contextlib
import copy
import enum
import itertools
import logging
import signal
import sys
import threading
import types

import numpy as np
import pytest

import tostatic
from tostatic import FallbackWarning, not_to_static, to_static
from tostatic.runtime.cpu.build import c_source
from tostatic.tools.export import export

STOP, TICKS, LIMIT, TOLERANCE, REASON = False, 5, 10**11, 0.5, None
OPTIONS, FLAGS, REQUESTS = {"stop": False}, [False, 7], []
EVENT, STATE, MASK = threading.Event(), types.SimpleNamespace(), np.zeros(9, bool)
PHASE, SIGNALS = enum.Enum("Phase", "RUNNING HALTED"), set()
HOT = 3000  # A loop that stays Python has been reported by then.
MOST = 10**11  # More iterations than any test would wait for.


class Unseen(BaseException):
    """The loop has gone on long after its flag was set."""


@pytest.fixture(autouse=True)
def lowered_flags():
    globals().update(STOP=False, TICKS=5, LIMIT=10**11, TOLERANCE=0.5, REASON=None)
    OPTIONS["stop"], FLAGS[0], STATE.running, MASK[:] = False, False, True, False
    STATE.status, STATE.phase, STATE.work = "running", PHASE.RUNNING, [1]
    OPTIONS.pop("cancel", None)
    SIGNALS.clear()
    REQUESTS.clear()
    EVENT.clear()


@contextlib.contextmanager
def once_running(x, action, count=2):
    """A signal handler calls `action` once the loop has counted beyond `count` in `x[0]`."""
    alarms = itertools.count()

    def handler(*_):
        if x[0] <= count:
            return
        if (alarm := next(alarms)) == 0:
            action()
        elif alarm > 100:
            raise Unseen

    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def setting(**values):
    return lambda: globals().update(values)


def global_flag(x):
    while not STOP:
        x[0] += 1
    return STOP


def array_work_and_a_bound(x):
    steps = 0
    while not STOP and steps < MOST:
        x[1:] = np.sin(x[:-1])
        x[0] += 1
        steps += 1
    return bool(steps == x[0])


def break_in_for(x):
    for _ in range(MOST):
        x[0] += 1
        if OPTIONS["stop"]:
            break
    else:
        return False
    return True


def return_in_endless_loop(x):
    while True:
        x[0] += 1
        if FLAGS[0]:
            return FLAGS[1] == 7


def through_a_variable(x):
    done = False
    while not done:
        x[0] += 1
        done = x[1] > 5 or not STATE.running
    return done


def should_stop():
    return STOP


def in_a_callee(x):
    while not should_stop():
        x[0] += 1
    return should_stop()


def inner_loop_of_a_test_on_the_same_flag(x):
    for _ in range(len(x)):
        if STOP:
            return True
        while not STOP:
            x[0] += 1
    return False


def counter_against_its_first_value(x):
    start = TICKS
    while TICKS - start < 3:
        x[0] += 1
    return (start, TICKS) == (5, 8)


def lowered_limit(x):
    steps = 0
    while steps < LIMIT:
        x[0] += 1
        steps += 1
    return LIMIT == 1


def raised_tolerance(x):
    while x[1] + 1 > TOLERANCE:
        x[0] += 1
    return TOLERANCE == 2


def event(x):
    while not EVENT.is_set():
        x[0] += 1
    return True


def array_element(x):
    while not MASK[3]:
        x[0] += 1
    return True


def any_of_an_array(x):
    while not MASK.any():
        x[0] += 1
    return True


def host_calls(x):
    while not STOP:
        x[0] += np.linalg.eigvalsh(np.diag(x)).size
    return True


def armed_by_the_function(x):
    STATE.running = True
    while STATE.running:
        x[0] += 1
    return not STATE.running


def armed_global_and_break(x):
    global STOP
    STOP = False
    for _ in range(MOST):
        x[0] += 1
        if STOP:
            break
    return STOP


def also_set_by_the_loop(x):
    STATE.running = True
    while STATE.running:
        x[0] += 1
        if x[1] > 5:
            STATE.running = False
    return not STATE.running


def halt():
    STATE.running = False


CASES = [
    (global_flag, setting(STOP=True)),
    (array_work_and_a_bound, setting(STOP=1)),
    (break_in_for, lambda: OPTIONS.update(stop=True)),
    (return_in_endless_loop, lambda: FLAGS.__setitem__(0, True)),
    (through_a_variable, halt),
    (in_a_callee, setting(STOP=True)),
    (inner_loop_of_a_test_on_the_same_flag, setting(STOP=True)),
    (counter_against_its_first_value, setting(TICKS=8)),
    (lowered_limit, setting(LIMIT=1)),
    (raised_tolerance, setting(TOLERANCE=2.0)),
    (event, EVENT.set),
    (array_element, lambda: MASK.fill(True)),
    (any_of_an_array, lambda: MASK.fill(True)),
    (host_calls, setting(STOP=True)),
    (armed_by_the_function, halt),
    (armed_global_and_break, setting(STOP=True)),
    (also_set_by_the_loop, halt),
]


def compiled(function, backend):
    return to_static(function, full_graph=True, backend=backend)


@pytest.mark.parametrize(("function", "action"), CASES, ids=[f.__name__ for f, _ in CASES])
def test_a_signal_handler_ends_the_loop(function, action, backend):
    x = np.zeros(9)
    with once_running(x, action):
        assert compiled(function, backend)(x) is True


def test_a_closure_s_flag_is_seen_and_not_written_back(backend):
    stop = False

    def run(x):
        for _ in range(len(x)):
            if x[1] == 0:
                while not stop:
                    x[0] += 1
            x[int(x[2])] += 0
        return stop

    def action():
        nonlocal stop
        stop = True

    x = np.zeros(9)
    with once_running(x, action):
        assert compiled(run, backend)(x) is True and stop


def test_a_thread_sets_an_attribute_whose_default_is_the_class_s(backend):
    class Worker:
        cancelled = False

        def run(self, x):
            while not self.cancelled:
                x[0] += 1
            return self.cancelled

    worker, x = Worker(), np.zeros(9)
    thread = threading.Thread(target=setattr, args=(worker, "cancelled", True))
    with once_running(x, thread.start):
        assert compiled(worker.run, backend)(x) is True


def test_a_default_of_the_class_does_not_become_the_object_s_own(backend):
    class Worker:
        cancelled = False

        def run(self, x):
            while not self.cancelled and x[0] < 3:
                x[0] += 1
            return copy.copy(self)

    assert vars(compiled(Worker().run, backend)(np.zeros(9))) == {}


def test_a_flag_leads_to_a_raise(backend):
    def run(x):
        for _ in range(MOST):
            x[0] += 1
            if STOP:
                raise InterruptedError

    x = np.zeros(9)
    with once_running(x, setting(STOP=True)), pytest.raises(InterruptedError):
        compiled(run, backend)(x)


def test_a_python_callback_sets_the_flag_for_the_very_next_test(backend):
    @not_to_static
    def report(step):
        STATE.running = step < 4

    def run(x):
        for step in range(100):
            report(step)
            if not STATE.running:
                break
            x[0] += 1
        return step

    x = np.zeros(9)
    assert (compiled(run, backend)(x), x[0]) == (4, 4)


def test_a_copy_made_before_the_loop_keeps_its_value(backend):
    def run(x):
        limit = LIMIT
        while not STOP and x[0] < limit:
            x[0] += 1
        return limit

    x = np.zeros(9)
    with once_running(x, setting(STOP=True, LIMIT=1)):
        assert compiled(run, backend)(x) == 10**11


def test_the_loop_s_own_stores_to_a_flag_are_not_mistaken_for_a_handler_s(backend, capsys):
    def run(x):
        STATE.running = True
        while STATE.running:
            STATE.running = False
            print(x[0])
            if x[0] < 3:
                x[0] += 1
                STATE.running = True

    compiled(run, backend)(np.zeros(9))
    assert capsys.readouterr().out.split() == ["0.0", "1.0", "2.0", "3.0"]


def waits_for_a_reason(x):
    while REASON is None:
        x[0] += 1
    return REASON


def waits_for_a_request(x):
    while not REQUESTS:
        x[0] += 1
    return REQUESTS[0]


@pytest.mark.parametrize(
    ("function", "action"),
    [
        (waits_for_a_reason, setting(REASON="enough")),
        (waits_for_a_request, lambda: REQUESTS.append("enough")),
    ],
)
def test_a_loop_that_only_an_object_can_end_runs_in_python(function, action):
    x = np.zeros(9)
    with once_running(x, action, HOT), pytest.warns(FallbackWarning, match="could end this loop"):
        assert to_static(function)(x) == "enough"


def a_key_that_is_missing(x):
    for _ in range(MOST):
        x[0] += 1
        if x[1] > 5:
            break
        if OPTIONS.get("cancel"):
            break


def a_string(x):
    while STATE.status == "running" and x[0] < MOST:
        x[0] += 1


def a_member_of_an_enum(x):
    while STATE.phase is PHASE.RUNNING and x[0] < MOST:
        x[0] += 1


def an_empty_set(x):
    while not SIGNALS and x[0] < MOST:
        x[0] += 1


def an_empty_list(x):
    while not REQUESTS and x[0] < MOST:
        x[0] += 1


def a_list_that_is_emptied(x):
    while STATE.work:
        x[0] += 1


def python_on_the_way_out(x):
    for step in range(MOST):
        x[0] += 1
        if step % 100 == 0 and STOP:
            logging.debug("stopped")
            break


def python_after_the_loop(x):
    for _ in range(MOST):
        x[0] += 1
        if STOP:
            break
    if STOP:
        logging.debug("stopped")


@pytest.mark.parametrize(
    ("function", "action"),
    [
        (a_key_that_is_missing, lambda: OPTIONS.update(cancel=True)),
        (a_string, lambda: setattr(STATE, "status", "halted")),
        (a_member_of_an_enum, lambda: setattr(STATE, "phase", PHASE.HALTED)),
        (an_empty_set, lambda: SIGNALS.add(2)),
        (an_empty_list, lambda: REQUESTS.append(2)),
        (a_list_that_is_emptied, lambda: STATE.work.clear()),
    ],
)
def test_a_flag_that_no_program_could_obey_sends_the_loop_to_python(function, action):
    x = np.zeros(9)
    with once_running(x, action, HOT), pytest.warns(FallbackWarning, match="could end this loop"):
        to_static(function, backend="reference")(x)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("function", [python_on_the_way_out, python_after_the_loop])
def test_a_flag_may_lead_to_a_graph_break(function):
    x = np.zeros(9)
    with once_running(x, setting(STOP=True)):
        to_static(function, backend="reference")(x)
    assert 0 < x[0] < MOST


def test_a_flag_leads_to_an_exit_in_a_callee():
    def check():
        if STOP:
            sys.exit(3)

    def run(x):
        for _ in range(MOST):
            x[0] += 1
            check()

    x = np.zeros(9)
    with once_running(x, setting(STOP=True)), pytest.raises(SystemExit, match="3"):
        to_static(run, backend="reference")(x)


def test_options_that_are_no_flags_leave_a_loop_compiled():
    def report(options):
        if not options.verbose:
            return
        logging.debug("a step")
        return

    def solve(x, options):
        for step in range(50):
            if options.method == "halve":
                x /= 2
            else:
                raise ValueError("no such method")
            report(options)
            if options.callback is not None and options.callback(x):
                break
            if options.most is not None and step > options.most:
                break
            if options.verbose:
                assert x[0] > 0, logging.debug("negative")
            if x[0] < 0.1:
                if options.verbose:
                    logging.debug("converged")
                break
        return step

    options = types.SimpleNamespace(method="halve", callback=None, most=None, verbose=False)
    function = to_static(solve, backend="reference")
    assert function(np.ones(9), options) == 3 and function.stats.fallbacks == 0


def bounded_wait_for_a_reason(x):
    while REASON is None and x[0] < MOST:
        x[0] += 1


def reason_beside_the_flag(x):
    while not STOP:
        x[0] += 1
    return REASON


def limit_that_is_a_size_too(x):
    while x[0] < MOST + TICKS:
        x[: TICKS + 1] += 1


@pytest.mark.parametrize(
    ("function", "action", "name"),
    [
        (bounded_wait_for_a_reason, setting(REASON="enough"), "REASON"),
        (reason_beside_the_flag, setting(REASON="enough", STOP=True), "REASON"),
        (limit_that_is_a_size_too, setting(TICKS=1), "TICKS"),
        (global_flag, setting(STOP="yes"), "STOP"),
        (an_empty_set, lambda: SIGNALS.add(2), "SIGNALS"),
        (python_on_the_way_out, setting(STOP=True), "STOP"),
    ],
)
def test_a_change_that_cannot_be_followed_is_an_error(function, action, name, backend):
    x = np.zeros(9)
    with once_running(x, action), pytest.raises(RuntimeError, match=f"`{name}` has"):
        compiled(function, backend)(x)


def test_defaults_of_a_class_that_nobody_changes_are_no_error(backend, capsys):
    class Solver:
        mode, limit, verbose = "plain", None, True

        def run(self, x):
            while x[0] < 3 and self.limit is None and self.mode == "plain":
                x[0] += 1
                if self.verbose:
                    print(self.mode)

    compiled(Solver().run, backend)(np.zeros(9))
    assert capsys.readouterr().out == "plain\n" * 3


def test_a_loop_may_raise_a_closure_s_flag_itself(backend):
    stop = False

    def run(x):
        nonlocal stop
        stop = False
        while not stop:
            x[0] += 1
            if x[0] == x[1]:
                stop = True
        return stop

    def action():
        nonlocal stop
        stop = True

    x = np.array([0.0, 7, 0, 0, 0])
    assert compiled(run, backend)(x) is True and x[0] == 7
    x[:] = 0
    with once_running(x, action):
        assert compiled(run, backend)(x) is True


def escape_times(c, out):
    for i in range(len(c)):
        z, n = 0.0, 0
        while abs(z) < TOLERANCE and n < LIMIT:
            z, n = z * z + c[i], n + 1
        out[i] = -1 if n == LIMIT else n


def test_watched_limits_leave_a_loop_shared_and_its_iterations_free_of_reads():
    globals().update(TOLERANCE=2.0, LIMIT=500)
    function, c = compiled(escape_times, "native"), np.linspace(-2, 1, 3000)
    found, expected = np.zeros(3000), np.zeros(3000)
    function(c, found), escape_times(c, expected)
    np.testing.assert_array_equal(found, expected)
    source = c_source(function.program(c, found))
    innermost = source.partition("for (int64_t stop")[2].partition("goto")[0]
    assert "call->parallel_for" in source and "call->inputs" in source
    assert "fabs" in innermost and "call->inputs" not in innermost


def decay(p, x):
    total = p * 1.0
    while not STOP and x[0] < LIMIT:
        total = total + p * p
        x[0] += 1
    return total


def test_a_gradient_is_that_of_the_iterations_that_ran(backend):
    gradient, x = tostatic.value_and_grad(compiled(decay, backend)), np.zeros(9)
    globals().update(LIMIT=3)
    assert gradient(2.0, x) == (14, 13)
    globals().update(LIMIT=10**11)
    with once_running([3], setting(STOP=True)):  # The gradient counts in a copy of `x`.
        value, slope = gradient(2.0, x)
    steps = (value - 2) / 4
    assert steps < LIMIT and slope == 1 + 4 * steps


def test_an_exported_function_holds_the_flag_as_it_was(tmp_path):
    globals().update(LIMIT=3)
    files = export(decay, (2.0, np.zeros(9)), tmp_path / "decay")
    source = "".join(path.read_text() for path in files)
    assert "decay(" in source and "call->inputs[" not in source


def test_a_saved_function_holds_the_flag_as_it_was(tmp_path):
    globals().update(LIMIT=3)
    tostatic.save(decay, tmp_path / "decay.tsp", 2.0, np.zeros(9))
    globals().update(STOP=True)
    assert tostatic.load(tmp_path / "decay.tsp")(2.0, np.zeros(9)) == 14
