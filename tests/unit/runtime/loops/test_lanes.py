"""Iterations of a scalar loop run side by side, with the results and errors of the loop itself."""

import math
import os
import random
import signal
from functools import partial

import numpy as np
import pytest

from oracle import assert_equal, assert_same, observe
from program_check import loaded
from tostatic import to_static
from tostatic.runtime.loops import Action, schedule
from tostatic.runtime.loops.lane_ir import LaneLoop
from tostatic.runtime.loops.recurrences import lanes
from tostatic.transpiler.passes import optimize

EVERY_CASE = bool(os.environ.get("EVERY_NATIVE_CASE"))
COUNT = int(os.environ.get("RANDOM_PROGRAMS", "36" if EVERY_CASE else "2"))
FIRST = int(os.environ.get("FIRST_SEED", "0"))


@pytest.fixture(autouse=True)
def threads(monkeypatch):
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", "3")


def grids(rows=37, columns=41):
    return tuple(np.random.default_rng(k).random((rows, columns)) for k in range(2))


def plans(function, *arguments, **options):
    loops = schedule(optimize(to_static(function, **options).program(*arguments)))
    return [step.lanes for step in loops.body.walk() if isinstance(step, Action) and step.lanes]


def form(function, **options):
    """Whether it has vector steps, and by how much each lane lags; None if it has no lanes."""
    for plan in plans(function, *grids(), **options):
        starts = [part.first.operand for part in plan.body if isinstance(part, LaneLoop)]
        kind = "vector" if any(step.is_vector for step in plan.steps()) else "scalar"
        return kind, max((start.factor(plan.lane) for start in starts), default=0)
    return None


def warping(a, b):
    for i in range(1, len(a)):
        for j in range(1, a.shape[1]):
            a[i, j] = b[i, j] + min(a[i - 1, j], a[i, j - 1], a[i - 1, j - 1])


def nine_points(a, b):
    for i in range(1, len(a) - 1):
        for j in range(1, a.shape[1] - 1):
            a[i, j] = (a[i - 1, j + 1] + a[i, j - 1] + a[i + 1, j - 1] + a[i, j + 1]) / 4.5


def soft_band(a, b):
    for i in range(1, len(a)):
        for j in range(max(1, i - 9), min(a.shape[1], i + 9)):
            a[i, j] = b[i, j] - math.log(math.exp(-a[i - 1, j]) + math.exp(-a[i, j - 1]))


def tridiagonal(a, b):
    for k in range(len(a)):
        for i in range(1, a.shape[1]):
            a[k, i] += 3.0 - b[k, i] / (a[k, i - 1] + 1.0)
        for i in range(a.shape[1] - 2, -1, -1):
            b[k, i] = (b[k, i] - b[k, i + 1]) / (a[k, i] + 2.0)


def checksums(a, b):
    for i in range(len(a)):
        crc = 0xFFFF
        for x in a[i]:
            crc ^= int(x > 0.5)
            for _ in range(8):
                crc = (crc >> 1) ^ (0xA001 if crc & 1 else 0)
        b[i, 0] = crc


def escapes(a, b):
    total = 0
    for i in range(len(a)):
        x = y = 0.0
        count = 0
        while x * x + y * y < 4.0 and count < 50:
            x, y, count = x * x - y * y + a[i, 0] - 0.6, 2.0 * x * y + b[i, 0], count + 1
        total += count
    return total


def running_sum_of_calls(a, b):
    total = 0.0
    for i in range(len(a)):
        total += math.exp(a[i, 0]) * math.log(b[i, 0])
        a[i, 1] = total


def normal_tails(a, b):
    for i in range(len(a)):
        b[i, 0] = math.erfc(math.sqrt(a[i, 0])) + math.erf(a[i, 1])


def plain_sums(a, b):
    for i in range(len(a)):
        for j in range(a.shape[1]):
            b[i, 0] += a[i, j] if a[i, j] > 0.5 else 0.0


def from_the_end_of_the_last_row(a, b):
    for i in range(1, len(a)):
        for j in range(1, a.shape[1]):
            a[i, j] = (a[i, j - 1] + a[i - 1, -1]) / 2.5


def from_the_last_row_first(a, b):
    for i in range(1, len(a)):
        a[i, 0] = a[i - 1, 5]
        for j in range(1, a.shape[1]):
            a[i, j] = (a[i, j - 1] + b[i, j]) / 2.5


