"""What goes on the tape and how it is laid out. NumPy's complex step judges the gradients."""

import math
import os
import random
import re
import runpy
import tracemalloc

import numpy as np
import pytest

import tostatic

COUNT = int(os.environ.get("RANDOM_PROGRAMS", "16" if os.environ.get("EVERY_NATIVE_CASE") else "3"))


def gradient_text(function, *args, **options):
    return str(tostatic.grad(function, **options).program(*args))


def stacks(text):
    """The item type of each list that the program pushes to."""
    types = dict(re.findall(r"(%\w+): list\[(.*)\] = new_list", text))
    return sorted(types[name] for name in set(re.findall(r"list_append (%\w+)", text)))


def assert_complex_step(function, x, *others, backend="reference", **options):
    line = np.random.default_rng(0).standard_normal(x.shape)
    expected = function(x + 1e-30j * line, *others).imag * 1e30
    found = tostatic.grad(tostatic.to_static(function, backend=backend), **options)(x, *others)
    np.testing.assert_allclose(np.sum(found * line), expected, rtol=1e-9, atol=1e-12)


def updates_in_place(x, steps):
    u = x.copy()
    for _ in range(steps):
        u += 0.1 * u * u
        u[1:-1] -= 0.1 * u[2:] * u[1:-1]
        u[u.real > 0.5] *= 0.9
        u *= 1 - 0.3 * u
    return u.sum()


def test_states_between_stores_are_computed_again():
    x = np.linspace(0, 1, 1000)
    assert stacks(gradient_text(updates_in_place, x, 5)) == ["f64[?]"]
    assert_complex_step(updates_in_place, x, 5)


def test_the_ends_of_a_roll_come_from_the_taped_array():
    def drift(u, steps):
        u = u.copy()
        for _ in range(steps):
            u += 0.1 * np.sin(u * np.roll(u, 1))
        return u.sum()

    x = np.linspace(0, 1, 300)
    text = gradient_text(drift, x, 5)
    assert stacks(text) == ["f64[?]"] and not re.search(r"= empty .*, ", text)
    assert_complex_step(drift, x, 5)


def test_a_costly_result_is_taped_while_the_tape_fits_its_budget():
    def relax(x, steps):
        for _ in range(steps):
            x = 0.5 * x * x**0.3
        return x.sum()

    x = np.linspace(1, 2, 1000)
    assert len(stacks(gradient_text(relax, x, 10))) == 2
    assert stacks(gradient_text(relax, x, 10, memory=100_000)) == ["f64[?]"]


def test_a_replay_sees_an_array_as_it_was_before_a_later_store():
    def shifted(x, steps):
        offset, u = x + 1.0, x * 1.0
        for _ in range(steps):
            u = np.sin(u) + offset
        offset[1:] = 0.5
        return (u * offset).sum() + x @ x

    assert_complex_step(shifted, np.linspace(0, 1, 100), 50, memory=3000)


def test_a_large_table_has_no_rows_for_a_branch():
    def seldom(x):
        total = x[0]
        for i in range(len(x)):
            if x[i] > 1:
                x[i] = total = np.sin(np.sin(total))
        return total

    assert not stacks(gradient_text(seldom, np.ones(9)))
    assert stacks(gradient_text(seldom, np.ones(4_000_000), memory=10**9)) == ["f64"]


def test_checkpoints_drop_the_tape_of_an_array_without_axes():
    def relax(x, steps):
        y = np.array(x[0])
        for _ in range(steps):
            y[...] = np.sin(y) + x[1]
        return y * y

    assert_complex_step(relax, np.array([0.3, 0.4]), 100, memory=200)


def test_reads_of_single_elements_never_tape_their_whole_array():
    def sweep(x):
        for i in range(1, len(x)):
            x[i] += x[i - 1] * x[i] * x[0]
        return x.sum()

    text = gradient_text(sweep, np.linspace(0, 0.1, 50))
    assert not stacks(text) and not re.search(r"= empty %\w+.*, %", text)


