"""An artifact is plain data: it runs, fails and pickles with nothing left of its program."""

import gc
import pickle
import traceback
import weakref

import numpy as np
import pytest

from tostatic import to_static
from tostatic.program.alias import AliasAnalysis
from tostatic.program.builder import Builder
from tostatic.program.ir import Node
from tostatic.program.program import Program
from tostatic.program.values import Value
from tostatic.runtime.boundary import MISS, Deoptimize, Stats
from tostatic.runtime.cpu.build import load
from tostatic.runtime.cpu.emit.program import emit_c
from tostatic.runtime.loops import schedule


def pick(x, k):
    x[0] += 1.0
    return x[k] * np.sort(x)


def power(x):
    return 2 ** int(x[1])


def power_after_a_write(x):
    x[0] = 7.0
    return 2 ** int(x[1])


def artifact_of(function, *args):
    """The artifact, once its program is known to have been collected."""
    program = to_static(function).program(*args)
    loops = schedule(program)
    values = [*program.inputs, *(value for node in program.walk() for value in node.results)]
    parts = [*map(weakref.ref, [program, loops, loops.graph.alias, *program.walk(), *values])]
    artifact = emit_c(loops)
    del program, loops, values
    gc.collect()
    assert not [part() for part in parts if part() is not None]
    return artifact


@pytest.fixture(params=["as emitted", "unpickled"])
def loaded(request, monkeypatch):
    def loaded(function, *args):
        artifact = artifact_of(function, *args)
        for cls in (Program, Node, Value, AliasAnalysis, Builder):
            monkeypatch.setattr(cls, "__init__", lambda *_: pytest.fail("the IR is built again"))
        if request.param == "unpickled":
            artifact = pickle.loads(pickle.dumps(artifact))
        return load(artifact, Stats())[0]

    return loaded


def test_it_computes_writes_and_calls_the_host(loaded):
    run = loaded(pick, np.ones(99), 1)
    gc.collect()
    x, expected = np.cos(np.arange(50)), np.cos(np.arange(50))
    np.testing.assert_array_equal(run(x, 2), pick(expected, 2))
    np.testing.assert_array_equal(x, expected)
    assert run(np.ones(50, np.float32), 2) is MISS


def test_it_raises_from_the_user_s_line_after_the_earlier_writes(loaded):
    x = np.ones(50)
    with pytest.raises(IndexError, match="index 55 is out of bounds") as caught:
        loaded(pick, np.ones(99), 1)(x, 55)
    assert traceback.extract_tb(caught.tb)[-1].line == "return x[k] * np.sort(x)"
    assert x[0] == 2


def test_a_failed_speculation_deoptimises_before_any_effect(loaded):
    with pytest.raises(Deoptimize):
        loaded(power, np.ones(2))(-np.ones(2))


def test_a_failed_speculation_is_an_error_after_an_effect(loaded):
    x = -np.ones(2)
    with pytest.raises(ValueError):
        loaded(power_after_a_write, np.ones(2))(x)
    assert x[0] == 7