def one_long_chain(a, b):
    x = 0.0
    for i in range(len(a)):
        for j in range(a.shape[1]):
            a[i, j] = x = (x + b[i, j]) / 2.5


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (warping, ("scalar", 1)),
        (nine_points, ("scalar", 2)),
        (soft_band, ("vector", 1)),
        *((f, ("vector", 0)) for f in (tridiagonal, checksums, escapes, running_sum_of_calls)),
        (normal_tails, ("vector", 0)),
        *((f, None) for f in (plain_sums, from_the_end_of_the_last_row)),
        *((f, None) for f in (from_the_last_row_first, one_long_chain)),
    ],
)
def test_lanes_lag_as_the_dependences_need(function, expected):
    assert form(function) == expected
    if expected:
        assert_same(function, grids, exact="math" not in function.__code__.co_names)


def unaligned(array):
    copy = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@pytest.mark.parametrize(
    "convert",
    [np.float32, np.complex128, unaligned, lambda x: np.int16(x * 99), lambda x: x > 0.5],
    ids=["float32", "complex", "unaligned", "int16", "bool"],
)
@pytest.mark.parametrize("form_number", [-1, 0] if EVERY_CASE else [-1])
def test_lanes_take_other_elements(convert, form_number, monkeypatch):
    def sweep(a, b):
        for i in range(1, len(a)):
            for j in range(1, a.shape[1]):
                a[i, j] = a[i, j - 1] + b[i, j] if b[i, j] != b[0, 0] else a[i - 1, j]

    def make():
        return tuple(map(convert, grids()))

    monkeypatch.setattr(lanes, "_LEAST_GAIN", 0)
    monkeypatch.setattr(lanes, "_cheapest", lambda forms: forms[form_number])
    assert plans(sweep, *make())
    assert_same(sweep, make)


def test_an_exact_program_keeps_its_calls_of_libm():
    assert form(soft_band, exact=True) is None
    assert form(warping, exact=True) == ("scalar", 1)


@pytest.mark.parametrize(("row", "column"), [(3, 9), (20, 12), (36, 40)])
def test_a_failed_check_leaves_the_writes_before_it(row, column):
    def roots(a, b):
        for i in range(1, len(a)):
            for j in range(1, a.shape[1]):
                a[i, j] = math.sqrt(a[i - 1, j] + a[i, j - 1] + b[i, j])

    def with_a_negative():
        a, b = grids()
        b[row, column] = -100.0
        return a, b

    assert form(roots)
    assert_same(roots, with_a_negative)


def test_rows_too_long_for_the_undo_log_run_in_order():
    def roots(a, b):
        for i in range(len(a)):
            for j in range(1, a.shape[1]):
                a[i, j] += math.sqrt(a[i, j - 1])

    assert form(roots)
    assert_same(roots, partial(grids, 9, 20_000))


@pytest.mark.parametrize("start", [2**61 + 1, -(2**63)])
def test_an_overflow_is_found_in_any_lane(start):
    def mixed(words, out):
        for i in range(len(words)):
            x = int(words[i])
            for _ in range(40):
                x = (x * 5 + (x - 7) + 9) // 8
            out[i] = x

    def make():
        return np.where(np.arange(70) == 45, start, np.arange(70)), np.zeros(70, np.int64)

    assert plans(mixed, *make())
    assert_same(mixed, make, full_graph=False)


def test_an_endless_lane_does_not_hide_an_earlier_error():
    def orbits(a, b):
        for i in range(len(a)):
            x = a[i, 0]
            while x < b[i, 0]:
                x = (x + 0.5) / 3.0
            a[i, 1] = math.sqrt(x)

    def make():
        a, b = grids()
        b[:, 0], a[2, 0], b[2, 0], b[5, 0] = 0.0, -1.0, -2.0, 2.0
        return a, b

    assert form(orbits)
    assert_same(orbits, make)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="it needs a timer")
def test_a_signal_ends_an_endless_lane():
    def orbits(a, b):
        for i in range(len(a)):
            x = a[i, 0]
            while x < b[i, 0]:
                x = (x + 0.5) / 3.0
            a[i, 1] = x

    a, b = grids()
    compiled = to_static(orbits, backend="native", full_graph=True)
    compiled(a, b * 0)
    assert form(orbits)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    try:
        with pytest.raises(KeyboardInterrupt):
            compiled(a, b + 2)
    finally:
        signal.signal(signal.SIGALRM, before)


