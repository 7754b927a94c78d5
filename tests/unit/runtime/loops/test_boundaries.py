"""Rolled and padded arrays are never stored, and their boundaries run in vectors."""

import os
import random

import numpy as np
import pytest

from corpus import natively
from oracle import assert_equal, observe
from program_check import loaded
from tostatic import to_static
from tostatic.runtime.loops import schedule
from tostatic.runtime.loops.expressions import Load, computed_in
from tostatic.transpiler.passes import optimize

COUNT = int(os.environ.get("RANDOM_PROGRAMS", "12" if os.environ.get("EVERY_NATIVE_CASE") else "2"))


def grid(*shape):
    return np.random.default_rng(len(shape)).uniform(-1, 1, shape)


def scheduled(function, *arguments):
    return schedule(optimize(to_static(function).program(*arguments)))


def test_a_roll_of_rows_has_no_boundary():
    plan = scheduled(lambda u: np.roll(u, 1, 0) - np.roll(u, -2, 0), grid(40, 50))
    assert len(plan.kernels()) == 1
    assert "vector for" in str(plan) and " where " not in str(plan)


def test_a_diagonal_roll_peels_only_a_column():
    plan = scheduled(lambda u: u + np.roll(u, (1, 1), (0, 1)), grid(40, 50))
    assert "peeled where i1 - 1 < 0" in str(plan)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_interior_is_aligned_unless_it_is_updated_in_place(dtype):
    def fresh(u, v):
        v[:] = u - np.roll(u, 1, 1)

    def in_place(u, v):
        v -= np.roll(u, 1, 1)

    def arrays(columns):
        return [grid(17, columns).astype(dtype) for _ in range(2)]

    assert "aligned and peeled" in str(scheduled(fresh, *arrays(50)))
    assert "aligned" not in str(scheduled(in_place, *arrays(50)))
    calls = [lambda columns=columns: arrays(columns) for columns in range(2, 52)]
    compiled = to_static(fresh, backend="native")
    assert_equal(observe(compiled, fresh, calls), observe(fresh, fresh, calls), exact=True)


def test_rolls_by_shifts_from_an_array_are_one_kernel_in_segments():
    def rolled(u, by):
        return u + np.roll(np.roll(u, by[0], axis=0), by[1], axis=1)

    plan = scheduled(rolled, grid(40, 50), np.array([3, 4]))
    assert len(plan.kernels()) == 1 and "segments of i1" in str(plan)


def test_halves_of_different_arrays_are_not_joined():
    def spliced(u, v, k):
        return np.concatenate([u[:k], v[k:]]) * 2

    assert "segments" not in str(scheduled(spliced, grid(40), grid(40), 9))


@pytest.mark.parametrize(
    ("finish", "expected"), [(np.negative, "masked"), (np.exp, "peeled"), (np.sum, "peeled")]
)
def test_the_boundary_of_a_light_padded_kernel_is_masked(finish, expected):
    def spread(u):
        return finish(np.pad(u, ((2, 0), (0, 2))) + np.pad(u, ((0, 2), (2, 0))))

    assert f"{expected} where" in str(scheduled(spread, grid(40, 50)))


def test_masked_loads_stay_within_the_rows_of_their_array():
    def blurred(u):
        w = np.zeros_like(u)
        w[1:-1, 1:-1] = u[2:, 1:-1] + u[:-2, 1:-1] - u[1:-1, 2:]
        return w

    plan = scheduled(blurred, grid(40, 50))
    (rows,) = plan.schedules[plan.kernels()[0]].body
    rows_loaded = (form.index[0] for form in rows.body[0].forms.values() if isinstance(form, Load))
    assert sorted(each.function for each in computed_in(rows_loaded)) == ["maximum", "minimum"]
    calls = [lambda n=n: [grid(n, 37)] for n in (2, 3, 4, 40)]
    compiled = to_static(blurred, backend="native")
    assert_equal(observe(compiled, blurred, calls), observe(blurred, blurred, calls), exact=True)


