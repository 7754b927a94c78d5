"""The quick `NamedTuple`, with the standard one as the judge."""

import copy
import gc
import importlib.util
import pickle
import typing

import pytest

from tostatic.program.quick_tuple import NamedTuple


class Span(NamedTuple):
    start: int
    count: int = 1


def observed(base):
    class Span(base):
        start: int
        count: int = 1

        @property
        def stop(self):
            return self.start + self.count

    span = Span(count=3, start=2)
    match span:
        case Span(start, count):
            yield start, count
    yield repr(span), span.stop, span == (2, 3), hash(span), hasattr(span, "__dict__")
    yield repr(Span(5)), repr(span._replace(count=4)), repr(copy.deepcopy(span)), span._fields
    for wrong in (Span, lambda: span._replace(step=1), lambda: setattr(span, "start", 0)):
        with pytest.raises((TypeError, ValueError, AttributeError)):
            wrong()


def test_classes_behave_as_the_standard_ones():
    assert [*observed(NamedTuple)] == [*observed(typing.NamedTuple)]


def test_an_instance_pickles():
    assert repr(pickle.loads(pickle.dumps(Span(2)))) == "Span(start=2, count=1)"


def test_the_module_loads_wherever_a_garbage_collection_falls():
    spec, usual = importlib.util.find_spec(NamedTuple.__module__), gc.get_threshold()
    try:
        for allocations in range(1, 200):
            module = importlib.util.module_from_spec(spec)
            gc.collect(0)
            gc.set_threshold(allocations)
            spec.loader.exec_module(module)

            class Pair(module.NamedTuple):
                first: int
                second: int

            assert Pair(3, 4).second == 4
    finally:
        gc.set_threshold(*usual)
