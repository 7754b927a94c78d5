"""The guards in C give the verdicts of the guards in Python, on objects of every sort."""

import collections
import operator
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from tostatic.runtime.boundary import MISS
from tostatic.runtime.cpu.support_build import finish_support
from tostatic.transpiler.calltime.guards import predicates as p
from tostatic.transpiler.calltime.guards import sources as s
from tostatic.transpiler.calltime.guards.glue import entry_glue
from tostatic.transpiler.calltime.guards.guard_set import GuardSet

FIRST, SECOND = s.Item(s.ARGS, 0), s.Item(s.ARGS, 1)
NAN = float("nan")


class Slotted:
    __slots__ = ("dt", "unset")
    rate = 2

    def __init__(self):
        self.dt = 0.5


class Raising:
    """Whatever a guard asks of it raises."""

    def __init__(self, error):
        self.error = error

    def _raise(self, *_):
        raise self.error

    __eq__ = __le__ = __ge__ = __len__ = __bool__ = __getitem__ = get = item = _raise
    __hash__ = None
    dt = property(_raise)


class Reversed(tuple):
    def __getitem__(self, k):
        return super().__getitem__(~k)


class Guessing(dict):
    def get(self, key, default):
        return key


def closure(value):
    return lambda: value


OBJECTS = [
    *(
        None,
        True,
        0,
        1,
        -8,
        -9,
        7,
        8,
        9,
        10,
        2**40,
        2**40 + 1,
        -(2**40),
        -(2**40) - 1,
        2**63,
        2**70,
    ),
    *(1.0, NAN, "dt", np.float64(1), np.int8(3), np.ones(1), np.ones(2), (), (1,), (1, 2), [1, 2]),
    *({}, {"dt": 1, 0: 2}, Guessing(), collections.defaultdict(int), Reversed((1, 2))),
    *(SimpleNamespace(dt=1), SimpleNamespace(), Slotted(), closure(3), closure, Slotted),
    *map(Raising, (ValueError, AttributeError, KeyError, KeyboardInterrupt)),
]
SOURCES = [
    *(s.Item(FIRST, key) for key in (0, 1, -1, "dt", SECOND)),
    *(s.DictEntry(FIRST, key) for key in ("dt", 0, SECOND)),
    *(s.Global(s.Known(space), key) for space in (Slotted, globals()) for key in ("rate", "NAN")),
    *(s.Field(FIRST, key) for key in ("dt", "unset")),
    *(s.Attribute(FIRST, "__code__"), s.InstanceAttribute(FIRST, "dt"), s.Computed(FIRST, len)),
    *(s.Field(s.Cell(FIRST, 0, "value"), "cell_contents"), s.PythonNumber(FIRST), s.Scratch()),
    *(s.Derived(operator.is_, (FIRST, s.Known(1))), s.KEYWORDS, s.Item(s.KWARGS, "key")),
]
PREDICATES = [
    *(p.HasType(int), p.HasType(tuple), p.Is(SECOND), p.Is(s.Known(None), False)),
    *(p.Equals(1), p.Equals(NAN), p.Equals("dt"), p.Equals((1, 2)), p.HasLength(0), p.HasLength(2)),
    *(p.Between(-8, 7), p.Between(-9, 9), p.Between(0, 0), p.Between(9, sys.maxsize)),
    *(p.Between(-(2**40), 2**40), p.Between(-(2**63), 2**63 - 1), p.Between(-(2**70), 2**70)),
    *(p.CountDistinct((SECOND, s.Known(None)), count) for count in (2, 3)),
    *(p.Satisfies(closure, ()), p.Satisfies(operator.pos, (), False)),
    *(
        p.Satisfies(lambda x: x),
        p.Satisfies(operator.is_, (SECOND,)),
        p.Satisfies(isinstance, (int,)),
    ),
]


@pytest.fixture(autouse=True)
def support():
    finish_support()


def outcome(entry, value):
    try:
        result = entry((value, 1), {"key": value})
    except BaseException as error:
        return type(error)
    return result if result is MISS else [(type(each), repr(each)) for each in result]


def assert_agree(guards):
    def run(*inputs):
        return inputs

    in_python, in_c = guards.compile(run), entry_glue(guards).function(run)
    outcomes = [outcome(in_c, each) for each in OBJECTS]
    assert outcomes == [outcome(in_python, each) for each in OBJECTS]
    assert any(type(each) is list for each in outcomes)


@pytest.mark.parametrize("source", SOURCES, ids=lambda each: type(each).__name__)
def test_a_source_reads_the_same(source):
    """An error is a miss among the guards, and is raised if it only comes of reading an input."""
    assert_agree(GuardSet([source], [source]))
    assert_agree(GuardSet([], [source]))


@pytest.mark.parametrize("predicate", PREDICATES, ids=lambda each: type(each).__name__)
def test_a_predicate_holds_of_the_same(predicate):
    guards = GuardSet([FIRST], [FIRST])
    guards.require(FIRST, predicate)
    if predicate == p.Equals(NAN):
        assert outcome(entry_glue(guards).function(print), NAN) is MISS
    else:
        assert_agree(guards)


def test_every_kind_is_compared():
    def kinds(module, base):
        found = (each for each in vars(module).values() if isinstance(each, type))
        return {each for each in found if issubclass(each, base)} - {base}

    assert {*map(type, PREDICATES)} == kinds(p, p.Predicate)
    inner = {s.Member, s.Parameter, s.Known, s.Cell}
    assert {*map(type, SOURCES)} == kinds(s, s.Source) - inner


def test_an_unknown_kind_or_too_many_guards_stay_in_python():
    assert entry_glue(GuardSet([], [s.WATCH])) is None
    assert entry_glue(GuardSet([s.Item(FIRST, k) for k in range(5000)])) is None


def test_no_reference_is_lost_or_kept():
    value = SimpleNamespace(dt=(item := object(),))
    source = s.Item(s.InstanceAttribute(FIRST, "dt"), 0)
    guards = GuardSet([FIRST, source], [source])
    guards.require(SECOND, p.Between(0, 1))
    entry = entry_glue(guards).function(id)
    before = [*map(sys.getrefcount, (value, vars(value), value.dt, item, MISS))]
    assert [entry((value, last), {}) for last in (1, 2, None)] == [id(item), MISS, MISS]
    assert [*map(sys.getrefcount, (value, vars(value), value.dt, item, MISS))] == before
