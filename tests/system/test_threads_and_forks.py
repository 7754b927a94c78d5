"""Native code is built and called correctly by several threads, and across `fork`."""

import concurrent.futures
import threading

import numpy as np
import pytest

from native_builds import ANSWER, energy, native, recording_compiler


def test_eight_threads_make_the_first_call_at_once(cold):
    x, compiled, gate = np.linspace(0, 1, 200_000), native(energy), threading.Barrier(8)

    def call(_):
        gate.wait()
        return [compiled(x)[0] for _ in range(10)]

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        (total,) = {total for totals in pool.map(call, range(8)) for total in totals}
    assert total == pytest.approx(energy(x)[0])


def test_results_do_not_depend_on_the_number_of_threads(monkeypatch):
    x, seen = np.random.default_rng(0).normal(size=1_000_003), set()
    for threads in "1", "2", "7":
        monkeypatch.setenv("TOSTATIC_NUM_THREADS", threads)
        seen.add(tuple(result.tobytes() for result in native(energy)(x)))
    assert len(seen) == 1


def test_a_fork_after_a_threaded_run_does_not_hang(python):
    script = """
        import os, numpy as np, tostatic
        os.environ["TOSTATIC_NUM_THREADS"] = "4"
        total = tostatic.to_static(lambda x: (x * x).sum(), backend="native")
        x = np.ones(2_000_000)
        total(x)
        if child := os.fork():
            os.waitpid(child, 0)
        print(total(x))
    """
    assert python(script).communicate(timeout=120)[0] == "2000000.0\n" * 2


FORK = """
    import os, signal, sys, threading, numpy as np, tostatic

    f = tostatic.to_static(lambda x: (np.roll(x, 1) + 1).sum(), backend="native")
    f._fallback.uses_cache = False  # An earlier run of this script has stored its program.
    reached, forked = threading.Event(), threading.Event()

    def pause(frame, event, _):
        if event == "call" and frame.f_code.co_qualname == QUALNAME:
            sys.setprofile(None)
            reached.set()
            forked.wait(0.2)  # The fork may be waiting for this thread.

    def first_call():
        sys.setprofile(pause)
        print(f(np.ones(50)))

    limit, thread = sys.getrecursionlimit(), threading.Thread(target=first_call)
    thread.start()
    assert reached.wait(100)
    if not (child := os.fork()):
        signal.alarm(100)
        sys.exit(f(np.ones(50)) != 100 or sys.getrecursionlimit() != limit or None)
    forked.set()
    thread.join()
    print(os.waitpid(child, 0)[1])
"""


@pytest.mark.parametrize(
    "qualname", ["find_definition", "polyfill", "record", "Kernel.expressions", "Build.library"]
)
def test_a_child_forked_during_another_thread_s_first_call_makes_its_own(qualname, python):
    script = FORK.replace("QUALNAME", repr(qualname))
    assert python(script).communicate(timeout=120)[0] == "100.0\n0\n"


def test_a_child_that_exits_leaves_its_parent_s_build_alone(cold, python, tmp_path, monkeypatch):
    gate = tmp_path / "gate"
    log = recording_compiler(tmp_path, monkeypatch, f"until [ -e '{gate}' ]; do sleep 0.01; done")
    script = f"""
        import os, sys
        from tostatic.runtime.cpu.compiler import Build, Unit

        build = Build(Unit({ANSWER!r}))
        build.start()
        if not (child := os.fork()):
            sys.exit()
        os.waitpid(child, 0)
        open({str(gate)!r}, "w").close()
        with build:
            print(build.library().answer())
    """
    assert python(script).communicate(timeout=120)[0] == "42\n"
    assert log.read_text().count("\n") == 1


def test_threads_free_and_reuse_each_other_s_results():
    """Where Python has no GIL, only the support library's own lock keeps these apart."""
    double, latest = native(lambda x: x * 2), [None]

    def work(k):
        x, wrong = np.full(50, float(k)), 0
        for _ in range(3000):
            latest[0] = result = double(x)
            wrong += result[0] != 2 * k or result[-1] != 2 * k
        return wrong

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [0] * 4
