"""`to_static` itself: what is recorded when, what is never stale, and what happens on failure."""

import functools
import gc
import importlib
import subprocess
import sys
import traceback
import types
import warnings
import weakref

import numpy as np
import pytest

from oracle import assert_same
from tostatic import (
    ConversionError,
    FallbackWarning,
    index_put,
    index_put_,
    not_to_static,
    to_static,
)
from tostatic.transpiler.tiers import translation

reference = functools.partial(to_static, backend="reference", full_graph=True)
SCALE = 2.0
TABLE = np.zeros(5)


def diffuse(u, sensors, rate, steps):
    for _ in range(steps):
        u[1:-1] += rate * (u[2:] - 2 * u[1:-1] + u[:-2])
        u[sensors] = 0.0
    return (u * u).sum()


def helper(x):
    return x + 1


def test_new_sizes_floats_and_step_counts_record_nothing_new(backend):
    calls = [
        lambda n=n, k=k, rate=rate, steps=steps: (np.arange(n * 1.0), np.arange(k), rate, steps)
        for n, k, rate, steps in [(10, 5, 0.1, 3), (300, 7, 0.2, 0), (17, 17, -0.0, 40)]
    ]
    assert assert_same(diffuse, *calls, backend=backend, exact=False).stats.recordings == 1


def test_the_program_does_not_grow_with_sizes_or_steps():
    small = reference(diffuse).program(np.ones(10), np.arange(5), 0.1, 3)
    large = reference(diffuse).program(np.ones(10**6), np.arange(50), 0.1, 10**9)
    assert str(small) == str(large)
    assert "set_value" in str(small) and "index_put" in str(small)


def test_a_small_axis_is_specialized_only_until_it_varies():
    total = reference(lambda x: x.sum())
    assert [total(np.ones(n)) for n in (3, 4, 2, 50)] == [3, 4, 2, 50]
    assert total.stats.recordings == 2


def test_a_long_list_of_arrays_is_not_unrolled_unless_it_is_written(backend):
    def lengths(series, out, write):
        for s in series:
            out[0] += s.max()
            if write:
                s[0] = out[0]
        return [len(s) for s in series], series[3]

    def given(count, write=False, shared=False):
        series = [np.arange(5.0 + k) for k in range(count)]
        return series, series[-1] if shared else np.zeros(5), write

    many = assert_same(lengths, lambda: given(12), lambda: given(40), backend=backend)
    assert many.stats.recordings == 1
    calls = lambda: given(12), lambda: given(12, shared=True), lambda: given(12, write=True)
    assert_same(lengths, *calls, backend=backend)


def test_recording_has_no_effect(capsys):
    def noisy(x, rng, log):
        x[0] = rng.random()
        log.append(1)
        print("hello")

    x, rng, log = np.zeros(3), np.random.default_rng(0), []
    reference(noisy).program(x, rng, log)
    assert (x.any(), log, capsys.readouterr().out) == (False, [], "")
    assert rng.random() == np.random.default_rng(0).random()


def test_outside_changes_are_seen_in_the_next_call(monkeypatch, backend):
    class Model:
        bias = 1.0

        def shift(self, x):
            return x + self.bias

    config, model, offset = types.ModuleType("config"), Model(), 10.0
    config.power = 1

    def function(x, step=1.0, *, sign=1):
        return sign * model.shift(helper(x)) ** config.power * SCALE + offset + step + abs(x)

    def rebind():
        nonlocal offset
        offset = np.arange(5.0)

    compiled, x = to_static(function, backend=backend, full_graph=True), np.arange(5.0)
    changes = [
        lambda: monkeypatch.setitem(globals(), "SCALE", 3.0),
        lambda: monkeypatch.setitem(globals(), "helper", lambda x: x - 1),
        lambda: monkeypatch.setattr(helper, "__code__", (lambda x: x * 7).__code__),
        lambda: monkeypatch.setitem(globals(), "abs", np.negative),
        lambda: setattr(Model, "bias", 5.0),
        lambda: setattr(model, "bias", 6.0),
        lambda: setattr(Model, "shift", lambda self, x: x - self.bias),
        lambda: setattr(config, "power", 2),
        lambda: setattr(function, "__defaults__", (4.0,)),
        lambda: function.__kwdefaults__.update(sign=-1),
        rebind,
    ]
    for change in changes:
        before = compiled(x)
        change()
        np.testing.assert_allclose(compiled(x), function(x))
        assert not np.array_equal(before, function(x))


def test_two_references_that_become_one_object():
    def bump(a, b):
        a.value += 1
        return b.value

    def holders(same):
        one = types.SimpleNamespace(value=1)
        return one, one if same else types.SimpleNamespace(value=1)

    assert_same(bump, lambda: holders(False), lambda: holders(True), backend="reference")


