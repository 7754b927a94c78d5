"""Kernels that walk the same rows run strip by strip, and give what they would in turn."""

import ctypes
import os
import random
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from oracle import assert_equal, observe
from program_check import loaded
from tostatic import to_static
from tostatic.runtime.cpu.toolchains import find_compiler
from tostatic.runtime.loops import schedule
from tostatic.tools.export import export
from tostatic.transpiler.passes import optimize

COUNT = int(os.environ.get("RANDOM_PROGRAMS", "16" if os.environ.get("EVERY_NATIVE_CASE") else "3"))
FIRST = int(os.environ.get("FIRST_SEED", "0"))


def grids(*shape):
    return tuple(np.random.default_rng(k).uniform(-1, 1, shape) for k in range(2))


def sweep_lines(function, *arguments):
    """The outline's stages and drains, with an indent for each loop or branch around them."""
    text = schedule(optimize(to_static(function).program(*arguments))).outline()
    return [line for line in text.splitlines() if line.strip().startswith(("stage", "drain"))]


def shape_of(function, *arguments):
    return [re.match(r" *\w+", line)[0] for line in sweep_lines(function, *arguments)]


def diffuse(u, steps):
    for _ in range(steps):
        u[1:-1] += 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2])
        u[0] = u[1]


def test_an_update_in_place_rolls_its_temporary_and_is_drained_after_the_loop():
    assert sweep_lines(diffuse, np.ones(9), 3) == [
        "  stage from 0, writes rolling %5[0], reads %0[0..2]",
        "  stage from 1, writes %0[0], reads rolling %5[-1]",
        "  stage at 0, writes %0[0], reads %0[1]",
        "drain",
    ]


def periodic(u, v):
    u[:] = np.roll(u, 1, 0) * v + np.roll(u, -1, 0)


def test_a_periodic_neighbour_is_an_offset_round_the_ring():
    first = sweep_lines(periodic, *grids(9, 9))[0]
    assert "[-1..1]" in first and "[%1 - 1]" in first and "[-%1 + 1]" in first


def delayed(u, steps, limit):
    past = [u.copy(), u.copy()]
    for step in range(steps):
        old = past.pop(0)
        u[1:-1] += 0.1 * (u[2:] - 2 * old[1:-1] + past[-1][:-2])
        past.append(u.copy())
        if step == limit:
            raise ValueError(past[0][5, 5])
    return past


@pytest.mark.parametrize("limit", [-1, 6])
def test_arrays_go_on_and_off_a_list_while_their_stages_wait(limit, monkeypatch):
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", "3")
    compiled = to_static(delayed, backend="native", full_graph=True)
    outcomes = []
    for function in (compiled, delayed):
        u = grids(601, 307)[0]
        try:
            outcomes.append([u, *function(u, 11, limit)])
        except ValueError as error:
            outcomes.append([u, *error.args])
    for found, expected in zip(*outcomes, strict=True):
        np.testing.assert_array_equal(found, expected)
    assert shape_of(delayed, u, 11, limit)[-1] == "drain"


def colours(u, v):
    u[1:-1:2] = u[:-2:2] + u[2::2]
    u[2:-1:2] = u[1:-2:2] + u[3::2]


def stacked(u, v):
    assert len(u) == 3
    for _ in range(50):
        u[:, 1:] -= 0.5 * (u[::-1, 1:] - u[:, :-1])
        u[:, 0] = u[:, -2]


def test_rows_may_be_taken_in_steps_or_lie_behind_a_short_axis():
    heads = [line.split(",")[0] for line in sweep_lines(colours, *grids(9, 9))]
    assert heads == ["stage from 1 by 2", "stage from 2 by 2", "drain"]
    assert shape_of(stacked, *grids(3, 99))[-2:] == ["  stage", "drain"]
    for function, shape in ((colours, (401, 303)), (stacked, (3, 50001))):
        calls, compiled = [lambda shape=shape: grids(*shape)], to_static(function, backend="native")
        found, expected = (observe(each, function, calls) for each in (compiled, function))
        assert_equal(found, expected, exact=True)


def converge(u, v):
    for _ in range(50):
        new = 0.5 * (u[2:] + u[:-2]) + v[1:-1]
        change = np.sum((new - u[1:-1]) ** 2)
        u[1:-1] = new
        if change < 1e-3:
            break
    return change


def logged(u, v):
    means = []
    for step in range(50):
        u[1:] -= 0.5 * (v[1:] - v[:-1])
        v[:-1] -= 0.5 * (u[1:] - u[:-1])
        if step % 10 == 0:
            means.append(u.max())
    return means


