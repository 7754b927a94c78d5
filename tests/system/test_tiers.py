"""A long program first runs unoptimised, and is optimised when that pays. No result tells which."""

import pickle
from unittest import mock

import numpy as np
import pytest

from native_builds import native, recording_compiler
from tostatic import to_static
from tostatic.runtime.boundary import NESTING, Stats
from tostatic.runtime.cpu import baseline, outlining, promotion, recompiling, units
from tostatic.runtime.cpu.baseline import Frame
from tostatic.runtime.cpu.build import load
from tostatic.runtime.cpu.emit.program import emit_c
from tostatic.runtime.cpu.executor import OPENED, restore
from tostatic.runtime.loops import schedule


@pytest.fixture
def promoted(cold, monkeypatch):
    """Every program has a baseline, in many pieces. Lists the safepoints of each promotion."""
    built, build = [], recompiling.build_optimised
    monkeypatch.setattr(units, "_WORTH_A_BASELINE", 0)
    monkeypatch.setattr(units, "_UNIT", 2000)
    monkeypatch.setattr(baseline, "_WORTH_PIECES", 0)
    monkeypatch.setattr(outlining, "PIECE", 100)
    monkeypatch.setattr(promotion, "_NEGLIGIBLE", 0)  # So that the clock decides nothing.
    monkeypatch.setattr(promotion, "_AMORTISED", 10**12)
    monkeypatch.setattr(recompiling, "build_optimised", lambda *a: built.append(a[2]) or build(*a))
    return built


def walk(x, steps):
    """Numbers, a list and arrays on the heap and on the stack live across nested loops."""
    near, seen, total = np.zeros(3), [0.0], 0.0
    for k in range(3):
        scale = np.tanh(0.7 * k)  # An optimiser that unrolls the loop knows this argument.
        for step in range(steps):
            near[step % 3] += np.log10(2.0 + total * total) * scale
            for j in range(step):
                total = 0.5 * total + x[j % len(x)]
            if total > 1.9 and step > 40:
                break
            seen.append(near.sum())
        x = x * 0.9 + near[k] / steps
    return x, seen, total, near[0]


def orbit(x, steps):
    for _ in range(steps):
        x = 3.9 * x * (1.0 - x)
    return x


def test_the_third_call_is_optimised_and_gives_the_same_bits(promoted):
    function, x = native(walk), np.linspace(0, 1, 99)
    results = [pickle.dumps(function(x, 60)) for _ in range(2)]
    assert not promoted
    results += [pickle.dumps(function(x, 60)) for _ in range(2)]
    assert promoted == [[0]] and len(set(results)) == 1
    np.testing.assert_allclose(function(x, 60)[1], walk(x, 60)[1])


def test_a_long_call_goes_on_in_optimised_code(promoted, monkeypatch):
    x = np.linspace(0, 1, 99)
    expected = pickle.dumps(native(walk)(x, 60))
    monkeypatch.setattr(promotion, "WORK_PER_CHARACTER", 5)
    function = native(lambda x, steps, _: walk(x, steps))  # Another input makes another library.
    assert pickle.dumps(function(x, 60, 1.0)) == pickle.dumps(function(x, 60, 1.0)) == expected
    assert len(promoted) == 1 and promoted[0][-1] > 1


def test_a_scalar_loop_is_taken_over_between_two_chunks(promoted, monkeypatch):
    monkeypatch.setattr(promotion, "WORK_PER_CHARACTER", 100)
    assert native(orbit)(0.3, 200_000) == orbit(0.3, 200_000) and promoted == [[0, 1]]


def noisy_solution(seed):
    rng = np.random.default_rng(seed)
    return np.linalg.solve(rng.normal(size=(4, 4)), rng.gamma(2.0, size=4)), rng.poisson(3.0)


def test_draws_and_library_calls_are_the_same_in_both_tiers(promoted):
    function = to_static(noisy_solution, backend="native")
    assert len({pickle.dumps(function(5)) for _ in range(4)}) == 1 and promoted == [[0]]
    np.testing.assert_allclose(function(5)[0], noisy_solution(5)[0])


