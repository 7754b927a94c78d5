"""What the tables of calls cannot show of polynomials, interpolators and precomputed arrays."""

import copy

import numpy as np
import pytest

from oracle import assert_gradients, assert_same
from tostatic import grad, to_static
from tostatic.transpiler.library.installed import has_fields


def on_reference(function, **options):
    return to_static(function, backend="reference", **options)


def test_a_method_that_declines_costs_only_its_statement(capsys):
    def total(c):
        print((np.poly1d(c) + np.array([True, False])).coeffs)
        return 2 * c.sum()

    np.testing.assert_array_equal(grad(on_reference(total))(np.ones(3)), [2.0] * 3)
    assert capsys.readouterr().out == "[1. 2. 1.]\n"


def test_a_coefficient_that_numpy_trims_has_the_derivative_nan():
    def value(c):
        return np.polynomial.polynomial.polyadd(c, [1.0]).sum()

    np.testing.assert_array_equal(grad(on_reference(value))(np.array([2.0, 0.0])), [1.0, np.nan])


def test_a_poly1d_of_zeros_has_its_derivatives():
    gradient = grad(on_reference(lambda c: np.poly1d(c)(2.0)))(np.zeros(3))
    np.testing.assert_array_equal(gradient, [4.0, 2.0, 1.0])


def test_precomputed_nodes_are_new_arrays_and_need_no_host_call():
    def scaled(count):
        nodes, weights = np.polynomial.legendre.leggauss(count)
        nodes *= 2
        return nodes, weights

    compiled = assert_same(scaled, lambda: (3,), lambda: (4,), backend="reference")
    assert "leggauss" not in str(compiled.program(3))


def test_an_order_that_keeps_changing_is_not_recorded_for_each_value():
    compiled = on_reference(
        lambda count: np.polynomial.legendre.leggauss(count)[1] @ np.ones(count)
    )
    assert [compiled(count) for count in range(1, 9)] == pytest.approx([2.0] * 8)
    assert compiled.stats.recordings <= 5


def test_a_remembered_design_gives_new_arrays():
    signal = pytest.importorskip("scipy.signal")

    def spoilt(cutoff):
        b, a = signal.butter(2, cutoff)
        b *= 2
        return b, a

    assert_same(spoilt, lambda: (0.2,), lambda: (0.3,), backend="reference")


def through_points(name):
    interpolate = pytest.importorskip("scipy.interpolate")
    made, x = getattr(interpolate, name), np.array([0.0, 0.7, 1.1, 2.0])

    def on_a_line(y, at):
        return made(x + at / 9, y)(at * np.array([1.0, 3.0]))

    def on_a_plane(y, at):
        return made(np.column_stack([x, y]), y * y)(at + np.array([0.3, 0.6]), 1.2)

    return on_a_plane if "ND" in name else on_a_line


@pytest.mark.parametrize(
    "name", ["lagrange", "BarycentricInterpolator", "Rbf", "LinearNDInterpolator"]
)
def test_an_interpolator_that_only_a_derivative_records(name):
    args = np.array([1.0, 2.0, 0.5, 1.5]), np.array(0.4)
    options = {"argnums": (0, 1), "backend": "reference", "full_graph": False}
    assert_gradients(through_points(name), lambda: copy.deepcopy(args), **options)


def test_a_class_with_other_fields_is_not_familiar():
    class Spline:
        __slots__ = ("__dict__", "c")

    sample = Spline()
    sample.x = 0
    assert has_fields(sample, "c x")
    assert not has_fields(sample, "_c x")
    assert not has_fields(sample, "c")
