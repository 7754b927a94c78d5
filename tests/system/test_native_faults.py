"""The compiler, the cache, threads, fork and signals: each gives the result or a clear error."""

import concurrent.futures
import gc
import os
import shlex
import signal
import subprocess
import sys
import textwrap
import threading
import weakref

import numpy as np
import pytest

from tostatic import FallbackWarning, to_static
from tostatic.runtime import cache
from tostatic.runtime.boundary import Stats
from tostatic.runtime.cpu import CompilerError, Native, NoCompiler, c_source, compiler
from tostatic.runtime.cpu.compiler import Build, Unit, find_compiler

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
    from tostatic.runtime.cpu.compiler import Build, Unit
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


def recording_compiler(tmp_path, monkeypatch, script):
    """A working compiler that first runs `script`. Gives the file that lists its command lines."""
    real, log = shlex.join(find_compiler()), tmp_path / "log"
    fake_compiler(tmp_path, monkeypatch, f'echo "$*" >> \'{log}\'\n{script}\nexec {real} "$@"')
    return log


TUNED = """
#ifdef TUNED
int answer(void) { return 42; }
#else
int answer(void) { return 0; }
#endif
"""


@pytest.fixture
def tuned(cold, monkeypatch):
    """`answer(TUNED)` tells whether the best flags were used."""
    tunings = compiler._Tuning(("-DTUNED",)), compiler._Tuning()
    monkeypatch.setattr(compiler, "_tunings", lambda: tunings)


@pytest.mark.parametrize("crash", ["kill -KILL $$", "echo internal compiler error; exit 1", "exit"])
def test_one_crash_of_the_compiler_costs_no_speed(crash, tuned, tmp_path, monkeypatch):
    flag = tmp_path / "crashed"
    recording_compiler(tmp_path, monkeypatch, f"[ -e '{flag}' ] || {{ touch '{flag}'; {crash}; }}")
    assert answer(TUNED) == 42 and flag.exists()


def test_a_slower_build_serves_only_while_the_compiler_crashes(tuned, tmp_path, monkeypatch):
    cured = tmp_path / "cured"
    script = f"case \"$*\" in *-DTUNED*) [ -e '{cured}' ] || exit 1;; esac"
    log = recording_compiler(tmp_path, monkeypatch, script)
    assert answer(TUNED) == answer(TUNED) == 0
    assert sum("-DTUNED" not in line for line in log.read_text().splitlines()) == 1
    cured.touch()
    assert answer(TUNED) == 42


def test_flags_that_a_compiler_lacks_are_tried_once(tuned, tmp_path, monkeypatch):
    script = 'case "$*" in *-DTUNED*) echo "cc: error: unknown argument: x"; exit 1;; esac'
    log = recording_compiler(tmp_path, monkeypatch, script)
    assert (answer(TUNED), answer(TUNED), answer()) == (0, 0, 42)
    assert ["-DTUNED" in line for line in log.read_text().splitlines()] == [True, False, False]


def only_on_the_path(tmp_path, monkeypatch, **scripts):
    for name, script in scripts.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o700)
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.mark.parametrize("gcc", ["#!/bin/sh\nexit 1", "#!/bin/sh\nexit 0", "no program"])
def test_a_broken_gcc_gives_way_to_the_next_compiler(gcc, cold, tmp_path, monkeypatch):
    path, real = shlex.quote(os.environ["PATH"]), shlex.join(find_compiler())
    clang = f'#!/bin/sh\nPATH={path} exec {real} "$@"'
    only_on_the_path(tmp_path, monkeypatch, gcc=gcc, clang=clang)
    assert answer() == 42
    monkeypatch.setattr(subprocess, "Popen", None)
    assert answer() == 42


def test_a_broken_gcc_gives_way_to_zig(cold, tmp_path, monkeypatch):
    """A package of that name stands in for zig, whose first build takes very long."""
    path, real = os.environ["PATH"], find_compiler()
    if "ziglang" not in real:
        arguments = f"[*{real!r}, *sys.argv[2:]], {{'PATH': {path!r}}}"
        (tmp_path / "ziglang.py").write_text(f"import os, sys\nos.execve({real[0]!r}, {arguments})")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    only_on_the_path(tmp_path, monkeypatch, gcc="#!/bin/sh\nexit 1")
    assert to_static(lambda x: x[0] + 1)(np.ones(9)) == 2 and list(cold.glob("*.so"))


def test_if_no_compiler_works_auto_warns_and_native_raises(cold, tmp_path, monkeypatch):
    fake_compiler(tmp_path, monkeypatch, "echo out of cheese; exit 3")
    with pytest.warns(FallbackWarning, match="out of cheese"):
        assert to_static(energy)(np.zeros(9))[0] == 9
    with pytest.raises(CompilerError, match="out of cheese"):
        native(energy)(np.zeros(9))


def test_the_cache_works_without_getuid(cold, monkeypatch):
    monkeypatch.delattr(os, "getuid")
    assert answer() == 42 and cache.folder() == cold and list(cold.glob("*.so"))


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


FORK = """
    import os, signal, sys, threading, numpy as np, tostatic

    f = tostatic.to_static(lambda x: (np.roll(x, 1) + 1).sum(), backend="native")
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
    "qualname", ["find_definition", "record", "Kernel.expressions", "Build.library"]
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


@pytest.mark.parametrize("hidden", ["umath._extobj_contextvar", "_multiarray_umath._ARRAY_API"])
def test_numpy_may_drop_a_private_name(hidden, python):
    script = f"""
        import warnings, numpy as np, numpy.fft, numpy.random
        del np._core.{hidden}
        import tostatic

        inverse = tostatic.to_static(lambda x: 1 / x)
        with warnings.catch_warnings(record=True) as caught:
            print(inverse(np.zeros(1)), inverse.stats.fallbacks, len(caught))
            try:
                with np.errstate(divide="raise"):
                    inverse(np.zeros(1))
            except FloatingPointError:
                print("raised")
    """
    warnings = int("API" in hidden)
    assert python(script).communicate(timeout=120)[0] == f"[inf] 0 {warnings}\nraised\n"


def test_an_unknown_binary_interface_of_numpy_is_not_used(monkeypatch):
    monkeypatch.setattr("tostatic.runtime.cpu.support._NUMPY_ABI", 0)
    with pytest.warns(FallbackWarning, match="C interface of NumPy"):
        assert to_static(energy)(np.zeros(9))[0] == 9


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


def test_an_impossible_allocation_is_a_memory_error():
    square = native(lambda n: np.ones((n, n)))
    for n in 2**24, 2**29:
        with pytest.raises(MemoryError):
            square(n)
    assert square(7).sum() == 49


def with_a_check(sizes, out):
    for i in range(len(sizes)):
        out[i] = np.cumsum(np.ones(sizes[i]))[-1]


def with_no_check(sizes, out):
    for i in range(len(sizes)):
        out[i] += np.cumsum(np.arange(sizes[i])).sum()


@pytest.mark.parametrize("function", [with_a_check, with_no_check])
def test_a_memory_error_in_a_shared_loop_leaves_the_writes_before_it(function, monkeypatch):
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", "2")
    sizes, found, expected = np.full(4000, 500), np.ones(4000), np.ones(4000)
    sizes[1900] = 2**45
    for run, out in (function, expected), (native(function), found):
        with pytest.raises(MemoryError):
            run(sizes, out)
    np.testing.assert_array_equal(found, expected)
    assert "call->repeat" in c_source(native(function).program(sizes, found))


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