def random_nest(seed):
    """Rows with chains in them. All arithmetic is correctly rounded, and values stay bounded."""
    pick = random.Random(seed).choice
    rows = pick([["i"], ["i", "i", "i - 1"], ["i", "i", "i - 1", "i + 1"]])

    def element(columns=("j", "j", "j - 1", "j - 1", "j + 1", "j + 2")):
        return pick([f"{pick('aab')}[{pick(rows)}, {pick(columns)}]"] * 4 + ["x", "x", "c[i]"])

    def value(term):
        forms = ["({} + {} - {}) / 3.5", "min({}, {} + 0.1) * 0.5 - {} * 0.25"]
        forms += ["({} if {} > 0.2 else -{})", "math.sqrt(abs({} * {})) - 0.5 * {}"]
        forms += ["math.sqrt({} + 9.0) / (abs({}) + 4.0) - 0.5 * {}"]
        forms += ["c[k[i] + ({} > 0)] * {} / (2.0 + abs({}))"]
        return pick(forms).format(term(), term(), term())

    def statement():
        store = f"{pick('aaab')}[i, j] = "
        return pick(
            [
                *[[store + value(element)]] * 3,
                [f"x = {value(element)}"],
                [f"if {element()} > 0:", f"    {store}{value(element)}"],
                [f"if {element()} > 0:", f"    {store}x", "else:", f"    {store}{value(element)}"],
                [f"if {element()} > 0.9:", "    break"],
                ["for _ in range(3):", f"    x = {value(element)}"],
                [f"h = (h * 31 + ({element()} > 0) + j) % 1009", "x = x * 0.5 + h / 4096"],
            ]
        )

    def loop():
        ranges = ["1, m - 2"] * 3 + ["m - 3, 0, -1", "i, m - 2", "max(1, i - 7), min(m - 2, i + 9)"]
        ranges += ["1, m - 2, 2", "1 + k[i] % 5, m - 2", "1, min(i, m - 2)"]
        body = [line for _ in range(pick([1, 2, 3])) for line in statement()]
        return [f"for j in range({pick(ranges)}):", *(f"    {line}" for line in body)]

    def between():
        edge = value(partial(element, ["0", "0", "m - 1"]))
        forms = [f"a[i, 0] = {edge}", f"x = {edge}", "c[i] = x", "total = total * 0.5 + x", "pass"]
        return [pick(forms)]

    body = ["x, h = c[i], i", *between()]
    for _ in range(pick([0, 1, 1, 1, 1, 2])):
        body += [*loop(), *between()]
    head = ["import math", "def program(a, b, c, k):", "    (n, m), total = a.shape, 0.0"]
    outer = pick(["1, n - 1", "1, n - 1", "n - 2, 0, -1"])
    lines = [f"    for i in range({outer}):", *(f"        {line}" for line in body)]
    return "\n".join([*head, *lines, "        b[i, 0] = x + h", "    return total", ""])


def arguments(seed, rows, columns, fault=None):
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-1, 1, (2, rows, columns))
    c, k = rng.uniform(-1, 1, rows), rng.integers(0, max(rows - 1, 1), rows)
    if seed % 7 == 5:
        b = np.asfortranarray(b)[::-1]
    if seed % 11 == 10:
        b = a[::-1]
    if fault == "domain":
        a[rows // 2, ::7] = b[rows // 2, ::7] = -50.0
    if fault == "index":
        k[rows // 2] = rows
    return a, b, c, k


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_generated_nest_does_what_python_does(seed, monkeypatch):
    """Lanes are used wherever they are legal, and in turn with and without vectors."""
    monkeypatch.setattr(lanes, "_LEAST_GAIN", 0)
    monkeypatch.setattr(lanes, "_LEAST_WORK", 0)
    monkeypatch.setattr(lanes, "_cheapest", lambda forms: forms[-(seed % 2)])
    source = random_nest(seed)
    sizes = [(71, 53), (40, 45, "domain"), (40, 45, "index"), (300, 37), (7, 40), (3, 3), (0, 0)]
    calls = [partial(arguments, seed, *size) for size in sizes]
    plain = loaded(source)
    compiled = to_static(plain, full_graph=True, backend="native")
    print(source)
    assert_equal(observe(compiled, plain, calls), observe(plain, plain, calls), exact=True)
    assert compiled.stats.recordings and not compiled.stats.fallbacks
