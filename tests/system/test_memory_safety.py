"""Native code stays inside its arrays, gives its memory back, and counts in 64 bits."""

import contextlib
import gc
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tostatic
from sanitizers import sanitizing_environment

TESTS = Path(__file__).parents[1]
EVERY = int(os.environ.get("SANITIZE_EVERY", "40"))  # 1 takes every case.

CORPUS = f"""
from corpus import CORE
from oracle import assert_gradients, assert_same
from program_check import check_seeds

for case in CORE[::{EVERY}]:
    assert_same(case.function, *case.calls, exact=case.exact, full_graph=case.graph)
    if case.grad:
        assert_gradients(case.function, *case.calls, argnums=case.grad, full_graph=case.graph)
check_seeds("programs", range(2))
check_seeds("chains", range(8))
"""
OVERRUN = """
import numpy as np
import tostatic
from program_check import loaded

peek = loaded('''
import numpy as np
from tostatic.transpiler.library.intrinsics import take_inside

def program(x, rows):
    return take_inside(np.cumsum(x), rows)
''')
tostatic.to_static(peek, full_graph=True, backend="native")(np.ones(9), np.array([9]))
"""


@pytest.fixture
def sanitized():
    """Runs a script in a process whose C is built with AddressSanitizer and UBSan."""
    if (sanitizing := sanitizing_environment()) is None:
        pytest.skip("needs gcc with libasan")
    path = os.pathsep.join(map(str, [TESTS, TESTS / "support", *sys.path]))
    environment = os.environ | sanitizing | {"PYTHONPATH": path}

    def run(script):
        script = f"import os; del os.environ['LD_PRELOAD']\n{script}"  # The compiler goes without.
        command = [sys.executable, "-c", script]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    return run


def test_cases_and_random_programs_run_clean_under_the_sanitizers(sanitized):
    finished = sanitized(CORPUS)
    assert finished.returncode == 0, finished.stderr[-4000:]


def test_the_sanitizers_see_one_element_past_a_pooled_array(sanitized):
    assert "AddressSanitizer: use-after-poison" in sanitized(OVERRUN).stderr


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def busy(x, rows, steps):
    kept = []
    for step in range(steps):
        x = np.cumsum(x[::-1]) / len(x)
        kept.append(x[x > step])
    if steps == 3:
        raise ValueError(f"{steps} steps, ending in {x[0]}")
    x[rows] = np.sort(x)[0]
    return x[1:], kept, x.sum()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_flat_over_many_calls_of_which_half_fail():
    compiled = tostatic.to_static(busy, full_graph=True, backend="native")
    x, inside, outside = np.ones(50), np.arange(9), np.arange(9) * 9
    calls = [(x, inside, 2), (x, outside, 2), (x, inside, 3), (x, inside, 0)]

    def returned(count):
        results = 0
        for args in calls * (count // len(calls)):
            with contextlib.suppress(IndexError, ValueError):
                results += len(compiled(*args)) // 3
        gc.collect()
        return results

    returned(4000)
    references, growths = sys.getrefcount(x), []
    for _ in range(4):
        before = resident_bytes()
        assert returned(25_000) == 12_500
        growths.append(resident_bytes() - before)
    # A leak of one small object a call adds 0.5 MB each time. The process may also grow just once.
    assert sorted(growths)[-2] < 2**18, growths
    assert sys.getrefcount(x) == references


def far_end(x, rows, k):
    x[-1] = 1
    x[k : k + 3] += 2
    x[rows] = 5
    np.add.at(x, rows, np.int8(1))
    table = x.reshape(-1, 1024)
    table[-2:, 7] = 9
    return x[k + 1], x[rows + 1], x[:: 2**30], table[-1, :9], x.size


def test_an_array_of_more_than_2_to_the_31_elements_is_indexed_correctly(backend):
    """The zeros that nothing touches take no memory."""
    rows, k = np.array([2**32 + 1, -3, 2**31, 2**32 + 1]), 2**32
    compiled = tostatic.to_static(far_end, full_graph=True, backend=backend)
    ours, numpys = np.zeros(2**32 + 4096, np.int8), np.zeros(2**32 + 4096, np.int8)
    np.testing.assert_equal(compiled(ours, rows, k), far_end(numpys, rows, k))
    for start in (0, 2**31 - 8, 2**32 - 8):
        np.testing.assert_equal(ours[start : start + 4104], numpys[start : start + 4104])


def test_a_loop_runs_over_more_than_2_to_the_31_elements():
    def scan(x):
        return x.max(), x.argmax()

    x = np.zeros(2**31 + 9, np.int8)
    x[-2] = 3
    assert tostatic.to_static(scan, full_graph=True, backend="native")(x) == (3, 2**31 + 7)


@pytest.mark.parametrize("shape", [(2**24, 2**24), (2**32, 2**32), (2**62, 3), (2**63 - 1, 2)])
def test_an_impossible_allocation_raises_and_the_next_call_works(shape, backend):
    def ones(log, n, m):
        log[0] = 1
        return np.ones((n, m))

    compiled, log = tostatic.to_static(ones, full_graph=True, backend=backend), np.zeros(1)
    with pytest.raises(MemoryError if shape[0] == 2**24 else (MemoryError, ValueError)):
        compiled(log, *shape)
    assert log[0] == 1
    assert compiled(log, 2, 3).sum() == 6
