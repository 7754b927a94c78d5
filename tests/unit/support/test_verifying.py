"""In tests, a pass or a transform that breaks a program is caught at once, and named."""

import numpy as np
import pytest

import tostatic
from tostatic.transpiler.autodiff.prepare import normalize
from tostatic.transpiler.passes import PASSES
from verifying import BrokenProgram


def wave(x):
    return np.sin(np.cos(x)).sum()


def scramble(program):
    program.body.nodes.reverse()


def test_each_step_of_optimize_verifies_the_program():
    for step in PASSES[:2]:
        program = tostatic.to_static(wave).program(np.ones(9))
        scramble(program)
        with pytest.raises(BrokenProgram, match=r"after (recording|merge_traps|predicate_masks)"):
            step(program)


def test_a_transform_that_breaks_its_region_is_named(monkeypatch):
    monkeypatch.setattr(normalize, "predicate_masks", scramble)
    with pytest.raises(BrokenProgram, match="after prepare"):
        tostatic.grad(wave)(np.ones(9))