def scattered(u, v, at):
    for _ in range(50):
        u[1:] -= v[:-1]
        u[at] += 1.0
        v[:-1] -= u[1:]


def transposed(u, v):
    u[1:] -= v[:-1]
    v[1:] -= u.T[:-1]


def packed(u, v):
    u[1:] += u[:-1]
    return u[v > 0]


def test_a_total_is_drained_in_each_step_and_a_rare_one_only_in_its_branch():
    assert shape_of(converge, *grids(9, 9)) == ["  stage", "  stage", "  drain"]
    assert shape_of(logged, *grids(9, 9)) == ["  stage", "  stage", "    drain", "drain"]


class Wave:
    def __init__(self, u, v):
        self.u, self.v, self.time = u, v, 0.0

    def run(self, end):
        while self.time < end:
            new = self.u.copy()
            new[1:-1] = 0.5 * (self.u[2:] + self.u[:-2]) - 0.5 * self.v[1:-1]
            if self.time < 3:
                new[len(new) // 3] += 1.0
            self.u, self.v, self.time = new, self.u, self.time + 0.25


def test_a_sweep_spans_branches_and_stores_to_outside_state():
    assert shape_of(Wave.run, Wave(*grids(9, 9)), 9.0) == ["    stage", "      stage", "drain"]
    plain, compiled = Wave(*grids(301, 203)), Wave(*grids(301, 203))
    plain.run(9.0)
    to_static(Wave.run, backend="native", full_graph=True)(compiled, 9.0)
    assert_equal(vars(compiled), vars(plain), exact=True)


def test_no_sweep_crosses_a_scatter_a_pack_or_a_transposed_read():
    assert not sweep_lines(scattered, *grids(9, 9), np.array([1, 5]))
    assert shape_of(packed, *grids(99))[-1] == "drain"
    assert not sweep_lines(transposed, *grids(9, 9))


def test_zeros_are_a_stage_only_if_most_of_them_are_used():
    def framed(u, v):
        out = np.zeros((len(u), len(u)))
        out[:, 0] = u
        out[:, 1] += v
        return out

    def summed(u, v):
        out = np.zeros(len(u))
        out[1:] += u[:-1]
        out[:-1] -= v[1:] * out[:-1]
        return out

    assert len(sweep_lines(framed, *grids(99))) < 2
    assert shape_of(summed, *grids(99)) == ["stage", "stage", "stage", "drain"]


def test_a_sum_has_the_same_bits_with_any_number_of_threads(monkeypatch):
    found = set()
    for threads in (1, 3, 64):
        monkeypatch.setenv("TOSTATIC_NUM_THREADS", str(threads))
        found.add(to_static(converge, backend="native")(*grids(401, 203)))
    assert len(found) == 1
    assert found.pop() == pytest.approx(converge(*grids(401, 203)), rel=1e-12)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_an_update_in_place_leaves_no_whole_temporary_among_the_spare_blocks():
    compiled, u = to_static(diffuse, backend="native"), np.ones(5_000_000)
    compiled(u[:9999], 3)
    before = resident_bytes()
    compiled(u, 3)
    assert resident_bytes() - before < u.nbytes / 4


def count_up(u, counted):
    for _ in range(10**12):
        u[1:] = np.maximum(u[1:], u[:-1]) + 1
        counted[0] += 1


def test_ctrl_c_leaves_no_step_in_the_queue():
    compiled, u, counted = to_static(count_up, backend="native"), np.zeros(90001), np.zeros(1)
    seen = []

    def interrupt(*_):
        if counted[0]:  # Before that, the function is being compiled.
            seen.append((u[1], u[-1], counted[0]))
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02, 0.02)
        with pytest.raises(KeyboardInterrupt):
            compiled(u, counted)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert seen == [(counted[0],) * 3] and (u[1:] == counted[0]).all()


def test_exported_c_runs_a_sweep_on_threads(tmp_path):
    found, expected = grids(70001)[0], grids(70001)[0]
    source, _ = export(diffuse, (found, 1), tmp_path / "diffuse")
    flags = ["-shared", "-fPIC", "-pthread", "-ffp-contract=off", "-DTOSTATIC_THREADS=3"]
    subprocess.run([*find_compiler(), *flags, source, "-o", tmp_path / "f.so", "-lm"], check=True)
    shape, result = (ctypes.c_int64 * 1)(len(found)), ctypes.create_string_buffer(64)
    run = ctypes.CDLL(str(tmp_path / "f.so")).tostatic_diffuse
    assert run(found.ctypes.data_as(ctypes.c_void_p), shape, ctypes.c_int64(20), result) == 0
    diffuse(expected, 20)
    np.testing.assert_array_equal(found, expected)


