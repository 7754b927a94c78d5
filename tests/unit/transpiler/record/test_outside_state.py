"""State that a recording could take for constant, or copy and lose: each change must show."""

import collections
import enum
import functools
import itertools
import math
import typing

import numpy as np
import pytest

from oracle import assert_same
from tostatic import not_to_static, to_static

GAIN = 1.0


def same(function, *calls, whole=True):
    return assert_same(function, *calls, backend="reference", full_graph=whole)


class Gained(type):
    @property
    def gain(cls):
        return GAIN

    def scaled(cls, x):
        return x * GAIN * cls.size


class Model(metaclass=Gained):
    size = 2.0
    __scale__ = 1.0


class Material(enum.Enum):
    STEEL = 1
    WOOD = 2

    def __init__(self, value):
        self.density = 7.0 / value

    def __lt__(self, other):
        return self.value < other.value if self.__class__ is other.__class__ else NotImplemented

    def __str__(self):
        return self.name.lower()

    @property
    def gain(self):
        return GAIN * self.WOOD.value

    def weigh(self, x):
        return x * self.density * GAIN

    @classmethod
    def usual(cls):
        return cls.STEEL if GAIN < 2 else cls.WOOD


def with_gain(gain):
    global GAIN
    GAIN = Material.STEEL.density = Model.__scale__ = Model.size = gain
    Model.__doc__ = f"gain {gain}"
    return (np.arange(6.0),)


GAINS = [functools.partial(with_gain, gain) for gain in (1.0, 2.0)]
RECORDED = {
    "enum property": lambda x: x * Material.STEEL.gain,
    "enum attribute": lambda x: x * Material.STEEL.density,
    "enum method": lambda x: Material["WOOD"].weigh(x) + Material(1).weigh(x),
    "enum class method": lambda x: x * Material.usual().value,
    "enum order and text": lambda x: (Material.STEEL < Material.WOOD, f"{Material.usual()}"),
    "metaclass property": lambda x: x * Model.gain,
    "metaclass method": lambda x: Model.scaled(x),
    "special name": lambda x: (x * Model.__scale__, Model.__doc__, Model.__name__),
}


@pytest.mark.parametrize("name", RECORDED)
def test_attributes_of_enums_and_classes_are_guarded(name):
    same(RECORDED[name], *GAINS)


class Loud(enum.Enum):
    ONE = 1

    def __mul__(self, other):
        return GAIN * other


class Shown(enum.Enum):
    ONE, TWO = 1, 2

    def __str__(self):
        return f"{self.value * GAIN}"

    @classmethod
    def _missing_(cls, value):
        return cls(int(GAIN))


class Sized(type):
    def __len__(cls):
        return int(GAIN)


class Picky(type):
    def __instancecheck__(cls, value):
        return GAIN > 1


class Asked(type):
    def __getattr__(cls, name):
        if name != "gain":
            raise AttributeError(name)
        return GAIN


class Current:
    def __get__(self, instance, owner):
        return GAIN


class Doubled(property):
    def __get__(self, instance, owner):
        return 2 * GAIN


class Scaling(functools.partial):
    def __call__(self, x):
        return super().__call__(x) * GAIN


class Holder:
    current = Current()
    doubled = Doubled(lambda self: 0.0)


class Scaled(typing.NamedTuple):
    a: float

    def __mul__(self, other):
        return self.a * other * GAIN


class Shifted(collections.namedtuple("Shifted", "a b")):
    def __getitem__(self, index):
        return GAIN


class Tripled(np.float64):
    def __mul__(self, other):
        return GAIN * 3


LONG, PICKY, ASKED = Sized("Long", (), {}), Picky("Picky", (), {}), Asked("Asked", (), {})
SCALING, SHIFTED, TRIPLED = Scaling(np.negative), Shifted(5.0, 6.0), Tripled(1.0)
LEFT_TO_PYTHON = {
    "enum operator": lambda x: x * (Loud.ONE * 2.0),
    "enum default": lambda x, loud=Loud.ONE: x * (loud * 2.0),
    "enum text": lambda x: (str(Shown.ONE), f"{Shown.TWO} {x[0]}"),
    "enum lookup": lambda x: x * Shown(9).value,
    "metaclass length": lambda x: x * len(LONG),
    "metaclass check": lambda x: isinstance(x, PICKY),
    "metaclass getattr": lambda x: x * getattr(ASKED, "gain", 0.0),
    "descriptor of a class": lambda x: Holder.current is None or Holder.current,
    "subclass of property": lambda x: x * Holder().doubled,
    "subclass of partial": lambda x: SCALING(x),
    "tuple operator": lambda x: x * (Scaled(2.0) * 3.0),
    "tuple subscript": lambda x: x * SHIFTED[int(x[1])],
    "subclass of a NumPy scalar": lambda x: TRIPLED * x[1],
}


