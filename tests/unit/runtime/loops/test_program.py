"""The text form of a loop program shows what the scheduler has decided."""

from textwrap import dedent

import numpy as np

from tostatic import to_static
from tostatic.runtime.loops import schedule


def body_text(function, *args):
    """The text from the last guard on."""
    text = schedule(to_static(function).program(*args)).outline()
    return text.rpartition("guard")[2].partition("\n")[2]


def test_an_overlapping_update_goes_through_a_temporary():
    def smooth(u):
        u[1:] += u[:-1]

    expected = """\
        stage from 0, writes rolling %3[0], reads %0[0..1]
          for i0 < %1 - 1
            %3[i0] = add(%0[i0 + 1], %0[i0])
        stage from 1, writes %0[0], reads rolling %3[-1]
          for i0 < %1 - 1
            %0[i0 + 1] = %3[i0]
        drain"""
    assert body_text(smooth, np.ones(99)) == dedent(expected)


def test_a_shared_expression_is_named_and_reductions_show_their_loops():
    def spread(a):
        rows = a.sum(axis=1)
        return (rows * rows).sum()

    text = schedule(to_static(spread).program(np.ones((99, 99)))).outline()
    assert "  e0 = (reduce add for i1 < %2: %0[i0, i1] from 0.0)\n" in text
    assert "= reduce add multiply(e0, e0), 0.0\n" in text


def test_only_the_outermost_independent_loop_is_parallel():
    def clip(a):
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                for _ in range(int(a[i, j])):
                    a[i, j] /= 2

    lines = body_text(clip, np.ones((99, 99))).splitlines()
    loops = [line for line in lines if "loop" in line]
    assert [line.startswith("parallel loop") for line in loops] == [True, False, False]
    assert sum("parallel" in line for line in loops) == 1


def test_the_whole_text_shows_the_schedule_of_each_kernel():
    def total(a):
        return (a * a).sum()

    expected = """\
        with %0[%1]
        compensated
          strips of 1024 in i0
            in lanes over i0
              multiply(%0[i0], %0[i0])
            count terms over i0
        %2 = add from 0.0
        yield %2"""
    assert str(schedule(to_static(total).program(np.ones(99)))) == dedent(expected)
