"""`save` and `load`, with the plain function as the judge."""

import dataclasses
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import saved_version2
import tostatic
from corpus import CORE, SAMPLES
from oracle import assert_equal, observe
from saved_version1 import RATE, VERSION_1, Options, arguments, everything
from state import leaves
from tostatic.program import ops
from tostatic.program.serialize.codec import OPS


def diffuse(u, steps):
    for _ in range(steps):
        u[1:-1] += RATE * (u[2:] - 2 * u[1:-1] + u[:-2])
    return (u * u).sum()


@pytest.fixture
def reloaded(tmp_path):
    def through_a_file(function, *args, backend="reference", **kwargs):
        tostatic.save(function, tmp_path / "f.tsp", *args, **kwargs)
        return tostatic.load(tmp_path / "f.tsp", backend=backend)

    return through_a_file


def assert_alike(loaded, plain, make, exact=False):
    seen = [observe(function, plain, [make]) for function in (loaded, plain)]
    assert_equal(*({k: v for k, v in each.items() if "outside" not in k} for each in seen), exact)
    assert not loaded.stats.fallbacks


def test_the_version_1_file_still_runs_at_other_sizes(backend):
    loaded = tostatic.load(VERSION_1, backend=backend)
    assert_alike(loaded, everything, arguments)
    assert_alike(loaded, everything, lambda: arguments(30, 7))


def test_the_version_2_file_still_gives_numpys_bits(backend):
    loaded = tostatic.load(saved_version2.VERSION_2, backend=backend)
    assert_alike(loaded, saved_version2.rounded, lambda: saved_version2.arguments(30, 170), True)


def test_every_op_and_field_has_a_name_in_the_format():
    named = {cls: set(fields) for cls, fields in OPS.values()}
    classes = {each for each in vars(ops).values() if isinstance(each, type)}
    classes -= {ops.StoreExternal, ops.Bitcast, ops.Draw}
    classes -= {ops.Latest, ops.VolatileElement}  # A program that is to be saved watches nothing.
    classes -= {ops.ListCopy, ops.ListMove}  # Only a pass makes them, after saving.
    named[ops.HostCall].add("keeps_layouts")  # A reader sets it from the document's `exact`.
    named[ops.HostCall].add("traps")  # A program that is to be saved has none.
    classes -= set(ops.PureCall.__subclasses__() + ops.HostCall.__subclasses__())  # All are "host".
    assert named == {cls: {field.name for field in dataclasses.fields(cls)} for cls in classes}


def test_the_core_cases_and_samples_run_alike_or_are_refused(reloaded):
    cases, refused = [*CORE[::4], *SAMPLES[::16]], 0
    for case in cases:
        make = (case.calls or (tuple,))[0]
        try:
            loaded = reloaded(case.function, *make())
        except tostatic.ConversionError as error:
            assert "would not load" not in str(error)
            refused += 1
        else:
            assert_alike(loaded, case.function, make, case.exact)
    assert refused < len(cases) / 5


def test_it_loads_in_a_fresh_process_without_the_source(tmp_path):
    tostatic.save(diffuse, tmp_path / "f.tsp", np.ones(3), 1)
    script = "import tostatic, numpy; print(tostatic.load('f.tsp')(numpy.arange(9.0) ** 2, 4))"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert float(output) == pytest.approx(diffuse(np.arange(9.0) ** 2, 4))


def test_saving_runs_nothing_and_is_reproducible(tmp_path):
    u = np.arange(5.0) ** 2
    for name in "ab":
        tostatic.save(diffuse, tmp_path / name, u, 3)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert u.tolist() == [0, 1, 4, 9, 16]


def test_it_holds_the_outside_values_of_the_time_of_saving(reloaded):
    weights, shift = np.arange(4.0), [2.5]
    loaded = reloaded(lambda x: x * weights + shift[0], np.ones(4))
    weights[:], shift[0] = 0, 0
    assert loaded(np.full(4, 2.0)).tolist() == [2.5, 4.5, 6.5, 8.5]


def test_a_loaded_function_is_differentiated_and_a_gradient_is_saved(reloaded, backend):
    u = np.linspace(0, 1, 11) ** 3
    expected = tostatic.grad(tostatic.to_static(diffuse, backend="reference"))(u, 6)
    loaded = reloaded(diffuse, np.ones(5), 2, backend=backend)
    np.testing.assert_allclose(tostatic.grad(loaded)(u, 6), expected)
    saved_gradient = reloaded(tostatic.grad(diffuse), np.ones(5), 2, backend=backend)
    np.testing.assert_allclose(saved_gradient(u, 6), expected)


def test_the_gradient_of_a_product_is_saved_in_version_2(reloaded, tmp_path):
    w, rows = np.ones((14, 15)), np.arange(280.0).reshape(20, 14)
    gradient = reloaded(tostatic.grad(lambda w, rows: (rows @ w).sum()), w, rows)
    np.testing.assert_allclose(gradient(w, rows), np.outer(rows.sum(0), w[0]))
    assert json.loads(zipfile.ZipFile(tmp_path / "f.tsp").read("manifest.json"))["version"] == 2


