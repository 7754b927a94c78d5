"""Long chains of arithmetic are cut into short loops, and give the same bits as before."""

import os
import random

import numpy as np
import pytest

from oracle import assert_same
from program_check import loaded
from tostatic import to_static
from tostatic.runtime.loops import schedule
from tostatic.runtime.loops.schedules import fission
from tostatic.transpiler.passes import optimize

COUNT = int(os.environ.get("RANDOM_PROGRAMS", "30" if os.environ.get("EVERY_NATIVE_CASE") else "4"))


@pytest.fixture(autouse=True)
def threads(monkeypatch):
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", "3")


def text_of(function, *args, exact=False):
    return str(schedule(optimize(to_static(function, exact=exact).program(*args))))


def anomaly(mean, e):
    angle = mean
    for _ in (1, 2):
        angle = angle - (angle - e * np.sin(angle) - mean) / (1 - e * np.cos(angle))
    return angle


def test_a_long_chain_is_cut():
    assert "fission over i0, holding 2, " in text_of(anomaly, np.ones(99), 0.5 * np.ones(99))


def test_short_chains_and_special_types_stay_whole():
    x = np.ones(99)
    assert "fission" not in text_of(lambda x: 1 / (1 + np.exp(-x)), x)
    assert "fission" not in text_of(anomaly, x.astype(np.float16), 0.5)
    assert "fission" not in text_of(lambda x: np.exp(np.exp(np.exp(np.exp(x)))), x, exact=True)


def waves(z, power):
    w = np.sqrt(1 - (0.5 / z) ** 2)
    return np.cos(w) / z, np.sin(w) * np.abs(w) ** power, np.sum(np.abs(np.exp(w)))


@pytest.mark.parametrize("dtype", [np.complex128, np.complex64])
def test_the_cuts_change_no_bit(dtype, monkeypatch):
    z = np.random.default_rng(0).normal(size=(203, 2)).view(complex)[:, 0].astype(dtype)
    z[:3] = 0, np.inf, np.nan
    assert "fission" in text_of(waves, z, 1.5)
    cut = to_static(waves, backend="native")(z, 1.5)
    monkeypatch.setattr(fission, "_LEAST", 10**9)
    whole = to_static(waves, backend="native")(z, 1.5)
    np.testing.assert_equal(cut, whole)


STEPS = [
    *("{0} / ({1} * {1} + 1)", "np.sqrt(np.abs({0})) - {1}", "{0} / 3 + row", "{0} / (k[:n] + 2)"),
    *("np.where({0} > {1}, {0} / 7, {1})", "np.where(flags, {0}, 1 / (np.abs({1}) + 1))"),
    *("{0} / (np.arange(n) + 1)", "{0} / (table[k[:n]] + 2)", "np.sqrt(np.abs({0})) / scale"),
    *("({0} / 5).astype(np.float32) + ({1} < 0)", "np.floor({0} / 9).astype(np.int16) / 4 + {1}"),
]
ENDS = ["out[...] = {0}", "out += {0}", "flags[...] = {0} > {1}"]


def random_chain(rng):
    """Each step has NumPy's very bits. The lookup between the two time steps may raise."""
    names, lines = ["b", "v"], ["v = a / scale"]
    for number in range(rng.randint(14, 24)):
        step = rng.choice(STEPS).format(names[-1], rng.choice(names))
        lines.append(f"v{number} = {step}")
        names.append(f"v{number}")
    lines += [end.format(names[-1], names[-4]) for end in rng.sample(ENDS, 2)]
    lines += [f"count += np.count_nonzero({names[-2]} > 0.25)", "scale += table[at[t]]"]
    body = "".join(f"        {line}\n" for line in lines)
    head = "import numpy as np\ndef program(a, b, out, flags, row, k, table, at):\n"
    head += "    n, count, scale = a.shape[1], 0, np.float64(2)\n"
    return f"{head}    for t in range(len(at)):\n{body}    return count\n"


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_chains(seed):
    rng = random.Random(seed)
    function, dtype = loaded(random_chain(rng)), rng.choice("ddf")
    step, is_aliased = rng.choice([1, 1, 2]), rng.random() < 0.3

    def arguments(rows, n, at):
        def make():
            numbers = np.random.default_rng(seed)
            a, b, out = numbers.normal(size=(3, rows, n * step)).astype(dtype)[..., ::step]
            k, table = numbers.integers(0, 20, n + 3).astype(np.int32), numbers.random(20)
            given = numbers.random((rows, n)) < 0.5, numbers.random(n).astype(dtype), k, table
            return a, b, a if is_aliased else out, *given, np.array(at)

        return make

    calls = [arguments(11, 131, [0, 1]), arguments(90, 67, [0, 99, 1]), arguments(12, 13, [2])]
    assert "fission" in text_of(function, *calls[0]())
    assert_same(function, *calls, *[arguments(rng.choice([0, 1]), 65, [3])] * (seed % 2))