def test_methods_lambdas_partials_and_callable_objects():
    class Scaler:
        k = 3.0

        @reference
        def scale(self, x):
            return x * self.k

        @reference
        @staticmethod
        def negate(x):
            return -x

        def __call__(self, x):
            return self.scale(x) + 1

    x, scaler = np.ones(2), Scaler()
    assert scaler.scale(x)[0] == 3 and Scaler.negate(x)[0] == -1
    assert reference(scaler)(x)[0] == 4 and reference(scaler.__call__)(x)[0] == 4
    assert reference(functools.partial(np.add, 2))(x)[0] == 3
    assert "multiply" in str(scaler.scale.program(x)) and scaler.scale.stats.recordings == 1


def test_code_shows_the_rewritten_source():
    assert "__ts__.target(u)[sensors] = 0.0" in reference(diffuse).code


def test_an_error_points_at_the_users_line(backend):
    with pytest.raises(IndexError, match="index 9 is out of bounds for axis 0 with size 6") as info:
        to_static(diffuse, backend=backend)(np.ones(6), np.array([9]), 0.1, 1)
    assert traceback.extract_tb(info.tb)[-1].line == "u[sensors] = 0.0"


def partly_recordable(x, n):
    seen = bytearray(1)
    for i in range(1, n):
        x[i] += x[i - 1]
    seen[0] += 1
    return diffuse(x, np.array([0]), 0.1, n), i, list(seen)


@pytest.mark.filterwarnings("error")
def test_a_statement_outside_the_loops_costs_no_warning(backend):
    compiled = to_static(partly_recordable, backend=backend)
    for n in (9, 7, 8, 9):
        (total, *rest), wanted = compiled(np.ones(9), n), partly_recordable(np.ones(9), n)
        assert (pytest.approx(total), *rest) == wanted
    assert (compiled.stats.fallbacks, compiled.stats.recordings) == (4, 2)


def test_full_graph_raises_before_any_write():
    x = np.ones(9)
    with pytest.raises(ConversionError, match=r"test_to_static.py:\d+: a `bytearray` is made"):
        reference(partly_recordable)(x, 9)
    assert (x == 1).all()


class Tagged(np.ndarray):
    __array_priority__ = 5


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.arange(6.0).view(Tagged),
        lambda: np.ma.masked_less(np.arange(6.0), 2).data.astype(object),
        lambda: np.arange(6, dtype=np.longdouble),
        lambda: np.lib.stride_tricks.as_strided(np.arange(6.0), (6,), (0,)),
    ],
)
def test_an_unsupported_array_falls_back_and_leaves_the_others_compiled(make, backend):
    def bump(x):
        x[1:] += 1
        return x[2]

    compiled = to_static(bump, backend=backend)
    with pytest.warns(FallbackWarning):
        assert compiled(make()) == bump(make())
    assert compiled(np.zeros(6)) == 1 and compiled.stats.fallbacks == 1


def test_a_function_that_keeps_recording_runs_plain():
    compiled = to_static(lambda x, name: x + len(name), backend="reference")
    with pytest.warns(FallbackWarning, match="recorded 16 times") as caught:
        assert [compiled(1.0, "a" * n) for n in range(20)] == list(range(1, 21))
    assert len(caught) == 1 and compiled.stats.recordings == 16


def test_an_int_that_leaves_64_bits_is_never_wrong(backend):
    def power(out, n, early):
        if early:
            out[0] = 1
        value = 1
        for _ in range(n):
            value *= 7
        return value

    compiled = to_static(power, backend=backend)
    assert compiled(np.zeros(1), 50, False) == 7**50
    assert compiled(np.zeros(1), 50, True) == 7**50
    with pytest.raises(OverflowError):
        to_static(power, backend=backend, full_graph=True)(np.zeros(1), 50, True)


def test_nan_in_a_list_falls_back():
    def order(x):
        return sorted(x), max(zip(x, range(9)))

    with_nan = np.array([2.0, 5.0, np.nan, 1.0, 3.0])
    calls = lambda: (np.arange(5.0),), lambda: (with_nan,)
    assert assert_same(order, *calls, backend="reference", full_graph=False).stats.fallbacks == 2


def test_a_callback_for_floating_point_errors_runs_plain():
    compiled = to_static(lambda x: 1 / x, backend="reference")
    assert np.isinf(compiled(np.zeros(2))).all()
    seen = []
    with pytest.warns(FallbackWarning), np.errstate(divide="call", call=lambda *a: seen.append(a)):
        compiled(np.zeros(2))
    assert seen == [("divide by zero", 1)]


def test_a_function_with_no_source_says_so():
    scope = {}
    exec("def made(x): return x + 1", scope)
    with pytest.warns(FallbackWarning, match="cannot be read"):
        assert to_static(scope["made"])(1) == 2