class StepWriter:
    """Time steps of which every statement can be a stage, in one, two or three dimensions."""

    def __init__(self, seed):
        self.random, self.ndim = random.Random(seed), 1 + seed % 3
        self.pick = self.random.choice

    def window(self, name, low, high):
        shift = self.random.randint(-low, high)
        cuts = [f"{low + shift}:{shift - high or ''}"]
        return f"{name}[{', '.join(cuts + [self.pick([':-1', '1:'])] * (self.ndim > 1))}]"

    def stencil(self, names, low, high):
        terms = [self.window(self.pick(names), low, high) for _ in range(3)]
        return "np.abs({} - 0.5 * {}) * 0.6 - 0.4 * {} * {}".format(*terms, terms[0])

    def statements(self):
        name, other = self.pick("uv"), self.pick("uv")
        low, high, more = self.pick([0, 1, 1, 3]), self.pick([0, 1, 1, 2]), self.pick([1, 2])
        odd = self.pick([1, 2])
        target, roll = self.window(name, low, high), f"np.roll({{}}, {self.pick([1, -1, 2])}, 0)"
        inner = f"{name}[{low + more}:{-high - 1}{', 1:-1' * (self.ndim > 1)}]"
        updates = [
            [f"{target} = {self.stencil('uv', low, high)}"],
            [f"w = {self.stencil('uv', low, high)}", f"{inner} = {self.stencil('w', more, 1)}"],
            [f"{name}[:] = 0.5 * ({roll.format(name)} - {other})"],
            ["w = np.abs(u - v) * 0.4 - u * v * 0.5", f"{name} = 0.5 * (w - {roll.format('w')})"],
            [f"{name}[{odd}:-1:2] = 0.4 * ({name}[{odd - 1}:-2:2] - {other}[{odd + 1}::2])"],
        ]
        others = [
            [f"{name}[0] = {other}[1]", f"{name}[-1] = {other}[{self.pick([-2, 1])}]"],
            [f"{name}[len(u) // {self.pick([2, 3])}] *= 1 / (t + 1)"],
            [f"trace[t] = {name}[len(u) // {self.pick([2, 4])}]"],
            [f"{name}[:2] = {other}[-4:-2]"],
            [f"{name}[len(u) // 2 : len(u) // 2 + 3] *= 0.5"],
            ["if t % 3:", *(f"    {line}" for line in self.pick(updates))],
            ["u, v = v, u"],
            ["if t == failing:", "    raise ValueError(t)"],
            ["if t % 9 == 8:", f"    top = max(top, {name}.max())"],
            [f"top = min(top, ({name}[1:] - {other}[:-1]).min())"],
        ]
        return self.pick(updates) + self.pick([[], *others])

    def source(self):
        body = [line for _ in range(self.pick([1, 2, 3])) for line in self.statements()]
        head = ["import numpy as np", "def program(u, v, trace, failing):", "    top = u.min()"]
        loop = ["    for t in range(len(trace)):", *(f"        {line}" for line in body)]
        return "\n".join([*head, *loop, "    return u, v, top", ""])


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_generated_steps_do_what_numpy_does(seed, monkeypatch):
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", str([3, 2, 1, 8][seed % 4]))
    writer = StepWriter(seed)
    plain = loaded(writer.source())

    def call(rows, columns, steps, failing=-1):
        row = [(), (columns,), (7, columns // 7)][writer.ndim - 1]
        rows *= 1 if row else columns
        return lambda: (*grids(rows, *row), np.zeros((steps, *row)), failing)

    calls = [call(1201, 67, 37), call(333, 301, 14, 11), call(23, 4001, 3), call(11, 21, 2)]
    compiled = to_static(plain, full_graph=True, backend="native")
    print(writer.source())
    assert_equal(observe(compiled, plain, calls), observe(plain, plain, calls), exact=True)
    assert not compiled.stats.fallbacks


def test_the_queued_steps_are_made_before_a_memory_error():
    def diffuse(u, lengths):
        total = 0.0
        for length in lengths:
            u[1:-1] += 0.25 * (u[2:] + u[:-2])
            total += np.arange(length).cumsum()[length // 2]
        return total

    got, expected, lengths = np.ones(300_000), np.ones(300_000), np.array([4, 4, 2**50])
    assert shape_of(diffuse, got, lengths)[-1] == "drain"
    for function, u in ((to_static(diffuse, full_graph=True), got), (diffuse, expected)):
        with pytest.raises(MemoryError):
            function(u, lengths)
    np.testing.assert_array_equal(got, expected)