def random_program(seed):
    pick = random.Random(seed).choice

    def shift():
        return pick(["1", "-1", "2", "by[0]", "by[1]", "-by[2]", "n // 2"])

    def rolled(name):
        axes = pick([f"{shift()}, 0", f"{shift()}, 1", f"({shift()}, {shift()}), (0, 1)"])
        return (
            f"np.roll({pick([name, name, f'-{name}', f'np.roll({name}, {shift()}, 1)'])}, {axes})"
        )

    def padded(name):
        (p, q), (r, s) = pick([(0, 1), (1, 1), (2, 0)]), pick([(0, 1), (1, 1), (3, 0), (0, 0)])
        return f"np.pad({name}[{q}:n - {p}, {s}:m - {r}], (({p}, {q}), ({r}, {s})))"

    def extended(name):
        return f"np.concatenate([{name}[:, :1], {name}[:, 2:], {name}[:, -1:] * 2], axis=1)"

    kinds = pick([[rolled], [padded], [rolled, padded, extended]])
    first, second, third = (pick(kinds)(pick("ab")) for _ in range(3))
    value = f"{first} * 2 - {second} + {third}"
    use = pick(["return {}", "return {}", "a[...] = {}", "b += {}", "return ({}).max(axis=0)"])
    use = pick([use, use, use, "return ({}).min()"])
    return (
        f"import numpy as np\ndef program(a, b, by):\n    n, m = a.shape\n    {use.format(value)}\n"
    )


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_rolls_and_pads_do_what_numpy_does(seed, monkeypatch):
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", "3")
    dtype = ["f8", "f4", "f8", "i4", "f8"][seed % 5]

    def make(n, m, *by):
        def arrays():
            a, b = (100 * grid(2, n, 2 * m)).astype(dtype)
            return a[:, :m].copy(), b[:, ::2] if seed % 3 == 2 else b[:, m:].copy(), np.array(by)

        return arrays

    calls = [make(301, 403, 1, -1, 0), make(301, 403, 150, 777, 9), make(9, 16, 0, 16, -17)]
    calls += [make(5, 25, 4, 1, 24), make(4, 5, 2, 2, 2)]
    plain = loaded(random_program(seed))
    compiled = to_static(plain, full_graph=True, backend="native")
    assert_equal(observe(compiled, plain, calls), observe(plain, plain, calls), exact=True)


def stream_twice(f, by):
    for q in range(3):
        f[:, :, q] = np.roll(f[:, :, q], by[q], axis=1)
        f[:, :, q] = np.roll(f[:, :, q], by[2 - q], axis=0)


def stream_from_the_last(f, by):
    for q in range(3):
        f[:, :, q] = np.roll(f[:, :, q] + f[:, :, q - 1], by[q], axis=1)


def stream_with_a_check(f, by):
    f[..., 0] = np.roll(f[..., 0], by[0], axis=1)
    f[..., 0] = np.roll(f[..., 0], by[by[1]], axis=0)


def stream_a_part(f, by):
    f[1:, :, 0] = np.roll(f[1:, :, 0], by[0], axis=1)
    f[1:, :, 0] = np.roll(f[:-1, :, 0], by[1], axis=0)


@pytest.mark.parametrize(
    ("function", "sweeps"), [(stream_twice, 2), (stream_with_a_check, 4), (stream_a_part, 4)]
)
def test_rolls_in_place_are_put_together_unless_the_array_is_needed_between(function, sweeps):
    assert len(scheduled(function, grid(40, 50, 3), np.array([1, 2, -1])).kernels()) == sweeps


@pytest.mark.parametrize(
    "function",
    natively([stream_twice, stream_from_the_last, stream_with_a_check, stream_a_part], every=4),
)
def test_rolls_in_place_do_what_numpy_does(function, monkeypatch):
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", "3")
    sizes = [(301, 203, [1, 2, -1]), (301, 203, [150, 0, 99]), (9, 7, [1, 3, 2]), (2, 2, [0, 1, 2])]
    calls = [lambda n=n, m=m, by=by: (grid(n, m, 3), np.array(by)) for n, m, by in sizes]
    compiled = to_static(function, full_graph=True, backend="native")
    assert_equal(observe(compiled, function, calls), observe(function, function, calls), exact=True)