def test_a_file_edited_after_its_import_is_not_compiled(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "edited.py").write_text("def f(x):\n    return x + 1\n")
    function = importlib.import_module("edited").f
    (tmp_path / "edited.py").write_text("def f(x):\n    return x + 200\n")
    with pytest.warns(FallbackWarning):
        assert to_static(function, backend="reference")(1.0) == 2.0


def test_without_a_compiler_auto_warns_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import numpy as np, tostatic\n"
        "f = tostatic.to_static(lambda x: x.sum())\n"
        "print(f(np.ones(3)), f(np.ones((2, 2))), f.stats.fallbacks)\n"
    )
    environment = {"CC": str(tmp_path / "missing"), "TOSTATIC_CACHE_DIR": str(tmp_path / "cache")}
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert done.stdout == "3.0 4.0 0\n" and done.stderr.count("Warning") == 1


def test_disable_runs_plain_python(monkeypatch):
    monkeypatch.setenv("TOSTATIC_DISABLE", "1")
    compiled = reference(partly_recordable)
    assert compiled(np.ones(4), 2)[1] == 1 and compiled.stats.recordings == 0


def test_bad_options_are_refused():
    with pytest.raises(ValueError, match="backend must be"):
        to_static(helper, backend="gpu")
    with pytest.raises(TypeError, match="takes a callable"):
        to_static(3)


def test_a_wrong_call_raises_pythons_error():
    with warnings.catch_warnings(action="error"), pytest.raises(TypeError, match="argument"):
        reference(helper)(1, 2)


def test_a_marked_function_runs_at_run_time_and_sees_the_stores(backend):
    state, calls = types.SimpleNamespace(step=0), []

    @not_to_static(returns=(float, np.zeros(1)))
    def observe(x):
        calls.append(state.step)
        TABLE[:] = x.sum()
        return float(len(calls)), np.sort(x)[::-1]

    def run(x, n):
        for step in range(n):
            state.step = step
            before = TABLE * 2
            count, ordered = observe(x)
            x += before + TABLE * count + ordered
        return x

    def fresh():
        calls.clear()
        TABLE[:] = 0
        return np.arange(5.0), 3

    assert_same(run, fresh, backend=backend)
    assert calls == [0, 1, 2]


def test_a_marked_function_may_not_rebind_what_the_program_has_read():
    state = types.SimpleNamespace(rate=1.0)
    halve = not_to_static(lambda: setattr(state, "rate", state.rate / 2))
    with pytest.raises(RuntimeError, match="has rebound a value"):
        reference(lambda x: (halve(), x * state.rate)[1])(np.ones(2))


def test_a_marked_function_must_return_what_it_says():
    wrong = not_to_static(lambda: np.zeros(2), returns=float)
    with pytest.raises(TypeError, match="returned ndarray"):
        reference(lambda: wrong() + 1)()


@pytest.mark.parametrize("accumulate", [False, True])
def test_index_put_inside_and_outside(accumulate, backend):
    def both(x, rows, values):
        copy = index_put(x, (rows, 1), values, accumulate)
        return copy, index_put_(x, rows, x[0], accumulate=accumulate)

    def make():
        return np.ones((3, 2)), np.array([2, 0, 2]), np.array([1.0, 2.0, 4.0])

    assert both(*make())[0][:, 1].tolist() == ([3, 1, 6] if accumulate else [2, 1, 4])
    assert_same(both, make, backend=backend)


def test_an_endless_recording_is_refused():
    def nested(n):
        return (nested(n - 1), n) if n else ()

    with pytest.raises(ConversionError, match="ever deeper nests"):
        reference(nested)(40)


def test_a_native_function_keeps_no_node_of_its_body_yet_explains_a_miss(monkeypatch):
    compile_recording, nodes = translation.compile_recording, []

    def watching(recording, *settings):
        nodes.extend(map(weakref.ref, recording.program.body.walk()))
        entry = compile_recording(recording, *settings)
        nodes.extend(map(weakref.ref, recording.program.body.walk()))  # The passes add some.
        return entry

    @to_static(backend="native", full_graph=True)
    def smooth(u, steps):
        for _ in range(steps):
            u = u + 0.1 * np.roll(u, 1)
        return u[u > 0].sum()

    monkeypatch.setattr(translation, "compile_recording", watching)
    smooth(np.ones(20), 3)
    while gc.collect():  # Garbage that has finalizers takes more than one collection.
        pass
    assert nodes and not any(node() for node in nodes)
    single = np.ones(20, np.float32)
    smooth(single, 3)
    (reason,) = smooth.explain(single, 3).reasons
    assert "`u` is a contiguous 1-d float32 array" in reason
