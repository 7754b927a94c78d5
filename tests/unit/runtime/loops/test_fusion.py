"""What is fused, and what must not be. NumPy judges the values; the plan shows the kernels."""

import numpy as np
import pytest

from oracle import assert_same
from tostatic import to_static
from tostatic.runtime.loops import schedule
from tostatic.runtime.loops.dependence import DependenceGraph
from tostatic.runtime.loops.ir import Kernel, Mode
from tostatic.transpiler.passes import optimize


def numbers(*shapes):
    return lambda: tuple(np.random.default_rng(k).normal(size=s) for k, s in enumerate(shapes))


def kernels(function, make, exact=True):
    assert_same(function, make, exact=exact)
    return list(schedule(to_static(function).program(*make())).kernels())


def read_before_a_write(a):
    before = np.sqrt(a * a + 1)[::-1]
    b = np.add(a, 1, out=a)
    return before + b


def chain_of_writes(a):
    b = np.multiply(a, 2, out=a)
    middle = b[::-1] / 3
    c = np.subtract(b, 5, out=b)
    return middle * c


def write_through_a_view_of_a_view(a):
    before = a / 3
    a[1:][::2][1:] = 7.0
    return before + a


ORDERED = [read_before_a_write, chain_of_writes, write_through_a_view_of_a_view]


@pytest.mark.parametrize("function", ORDERED)
def test_a_read_stays_before_a_write(function):
    assert_same(function, numbers(100))


@pytest.mark.parametrize("function", ORDERED)
def test_those_cases_fail_without_the_order_check(function, monkeypatch):
    monkeypatch.setattr(DependenceGraph, "overwrites", lambda self, writer, reader: False)
    with pytest.raises(AssertionError):
        assert_same(function, numbers(100))


def test_a_visible_write_stays_on_its_side_of_a_check():
    def update(a, b, k):
        a += 1
        first = b[k]
        a *= first

    make = numbers(50, 20)
    assert_same(update, lambda: (*make(), 3), lambda: (*make(), 30))


def test_elementwise_work_with_shared_terms_and_a_sum_is_one_kernel():
    def step(x, v):
        force = np.sqrt(x * x + 1) / 3
        v += force
        x -= v * force
        return (v * v).sum()

    (kernel,) = kernels(step, numbers(1000, 1000), exact=False)
    assert [write.mode for write in kernel.writes] == [Mode.STORE, Mode.STORE, Mode.REDUCE]


def test_a_stencil_in_place_goes_through_one_temporary():
    def diffuse(u):
        u[1:-1] += 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2])

    first, _ = kernels(diffuse, numbers(200))
    assert "overlap" in first.notes[0]


def red_points(u):
    u[1:-1:2] = 0.5 * (u[:-2:2] + u[2::2])


def trailing_block(a):
    for k in range(len(a) - 1):
        a[k + 1 :, k + 1 :] -= 0.01 * np.outer(a[k + 1 :, k], a[k, k + 1 :])


def other_row(a):
    for i in range(len(a)):
        a[i] -= 0.5 * a[(i * i) % len(a)]


@pytest.mark.parametrize(
    "function, shape", [(red_points, 101), (trailing_block, (20, 20)), (other_row, (20, 30))]
)
def test_a_write_that_is_proved_apart_from_its_loads_needs_no_temporary(function, shape):
    assert len(kernels(function, numbers(shape))) == 1


def test_columns_of_a_narrow_array_share_one_loop():
    def normalise(p):
        length = np.sqrt((p * p).sum(axis=1))
        p /= length[:, None]
        p[:, 2] += length

    (kernel,) = kernels(normalise, numbers((100, 3)))
    assert len(kernel.loop_vars) == 1 and len(kernel.writes) == 3


def test_a_loop_over_the_channels_of_an_image_is_one_sweep():
    def balance(image, gains):
        out = np.empty_like(image)
        for channel in range(3):
            out[..., channel] = gains[channel] * image[..., channel] + image[..., 0]
        return out

    assert len(kernels(balance, numbers((20, 30, 3), 3))) == 1


def test_a_scatter_through_overlapping_windows_keeps_its_order():
    def spread(out, values):
        windows = np.lib.stride_tricks.sliding_window_view(np.arange(len(out)), 3)
        np.add.at(out, windows, values)

    assert_same(spread, numbers(502, (500, 3)))


def rolled(a):
    return np.roll(a, 1, axis=0) - 2 * np.roll(a, 2, axis=1)


def padded(a):
    wide = np.pad(a, 1, constant_values=5)
    return wide[2:, 1:-1] - wide[1:-1, :-2]


def interior(a):
    out = np.zeros_like(a)
    out[1:-1, 2:-1] = a[2:, 2:-1] - a[:-2, :-3]
    return out * a + 1


@pytest.mark.parametrize("function", [rolled, padded, interior])
def test_an_array_made_of_an_interior_and_a_boundary_is_never_stored(function):
    assert len(kernels(function, numbers((17, 40)))) == 1
    assert_same(function, *(numbers(shape) for shape in [(5, 6), (2, 3), (1, 7), (300, 301)]))


@pytest.mark.parametrize("axis", [0, 1, 2, (0, 2), (0, 1), None])
def test_reductions_over_any_axes(axis):
    def summary(a):
        first = a.argmax(axis=axis if isinstance(axis, int) else None)
        return (a * a).sum(axis=axis), a.max(axis=axis), (a > 2).any(axis=axis), first

    assert_same(summary, numbers((7, 9, 600)), numbers((700, 6, 5)), exact=False)


def test_a_long_float32_sum_is_as_exact_as_numpys():
    tenths = np.full(5_000_000, 0.1, np.float32)
    assert to_static(lambda a: a.sum())(tenths) == np.float32(tenths.sum(dtype=float))


def with_scratch(u, steps, keeps):
    scratch = np.zeros_like(u)
    for _ in range(steps):
        np.multiply(u, 0.5, out=scratch)
        u += scratch
    return scratch[1:] if keeps else None


@pytest.mark.parametrize("keeps", [False, True])
def test_a_scratch_array_that_nothing_reads_is_not_stored(keeps):
    assert_same(with_scratch, lambda: (np.arange(20.0), 3, keeps))
    plan = schedule(optimize(to_static(with_scratch).program(np.ones(20), 3, keeps)))
    kernels = [step for step in plan.body.walk() if isinstance(step, Kernel)]
    assert len({write.target for each in kernels for write in each.stores}) == 1 + keeps
