"""Every elementwise rule against mpmath: to second order, in both modes, over all of the floats."""

import functools
import itertools
import math
import re
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np
import pytest
from scipy import special

from exact_slopes import by_differences, in_both_modes
from scipy_calls import special as special_calls
from tostatic import to_static
from tostatic.program.ops.exact import IN_ORDER, routine_row
from tostatic.program.ops.functions import FUNCTIONS
from tostatic.transpiler.autodiff.rules import numpy_rules
from tostatic.transpiler.autodiff.rules.scipy import special as special_rules


def signed(*sizes):
    return [sign * float(size) for size in sizes for sign in (1, -1)]


def exactly(*numbers):
    """Those in the range of float32 are rounded to it, so that both widths share references."""
    return [float(np.float32(n)) if 1e-37 < abs(n) < 1e38 else n for n in numbers]


SMALL = exactly(3e-308, 1e-250, 1e-160, 1e-120, 1e-50, 2e-37, 1e-25, 1e-15, 1e-8, 1e-3, 0.1, 0.3)
MIDDLE = exactly(0.7, 1.3, 2.6, 5.4, 9.3, 19.6, 26.2, 37.1, 43.3, 86.7, 350.3, 705.2)
LARGE = exactly(2e4, 1e9, 1e15, 1e25, 1e37, 1e50, 1e120, 1e160, 1e250, 1.7e308)
BELOW_ONE, ABOVE_ONE = [1 - 2.0**-20, 1 - 2.0**-50], [1 + 2.0**-20, 1 + 2.0**-50]
POSITIVE = SMALL + MIDDLE + LARGE
NONZERO = signed(*POSITIVE)
ALL = [0.0, *NONZERO]
UP_TO_OVERFLOW = [0.0, *signed(*SMALL, *MIDDLE)]
UNIT = SMALL + exactly(0.7) + BELOW_ONE
SIGNED_UNIT = [0.0, *signed(*UNIT)]
FEW = exactly(1e-300, 1e-160, 1e-100, 1e-25, 1e-8, 0.3, 2.6, 41.3, 1e9, 1e25, 1e100, 1e160, 1e300)
FEW_SIGNED = [size * (-1) ** k for k, size in enumerate(FEW)]
PAIRS = list(itertools.product(FEW_SIGNED, [-1.25 * each for each in FEW_SIGNED] + FEW[5:7]))
PAIRS = [tuple(exactly(*pair)) for pair in PAIRS if pair[0] != pair[1]]
SOME_PAIRS = PAIRS[::7]
CLOSE_PAIRS = [(a, a + gap) for a in (0.5, -700.0, 2.0**22, -(2.0**50)) for gap in (0, 1, -40, 600)]
QUOTIENTS = [(a * size, b * size) for a, b in ((7.25, 2), (-7.25, 2)) for size in (2.0**-900, 1)]
PLANE = [complex(*pair) for pair in SOME_PAIRS]
STRIP = [complex(*exactly(a, b)) for a in (1e-200, -1e-9, 0.7, -19.6, 300.3) for b in (1e-9, -2.6)]
TURNED_STRIP = [1j * z for z in STRIP]


class Entry(NamedTuple):
    """`exact` is mpmath's form of the function, or else `slopes` gives its derivatives."""

    points: list
    exact: Any = None
    slopes: Any = None
    complex_points: list = []
    function: Any = None


def flat(points):
    return Entry(points, slopes=lambda *x: ([0] * len(x), [0] * len(x) ** 2))


def linear(points, *slopes, **others):
    """`slopes` are numbers, or functions of the point."""

    def exact(*x):
        return [each(*x) if callable(each) else each for each in slopes], [0] * len(x) ** 2

    return Entry(points, slopes=exact, **others)


def unary(points, first, second, **others):
    return Entry(points, slopes=lambda x: ([first(x)], [second(x)]), **others)


def logaddexp(rate):
    def slopes(a, b):
        p, q = (1 / (1 + mp.exp(rate * gap)) for gap in (b - a, a - b))
        return [p, q], [rate * p * q * sign for sign in (1, -1, -1, 1)]

    return Entry(SOME_PAIRS + CLOSE_PAIRS, slopes=slopes)


def power_slopes(a, b):
    y, log = a**b, mp.log(a)
    mixed = y / a * (1 + b * log)
    return [b * y / a, y * log], [b * (b - 1) * y / a**2, mixed, mixed, y * log**2]


def bell(points, height, rate, **others):
    """A function whose slope is `height * exp(-rate * x**2)`."""

    def slope(x):
        return height * mp.exp(-rate * x * x)

    return unary(points, slope, lambda x: -2 * rate * x * slope(x), **others)


