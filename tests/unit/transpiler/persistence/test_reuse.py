"""Within one process, other closures of the same code take its recording."""

import dataclasses
import functools
import logging

import cloudpickle
import numpy as np
import pytest

import tostatic
from tostatic.runtime import cache
from tostatic.transpiler.persistence import reading, store, writing
from tostatic.transpiler.persistence.later import Later, Need

pytestmark = pytest.mark.stored


@pytest.fixture
def recorded(caplog, monkeypatch):
    """Gives the number of recordings so far. There is no disk."""
    monkeypatch.setattr(store, "_in_memory", {})
    monkeypatch.setattr(store, "_on_disk", lambda key: [])
    caplog.set_level(logging.INFO, "tostatic")
    return lambda: sum(each.startswith("recorded") for each in caplog.messages)


def weighted(k, x):
    return (k * x * x).sum()


def closure(k):
    return lambda x: weighted(k, x)


class Model:
    def __init__(self, k):
        self.k = k

    def __call__(self, x):
        return weighted(self.k, x)


MAKERS = {
    "closure": closure,
    "default": lambda k: lambda x, k=k: weighted(k, x),
    "partial": lambda k: functools.partial(weighted, k),
    "method": lambda k: Model(k).__call__,
    "object": Model,
}


@pytest.mark.parametrize("kind", MAKERS)
def test_fresh_callables_have_their_own_values_and_one_recording(recorded, kind):
    x, weights = np.arange(3.0), [1.0, 2.5, -1.0]
    compiled = [tostatic.to_static(MAKERS[kind](k), backend="reference") for k in weights]
    assert [f(x) for f in compiled * 2] == [5 * k for k in weights * 2]
    assert [f.stats.recordings for f in compiled] == [1, 1, 1]
    assert [tostatic.grad(f)(x).tolist() for f in compiled] == [[0, 2 * k, 4 * k] for k in weights]
    assert recorded() == 2


def test_fresh_closures_write_to_their_own_cells(recorded, backend):
    def counter():
        count = 0

        def add(n):
            nonlocal count
            count += n
            return count

        return tostatic.to_static(add, backend=backend, full_graph=True)

    a, b = counter(), counter()
    assert [a(1), b(10), a(1), b(10)] == [1, 10, 2, 20]
    assert recorded() == 1


def test_a_stored_version_for_separate_arrays_does_not_serve_overlapping_ones(recorded, backend):
    def shift(a, b):
        a[:] = b

    tostatic.to_static(shift, backend=backend, full_graph=True)(np.zeros(4), np.ones(4))
    x = np.arange(5.0)
    tostatic.to_static(shift, backend=backend, full_graph=True)(x[1:], x[:-1])
    assert (x.tolist(), recorded()) == ([0, 0, 1, 2, 3], 2)


def test_one_compiled_function_takes_a_version_again_for_a_new_class(recorded):
    """As when a notebook's cell that defines the class is run again."""
    f = tostatic.to_static(lambda made: type(made)().size, backend="reference", full_graph=True)
    for _ in range(3):

        @dataclasses.dataclass
        class Made:
            size: int = 4

        assert f(Made()) == 4
    assert recorded() == 1
    sent = cloudpickle.dumps(Made)
    cloudpickle.cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID.clear()  # As in a worker.
    assert f(cloudpickle.loads(sent)()) == 4


def test_fresh_custom_rules_have_one_recording(recorded):
    def gradient(k):
        same = tostatic.custom_vjp(lambda x: x)
        same.defvjp(lambda x: (same(x), None), lambda _, cotangent: (k * cotangent,))
        return tostatic.grad(tostatic.to_static(lambda x: same(x), backend="reference"))(1.0)

    assert (gradient(2.0), gradient(3.0), recorded()) == (2, 3, 1)


def test_a_later_part_can_be_loaded_after_an_interrupt(monkeypatch):
    parts = [Later([need.name, weighted], need) for need in Need]
    loaded = reading.load(writing.dump(parts, [], [weighted], None), [weighted], None)
    assert loaded[0].get() == ["SOMETIMES", weighted]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(reading._Unpickler, "reader", property(interrupt), raising=False)
        loaded[2].get()
    assert loaded[2].get() == ["RARELY", weighted]


def interrupt(_):
    raise KeyboardInterrupt


def test_a_key_holds_a_bounded_number_of_versions(monkeypatch, tmp_path):
    monkeypatch.setenv("TOSTATIC_CACHE_DIR", str(tmp_path))
    key = store.key_for("bounded")
    for number in range(store.MAX_VERSIONS + 3):
        store.add(key, bytes([number]))
    monkeypatch.setattr(store, "_in_memory", {})
    assert [each[0] for each in store.versions(key)] == [*range(3, store.MAX_VERSIONS + 3)]
    cache.clear()
    assert not [*store.versions(key)]
