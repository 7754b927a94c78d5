"""Kernels that skip work by the data: early exits, sparse masks, packs and untouched zeros."""

import resource
import sys

import numpy as np
import pytest

from native_builds import native
from tostatic.runtime.cpu.build import c_source
from tostatic.runtime.loops import schedule
from tostatic.runtime.loops.masks import masked_work

LONG = 300_037  # Enough for several blocks, and no multiple of a strip.


def kernels_of(compiled, *args):
    return schedule(compiled.program(*args)).kernels()


def searches(mask, x):
    rows = mask[37:].reshape(100, -1)
    whole = mask.any(), (~mask).all(), mask.argmax(), np.argmin(x < 1), 1.0 in x
    whole += (rows.reshape(10, 10, -1)[..., 1:].any((1, 2)),)
    return *whole, rows[:, 1:].any(), rows.any(1), rows.argmax(1), np.logical_xor.reduce(mask)


def test_a_search_gives_the_first_hit_wherever_it_lies():
    compiled = native(searches)
    for hits in ([], [0], [255, 256], [1500, 200_000], [150_000, 150_001, 299_999], [LONG - 1]):
        mask = np.zeros(LONG, bool)
        mask[hits] = True
        np.testing.assert_equal(compiled(mask, mask * 1.0), searches(mask, mask * 1.0))
    assert "ts_try_first_points" in c_source(compiled.program(mask, mask * 1.0))


def masked(x, mask, other):
    new = np.zeros_like(x)
    new[mask] = np.exp(np.sin(x[mask]))
    x[mask] = np.tanh(x[mask]) + np.arange(len(x))[mask]
    x[~other] = np.cos(x[~other])
    return new, new.sum(), np.log(x[mask] + 2).max(initial=-1)


def cheaply_masked(x, mask, other):
    x[mask] += 1
    return [x[mask].sum() / max(len(x[mask]), 1)]


@pytest.mark.parametrize("function", [masked, cheaply_masked])
def test_a_mask_may_have_any_density(function):
    compiled, rng = native(function), np.random.default_rng(0)
    for density in (0, 1e-3, 0.05, 0.2, 1, np.linspace(0, 1, LONG) ** 8):
        x, mask, other = rng.random(LONG), rng.random(LONG) < density, rng.random(LONG) >= density
        ours, numpys = x.copy(), x.copy()
        results = compiled(ours, mask, other), function(numpys, mask, other)
        np.testing.assert_allclose(*map(np.hstack, results), 1e-12)
        np.testing.assert_allclose(ours, numpys, 1e-12, 1e-10)
    assert all(map(masked_work, kernels_of(compiled, x, mask, other)))


def test_a_point_gets_the_same_value_in_a_sparse_strip_as_in_a_dense_one():
    def update(x, mask):
        x[mask] = np.exp(np.sin(x[mask]))

    x, mask = np.full(20_000, 0.7, np.float32), np.arange(20_000) > 10_000
    mask[::97] = True
    native(update)(x, mask)
    assert len(set(x[mask])) == 1 and (x[~mask] == np.float32(0.7)).all()


def test_a_selection_is_packed_with_no_index_array_and_its_mask_is_computed_once():
    def survivors(z, labels):
        keep = abs(z) < 1
        return z[keep], labels[keep]

    compiled, rng = native(survivors), np.random.default_rng(0)
    for share in (0.1, 0.995, 1):
        z = rng.random((40, 131)) / share * 1j
        labels = rng.random(z.shape).astype(np.float16)
        np.testing.assert_equal(compiled(z, labels), survivors(z, labels))
    text = schedule(compiled.program(z, labels)).outline()
    assert text.count("absolute") == 1 and len(kernels_of(compiled, z, labels)) == 2


def test_large_zeros_are_zero_whatever_their_memory_held():
    def canvas(n, step):
        a = np.zeros(n)
        a[::step] = 1
        return a

    compiled = native(canvas)
    for step in (1, 10**6, 10**6, 3, 4099, 4099, 10**6, 1, 10**6):
        assert np.count_nonzero(compiled(1_000_003, step)) == len(range(0, 1_000_003, step))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux takes pages back as zeros")
def test_large_zeros_stay_untouched_on_later_calls():
    def corner(n):
        a = np.zeros((n, 3))
        a[0] = 1
        return a

    def resident_bytes():
        with open("/proc/self/statm", encoding="ascii") as status:
            return int(status.read().split()[1]) * resource.getpagesize()

    compiled = native(corner)
    compiled(4_000_000)
    before = resident_bytes()
    assert all(compiled(4_000_000)[0, 0] == 1 for _ in range(3))
    assert resident_bytes() - before < 20 << 20