@pytest.mark.parametrize("name", LEFT_TO_PYTHON)
def test_special_methods_never_run_unguarded(name):
    same(LEFT_TO_PYTHON[name], *GAINS, whole=False)


class Vector(typing.NamedTuple):
    x: float
    y: float

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __mul__(self, factor):
        return Vector(self.x * factor, self.y * factor)

    def __rmul__(self, factor):
        return Vector(factor * self.x, -factor * self.y)

    def __repr__(self):
        return f"<{self.x * GAIN}>"

    def length(self):
        return math.hypot(self.x, self.y)


def test_a_named_tuple_with_arithmetic_of_its_own_is_recorded():
    def moved(at, speed, dt, n):
        at = at + speed * dt + n * speed
        return at._replace(x=at.length())

    same(moved, lambda: (Vector(1.0, 2.0), Vector(3.0, 4.0), 0.5, 2))


class Halved(collections.namedtuple("Halved", "a")):
    def __new__(cls, a):
        return super().__new__(cls, a / 2)


def test_a_returned_tuple_is_not_constructed_again():
    same(lambda given: (given, 1), lambda: (Halved(8.0),))


@pytest.mark.parametrize("base", [int, str, bytes, collections.namedtuple("Base", "a")])
def test_attributes_on_subclasses_of_builtins_are_seen(base):
    cls = type("Tagged", (base,), {})

    def tagged(unit):
        value = cls(1)
        if unit:
            value.unit = unit
        return (value,)

    calls = [functools.partial(tagged, unit) for unit in (None, 5.0, 6.0)]
    same(lambda value: getattr(value, "unit", 0.0), *calls, whole=False)


EQUAL = [1, 1.0, True, np.int64(1), np.float32(1), 0.0, -0.0, (1, 2), (1.0, 2)]


@pytest.mark.parametrize("holder", [dict.fromkeys, set, frozenset])
def test_equal_keys_of_other_types_are_told_apart(holder):
    def keys_shown(x, keys):
        return [(repr(key), x * np.array(key)) for key in keys]

    same(keys_shown, *[lambda key=key: (np.arange(2), holder([key])) for key in EQUAL])


def stores_under_equal_keys(table, x):
    table[1] = x[0]
    table[1.0] = x[1]
    table[1] = x[2]
    table[2.0] = x[3]
    table[2] = x[4]
    return repr([*table])


def keys_that_depend_on_the_path(table, x):
    made = {1: 5} if x[0] else {1.0: 5}
    if x[0]:
        table[1] = 0
    table[1.0] = 2
    return repr([*made]), repr([*table])


def test_a_dict_keeps_the_first_of_equal_keys():
    calls = [lambda k=k: ({}, np.arange(k, k + 5.0)) for k in (0, 1)]
    same(stores_under_equal_keys, *calls)
    same(keys_that_depend_on_the_path, *calls, whole=False)
    same(lambda k: [np.ones(1, np.int8) * key for key in {k: 0}], lambda: (np.int64(3),))


def sets_in_order(given):
    named = {0, 8, 16, 24, 32, 1, 9}
    looped = []
    for k in {64, 0, 8, 16, 24, 32, 1, 9}:
        looped.append(k)
    made = (
        named,
        given,
        named | given,
        given - {8},
        named.union((40, 48)),
        set(given),
        frozenset(given),
        set(dict.fromkeys([32, 24, 16, 8, 0, 64, 128])),
        {8 * k for k in (9, 1, 5, 3, 17, 2)},
    )
    return looped, [k for k in {8, 0}], [list(each) for each in made], f"{named} {given}"


def test_sets_keep_pythons_order():
    orders = itertools.islice(itertools.permutations([0, 8, 16, 24, 32, 64, 128]), 0, 5040, 1111)
    same(sets_in_order, *[lambda order=order: (set(order),) for order in orders])