def filtered(x, rounds):
    state = x[:3] * 1.0
    for _ in range(rounds):
        for i in range(len(x)):
            if i % 3:
                state = np.sin(state[::-1] * x[i])
            state = state * state[0] + 0.5
    return state.sum()


def test_loops_of_known_counts_index_their_tape():
    assert not stacks(gradient_text(filtered, np.linspace(0, 1, 50), 4))


def banded(x, width):
    total = x[0]
    for i in range(len(x)):
        for j in range(max(0, i - width), min(len(x), i + width + 1)):
            total = np.sin(total) + x[j]
    return total


@pytest.mark.parametrize("width", [-2, 0, 3, 100])
def test_a_band_indexes_its_tape(backend, width):
    x = np.linspace(0, 1, 40)
    assert not stacks(gradient_text(banded, x, width))
    assert_complex_step(banded, x, width, backend=backend)


def test_the_table_of_a_band_is_no_wider_than_the_band():
    gradient = tostatic.grad(tostatic.to_static(banded, backend="reference"))
    gradient(np.ones(9), 1)
    tracemalloc.start()
    gradient(np.ones(400), 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * 400


def test_counts_from_data_leave_the_tape_on_a_stack():
    def ragged(x, counts):
        total = x[0]
        for count in counts:
            for _ in range(count):
                total = np.sin(total)
        return total

    assert "f64" in stacks(gradient_text(ragged, np.ones(3), np.array([1, 0, 7])))


def test_adding_to_an_element_leaves_its_cotangent_alone():
    def running(x):
        for i in range(1, len(x)):
            x[i] += 0.5 * x[i - 1]
        return (x * x).sum()

    backward = gradient_text(running, np.ones(9)).rpartition("loop")[2]
    assert backward.count("set_value") == 1
    assert_complex_step(running, np.linspace(0, 1, 9))


def test_the_cotangent_of_a_total_is_not_carried():
    def squares(x):
        total = 0.0
        for i in range(len(x)):
            total += x[i] * x[i]
        return total

    assert gradient_text(squares, np.ones(9)).count("= loop") == 0


def test_a_checkpointed_loop_pushes_the_tape_of_an_inner_loop_in_one_piece():
    x = np.linspace(0, 1, 50)
    assert "f64[?, ?]" in stacks(gradient_text(filtered, x, 40, memory=10_000))
    assert_complex_step(filtered, x, 40, memory=10_000)


def test_a_loop_that_may_end_early_pushes_tiny_arrays_as_numbers():
    def orbit(x):
        y, t = np.array([x[0], x[1]]), 0.0
        while t < 1:
            y, t = y + 0.1 * y[::-1] * y, t + 0.1
        return y.sum()

    x = np.array([0.3, 0.4])
    assert stacks(gradient_text(orbit, x)).count("f64[?]") == 1  # The checkpoints.
    assert_complex_step(orbit, x)


def test_an_array_that_only_shrinks_needs_no_checkpoints():
    def survivors(x, rounds):
        for _ in range(rounds):
            x = x * x
            x = x[x.real > 0.01]
        return x.sum()

    x = np.linspace(0, 1, 1000)
    assert stacks(gradient_text(survivors, x, 3)).count("f64[?]") == 1
    assert_complex_step(survivors, x, 3)


@pytest.mark.parametrize(
    "base, exponent", [(2.0, 0.3), (0.0, 1.0), (0.0, 2.5), (1e-200, 2.0), (1e200, 2.0), (-2.0, 3.0)]
)
def test_the_slope_of_a_scalar_power_does_not_depend_on_its_value_being_in_range(
    backend, base, exponent
):
    slope = tostatic.grad(tostatic.to_static(np.power, backend=backend))
    with np.errstate(over="ignore"):
        found = slope(np.float64(base), np.float64(exponent))
    assert math.isclose(found, exponent * base ** (exponent - 1), rel_tol=1e-14)


STATEMENTS = [
    "u += 0.3 * np.sin(v) * s",
    "u[1:] = np.tanh(u[:-1] * v[1:])",
    "v[::-1] = np.cos(u * v)",
    "v[u.real > 0.2] = np.sin(s)",
    "w = u * v; w[1:-1] *= u[2:]; w[{i} % n] = s; v = np.sin(w * u)",
    "w = np.empty_like(u); w[:] = v * s; w[::2] += u[::2]; u[:] = np.sin(w) * w[0] / 2",
    "u[{i} % n] = np.sin(u[0] * v[{i} % n])",
    "u[{i} % n] += 0.1 * u[0]; u[1] -= 0.1 * u[{i} % n]; u[0] *= np.cos(u[1]); u[1] += u[::-1][1]",
    "u += 0.1 * c; s = s + 0.1 * c[1]",
    "u, v = v, u",
    "s = np.sin(s * u[{i} % n]) + 0.5",
    "s = np.cos((u * v).mean() + s * t[1])",
    "t = np.sin(np.array([t[1] * s, t[2] * t[0], u[0]]))",
    "t[{i} % 3] = np.cos(t[0] * t[1]); t *= np.cos(t)",
    "m = np.sin(m.T * t[:2] + m @ m)",
    "m[0] = t[1:] * np.cos(m[:, 1]); s = s * np.cos(m[0, 1])",
]
HEADS = [
    "for {j} in range(rounds):",
    "for {j} in range(3):",
    "for {j} in range({i} % 4 - 1):",
    "for {j} in range(min(n, 40)):",
    "for {j} in range(max({i} - 2, 0), min({i} + rounds, n)):",
    "for {j} in range(9):\n    if {j} > rounds: break",
    "for {j} in [{i} + 1]:",
    "{j} = {i}\nif {i} % 2:",
]


def random_block(rng, depth):
    lines = []
    for _ in range(rng.randint(1, 3) if depth else 2):
        names = {"i": f"i{depth}", "j": f"i{depth + 1}"}
        if depth < 3 and rng.random() < (0.8, 0.3, 0.2)[depth]:
            lines += rng.choice(HEADS).format(**names).splitlines()
            lines += [f"    {line}" for line in random_block(rng, depth + 1)]
        else:
            lines += [line.format(**names) for line in rng.sample(STATEMENTS, 2)]
    return lines


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_nests(seed, tmp_path):
    rng = random.Random(seed)
    lines = [
        "u, v, s, n, i0 = x * 1.0, np.cos(x), x[0], len(x), 1",
        "t = np.array([s, x[-1], s * s]); m = np.outer(t[:2], t[1:])",
        "c = x * x",
        *random_block(rng, 0),
        "c[1:] = s; t[0] = c[0]",
        "return (u * v * c).sum() + s + t.sum() + m.sum()",
    ]
    path = tmp_path / "nest.py"
    path.write_text("\n    ".join(["import numpy as np\ndef nest(x, rounds):", *lines]))
    nest = runpy.run_path(str(path))["nest"]
    options = {"backend": ("native", "reference")[seed % 2], "memory": rng.choice([None, 500])}
    for length, rounds in [(rng.choice([5, 41, 301]), 3), (7, 0), (3, 1)]:
        assert_complex_step(nest, np.linspace(0.1, 0.9, length), rounds, **options)


@pytest.mark.parametrize("backend", ["reference", "native"])
def test_adding_under_a_mask_tapes_no_mask(backend):
    def wrap(x, steps):
        u = x.copy()
        for _ in range(steps):
            u *= 1.3
            u[u.real > 1] -= 1
        return (u * u).sum()

    x = np.linspace(0, 1, 1000)
    text = gradient_text(wrap, x, 5)
    assert not stacks(text) and not re.search(r"bool\[.*= empty", text)
    assert_complex_step(wrap, x, 5, backend=backend)