def test_the_runs_within_one_call_of_the_python_tier_count_as_one_call(promoted, monkeypatch):
    function = native(orbit)
    monkeypatch.setattr(NESTING, "depth", 1)
    for outer_call in (1, 2, 3):
        assert not promoted
        monkeypatch.setattr(NESTING, "outermost_calls", outer_call)
        assert [function(0.3, 99) for _ in range(9)] == [orbit(0.3, 99)] * 9
    assert promoted == [[0]]


def test_a_program_whose_time_goes_to_kernels_is_not_compiled_again(promoted, monkeypatch):
    monkeypatch.setattr(promotion, "_NEGLIGIBLE", 0.02)
    function = native(lambda x: np.sin(x).max())
    assert [function(np.zeros(1 << 21)) for _ in range(5)] == [0] * 5 and not promoted


def test_without_a_compiler_the_baseline_goes_on(promoted, tmp_path, monkeypatch):
    recording_compiler(tmp_path, monkeypatch, f"[ -e '{tmp_path}/broken' ] && exit 1")
    monkeypatch.setattr(promotion, "WORK_PER_CHARACTER", 100)
    function = native(orbit)
    function(0.3, 9)
    (tmp_path / "broken").touch()
    assert [function(0.3, 200_000) for _ in range(4)] == [orbit(0.3, 200_000)] * 4
    assert len(promoted) == 1


def test_a_compiler_that_rejects_the_baseline_is_given_the_optimised_text(promoted, monkeypatch):
    monkeypatch.setattr(units, "_BASELINE_MACROS", "#error\n")
    function = native(orbit)
    assert [function(0.3, 99) for _ in range(4)] == [orbit(0.3, 99)] * 4 and not promoted


def test_ctrl_c_ends_the_wait_for_the_optimiser(promoted, monkeypatch):
    monkeypatch.setattr(promotion, "WORK_PER_CHARACTER", 100)
    monkeypatch.setattr(recompiling, "build_optimised", mock.Mock(side_effect=KeyboardInterrupt))
    function = native(orbit)
    with pytest.raises(KeyboardInterrupt):
        function(0.3, 200_000)


def test_a_restored_baseline_is_promoted_and_the_next_restoration_is_optimised(promoted):
    artifact = emit_c(schedule(to_static(orbit, backend="reference").program(0.3, 9)))
    handle = load(artifact, Stats())[1]
    for _ in range(2):
        del OPENED[handle]  # As in a later process.
        run = restore(handle, artifact.tables, Stats())
        assert [run(0.3, 999) for _ in range(4)] == [orbit(0.3, 999)] * 4
    assert promoted == [[0]]


@pytest.mark.parametrize(
    "line", ["double t1 = 0, t2 = 1;", "const double t2 = 1;", "ts_slot t2[] = {{0}};", "do {"]
)
def test_text_that_is_not_understood_gets_no_baseline(line):
    poll = "if (call->poll(call)) return TS_RAISED;"
    lines = ["f() {", "{}", "for (int64_t i3 = 0;;) {", poll, "use(t2);", "}", "}"]
    assert Frame.of("\n".join(lines).replace("{}", "double t2 = 1;"))
    assert not Frame.of("\n".join([*lines[:1], line, *lines[2:], *"}" * line.endswith("{")]))


def before(x, y):
    return np.where(x > 0, x, np.where(y > 0, y, -x)).sum(), (x[1:] * 2.0).max()


def after(x, y):
    return (x[1:] * 3.0).max(), np.where(x > 0, x, np.where(y > 0, y, -x)).sum()


def test_an_edit_compiles_only_the_kernels_that_it_has_changed(cold, tmp_path, monkeypatch):
    texts = tmp_path / "texts"
    script = f'for a in "$@"; do case $a in *.c) cat "$a" >> \'{texts}\';; esac; done'
    recording_compiler(tmp_path, monkeypatch, script)
    x, counts = np.linspace(-1, 1, 99), []
    for function in (before, after):
        texts.write_text("")
        np.testing.assert_allclose(native(function)(x, -x), function(x, -x))
        counts.append(len({line for line in texts.read_text().splitlines() if "= given;" in line}))
    assert counts == [2, 1]
