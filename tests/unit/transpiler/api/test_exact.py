"""`exact=True` reaches all that a function calls, and survives pickles, files and gradients.

Most of these tests take the reference back end. There `energy` differs from NumPy unless it is
exact, since by default its product is a plain sum.
"""

import functools
import json
import pickle
import zipfile

import numpy as np
import pytest

import tostatic
from eagerness import compiling_everything
from tostatic import ConversionError, FallbackWarning
from tostatic.program.ops import HostCall
from tostatic.tools.export import export

RNG = np.random.default_rng(0)
M, V = RNG.uniform(0.5, 2, (20, 300)), RNG.uniform(0.5, 2, 300)

usually = functools.partial(tostatic.to_static, backend="reference")
exactly = functools.partial(usually, exact=True)


def energy(m, v):
    return np.tanh(m @ v / 400) + (m * m).sum(1) * np.dot(v, v)


EXPECTED = energy(M, V)


def is_exact(function):
    return np.array_equal(function(M, V), EXPECTED)


def test_the_keyword_makes_the_difference():
    assert is_exact(exactly(energy)) and not is_exact(usually(energy))
    assert is_exact(exactly()(energy)) and is_exact(usually(exactly(energy)))
    assert exactly(energy).program(M, V).exact


def test_methods_and_callable_objects_are_exact():
    class Model:
        @exactly
        def method(self, m, v):
            return energy(m, v)

        @exactly
        @classmethod
        def of_class(cls, m, v):
            return energy(m, v)

        def __call__(self, m, v):
            return energy(m, v)

    assert all(map(is_exact, [Model().method, Model.of_class, exactly(Model())]))


@pytest.mark.parametrize(("outer", "inner"), [(exactly, usually), (usually, exactly)])
@pytest.mark.parametrize("from_python", [False, True])
def test_a_call_is_exact_if_its_caller_or_its_callee_is(outer, inner, from_python):
    compiled = inner(energy)
    callee = tostatic.not_to_static(compiled, returns=V) if from_python else compiled
    assert is_exact(outer(lambda m, v: callee(m, v), full_graph=True))
    assert is_exact(compiled) == (inner is exactly)


@pytest.mark.filterwarnings("ignore::tostatic.FallbackWarning")
@pytest.mark.parametrize(("outer", "inner"), [(exactly, lambda f: f), (usually, exactly)])
def test_the_regions_of_the_python_tier_are_exact(outer, inner):
    callee = inner(energy)

    def run(m, v):
        for _ in range(3):
            kind = type("Made", (), {})
            while kind:
                found, kind = callee(m, v), None
        return found

    compiled = outer(run)
    with compiling_everything():
        assert is_exact(compiled)
    assert compiled.stats.fallbacks and compiled.tier.shared.programs_run


def test_a_pickle_stays_exact():
    assert is_exact(pickle.loads(pickle.dumps(exactly(energy))))
    assert not is_exact(pickle.loads(pickle.dumps(usually(energy))))


def test_a_gradient_has_the_exact_value():
    def loss(v, m):
        return np.linalg.norm(energy(m, v) ** 1.5) + np.linalg.det(m[:3, :3] * v[:3])

    value, gradient = tostatic.value_and_grad(exactly(loss))(V, M)
    assert value == loss(V, M)
    np.testing.assert_allclose(gradient, tostatic.grad(usually(loss))(V, M), rtol=1e-10)


def test_only_an_exact_program_is_saved_in_version_2(tmp_path):
    for decorate, version in [(usually, 1), (exactly, 2)]:
        tostatic.save(decorate(energy), path := tmp_path / "f.tsp", M, V)
        with zipfile.ZipFile(path) as archive:
            assert json.loads(archive.read("manifest.json"))["version"] == version
    loaded = tostatic.load(path, backend="native")
    assert is_exact(loaded) and is_exact(pickle.loads(pickle.dumps(loaded)))
    calls = [node.op for node in loaded.program(M, V).walk() if isinstance(node.op, HostCall)]
    assert calls and all(call.keeps_layouts for call in calls)
    assert np.array_equal(loaded(M[:5, :9].copy(), V[:9]), energy(M[:5, :9].copy(), V[:9]))