def test_a_returned_set_keeps_its_order_and_its_identity():
    def both(given):
        made = {0, 8, 16, 24, 32, 1, 9}
        return given, made, made, set([32, 16, 0, 8, 64, 24])

    given = {1, 2}
    got = to_static(both, full_graph=True, backend="reference")(given)
    assert got[0] is given and got[1] is got[2]
    assert [*map(list, got)] == [*map(list, both(given))]


class Box:
    def __init__(self):
        self.v = 1.0


def sharing(box):
    other = Box()
    other.__dict__ = vars(box)
    return box, other


def test_an_object_beside_its_dict():
    def through_the_dict(box, fields):
        box.v += 1
        return fields["v"]

    def through_the_other(box, other):
        box.v += 1
        return other.v

    apart, beside = lambda: (Box(), {"v": 1.0}), lambda: (box := Box(), vars(box))
    same(through_the_dict, apart, beside, whole=False)
    same(through_the_other, lambda: (Box(), Box()), lambda: sharing(Box()), whole=False)


def test_globals_beside_their_dict():
    def raised(scope):
        scope["GAIN"] = 5.0
        return GAIN

    compiled = to_static(raised, backend="reference")
    with_gain(1.0)
    assert compiled({}) == 1.0
    with pytest.warns(match="also reached as a dict"):
        assert compiled(globals()) == 5.0


class Wide(Box):
    v2 = 7.0


class Logged:
    def __set__(self, instance, value):
        vars(instance)["v"] = value * 2


class Checked:
    v = Logged()


class Slotted:
    __slots__ = ("v",)

    def __getattr__(self, name):
        if name != "v":
            raise AttributeError(name)
        return 3.0


def changes_class(box):
    box.__class__ = Wide
    return getattr(box, "v2", 0.0)


def sets_and_reads(box):
    box.v = 2.0
    return box.v


def test_rare_ways_to_an_attribute():
    same(changes_class, lambda: (Box(),), whole=False)
    same(sets_and_reads, lambda: (Checked(),), whole=False)
    assert to_static(lambda box: box.v, backend="reference")(Slotted()) == 3.0


@pytest.mark.parametrize(
    "held, change",
    [
        ([1.0], lambda held: held.append(2.0)),
        ([1.0] * 99, lambda held: held.__setitem__(5, 2.0)),
        ({1.0: 0}, lambda held: held.update({2.0: 0})),
        ({1.0}, lambda held: held.add(2.0)),
    ],
)
def test_a_callback_cannot_change_a_container_unnoticed(held, change):
    callback = not_to_static(lambda: change(held))

    def total():
        callback()
        return sum(held)

    with pytest.raises(RuntimeError, match="changed a container"):
        to_static(total, full_graph=True, backend="reference")()


def test_a_callback_cannot_keep_a_container_that_is_changed_later():
    kept = []
    keep, keep_copy = not_to_static(kept.append), not_to_static(lambda v: kept.append(v[:]))

    def changed_after(hand, n):
        values = [1.0]
        hand(values)
        values.append(2.0)

    def changed_in_the_next_iteration(hand, n):
        values = [1.0]
        for _ in range(n):
            values.append(2.0)
            hand(values)

    def finished_before(hand, n):
        for k in range(n):
            values = [k]
            if k:
                values.append(n)
                hand(values)

    def run(function, hand):
        kept.clear()
        to_static(function, full_graph=True, backend="reference")(hand, 2)
        return kept

    for function in (changed_after, changed_in_the_next_iteration):
        with pytest.raises(RuntimeError, match="has kept a container"):
            run(function, keep)
        assert run(function, keep_copy)[0][0] == 1.0
    assert run(finished_before, keep) == [[1, 2]]


def test_a_callback_cannot_change_a_kept_container_that_is_read_later():
    kept = []
    keep, extend = not_to_static(kept.append), not_to_static(lambda: kept[-1].append(9.0))

    def hand_over(is_read):
        values = [1.0]
        keep(values)
        extend()
        return values if is_read else None

    compiled = to_static(hand_over, full_graph=True, backend="reference")
    compiled(False)
    assert kept == [[1.0, 9.0]]
    with pytest.raises(RuntimeError, match="changed a container"):
        compiled(True)
