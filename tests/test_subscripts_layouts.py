"""Whether a result is a view depends on layouts, which the recording must foresee or refuse.

LAYOUT_CHAINS says how many random chains of steps to try.
"""

import os
import random

import numpy as np
import pytest

import tostatic
from outcome import LAYOUTS, assert_same_outcome, laid_out, outcome
from program_check import loaded

COUNT = int(os.environ.get("LAYOUT_CHAINS", "30"))
STEPS = """
x.T | x.swapaxes(0, -1) | np.moveaxis(x, 0, -1) | x[::-1] | x[..., ::2] | x[1:] | x[..., :k] | x[:k]
x[::k] | x[None] | x[..., None] | x[:, None] | x.sum(0, keepdims=True) | x[None].max(0) | x[..., :1]
x + 1 | x * x[::-1] | x + x[:1] | x[:1] + x[..., :1] | x + x.T.copy().T | x.copy() - x | -x
x[[0, -1]] | x[..., [0, -1]] | x[..., [[0], [0]]] | x[np.ones(len(x), bool)] | np.take(x, [0], -1)
x.copy() | x.copy("K") | x.copy("A") | x.copy("F") | np.copy(x) | x.astype("f") | np.array(x)
np.zeros_like(x) | np.where(x > 2, x, 0) | np.clip(x, 1, 9) | np.cumsum(x, -1) | np.sort(x, 0)
np.concatenate([x, x]) | np.stack([x, x], -1) | np.roll(x, 1, 0) | np.pad(x, 1) | np.diff(x)
np.repeat(x, 2, 0) | np.tile(x, 2) | np.flip(x) | np.array([x, x]) | np.round(x) | np.triu(x)
np.ascontiguousarray(x) | np.asfortranarray(x) | x.reshape(len(x), -1) | x.reshape(*x.shape, 1)
np.broadcast_to(x, (2, *x.shape)) + 1 | np.broadcast_to(x[:1], x.shape).astype("d")
x.T if k > 1 else x | x + 1 if x.sum() > 99 else x.T.copy().T | (x * 1j).real | np.delete(x, 0, 0)
"""
ENDS = """
x.ravel() | x.reshape(-1) | x.T.ravel() | x.T.reshape(-1) | x.ravel("K") | x.ravel("A")
x.reshape(-1, order="F") | np.ascontiguousarray(x) | np.asfortranarray(x) | x.reshape(len(x), -1)
"""
WRITE = "    y += 100\n    return x, y\n"


def options(table):
    return [text for line in table.strip().splitlines() for text in line.split(" | ")]


def chain(rng):
    steps = "".join(f"    x = {step}\n" for step in rng.sample(options(STEPS), rng.randint(1, 3)))
    end = f"    y = {rng.choice(options(ENDS))}\n{WRITE}"
    return f"import numpy as np\ndef program(x, k):\n{steps}{end}"


def compare(function, compiled, layout, shape, k):
    x = np.arange(np.prod(shape), dtype=float).reshape(shape)
    assert_same_outcome(*(outcome(f, (laid_out(x, layout), k)) for f in (compiled, function)))


def check(seed):
    """Gives whether every call was compiled."""
    rng = random.Random(seed)
    source, ndim = chain(rng), rng.choice([1, 2, 2, 2, 3])
    function = loaded(source)
    compiled = tostatic.to_static(function, backend="reference")
    for _ in range(5):
        shape, k = rng.choices([1, 2, 3, 5, 6], k=ndim), rng.choice([1, 2, 9])
        layout = rng.choice(LAYOUTS)
        try:
            compare(function, compiled, layout, shape, k)
        except AssertionError as error:
            raise AssertionError(f"{layout} {shape}, k={k}\n{source}") from error
    return not compiled.stats.fallbacks


@pytest.mark.parametrize(
    ("layout", "shape", "steps"),
    [
        ("fortran", (2, 1), "np.pad(x + x[:1], 1); y = np.asfortranarray(x)"),
        ("c", (5, 6), "np.delete(np.flip(x.T), 0, 0); y = np.ascontiguousarray(x)"),
        ("rolled", (3, 5, 3), "x.reshape(3, -1); y = x.ravel('K')"),
        ("c", (6, 2), "np.broadcast_to(x[:1], x.shape).astype('d'); y = x.ravel('A')"),
    ],
)
def test_a_layout_that_is_in_doubt_is_not_guessed(layout, shape, steps):
    function = loaded(f"import numpy as np\ndef program(x, k):\n    x = {steps}\n{WRITE}")
    compare(function, tostatic.to_static(function, backend="reference"), layout, shape, 0)


def test_a_reshape_in_doubt_may_be_written_in_the_next_pass_of_a_loop():
    def passes(x, k):
        table, flat = np.broadcast_to(x, (2, len(x))).astype(float), np.zeros(2 * len(x))
        for _ in range(k):
            flat[0] = 9
            flat = table.ravel()
        return table

    compare(passes, tostatic.to_static(passes, backend="reference"), "c", (6,), 3)


def test_a_write_shows_through_where_it_does_in_numpy():
    compiled = sum(map(check, range(COUNT)))
    print(f"{compiled} of {COUNT} chains compiled for every call")
    assert compiled > COUNT / 2
