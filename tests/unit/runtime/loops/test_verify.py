"""The verifier of the loop tree finds what a faulty transform would leave."""

from dataclasses import replace

import numpy as np
import pytest

from tostatic import to_static
from tostatic.runtime.loops import schedule
from tostatic.runtime.loops.ir import Kernel
from tostatic.runtime.loops.schedules import tree
from tostatic.runtime.loops.verify import InvalidLoops, verify


def shift_and_scale(u):
    u[1:] += u[:-1]
    return u * u.max()


def without_its_loop(loops):
    loops.body.sweeps = ()
    kernel = loops.kernels()[0]
    loops.body.steps[loops.body.steps.index(kernel)] = replace(kernel, loop_vars=())


def in_reverse(loops):
    loops.body.steps.reverse()


def without_the_temporary(loops):
    loops.body.sweeps = ()
    first, second, *_ = loops.kernels()
    write = replace(second.writes[0], value=first.writes[0].value)
    loops.body.steps[loops.body.steps.index(second)] = Kernel(second.loop_vars, (write,), second.at)


def without_a_stage(loops):
    (sweep,) = loops.body.sweeps
    del sweep.stages[loops.kernels()[0]]


def rescheduled(change):
    def spoil(loops):
        kernel = loops.kernels()[0]
        found = loops.schedules[kernel]
        loops.schedules[kernel] = replace(found, body=change(*found.body))

    return spoil


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (without_its_loop, "a loop variable that it lacks"),
        (in_reverse, "before its definition"),
        (without_the_temporary, "what another point stores"),
        (without_a_stage, "a rolling array is used whole"),
        (rescheduled(lambda loop: loop.body), "outside one of its loops"),
        (rescheduled(lambda loop: (tree.For(loop.loop, (loop,)),)), "inside itself"),
        (rescheduled(lambda loop: (tree.For(loop.loop, ()),)), "leaves out"),
    ],
)
def test_a_spoilt_tree_is_refused(spoil, problem):
    loops = schedule(to_static(shift_and_scale).program(np.ones(99)))
    verify(loops)
    spoil(loops)
    with pytest.raises(InvalidLoops, match=problem):
        verify(loops)
