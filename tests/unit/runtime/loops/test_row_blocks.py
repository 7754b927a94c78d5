"""Steps that reduce along rows are fused into one loop over blocks of rows."""

import os
import random

import numpy as np
import pytest

from native_builds import native
from oracle import assert_same
from program_check import loaded
from tostatic import to_static
from tostatic.runtime.loops import Action, Kernel, schedule
from tostatic.transpiler.passes import optimize

COUNT = int(os.environ.get("RANDOM_PROGRAMS", "6")) // 3
TALL = 9001  # With 37 columns, so many rows are cut into blocks.


@pytest.fixture(autouse=True)
def threads(monkeypatch):
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", "3")


def whole_numbers(*shapes):
    """Sums of these are exact in any order."""
    rngs = map(np.random.default_rng, range(len(shapes)))
    return [rng.integers(1, 9, shape).astype(float) for rng, shape in zip(rngs, shapes)]


def blocked(function, *shapes):
    """The body of each loop over blocks of rows."""
    plan = schedule(optimize(to_static(function).program(*whole_numbers(*shapes))))
    loops = (step for step in plan.body.walk() if isinstance(step, Action) and step.parallel)
    return [loop.blocks[0] for loop in loops if loop.parallel.fuses]


def nests(block):
    return [step for step in block.steps if isinstance(step, Kernel) and step.loop_vars]


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def test_softmax_visits_each_block_once_and_its_temporaries_shrink():
    (body,) = blocked(softmax, (50, 50))
    assert len(nests(body)) == 4 and len(body.fresh) == 3


def test_both_products_with_a_vector_share_one_pass():
    (body,) = blocked(lambda a, x: a.T @ (a @ x), (50, 40), (40,))
    assert len(nests(body)) == 2


def test_a_sum_over_a_margin_is_not_worth_a_loop():
    def fold(a):
        b = a * 2
        b[:, 12] += b[:, :12].sum(axis=1)
        return b

    assert not blocked(fold, (50, 40))


def test_the_products_of_a_stack_join_the_loop():
    def attention(q, k, v):
        return softmax(q @ k.mT) @ v

    shapes = [(301, 40, 16)] * 3
    (body,) = blocked(attention, *shapes)
    assert sum(isinstance(step, Action) for step in body.steps) == 1  # The other's is returned.
    given, compiled = whole_numbers(*shapes), native(attention)
    np.testing.assert_allclose(compiled(*given), attention(*given), rtol=1e-12)
    assert not compiled.stats.host_calls


def next_row(x):
    s = x.sum(1)
    return x[:-1] / s[1:, None]


def by_total(x):
    s = x.sum(1)
    return x / s.max(), s


def by_column(x):
    return x / x.sum(1)


@pytest.mark.parametrize("function", [next_row, by_total, by_column])
def test_a_step_that_needs_other_rows_stays_outside(function):
    assert not blocked(function, (50, 50))


def test_a_write_stays_before_a_check_that_fails():
    def scale(x, k):
        x /= x.sum(1, keepdims=True)
        return x * x[0, k], x.max(1)

    assert_same(scale, lambda: (*whole_numbers((TALL, 37)), 37))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_equal_rows_give_equal_results_in_every_block(dtype):
    def centre(x, w):
        return x - (x @ w)[:, None]

    row = np.random.default_rng(0).random(1200).astype(dtype)
    found = native(centre)(np.tile(row, (24 * 12 + 23, 1)), row)
    assert (found == found[0]).all()


STATEMENTS = [
    "v = {m}.max(axis=1)",
    "v = ({m} * {m}).sum(axis=1) % 7",
    "v = {m} @ w % 5",
    "v = {m}.argmin(axis=1) * 1.0",
    "w = v @ {m} % 3",
    "w = {m}.min(axis=0) + w",
    "t += ({m} * v[:, None]).sum()",
    "t += v.max()",
    "c = {m} - v[:, None]",
    "c = np.abs({m} - w) % 9",
    "c = {m} @ s % 11",
    "c = np.cumsum({m}, axis=1) % 4",
    "c = {m}[::-1] + t % 2",
    "a += v[:, None] % 3",
    "b[...] = {m} % 5 + v[:, None]",
    "a[1:] = {m}[:-1] + v[1:, None]",
    "v = v + w[k]",
]


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_work_on_rows_is_numpys(seed):
    rng = random.Random(seed)
    lines = [
        rng.choice(STATEMENTS).replace("{m}", rng.choice("abcc")) for _ in range(rng.randint(5, 9))
    ]
    lines = [
        "c, t = a * 2, 0.0",
        "v = a.sum(axis=1)",
        *lines,
        f"return {rng.choice('ca')}, v, w, t",
    ]
    source = "import numpy as np\ndef program(a, b, w, s, k):\n    " + "\n    ".join(lines)
    function = loaded(source)
    compiled, step = native(function), rng.choice([1, 1, 2])
    is_aliased = rng.random() < 0.2
    for rows, k in [(TALL, 3), (TALL + 2, 37), (33, 0), (1, 0), (0, 0)]:
        outcomes = []
        for each in (function, compiled):
            a, b, w, s = whole_numbers((rows * step, 37), (rows, 37), (37,), (37, 37))
            given = a[::step], a[::step] if is_aliased else b, w, s, k
            try:
                outcomes.append((*each(*given), a, b))
            except (IndexError, ValueError) as error:
                outcomes.append((type(error).__name__, a, b))
        np.testing.assert_equal(outcomes[1], outcomes[0], source)
