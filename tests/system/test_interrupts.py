"""Ctrl-C ends long native work, and the function can be called again."""

import signal

import numpy as np
import pytest

import tostatic
from native_builds import native


def one_long_kernel(x, out):
    for i in range(len(x)):
        out[i] = np.exp(-((x - x[i]) ** 2)).sum()


def nested_scalar_loops(x, out):
    total = 0.0
    for i in range(len(x)):
        for j in range(len(x) // 20):
            total = np.sin(total) + x[j]
        out[i] = total


def shared_scalar_loops(x, out):
    for i in range(len(x)):
        total = 0.0
        for j in range(len(x) // 20):
            total = np.sin(total) + x[j]
        out[i] = total


def shared_long_kernels(x, out):
    for i in range(len(x)):
        if x[i] > 0:
            out[i] = np.sin(x[:, None] * x[i] + x).sum()


@pytest.mark.parametrize(
    "function", [one_long_kernel, nested_scalar_loops, shared_scalar_loops, shared_long_kernels]
)
def test_ctrl_c_ends_work_that_would_take_an_hour(function, monkeypatch):
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", "2")
    compiled, small, expected = native(function), np.zeros(60), np.zeros(60)
    x, out = np.ones(1_000_000), np.zeros(1_000_000)
    compiled(x[:60], small)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            compiled(x, out)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert np.count_nonzero(out) < 50_000 and compiled.stats.recordings == 1
    compiled(x[:60], small), function(x[:60], expected)
    np.testing.assert_allclose(small, expected)


def test_ctrl_c_ends_an_endless_loop_that_has_released_the_gil(python):
    script = """
        import os, signal, threading, numpy as np, tostatic

        @tostatic.to_static(backend="native", full_graph=True)
        def spin(x, limit):
            while x[0] != limit:
                x[0] += 1

        def interrupt():
            while x[0] < 1e6:
                pass
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        x = np.zeros(9)
        threading.Thread(target=interrupt).start()
        try:
            spin(x, -1.0)
        except KeyboardInterrupt:
            x[0] = 0
            spin(x, 5.0)
            print(x[0])
    """
    assert python(script).communicate(timeout=120)[0] == "5.0\n"


def test_ctrl_c_ends_endless_iterations_that_threads_share(python):
    script = """
        import os, signal, threading, numpy as np, tostatic

        @tostatic.to_static(backend="native", full_graph=True)
        def count(x, limits):
            for i in range(len(x)):
                while x[i] != limits[i]:
                    x[i] += 1

        def interrupt():
            while x[-1] < 1e6:
                pass
            os.kill(os.getpid(), signal.SIGINT)

        os.environ["TOSTATIC_NUM_THREADS"] = "2"
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x, limits = np.zeros(9), np.array([1e5] * 7 + [1e7, -1.0])
        threading.Thread(target=interrupt).start()
        try:
            count(x, limits)
        except KeyboardInterrupt:
            x[:] = 0
            count(x, np.full(9, 1e5))
            print(x.sum())
    """
    assert python(script).communicate(timeout=120)[0] == "900000.0\n"


class Closing:
    def __init__(self, seen):
        self.seen = seen

    def __enter__(self):
        return self

    def __exit__(self, cls, error, traceback):
        self.seen.append("closed" if cls is None else f"closed after {cls.__name__}")


def counts_until_interrupted(x, count, seen):
    done = 0
    try:
        with Closing(seen):
            for _ in range(count):
                for k in range(len(x)):
                    x[k] = np.sin(x[k]) + 1
                done += 1
    except KeyboardInterrupt:
        seen.append("interrupted")
    return done


@pytest.mark.parametrize("backend", ["reference", "native"])
@pytest.mark.parametrize("full_graph", [True, False])
def test_ctrl_c_runs_the_handlers_and_clean_ups_around_a_loop(backend, full_graph):
    compiled = tostatic.to_static(counts_until_interrupted, backend=backend, full_graph=full_graph)
    seen = []
    for _ in range(3):
        assert compiled(np.ones(9), 3000 if backend == "native" else 20, []) > 0
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        done = compiled(np.ones(9), 2**39, seen)
        assert signal.getsignal(signal.SIGVTALRM) is signal.default_int_handler
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert seen == ["closed after KeyboardInterrupt", "interrupted"] and 0 < done < 2**39