def test_export_refuses_the_line_that_needs_numpy(tmp_path):
    def rounded(v):
        doubled = v * 2.5 + np.sqrt(v)
        return np.exp(doubled)

    with pytest.raises(ConversionError, match=r"(?s)NumPy's own rounding.*np\.exp\(doubled\)"):
        export(exactly(rounded), (V,), tmp_path / "f")
    assert export(exactly(lambda v: v * 2.5 + np.sqrt(v)), (V,), tmp_path / "f")


def test_cupy_arrays_are_left_to_cupy(emulated):
    def doubled(v):
        return v * 2.0

    with pytest.warns(FallbackWarning, match="`exact=True` is for NumPy's arrays"):
        assert np.array_equal(exactly(doubled)(emulated.asarray(V)).get(), V * 2)


def test_numpy_makes_the_arrays_whose_layouts_we_would_guess():
    def picked(t, rows):
        part = t[rows.T]
        return part, part.sum(1), np.outer(t, t[0, 0]).sum(0)

    t, rows = np.asfortranarray(RNG.random((9, 10, 11))), RNG.integers(0, 9, (12, 20))
    gradients = [
        tostatic.grad(way(lambda t: (picked(t, rows)[1] ** 2).sum()))(t)
        for way in (exactly, usually)
    ]
    np.testing.assert_allclose(*gradients, rtol=1e-12)
    for got, expected in zip(exactly(picked, full_graph=True)(t, rows), picked(t, rows)):
        assert np.array_equal(got, expected) and got.strides == expected.strides


@pytest.mark.filterwarnings("ignore::tostatic.FallbackWarning")
def test_a_result_whose_layout_follows_the_sizes_is_not_copied(backend):
    def chained(a, b, c):
        product = np.einsum("ij,jk,kl->il", a, b, c, optimize=True)
        return product, product.sum(0)

    compiled = exactly(chained, backend=backend)
    for i, j, k, n in [(20, 90, 10, 30), (30, 10, 90, 20), (20, 20, 20, 20)]:
        args = RNG.random((i, j)), RNG.random((j, k)), RNG.random((k, n))
        for got, expected in zip(compiled(*args), chained(*args)):
            assert np.array_equal(got, expected) and got.strides == expected.strides


@pytest.mark.filterwarnings("ignore::tostatic.FallbackWarning")
def test_a_single_element_is_rounded_as_its_stride_demands():
    def powers(v):
        return v**1.25, v[::-1] ** 1.25

    compiled = exactly(powers)
    for v in (V[k : k + 1][::step] for step in (1, -1) for k in range(100)):
        assert compiled(v) == powers(v)


def _with_temporaries(a, b):
    rows = np.broadcast_to(a[0], a.shape)
    return (
        np.tanh(rows * 2.0) * (b.T * b.T),  # The left operand is overwritten, and keeps its layout.
        np.tanh(b.T[::-1]) - a,
        np.tensordot(a, np.eye(a.shape[1]), 1) + b.T * 2.0,  # That is a view, so the right one is.
        (b.T * 9.0) // a * 0.37,
        np.clip(b.T + 1j, -1, 1) + a,
        ((b.T > 0) ^ (a > 0)) * 0.37,
    )


def test_a_large_temporary_is_overwritten_where_numpy_would():
    a, b = RNG.standard_normal((1600, 170)), RNG.standard_normal((170, 1600))
    compiled = exactly(_with_temporaries, full_graph=True)
    for found, expected in zip(compiled(a, b), _with_temporaries(a, b), strict=True):
        assert np.array_equal(found.sum(1), expected.sum(1))


def test_a_temporary_is_overwritten_even_if_the_data_decide_its_shape():
    def blended(a, b):
        return (b[:, b[0] > -9].copy().T * 2.0 + a).sum(1)

    a, b = RNG.standard_normal((200, 170)), RNG.standard_normal((170, 200))
    assert np.array_equal(exactly(blended)(a, b), blended(a, b))
