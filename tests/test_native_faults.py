"""The compiler, the cache, threads, fork and signals: each gives the result or a clear error."""

import concurrent.futures
import gc
import os
import signal
import subprocess
import sys
import textwrap
import threading
import weakref

import numpy as np
import pytest

from tostatic import to_static
from tostatic.runtime.boundary import Stats
from tostatic.runtime.native import CompilerError, Native, NoCompiler, c_source, cache
from tostatic.runtime.native.compiler import Build, Unit, find_compiler

ANSWER = "int answer(void) { return 42; }"


def energy(x):
    return np.exp(x).sum(), np.sin(x) * 2


def native(function):
    return to_static(function, full_graph=True, backend="native")


def answer(source=ANSWER):
    with Build(Unit(source)) as build:
        return build.library().answer()


@pytest.fixture
def cold(tmp_path, monkeypatch):
    """An empty cache, with all that a shell would trip over in its path."""
    monkeypatch.setenv("TOSTATIC_CACHE_DIR", str(tmp_path / 'it\'s a "cache" $(x)'))
    return cache.folder()


@pytest.fixture
def python(tmp_path):
    """Starts a script in a process of its own."""
    started = []

    def start(text, **options):
        path = tmp_path / f"script{len(started)}.py"
        path.write_text(textwrap.dedent(text))
        command = [sys.executable, str(path)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()


def fake_compiler(tmp_path, monkeypatch, script):
    path = tmp_path / "fake cc"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o700)
    monkeypatch.setenv("CC", f"'{path}'")


BUILD = f"""
    from tostatic.runtime.native.compiler import Build, Unit
    with Build(Unit({ANSWER!r})) as build:
        print(build.library().answer())
"""


def test_a_missing_compiler_is_named(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(NoCompiler, match="no-such-compiler"):
        Native(native(energy).program(np.ones(9)), Stats())


def test_a_failing_compiler_is_quoted_and_the_next_build_works(cold, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        fake_compiler(tmp_path, patch, "echo out of cheese; exit 3")
        with pytest.raises(CompilerError, match="status 3:\nout of cheese"):
            answer()
    assert answer() == 42


def test_a_compiler_without_the_tuning_flags_is_used_without_them(cold, tmp_path, monkeypatch):
    real = " ".join(find_compiler())
    fake_compiler(tmp_path, monkeypatch, f'case "$*" in *openmp*) exit 1;; esac; exec {real} "$@"')
    x = np.linspace(0, 1, 100)
    np.testing.assert_allclose(native(energy)(x)[1], energy(x)[1])


def test_a_second_build_runs_no_compiler(cold, monkeypatch):
    assert answer() == 42
    monkeypatch.setattr(subprocess, "Popen", None)
    assert answer() == 42
    assert cold.stat().st_mode & 0o777 == 0o700


def test_a_truncated_library_is_built_again(cold, python):
    assert python(BUILD).communicate()[0] == "42\n"
    (library,) = cold.glob("*.so")
    library.write_bytes(library.read_bytes()[:3000])
    assert answer() == 42 and library.stat().st_size > 3000


def test_stored_code_is_used_by_the_next_process_unless_it_is_damaged(cold, python):
    script = """
        import numpy as np, tostatic
        from tostatic.transpiler.rewrite import code

        print(tostatic.to_static(lambda x: np.var(x), backend="reference")(np.arange(3.0) * 3))
        print(len(code._cache) > 1)
    """
    assert python(script).communicate(timeout=120)[0] == "6.0\nTrue\n"
    assert python(script).communicate(timeout=120)[0] == "6.0\nFalse\n"
    for path in cold.glob("*.code"):
        path.write_bytes(path.read_bytes()[:-9])
    assert python(script).communicate(timeout=120)[0] == "6.0\nTrue\n"


def test_a_cache_that_cannot_be_made_is_done_without(cold):
    cold.parent.write_text("a file is in the way")
    assert answer() == 42


def test_a_full_cache_is_done_without(cold, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert answer() == 42 and not list(cold.iterdir())


def test_a_cache_that_others_can_write_is_not_trusted(cold):
    key = cache.store("key", b"code").stem
    cold.chmod(0o777)
    assert cache.find(key) is None


def test_the_cache_drops_what_was_used_longest_ago(cold, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 250)
    for age, key in enumerate("ab"):
        os.utime(cache.store(key, bytes(100)), (age, age))
    cache.find("a")
    cache.store("c", bytes(100))
    assert [key for key in "abc" if cache.find(key)] == ["a", "c"]


def test_eight_processes_share_a_cold_cache(cold, python):
    processes = [python(BUILD) for _ in range(8)]
    assert [process.communicate()[0] for process in processes] == ["42\n"] * 8


def test_a_process_killed_while_compiling_leaves_a_cache_that_works(
    cold, python, tmp_path, monkeypatch
):
    real, flag = " ".join(find_compiler()), tmp_path / "killed"
    script = f"[ -e '{flag}' ] && exec {real} \"$@\"; touch '{flag}'; kill -9 $PPID"
    fake_compiler(tmp_path, monkeypatch, script)
    assert python(BUILD, env={**os.environ, "TMPDIR": str(tmp_path)}).wait() == -signal.SIGKILL
    assert answer() == 42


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


def test_ctrl_c_ends_endless_passes_that_threads_share(python):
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


def test_an_impossible_allocation_is_a_memory_error():
    square = native(lambda n: np.ones((n, n)))
    for n in 2**24, 2**29:
        with pytest.raises(MemoryError):
            square(n)
    assert square(7).sum() == 49


def test_a_result_owns_its_memory_and_a_view_keeps_its_base():
    whole, part, given = native(lambda x: (x * 2, (x + 1)[2:], x[1:]))(x := np.arange(9.0))
    assert whole.base is None and whole.flags.owndata and given.base is x
    native(lambda x: x * 7 + np.cumsum(x))(x)
    whole.resize(12, refcheck=False)
    assert whole.tolist() == [*(x * 2), 0, 0, 0] and part.tolist() == [*(x + 1)[2:]]


def test_a_call_that_fails_keeps_no_reference():
    pick, x = native(lambda x, k: (x * 2)[k]), np.ones(9)
    pick(np.ones(9), 0)
    alive = weakref.ref(x)
    with pytest.raises(IndexError):
        pick(x, 20)
    del x
    gc.collect()  # The traceback held it.
    assert alive() is None


def test_memory_stays_flat_over_many_calls_failing_ones_included(python):
    script = """
        import resource, numpy as np, tostatic

        @tostatic.to_static(backend="native", full_graph=True)
        def work(x, k):
            rows = [x * step for step in range(k)]
            return np.sort(rows[2])[1:], rows

        def peak_after(calls):
            for call in range(calls):
                try:
                    work(np.ones(4000), 2 + call % 2)
                except IndexError:
                    pass
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

        print(peak_after(1000), peak_after(5000))
    """
    early, late = map(int, python(script).communicate(timeout=120)[0].split())
    assert late < 1.1 * early


def test_large_zeros_are_zero_whether_their_memory_is_new_or_reused():
    def stamp(n, at):
        out = np.zeros(n)
        out[at] = 1
        return out

    compiled = native(stamp)
    assert [compiled(1 << 20, at).sum() for at in range(5, 9)] == [1] * 4


def test_no_name_or_string_of_the_users_reaches_the_c():
    def bobby_tables(dropped):
        assert dropped[0] > 0, '*/ "quoted" \\'
        return dropped + 1

    source = c_source(native(bobby_tables).program(np.ones(9)))
    assert not any(word in source for word in ("bobby", "dropped", "quoted", __name__))
