"""Masks, records and remainders do not keep a loop from running in vectors."""

import numpy as np
import pytest

from corpus import natively
from oracle import assert_same
from tostatic import to_static
from tostatic.runtime.loops import schedule
from tostatic.transpiler.passes import optimize


@pytest.fixture(autouse=True)
def threads(monkeypatch):
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", "3")


def scheduled(function, *arguments):
    return str(schedule(optimize(to_static(function).program(*arguments))))


def grids(*shape):
    def make():
        values = np.random.default_rng(0).uniform(1, 2, shape)
        return values, (values > 1.5).reshape(*shape[:2], -1)[..., 0].copy()

    return make


def relax(u, fixed):
    mean = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    u[1:-1, 1:-1] = np.where(fixed[1:-1, 1:-1], u[1:-1, 1:-1], mean)


def collide(f, solid):
    assert f.shape[2] == 5
    share = f[..., 0] / f[..., 1] + np.sqrt(f[..., 2]) / f[..., 3]
    f[...] = np.where(solid[..., None], f, np.sqrt(f) / share[..., None] / np.arange(1.0, 6.0))
    solid[...] = share > 2
    return share.max()


def test_a_mask_is_widened_in_a_loop_of_rows():
    assert "staged" in scheduled(relax, *grids(20, 30)())
    assert_same(relax, grids(301, 703), grids(9, 35), grids(3, 3), grids(2, 2))


def test_heavy_work_on_records_goes_through_the_stack():
    assert "strips of 64" in scheduled(collide, *grids(20, 30, 5)())
    assert_same(collide, grids(101, 203, 5), grids(3, 65, 5), grids(1, 1, 5))


def test_light_work_on_records_does_not():
    assert "staged" not in scheduled(lambda f: f * np.arange(5.0), np.ones((20, 30, 5)))


@pytest.mark.parametrize("dtype", natively(["f8", "f4"], every=2))
def test_remainders_in_vectors_are_exact_for_any_quotient(dtype):
    def make():
        sizes = [0, 1e-40, 0.1, 0.3, 1, 3, 2.0**22 + 1, 2.0**51 + 1, 1e30, np.inf, np.nan]
        numbers = np.array([*sizes, *np.negative(sizes)], dtype)
        plain = np.random.default_rng(0).uniform(-99, 99, (2, 999)).astype(dtype)
        return tuple(np.append(x, y) for x, y in zip(plain, np.meshgrid(numbers, numbers)))

    with np.errstate(all="ignore"):
        assert_same(lambda a, b: (a % b, a // b, np.fmod(a, b)), make)
