"""Who owns the memory that native code allocates, and what happens when there is none."""

import gc
import weakref

import numpy as np
import pytest

from native_builds import native
from tostatic.runtime.cpu.build import c_source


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
    assert "call->parallel_for" in c_source(native(function).program(sizes, found))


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


def test_a_small_buffer_is_not_reused_while_a_list_or_python_holds_it():
    def keep_some(x, log):
        kept = []
        for step in range(300):
            x = np.cumsum(x) % 7
            part = np.cumsum(x[: step * 13 % len(x)])
            if step % 3 == 0:
                kept.append(part)
            if step % 5 == 0:
                log.append(x[1:])
        return kept

    compiled = native(keep_some)
    for n in 3, 40, 2100:  # The last has arrays on both sides of the limit of the quick lists.
        found, expected = [], []
        found += compiled(np.arange(n), found)
        expected += keep_some(np.arange(n), expected)
        np.testing.assert_equal(found, expected)
