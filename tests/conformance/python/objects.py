"""Instances of the user's classes: named tuples, dataclasses, enums and plain classes."""

import abc
import copy
import dataclasses
import enum
import functools
import math
import types
import typing

import numpy as np

from case import case
from conformance.inputs import forty, other_ramp, ramp, six


class Point(typing.NamedTuple):
    x: float
    y: float = 1.0

    @property
    def norm(self):
        return math.hypot(self.x, self.y)

    def scaled(self, k):
        return Point(self.x * k, self.y * k)


@case(ramp)
def named_tuples(x):
    p = Point(x[0])
    for v in x:
        p = p.scaled(0.5)._replace(y=p.y + v)
    return p, p.norm, p._asdict()["x"], p._fields


class Mode(enum.Enum):
    FAST = 1
    SLOW = 2


@dataclasses.dataclass(frozen=True)
class Options:
    rate: float = 0.5
    steps: int = 3
    mode: Mode = Mode.FAST


@dataclasses.dataclass
class State:
    u: np.ndarray
    t: float = 0.0
    trace: list = dataclasses.field(default_factory=list)

    def __post_init__(self):
        self.size = len(self.u)


@case(
    lambda: (State(*ramp()), Options()), lambda: (State(*other_ramp()), Options(0.1, 5, Mode.SLOW))
)
def dataclasses_read_and_written(state, options):
    for _ in range(options.steps):
        state.u *= options.rate if options.mode is Mode.FAST else options.mode.value
        state.t += 0.1
        state.trace.append((state.t, state.u[0]))
    fresh = State(state.u + 1)
    for _ in range(options.steps):
        fresh = dataclasses.replace(fresh, t=fresh.t + 1)
    return fresh, dataclasses.replace(options, steps=1).steps


@dataclasses.dataclass
class Scaled:
    gain: dataclasses.InitVar[float] = 2.0
    offset: dataclasses.InitVar[float] = 1.0

    def __post_init__(self, gain, offset):
        self.value = gain - 10 * offset


@case(lambda: (six(),))
def init_only_fields_have_their_defaults(x):
    return Scaled(offset=x[3]).value, Scaled().value


@case(forty, graph=False, native=False)
def objects_in_a_list_are_compared(x):
    items = [Scaled(v) for v in x]
    return sum(a is b for a in items for b in items), items[3] in items


@case(forty, graph=False, native=False)
def merged_objects_are_compared(x):
    a, b = [Scaled()] * 2 if x[1] > 0 else (Scaled(), Scaled())
    return a is b


class Vector:
    __slots__ = ("x", "y")

    def __init__(self, x, y):
        self.x, self.y = x, y

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __rmul__(self, k):
        return Vector(k * self.x, k * self.y)

    def __len__(self):
        return 2

    def __getitem__(self, k):
        return (self.x, self.y)[k]

    def __iter__(self):
        yield self.x
        yield self.y


@case(ramp)
def operators_of_classes(x):
    v = Vector(0.0, 1.0)
    for k in x:
        v = v + float(k) * Vector(v.y, -v.x)
    a, b = v
    return a, b, v[1], len(v), isinstance(v, Vector), type(v).__name__


class Solver(abc.ABC):
    damping = 0.9

    def __init__(self, u):
        self.__u = u
        self.history = None

    @property
    def u(self):
        return self.__u

    @u.setter
    def u(self, value):
        self.__u = value

    @abc.abstractmethod
    def step(self): ...

    @staticmethod
    def clamp(u):
        return np.minimum(u, 4.0)

    @classmethod
    def like(cls, u):
        return cls(u.copy())

    def fit(self, n):
        self.history = []
        for _ in range(n):
            self.step()
            self.history.append(float(self.u.sum()))
        return self


class Damped(Solver):
    def __init__(self, u):
        super().__init__(u)
        self.count = 0

    def step(self):
        self.u = self.clamp(self.u * self.damping)
        self.count += 1


@case(lambda: (Damped(*ramp()), 4), lambda: (Damped(*ramp()), 0))
def methods_properties_and_inheritance(solver, n):
    other = solver.like(solver.u).fit(2)
    return solver.fit(n) is solver, other.history, hasattr(other, "nope"), getattr(other, "nope", 3)


class Keyed:
    def __init__(self, gain):
        self.hidden = {"gain": gain}

    def keys(self):
        return self.hidden.keys()

    def __getitem__(self, key):
        return self.hidden[key]


@case(lambda: (six(),))
def an_object_is_unpacked_by_its_own_keys(x):
    return {**Keyed(x[1])}


class Proxy:
    def __getattr__(self, name):
        raise AttributeError(name)


@case(forty, graph=False, native=False)
def a_missing_attribute_is_caught(x):
    return hasattr(Proxy(), "size")


class Phase(enum.IntEnum):
    SOLID = 0
    LIQUID = 1


@case(lambda: (np.arange(6, dtype=np.int8) % 2,))
def int_enums(x):
    x[x == Phase.SOLID] = Phase.LIQUID
    counts = [np.sum(x == phase) for phase in Phase]
    return counts, x + Phase.LIQUID, x[0] * Phase.LIQUID, np.full(2, Phase.SOLID), len(x) - Phase(1)


class Body:
    def __init__(self, x):
        self.x = self.same = x

    @functools.cached_property
    def total(self):
        return self.x.sum()


@case(lambda: (Body(np.arange(6.0)),))
def copies_of_objects(body):
    shallow, deep = copy.copy(body), copy.deepcopy([body, body])
    deep[0].x += body.total
    shallow.x += 1
    return shallow, deep, body.total


@case(lambda: (six(),))
def a_simple_namespace_is_returned(x):
    return types.SimpleNamespace(doubled=2 * x)