def quantile(points, start, missed, height, rate):
    """The inverse of a `bell`: SciPy's value, refined by a step of Newton's method."""

    def slopes(p):
        x = mp.mpf(start(float(p)))
        x -= missed(x, p) * mp.exp(rate * x * x) / height
        slope = mp.exp(rate * x * x) / height
        return [slope], [2 * rate * x * slope**2]

    return Entry(points, slopes=slopes)


def log_ndtr_slopes(x):
    if x < -1e9:  # The asymptotic series is exact to more than 100 bits here.
        return [-x - 1 / x], [-1 + 1 / x**2]
    slope = mp.npdf(x) / mp.ncdf(min(x, 100))
    return [slope], [-slope * (x + slope)]


def polygamma(order, x):
    """mpmath takes a step for each unit of a negative number, so those are reflected."""
    if x > 0:
        return mp.psi(order, x)
    cot = mp.cospi(x) / mp.sinpi(x)
    wave = [cot, -mp.pi * (1 + cot**2), 2 * mp.pi**2 * cot * (1 + cot**2)][order]
    return (-1) ** order * mp.psi(order, 1 - x) - mp.pi * wave


def betaln_slopes(a, b):
    with mp.workprec(120 + abs(mp.mag(a / b))):
        both = [mp.psi(order, a + b) for order in (0, 1)]
        first = [mp.psi(0, each) - both[0] for each in (a, b)]
        return first, [mp.psi(1, a) - both[1], -both[1], -both[1], mp.psi(1, b) - both[1]]


def expit(x):
    return 1 / (1 + mp.exp(-x))


def each_of(function):
    return lambda x: np.array([function(each) for each in x], x.dtype)


GAMMA_POINTS = POSITIVE + exactly(-1e-200, -1e-9, -0.3, -2.6, -26.2, -2e4 - 0.25)
GREATER = linear(SOME_PAIRS, lambda a, b: a > b, lambda a, b: b > a)
LESS = linear(SOME_PAIRS, lambda a, b: a < b, lambda a, b: b < a)
SQUARE_ROOT_OF_PI = math.sqrt(math.pi)

