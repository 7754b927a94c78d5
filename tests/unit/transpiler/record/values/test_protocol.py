"""A new kind of value is one class, in one file: this one."""

import inspect

import numpy as np
import pytest

from oracle import assert_same
from tostatic import ConversionError, to_static
from tostatic.transpiler.calltime.guards.sources import Attribute
from tostatic.transpiler.record import current
from tostatic.transpiler.record.values.carried import Parts
from tostatic.transpiler.record.values.protocol import wraps
from tostatic.transpiler.record.values.proxy import Proxy


class Interval:
    """With its `__new__`, the recorder would not look into it by itself."""

    def __new__(cls, low, high):
        made = super().__new__(cls)
        made.low, made.high = low, high
        return made

    def __add__(self, shift):
        return Interval(self.low + shift, self.high + shift)

    __radd__, __array_ufunc__ = __add__, None


class SymInterval(Proxy):
    what = "interval"

    def __init__(self, *ends):
        self.ends = ends

    def python_types(self):
        return {Interval}

    def getattr(self, name):
        return self.ends[("low", "high").index(name)]

    def binary(self, name, other, reflected):
        return SymInterval(*(end + other for end in self.ends)) if name == "add" else NotImplemented

    def parts(self, since):
        return Parts(Interval, self.ends, lambda ends: SymInterval(*ends))

    def reconstruct(self, into):
        return into.call(Interval, self.ends, {})


@wraps(Interval)
def wrap(real, source, label):
    ends = (current().wrap(getattr(real, end), Attribute(source, end)) for end in ("low", "high"))
    return SymInterval(*ends)


def drift(span, x):
    best, seen = None, []
    for v in x:
        span = v + span if v > 0 else span + 1
        best = span if v > 2 else best
        seen.append(span)
    return best, seen[-2].high, isinstance(span, Interval), best is None


def test_it_passes_through_branches_loops_unions_and_lists(backend):
    calls = [lambda top=top: (Interval(0.0, 1.0), np.linspace(-1, top, 6)) for top in (1, 4)]
    assert assert_same(drift, *calls, backend=backend).stats.recordings == 1


def test_what_it_does_not_define_is_refused_by_name():
    with pytest.raises(ConversionError, match="a run-time interval is subscripted"):
        to_static(lambda span: span[0]).program(Interval(0.0, 1.0))


@pytest.mark.parametrize(
    "question",
    [
        lambda x: inspect.isgenerator(v for v in x),
        lambda x: isinstance(zip(x, x), int | zip),
        lambda x: type(enumerate(x)) is enumerate,
        lambda x: type({1: x}.keys()).__name__,
    ],
)
def test_the_class_of_an_iterator_or_a_view_is_never_guessed(question):
    assert_same(question, lambda: (np.ones(5),), backend="reference", full_graph=False)


def test_an_iterator_is_known_to_be_no_container():
    def question(x):
        return isinstance(iter(x), (list, tuple, np.ndarray)), isinstance({1: x}.keys(), list)

    assert_same(question, lambda: (np.ones(5),), backend="reference")
