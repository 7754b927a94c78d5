"""`match`, with every kind of pattern, on constants and on values that the data decides."""

import enum
from collections import namedtuple
from dataclasses import dataclass

import numpy as np

from case import case

X = np.array([0.5, -2.0, 3.0, 0.0, 7.0])
Point = namedtuple("Point", "x y")


class Phase(enum.Enum):
    IDLE, RUN, DONE = range(3)


@dataclass
class Circle:
    radius: float


@dataclass
class Box:
    width: float
    height: float = 1.0


@case(
    *(lambda name=name: (X.copy(), name) for name in ("Sum", "max", "peak", "other")), native=False
)
def match_on_a_constant_string(x, method):
    match method.lower():
        case "sum":
            return (x * x).sum()
        case "max" | "peak":
            return x.max()
        case unknown:
            raise ValueError(f"no method {unknown!r}")


@case(lambda: (np.array([0, 1, 2, 5, 9, -1, 1]),))
def match_on_numbers_from_the_data(codes):
    total = 0
    for code in codes:
        match code:
            case 0:
                continue
            case 1 | 2 as small:
                step = small
            case big if big > 6:
                step = 100
            case -1:
                break
            case _:
                step = -big
        total += step
    return total, big


@case(lambda: (X.copy(),), native=False)
def match_as_a_state_machine(x):
    phase, label, count = Phase.IDLE, None, 0
    for value in x:
        match phase, label:
            case Phase.IDLE, None if value < 0:
                phase, label = Phase.RUN, "low"
            case (Phase.RUN, "low") | (Phase.DONE, _):
                phase, label = Phase.DONE, "high"
                count += 1
    return phase, label, count


@case(lambda: (X.copy(),), grad=(0,), native=False)
def match_on_classes(x):
    area = 0.0
    for value in x:
        shape = Circle(value) if value > 1 else Box(value, 2.0) if value < -1 else Point(value, 3)
        match shape:
            case Circle(r) if r > 5:
                area += r
            case Circle(radius=r):
                area += 3 * r * r
            case Box(w, height=2.0):
                area += w * 2
            case Point(a, b):
                area += a * b
    return area


@case(
    lambda: (X.copy(), 0),
    lambda: (X.copy(), 1),
    lambda: (X.copy(), 4),
    lambda: (X.copy(), 9),
    native=False,
)
def match_on_a_list_of_run_time_length(x, top):
    match [value for value in x if value < top]:
        case []:
            return 0.0, [0.0]
        case [only]:
            return float(only), [1.0]
        case [first, *middle, last] if last > 0:
            return float(first + last), middle
        case [*_, last]:
            return float(last), [2.0]


@case(
    *(
        lambda command=command: (X.copy(), command)
        for command in (
            {"op": "scale", "by": 2.0, "note": 1},
            {"op": "shift", "by": [1.0, 2.0]},
            {"op": "scale"},
            ("pair", (1, 2.5)),
            ["pair", (2.5, 1)],
            "pair",
            True,
            3,
        )
    ),
    native=False,
)
def match_on_mappings_and_builtin_types(x, command):
    match command:
        case {"op": "scale", "by": float(factor), **rest}:
            return x * factor, rest
        case {"by": [low, high]}:
            return x + low - high
        case {}:
            return None
        case ["pair", (int() as a, float(b)) | (float(b), int(a))]:
            return x[a] * b
        case [*_]:
            return "sequence"
        case True:
            return "true"
        case str(text) | int(text):
            return text


@case(lambda: (1.0,), lambda: (-1.0,), native=False)
def a_class_pattern_with_too_many_parts(value):
    match Circle(value) if value > 0 else None:
        case Circle(a, b):
            return a + b
    return 0.0