NUMPY = {
    "cast": linear(ALL, 1, function=lambda x: x.astype(np.complex128).real.astype(x.dtype)),
    "where": GREATER._replace(function=lambda a, b: np.where(a > b, a, b)),
    "real": linear(ALL, 1, function=lambda x: np.real(x + 1j)),
    "imag": linear(ALL, 1, function=lambda x: np.imag(x * 1j)),
    "complex": linear(ALL, 1, function=each_of(lambda x: complex(0, x).imag)),
    "add": linear(SOME_PAIRS, 1, 1),
    "subtract": linear(SOME_PAIRS, 1, -1),
    "multiply": Entry(SOME_PAIRS, slopes=lambda a, b: ([b, a], [0, 1, 1, 0])),
    "divide": Entry(
        PAIRS, slopes=lambda a, b: ([1 / b, -a / b**2], [0, -(b**-2), -(b**-2), 2 * a / b**3])
    ),
    "negative": linear(ALL, -1),
    "positive": linear(ALL, 1),
    "conjugate": linear(ALL, 1),
    "square": Entry(ALL, lambda x: x * x, complex_points=PLANE),
    "absolute": linear(NONZERO, mp.sign),
    "fabs": linear(NONZERO, mp.sign),
    "reciprocal": Entry(NONZERO, lambda x: 1 / x, complex_points=PLANE),
    "power": Entry(
        list(itertools.product(FEW + ABOVE_ONE, exactly(-2.6, -1, 1e-9, 0.3, 1, 1.3, 2, 3, 41.3))),
        slopes=power_slopes,
    ),
    **dict.fromkeys(("sign", "rint", "floor", "ceil", "trunc"), flat(NONZERO)),
    "floor_divide": flat(QUOTIENTS),
    "remainder": linear(QUOTIENTS, 1, lambda a, b: -mp.floor(a / b)),
    "fmod": linear(QUOTIENTS, 1, lambda a, b: -int(a / b)),
    **dict.fromkeys(("maximum", "fmax"), GREATER),
    **dict.fromkeys(("minimum", "fmin"), LESS),
    "heaviside": linear([*SOME_PAIRS, (0.0, 0.5)], 0, lambda a, b: a == 0),
    "ldexp": linear(ALL, 2.0**-100, function=lambda x: np.ldexp(x, -100)),
    "deg2rad": linear(ALL, math.pi / 180),
    "rad2deg": linear(ALL, 180 / math.pi),
    "nextafter": linear(SOME_PAIRS, 1, 0),
    "copysign": linear(SOME_PAIRS, lambda a, b: mp.sign(a * b), 0),
    "arctan2": Entry(
        PAIRS,
        slopes=lambda a, b: (
            [b / (s := a * a + b * b), -a / s],
            [each / s**2 for each in (-2 * a * b, a * a - b * b, a * a - b * b, 2 * a * b)],
        ),
    ),
    "hypot": Entry(
        PAIRS,
        slopes=lambda a, b: (
            [a / (h := mp.hypot(a, b)), b / h],
            [each / h**3 for each in (b * b, -a * b, -a * b, a * a)],
        ),
    ),
    "sqrt": Entry(POSITIVE, mp.sqrt, complex_points=PLANE),
    "cbrt": Entry(NONZERO, lambda x: mp.sign(x) * mp.cbrt(abs(x))),
    "exp": Entry(UP_TO_OVERFLOW, mp.exp, complex_points=STRIP),
    "exp2": Entry(UP_TO_OVERFLOW, lambda x: 2**x),
    "expm1": Entry(UP_TO_OVERFLOW, mp.expm1),
    "log": Entry(POSITIVE, mp.log, complex_points=PLANE),
    "log2": Entry(POSITIVE, lambda x: mp.log(x, 2)),
    "log10": Entry(POSITIVE, mp.log10),
    "log1p": Entry(POSITIVE + SIGNED_UNIT, mp.log1p),
    "sin": Entry(ALL, mp.sin, complex_points=TURNED_STRIP),
    "cos": Entry(ALL, mp.cos, complex_points=TURNED_STRIP),
    "tan": unary(
        [*ALL, math.pi / 2],
        lambda x: mp.sec(x) ** 2,
        lambda x: 2 * mp.sin(x) / mp.cos(x) ** 3,
        complex_points=TURNED_STRIP,
    ),
    "sinh": Entry(UP_TO_OVERFLOW, mp.sinh, complex_points=STRIP),
    "cosh": Entry(UP_TO_OVERFLOW, mp.cosh, complex_points=STRIP),
    "tanh": unary(
        ALL,
        lambda x: mp.sech(x) ** 2,
        lambda x: -2 * mp.sinh(x) / mp.cosh(x) ** 3,
        complex_points=STRIP,
    ),
    "arcsin": Entry(SIGNED_UNIT, mp.asin),
    "arccos": Entry(SIGNED_UNIT, mp.acos),
    "arctan": Entry(ALL, mp.atan),
    "arcsinh": Entry(ALL, mp.asinh),
    "arccosh": Entry(ABOVE_ONE + MIDDLE[1:] + LARGE, mp.acosh),
    "arctanh": Entry(SIGNED_UNIT, mp.atanh),
    "logaddexp": logaddexp(1),
    "logaddexp2": logaddexp(mp.ln2),
    "i0": Entry(signed(*MIDDLE), lambda x: mp.besseli(0, x)),
    "sinc": Entry([0.0, *signed(*SMALL, *MIDDLE[:4]), 0.15625, 0.171875], mp.sincpi),
}
PYTHON = {
    math.erf: bell(ALL, 2 / SQUARE_ROOT_OF_PI, 1, function=each_of(math.erf)),
    math.erfc: bell(ALL, -2 / SQUARE_ROOT_OF_PI, 1, function=each_of(math.erfc)),
    math.lgamma: unary(
        MIDDLE + [-0.3, -5.4, 1e-8, 1e15],
        lambda x: polygamma(0, x),
        lambda x: polygamma(1, x),
        function=each_of(math.lgamma),
    ),
    math.gamma: Entry(exactly(-2.6, 1e-8, 0.7, 5.4, 26.2), mp.gamma, function=each_of(math.gamma)),
}
SCIPY = {
    special.erf: bell(ALL, 2 / SQUARE_ROOT_OF_PI, 1),
    special.erfc: bell(ALL, -2 / SQUARE_ROOT_OF_PI, 1),
    special.ndtr: bell(ALL, 1 / math.sqrt(2 * math.pi), 0.5),
    special.erfinv: quantile(
        SIGNED_UNIT, special.erfinv, lambda x, p: mp.erf(x) - p, 2 / SQUARE_ROOT_OF_PI, 1
    ),
    special.ndtri: quantile(
        UNIT, special.ndtri, lambda x, p: mp.ncdf(x) - p, 1 / math.sqrt(2 * math.pi), 0.5
    ),
    special.log_ndtr: Entry([*ALL, -4.875, -5.125], slopes=log_ndtr_slopes),
    special.expit: unary(
        ALL, lambda x: expit(x) * expit(-x), lambda x: -expit(x) * expit(-x) * mp.tanh(x / 2)
    ),
    special.log_expit: unary(ALL, lambda x: expit(-x), lambda x: -expit(x) * expit(-x)),
    special.logit: Entry([*UNIT, 0.5 + 2.0**-22], lambda p: mp.log(p / (1 - p))),
    special.gamma: unary(
        [x for x in GAMMA_POINTS if abs(x) < 200],
        lambda x: mp.gamma(x) * polygamma(0, x),
        lambda x: mp.gamma(x) * (polygamma(0, x) ** 2 + polygamma(1, x)),
    ),
    special.gammaln: unary(GAMMA_POINTS, lambda x: polygamma(0, x), lambda x: polygamma(1, x)),
    special.digamma: unary(GAMMA_POINTS, lambda x: polygamma(1, x), lambda x: polygamma(2, x)),
    special.zeta: unary(
        POSITIVE,
        lambda q: mp.psi(2, q),
        lambda q: mp.psi(3, q),
        function=lambda q: special.zeta(2, q),
    ),
    special.betaln: Entry(
        list(itertools.product(FEW[3:-3] + [1e-100], repeat=2)), slopes=betaln_slopes
    ),
    special.xlogy: Entry(
        [(a, abs(b)) for a, b in PAIRS],
        slopes=lambda a, b: ([mp.log(b), a / b], [0, 1 / b, 1 / b, -a / b**2]),
    ),
    special.entr: Entry(POSITIVE, lambda x: -x * mp.log(x)),
}
ENTRIES = {
    **{name: e._replace(function=e.function or getattr(np, name)) for name, e in NUMPY.items()},
    **{f"math.{f.__name__}": e for f, e in PYTHON.items()},
    **{f"special.{f.__name__}": e._replace(function=e.function or f) for f, e in SCIPY.items()},
}
CASES = [(name, dtype) for name in ENTRIES for dtype in ("float64", "float32")]
CASES += [(name, "complex128") for name, entry in ENTRIES.items() if entry.complex_points]
NATIVE_CASES = [("divide", "float64"), ("arctan2", "float32"), ("tanh", "float64")]


