"""A warm call runs no Python, and still notices all that the Python dispatcher would."""

import gc
import inspect
import sys
import weakref

import numpy as np
import pytest

from tostatic import FallbackWarning, to_static

SCALE = 2.0
native = to_static(backend="native", full_graph=True)


def frames_of(function, *args, **kwargs):
    """The names of the Python functions that the third call runs."""
    names = []
    function(*args, **kwargs), function(*args, **kwargs)
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        function(*args, **kwargs)
    finally:
        sys.setprofile(None)
    return names


def scaled(x, shift=1.0):
    return np.sum(x * SCALE) + shift, [x]


class Model:
    def __init__(self):
        self.weight = 3.0

    @native
    def apply(self, x):
        return x * self.weight


def test_no_frame_is_on_the_way():
    compiled, x = native(scaled), np.ones(3)
    assert frames_of(compiled, x) == frames_of(compiled, x, shift=2.0) == []
    assert frames_of(compiled, x) == frames_of(Model().apply, x) == []


def test_each_change_is_noticed(monkeypatch):
    compiled, x = native(scaled), np.full(3, 1e308)
    assert [compiled(x[:0])[0] for _ in range(3)] == [1.0] * 3
    monkeypatch.setattr(scaled, "__defaults__", (5.0,))
    assert [compiled(x[:0])[0] for _ in range(3)] == [5.0] * 3
    assert [compiled(x)[0] for _ in range(3)] == [np.inf] * 3
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        compiled(x)
    monkeypatch.setitem(globals(), "SCALE", 0.0)
    assert compiled(x)[0] == 5.0


def test_a_failed_speculation_starts_again_in_python():
    compiled = to_static(lambda n: n * n * n, backend="native")
    with pytest.warns(FallbackWarning, match="64 bits"):
        assert [compiled(n) for n in (2, 2, 2, 2**30, 2)] == [8, 8, 8, 2**90, 8]


def test_a_warm_function_is_freed_with_no_collection():
    compiled = native(lambda x: x + 1.0)
    assert [compiled(1.0) for _ in range(3)] == [2.0] * 3
    gc.collect()
    gone = weakref.ref(compiled)
    del compiled
    assert gone() is None


def test_it_can_be_inspected():
    compiled, method = native(scaled), Model().apply
    compiled(np.ones(3))
    assert inspect.signature(compiled) == inspect.signature(scaled)
    assert [*inspect.signature(method).parameters] == ["x"]
    assert {inspect.getfullargspec(each).varargs for each in (compiled, method)} == {"args"}
    assert type(method).__call__(method, 2.0) == method.__call__(2.0) == 6.0


def test_a_single_result_has_its_type():
    functions = [lambda x: x[0] + 1, lambda x: x[0].item(), lambda x: x[0] > 0, lambda x: x[1:]]
    for function, dtype in zip(functions * 2, "dlfdlfdl", strict=True):
        x = np.arange(3).astype(dtype)
        assert repr(native(function)(x)) == repr(function(x))
