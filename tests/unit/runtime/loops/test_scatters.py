"""Scatters are staged, batched and shared between threads, and keep NumPy's order."""

import os
import random
from functools import partial

import numpy as np
import pytest

from corpus import natively
from oracle import assert_equal, assert_same, observe
from program_check import loaded
from tostatic import to_static
from tostatic.runtime.loops import schedule
from tostatic.transpiler.passes import optimize

COUNT = int(os.environ.get("RANDOM_PROGRAMS", "10" if os.environ.get("EVERY_NATIVE_CASE") else "1"))


def scheduled(function, *arguments):
    return str(schedule(optimize(to_static(function).program(*arguments))))


def points(count=100):
    return np.zeros(9), np.arange(count) % 9, np.linspace(1, 2, count)


def test_a_division_is_made_in_vectors_ahead_of_the_writes():
    text = scheduled(lambda out, at, w: np.add.at(out, at, 1 / w), *points())
    assert "hold values" in text and "batches" in text


def test_a_light_scatter_holds_nothing():
    text = scheduled(lambda out, at, w: np.add.at(out, at, 2 * w), *points())
    assert "hold values" not in text and "batches" in text


@pytest.mark.parametrize(
    ("shape", "dtype", "ufunc", "expected"),
    [
        ((9, 70), "f8", np.add, "owned"),
        ((9,), "i8", np.add, "privatised"),
        ((9,), "f8", np.add, None),
        ((9,), "i8", np.maximum, None),
    ],
)
def test_threads_share_only_rows_and_counts(shape, dtype, ufunc, expected):
    text = scheduled(lambda out, at: ufunc.at(out, at, 1), np.zeros(shape, dtype), points()[1])
    assert [word for word in ("owned", "privatised") if word in text] == [expected] * bool(expected)


@pytest.mark.parametrize("size", natively([4096, 7, 4097], every=3))
def test_counts_on_threads_are_exact(size, monkeypatch):
    def count(flat, square, at):
        np.subtract.at(flat, at, at.astype(np.int8))
        np.add.at(square, (at % 5, at // 3 % 4), at)

    def make():
        at = np.random.default_rng(size).integers(-size, size, (701, 499))[:, 1:]
        return np.ones(size, np.int8), np.ones((4, 5), np.int64).T, at

    monkeypatch.setenv("TOSTATIC_NUM_THREADS", "3")
    assert_same(count, make)


def test_counts_may_come_from_another_row_of_their_target(monkeypatch):
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", "3")
    assert_same(
        lambda table, at: np.add.at(table[0], at, table[1][at]),
        lambda: (np.arange(18).reshape(2, 9), np.arange(99_999) % 9),
    )


def assemble(out, nodes, matrices, u):
    local = np.einsum("eij,ej->ei", matrices, u[nodes])
    np.add.at(out, nodes.ravel(), local.ravel())


def assemble_and_keep(out, nodes, matrices, u):
    local = np.einsum("eij,ej->ei", matrices, u[nodes])
    np.add.at(out, nodes.ravel(), local.ravel())
    return local


def assemble_in_place(out, nodes, matrices, u):
    assemble(out, nodes, matrices, out)


def assemble_backwards(out, nodes, matrices, u):
    local = np.einsum("eij,ej->ei", matrices, u[nodes])
    np.add.at(out, nodes.ravel()[::-1], local.ravel())
    np.add.at(u, nodes.ravel(), local.ravel()[::-1])


@pytest.mark.parametrize(
    "function", [assemble, assemble_and_keep, assemble_in_place, assemble_backwards]
)
def test_a_scatter_takes_in_a_producer_that_it_alone_reads_and_does_not_disturb(function):
    def triangles(out, nodes, matrices, u):
        assert nodes.shape[1] == 3
        return function(out, nodes, matrices, u)

    def make(count, size=50):
        draw = np.random.default_rng(count).integers
        whole = (draw(9, size=shape).astype(float) for shape in (size, (count, 3, 3), 50))
        return next(whole), draw(-50, 50, (count, 3)), *whole

    assert ("scatter add add" in scheduled(triangles, *make(99))) == (function is assemble)
    if function in natively([assemble, assemble_in_place, assemble_backwards], every=3):
        assert_same(triangles, *(partial(make, *sizes) for sizes in [(999,), (2,), (99, 40)]))


def random_program(seed):
    pick = random.Random(seed).choice

    def index():
        proved = ["at % n", "np.clip(at * 2, 0, n - 1)", "(w * 99).astype(np.int64) % n"]
        return pick([*proved, "at", "at", "at[::-1]", "at // 2", "np.maximum(at, 0)"])

    def value():
        return pick(["w", "w / 3", "np.sqrt(w) * 5", "1", "w * w - w[::-1]", f"x[{index()}] / 2"])

    def statement():
        at = f"np.{pick(['add', 'add', 'add', 'subtract', 'maximum', 'minimum'])}.at"
        cast = f"np.asarray({value()} * np.ones(len(w))).astype(x.dtype)"
        return pick(
            [
                f"{at}(x, {index()}, {cast})",
                f"{at}(x, {index()}, {cast})",
                f"{at}(y, {index()}, {cast}[:, None] * y[0])",
                f"{at}(y, {index()}, y[{index()}] - 1)",
                f"{at}(y, ({index()}, {index()} % m), {cast})",
                f"x[{index()}] {pick(['=', '+='])} {cast}",
                f"y[{index()}] = {cast}[:, None] + y[-1]",
                f"x[:] = np.bincount({index()} % n, {pick(['None', 'w'])}, n)",
                "at += 1\n    at %= n",
            ]
        )

    lines = ["n, m = y.shape", *(statement() for _ in range(3))]
    return "\n    ".join(["import numpy as np\ndef program(x, y, at, w):", *lines]) + "\n"


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_scatters_do_what_numpy_does(seed, monkeypatch):
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", "3")
    dtype = ["f8", "f4", "i8", "f8", "i2"][seed % 5]

    def make(count, n, m, is_sorted=False, wrong=None):
        def arrays():
            rng = np.random.default_rng(seed)
            at = rng.integers(-n, n, count)
            at = np.sort(at) if is_sorted else at
            if wrong is not None:
                at[count // 2] = wrong
            x, y = (rng.uniform(-9, 9, shape).astype(dtype) for shape in (2 * n, (n, m)))
            return x[::2] if seed % 4 == 3 else x[:n], y, at, rng.random(count)

        return arrays

    calls = [make(9001, 301, 70), make(9002, 5, 70, True), make(999, 40, 70, wrong=40)]
    calls += [make(131, 7, 3, wrong=-8), make(3, 2, 33), make(1, 1, 1), make(0, 4, 40)]
    plain = loaded(random_program(seed))
    compiled = to_static(plain, full_graph=True, backend="native")
    assert_equal(observe(compiled, plain, calls), observe(plain, plain, calls), exact=True)
