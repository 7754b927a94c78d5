"""Guards are data: they print, compare, pickle, and compile to a function."""

import pickle
from types import SimpleNamespace

import numpy as np

from tostatic.runtime.boundary import MISS
from tostatic.transpiler.calltime.guards.code import Guard
from tostatic.transpiler.calltime.guards.guard_set import GuardSet
from tostatic.transpiler.calltime.guards.predicates import Between, Equals, HasType
from tostatic.transpiler.calltime.guards.sources import ARGS, DictEntry, InstanceAttribute, Item
from tostatic.transpiler.record import record

STEP = InstanceAttribute(Item(ARGS, 0), "dt")
MODE = "fast"


def advance(model, x):
    return x * model.dt if MODE == "fast" else x


def on_step():
    guards = GuardSet(inputs=[STEP])
    guards.read(STEP)
    guards.require(STEP, HasType(int))
    guards.require(STEP, Between(0, 9))
    return guards


def test_a_recording_has_its_guards_as_values():
    steps = record(advance, (SimpleNamespace(dt=0.5), np.ones(9)), {}).guards.steps
    assert Guard(STEP, HasType(float)) in steps
    assert {"type(args[0].dt) is float", "MODE == 'fast'"} <= {str(step) for step in steps}


def test_the_entry_passes_the_inputs_on_or_misses():
    entry = pickle.loads(pickle.dumps(on_step())).compile(lambda step: step + 1)
    found = [entry((SimpleNamespace(dt=dt),), {}) for dt in (3, 3.0, 10)]
    assert found == [4, MISS, MISS]
    assert entry((SimpleNamespace(),), {}) is entry((), {}) is MISS


def test_a_miss_is_explained_by_its_source():
    assert on_step().first_failure((SimpleNamespace(dt=3),), {}) is None
    assert on_step().first_failure((SimpleNamespace(dt="3"),), {}) == STEP


def test_a_key_of_the_users_never_becomes_code():
    key = "'), print('hello'), ('\n"
    guards = GuardSet()
    guards.require(DictEntry(Item(ARGS, 0), key), Equals(key))
    entry = guards.compile(lambda: "ran")
    assert [entry(({key: value},), {}) for value in (key, "")] == ["ran", MISS]
