"""What the table of sparse calls cannot show: patterns, factors, and what is kept between calls."""

import gc
import os

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import linalg

import tostatic
from derivatives import assert_derivatives
from numpy_calls import arguments
from scipy_calls import Row, function_of
from scipy_calls import sparse as table
from tostatic.transpiler.library.scipy.sparse.host import factors, memo, multifrontal, patterns

IN_CI = os.environ.get("EVERY_NATIVE_CASE")
only_in_ci = pytest.mark.skipif(not IN_CI, reason="EVERY_NATIVE_CASE=1 runs it")


def on_reference(function, **options):
    return tostatic.to_static(function, full_graph=True, backend="reference", **options)


def contents(matrix):
    if matrix.format in ("lil", "dok"):
        matrix = matrix.tocoo()
    names = "data indices indptr row col offsets".split()
    return [getattr(matrix, name) for name in names if hasattr(matrix, name)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("call", table.MATRICES[:: 1 if IN_CI else 16])
def test_a_result_has_scipys_class_and_entries_in_scipys_order(call, tmp_path):
    function = function_of(Row(table, call, 0), tmp_path)
    found, expected = (f(*arguments(call, "float64")) for f in (on_reference(function), function))
    assert type(found) is type(expected) and found.shape == expected.shape
    for have, want in zip(contents(found), contents(expected), strict=True):
        np.testing.assert_allclose(have, want, atol=1e-12, strict=True)


def test_a_run_time_list_of_matrices_is_returned_as_real_ones():
    def scaled(v):
        return [sparse.diags(v * k, format="csr") for k in range(int(v[0]))]

    found = on_reference(scaled)(np.array([20.0, 1.0]))
    assert [(type(each), each.nnz) for each in found[:2]] == [
        (sparse.csr_matrix, n) for n in (0, 2)
    ]
    np.testing.assert_array_equal(found[19].toarray(), [[380, 0], [0, 19]])


def random_matrix(rng, size, kind):
    """With duplicates, and of any density."""
    count = int(size * rng.choice([0.5, 2, 8]))
    values = rng.normal(size=count) + (1j * rng.normal(size=count) if kind == "complex" else 0)
    matrix = sparse.coo_array((values, rng.integers(size, size=(2, count))), (size, size))
    matrix = sparse.coo_array(matrix + matrix.T) if kind == "symmetric" else matrix
    weights = 0.1 + abs(matrix).sum(0) + abs(matrix).sum(1)
    rows, columns = (np.append(index, np.arange(size)) for index in matrix.coords)
    return sparse.coo_array((np.append(matrix.data, weights), (rows, columns)))


@pytest.mark.parametrize("kind", ["symmetric", "real", "complex"])
def test_the_multifrontal_factors_solve_both_ways(kind):
    rng = np.random.default_rng(0)
    for size in (1, 2, 3, 10, 40, 150, 150, 260):
        matrix = random_matrix(rng, size, kind)
        found = multifrontal.factorise(patterns.packed(matrix), matrix.data)
        b = rng.normal(size=(size, 2)).astype(matrix.dtype)
        np.testing.assert_allclose(matrix @ found.solve(b, False), b, atol=1e-12)
        np.testing.assert_allclose(matrix.T @ found.solve(b[:, 0], True), b[:, 0], atol=1e-12)


@pytest.mark.filterwarnings("ignore:Matrix is exactly singular")
@pytest.mark.parametrize("corner", [0.0, 1e-17, 1e-12, 1e-6, 1.0, np.nan])
def test_a_small_pivot_costs_no_accuracy(corner):
    matrix = sparse.csc_array([[corner, 1.0, 0.3], [0.7, corner, 0.1], [0.2, 0.9, corner]])
    b = np.arange(1.0, 4)
    found = on_reference(lambda a, b: linalg.spsolve(a, b))(matrix, b)
    np.testing.assert_allclose(found, np.linalg.solve(matrix.toarray(), b), rtol=1e-13)


@pytest.mark.parametrize("kind", ["symmetric", "complex"])
def test_the_inverse_is_found_at_the_entries(kind):
    rng = np.random.default_rng(1)
    for size in (1, 3, 40, 120):
        matrix = random_matrix(rng, size, kind)
        found = multifrontal.factorise(patterns.packed(matrix), matrix.data).inverse_at_slots()
        np.testing.assert_allclose(
            found, np.linalg.inv(matrix.toarray()).T[matrix.coords], atol=1e-13
        )


@only_in_ci
@pytest.mark.parametrize("unit", [1, 1j])
def test_the_pivots_of_superlu_have_derivatives(unit):
    def pivots(v):
        found = linalg.splu(sparse.csc_array(table.coo(v * unit) + sparse.eye(5) / 9))
        return found.U.diagonal(), found.L.diagonal(), found.perm_r

    def log_determinant(v):
        return np.log(np.abs(linalg.splu(table.system(v * unit)).U.diagonal())).sum()

    for function in (pivots, log_determinant):
        assert_derivatives(function, np.linspace(1, 2, 7))


def test_constraints_are_factorised_unless_one_depends_on_the_others():
    rng = np.random.default_rng(2)
    stiffness, rows = (
        random_matrix(rng, 30, "symmetric"),
        rng.normal(size=(4, 30)) * np.tri(4, 30, 3),
    )
    for constraints, is_regular in ((rows, True), (np.vstack([rows, rows[:2].sum(0) / 3]), False)):
        matrix = sparse.block_array([[stiffness, constraints.T], [constraints, None]])
        found = multifrontal.factorise(patterns.packed(matrix), matrix.data)
        assert (found is not None) == is_regular


def stepped(k):
    matrix, u = sparse.diags([k + 2, k[1:]], [0, 1], format="csc"), k
    for _ in range(30):
        u = linalg.spsolve(matrix, u) + 1
    return u.sum()


@only_in_ci
def test_the_exponentials_have_derivatives_also_where_the_series_is_zero():
    def evolved(v):
        rates = sparse.diags([v[1:], -v], [-1, 0], format="csc")
        states = linalg.expm_multiply(3 * rates, np.ones(3), 0.5, 2, 3)
        return states, linalg.expm(rates).toarray()

    for v in (np.array([1.0, 2, 3]), np.zeros(3)):
        assert_derivatives(evolved, v)


@only_in_ci
def test_a_derivative_may_replace_rows_and_write_to_a_matrix_from_outside():
    template = table.BAND.copy()

    def constrained(v):
        template.setdiag(9 + v)
        matrix = template.tolil()
        matrix.rows[2], matrix.data[2] = [2, 5], [v[0], 1.0]
        return linalg.spsolve(matrix.tocsr(), v)

    assert_derivatives(constrained, np.linspace(1, 2, 7))


def test_a_call_factorises_once_for_all_its_solves_and_keeps_nothing(monkeypatch):
    made, factorise = [], multifrontal.factorise
    monkeypatch.setattr(multifrontal, "factorise", lambda *a: made.append(1) or factorise(*a))
    gradient, held = tostatic.grad(on_reference(stepped)), set(factors._HELD)
    for calls in (1, 2):
        gradient(np.linspace(1, 2, 5))
        assert len(made) == calls
    gc.collect()
    assert set(factors._HELD) <= held


def test_factors_beyond_the_budget_are_computed_again(monkeypatch):
    gradient, k = tostatic.grad(on_reference(stepped)), np.linspace(1, 2, 5)
    expected = gradient(k)
    monkeypatch.setattr(factors, "_MOST_LIVE_BYTES", 0)
    np.testing.assert_array_equal(gradient(k), expected)


def test_plans_tell_long_indices_apart_and_stay_within_their_budget(monkeypatch):
    monkeypatch.setattr(memo, "MOST_BYTES", 200_000)
    monkeypatch.setattr(memo, "_ENTRIES", {})
    assemble = on_reference(lambda v, i: sparse.csr_array((v, (i, 0 * i)), shape=(9, 1)).toarray())
    rows, values = np.zeros(2000, int), np.ones(2000)
    for k in range(1, 9):
        rows[k] = k
        np.testing.assert_array_equal(assemble(values, rows)[:, 0], np.bincount(rows, minlength=9))
    assert 0 < sum(entry.size for entry in memo._ENTRIES.values()) <= memo.MOST_BYTES


@pytest.mark.filterwarnings("ignore::tostatic.FallbackWarning")
def test_scipy_itself_takes_patterns_that_keep_changing():
    def in_a_loop(indices):
        return sum(sparse.coo_array((i * 1.0, (i, i))).tocsr().sum() for i in indices)

    def in_each_call(i):
        return sparse.coo_array((i * 1.0, (i, i))).tocsr().sum()

    def misses_of(function, argument):
        before = memo._Tally.misses
        assert function(argument) == argument.sum()
        return memo._Tally.misses - before

    indices = np.random.default_rng(3).integers(99, size=(30, 5))
    assert misses_of(tostatic.to_static(in_a_loop, backend="reference"), indices) == 0
    compiled = tostatic.to_static(in_each_call, backend="reference")
    assert [misses_of(compiled, i) > 0 for i in indices[:5]] == [True] * 3 + [False] * 2


def test_what_has_no_true_derivative_has_nan():
    def cut_short(k):
        return linalg.cg(sparse.diags(k), np.ones(3), maxiter=1)[0].sum()

    def stored_values(k):
        return sparse.diags(k - 1).tocsr().data.sum()

    k = np.array([1.0, 2, 4])
    assert np.isnan(tostatic.grad(on_reference(cut_short))(k)).all()
    np.testing.assert_array_equal(tostatic.grad(on_reference(stored_values))(k), [np.nan, 1, 1])


@pytest.mark.filterwarnings("ignore::tostatic.FallbackWarning")
def test_an_exact_function_leaves_the_solve_to_scipy():
    k = np.linspace(1, 2, 5)
    assert tostatic.to_static(stepped, exact=True, backend="reference")(k) == stepped(k)
    with pytest.raises(tostatic.ConversionError):
        on_reference(stepped, exact=True)(k)


@only_in_ci
def test_an_index_out_of_range_is_an_error_and_no_stray_read():
    matrix = sparse.csr_array(np.eye(3))
    matrix.indices[1] = 10**6
    with pytest.raises(IndexError):
        tostatic.to_static(lambda a, x: a @ x, full_graph=True)(matrix, np.ones(3))