def test_a_saved_gradient_takes_calls_whose_tape_is_over_the_budget(reloaded):
    def iterated(x, steps):
        for _ in range(steps):
            x = np.sin(x)
        return x.sum()

    gradient = tostatic.grad(tostatic.to_static(iterated, backend="reference"), memory=1000)
    x = np.linspace(0, 1, 20)
    np.testing.assert_allclose(reloaded(gradient, np.ones(5), 2)(x, 50), gradient(x, 50))


def test_the_methods_of_ufuncs_are_saved(reloaded):
    def totals(x):
        return np.hypot.reduce(x), np.add.reduceat(x, [0, 2])

    assert_alike(reloaded(totals, np.ones(6)), totals, lambda: (np.arange(9.0),))


def test_it_is_inlined_into_a_compiled_function(reloaded):
    loaded = reloaded(diffuse, np.ones(5), 2)

    def outer(inner, u):
        return [inner(u[: 4 + k], k) for k in range(len(u) - 4)]

    compiled = tostatic.to_static(outer, full_graph=True, backend="reference")
    np.testing.assert_allclose(
        compiled(loaded, np.arange(8.0) ** 2), outer(diffuse, np.arange(8.0) ** 2)
    )


def test_keywords_long_lists_and_optional_results(reloaded):
    def pick(x, *, among):
        for k in among:
            if x[k] > 1:
                return x[k:]

    loaded = reloaded(pick, np.ones(30), among=list(range(20)))
    assert loaded(x=np.arange(4.0), among=[0, 3]).tolist() == [3.0]
    assert loaded(np.arange(4.0), among=[1]) is None


def test_an_array_with_gaps_is_taken_if_it_is_only_read(reloaded):
    assert reloaded(lambda x: x.sum(), np.ones(9))(np.arange(6.0)[::2]) == 6


@pytest.mark.parametrize(
    ("change", "error", "text"),
    [
        (lambda u, p, o: (u.astype("f4"), p, o), TypeError, "1-d float64 array for `u`, not a 1-d"),
        (lambda u, p, o: (u[::-1], p, o), ValueError, "no gaps"),
        (lambda u, p, o: (u[:1], p, o), ValueError, r"u.shape\[0\] >= "),
        (lambda u, p, o: (u, p[:1], o), TypeError, "a tuple with the keys"),
        (lambda u, p, o: (u, (p[0], {}), o), TypeError, r"keys \['in'\] for `pair.1`"),
        (lambda u, p, o: (u, p, Options(mode="x")), ValueError, "'wrap' for `options.mode`"),
        (lambda u, p, o: (u, p, Options(steps=1.5)), TypeError, "int64 for `options.steps`"),
        (lambda u, p, o: (u, p), TypeError, r"taking \(u, pair, options\)"),
        (lambda u, p, o: (u, (p[0] + 99, p[1]), o), IndexError, "out of bounds"),
    ],
)
def test_arguments_that_do_not_suit_get_a_clear_error(change, error, text):
    with pytest.raises(error, match=text):
        tostatic.load(VERSION_1, backend="reference")(*change(*arguments()))


def test_written_arguments_may_not_share_memory(reloaded):
    loaded, x = reloaded(lambda a, b: np.add(a, b, out=a), np.ones(5), np.ones(5)), np.ones(6)
    with pytest.warns(tostatic.FallbackWarning), pytest.raises(ValueError, match="share memory"):
        loaded(x[1:], x[:-1])
    assert loaded(np.ones(2), np.ones(2)).tolist() == [2, 2]


def test_it_runs_with_compilation_switched_off(monkeypatch):
    monkeypatch.setenv("TOSTATIC_DISABLE", "1")
    found = tostatic.load(VERSION_1)(*arguments())
    assert_equal(leaves(found, ""), leaves(everything(*arguments()), ""), exact=False)


class Counter:
    calls = 0


def stores(x):
    Counter.calls = 1


def draws(x):
    return np.random.default_rng(0).random(3)


def calls_python(x):
    python_only(x)


def calls_unlisted(x):
    return np.polynomial.polyutils.trimcoef(x)


python_only = tostatic.not_to_static(lambda x: None)


@pytest.mark.parametrize("function", [stores, draws, calls_python, calls_unlisted])
def test_what_cannot_be_saved_is_refused_by_line(function, tmp_path):
    with pytest.raises(tostatic.ConversionError, match="cannot be saved") as refusal:
        tostatic.save(function, tmp_path / "f.tsp", np.ones(5))
    assert refusal.value.at.line == function.__code__.co_firstlineno + 1
    assert not list(tmp_path.iterdir())


def test_a_function_as_an_argument_is_refused(reloaded):
    with pytest.raises(tostatic.ConversionError, match="the argument `f`"):
        reloaded(lambda f, x: f(x), diffuse, np.ones(5))