def test_every_elementwise_rule_has_an_entry():
    rows = {name for name, row in FUNCTIONS.items() if row.partials}
    rows = {name for name in rows if not routine_row(name)} - {IN_ORDER}  # These copy another's.
    rows -= {*NUMPY, *(f.__name__ for f in SCIPY), "digamma", "polygamma"}  # SciPy names it `psi`.
    assert rows == {"scale"}, "`scale` is the product in every other rule"
    rules = numpy_rules.RULES.items()
    assert {f for f, rule in rules if f in vars(math).values() and not callable(rule)} == {*PYTHON}


def test_every_slope_of_a_special_function_is_in_the_table_of_calls():
    calls = " ".join(special_calls.SMOOTH)
    tested = {getattr(special, name) for name in re.findall(r"special\.(\w+)", calls)}
    public = {f for f in special_rules.SLOPES if f and not f.__name__.startswith("_")}
    assert public <= tested


def arguments(name, dtype):
    """The points that the dtype holds exactly and at which the function is finite, as columns."""
    entry = ENTRIES[name]
    points = np.array(entry.complex_points if dtype == "complex128" else entry.points)
    columns = points.reshape(len(points), -1).T
    with np.errstate(all="ignore"):
        cast = columns.astype(dtype)
        kept = (cast == columns).all(0) & np.isfinite(entry.function(*cast))
    assert kept.sum() >= 2
    return [column[kept] for column in cast]


@functools.cache
def reference(name, point):
    entry = ENTRIES[name]
    if entry.exact:
        return by_differences(entry.exact, point)
    with mp.workprec(200):
        return entry.slopes(*map(mp.mpmathify, point))


def mistakes(name, x, modes):
    info = np.finfo(x[0].dtype)
    tolerance, least, most = float(info.eps) ** 0.7, 64 * float(info.tiny), float(info.max)

    def is_right(found, true):
        if abs(true) > most / 4:
            return not np.isfinite(found) or abs(found.item() - true) <= tolerance * abs(true)
        return np.isfinite(found) and abs(found.item() - true) <= tolerance * abs(true) + least

    for k, point in enumerate(zip(*(column.tolist() for column in x))):
        first, second = reference(name, point)
        for mode, (slopes, curvatures) in zip(("reverse", "forward"), modes):
            for j, (found, true) in enumerate(
                zip([*slopes, *curvatures], first + second, strict=True)
            ):
                if not is_right(found[k], true):
                    wanted = mp.nstr(mp.mpmathify(true), 9)
                    yield f"{name}{point}, {mode}, part {j}: {found[k]} for {wanted}"


@pytest.mark.parametrize(
    ("name", "dtype", "backend"),
    [(*case, "reference") for case in CASES] + [(*case, "native") for case in NATIVE_CASES],
)
def test_a_rule_is_right_to_second_order(name, dtype, backend):
    x = arguments(name, dtype)
    compiled = to_static(in_both_modes, full_graph=True, backend=backend)
    assert not list(mistakes(name, x, compiled(ENTRIES[name].function, *x)))
