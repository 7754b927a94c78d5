"""The derivatives of SciPy's eigenproblems: `a @ v == w * (b @ v)`, where `b` is 1 by default."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from tostatic.transpiler.library.arguments import Array
from tostatic.transpiler.library.differentiation import derivative_order
from tostatic.transpiler.library.intrinsics import counted, surely
from tostatic.transpiler.library.scipy.linalg.spectra import complex_eigenpairs, eigenpairs
from ....core.context import NumPyCode, Rule, Rules
from ...common import product, scale, with_signature
from ...matrix_rules import conjugate_transpose as _h
from ...matrix_rules import hermitian, normalised, pull_hermitian
from ...spectra import BOTH_SIDES, EIGEN, over_gaps, resolution, shared, symmetric
from .bands import band_times, hermitian_band

_SMALL = 32
"""Up to this side `eigh` has a fast path, and a search for the pairs in use does not pay."""

_MOST_SOLVES = 8
"""More systems than these take longer than the whole decomposition."""


def _admit(g: Any, y: Any) -> Any:
    return (symmetric(g[0], y[0]), *g[1:]) if isinstance(y, tuple) else symmetric(g, y)


def _along(vectors: Array, moved: Array) -> Array:
    """The product of each vector with its own column of `moved`."""
    return np.sum(scale(moved, np.conj(vectors)), 0)


def _pairs(found: Any, n: int) -> tuple[Array, Array]:
    """Values and vectors, with lengths that the recorder knows to agree."""
    return found[0], found[1].reshape(n, len(found[0]))


def _turned(moved: Array, values: Array, whole: Any) -> Array:
    """How the vectors of some `values` turn towards all the others, which `whole` has."""
    spectrum, basis = whole
    gaps = values - spectrum[:, None]
    is_own = np.arange(len(spectrum))[:, None] == np.argmin(np.abs(gaps), 0)
    inverses = np.where(is_own, 0, np.where(np.abs(gaps) > resolution(spectrum), 1 / gaps, np.nan))
    return product(basis, scale(product(_h(basis), moved), inverses))


class _Problem(NamedTuple):
    """The arguments of a call of `eigh`."""

    a: Array
    b: Any
    lower: Any
    by_index: Any
    by_value: Any

    def solved(self, by_index: Any = None, by_value: Any = None) -> tuple[Array, Array]:
        is_plain = self.b is None and by_index is None and by_value is None
        options = {"subset_by_index": by_index, "subset_by_value": by_value}
        driver = "evd" if is_plain and not surely(len(self.a) <= _SMALL) else None
        found = linalg.eigh(self.a, self.b, lower=self.lower, driver=driver, **options)
        return _pairs(found, len(self.a))

    def whole(self, y: Any) -> tuple[Array, Array]:
        is_whole = self.by_index is None and self.by_value is None
        return _pairs(y, len(self.a)) if is_whole else self.solved()


def _eigh_arguments(
    a: Array,
    b: Any = None,
    *,
    lower: Any = True,
    eigvals_only: Any = False,
    check_finite: Any = True,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: Any = None,
) -> Any:
    if a.ndim != 2:
        raise NotImplementedError
    return (_Problem(a, b, lower, subset_by_index, subset_by_value),)


def _used(flags: Array) -> slice:
    """The stretch that holds all of the true flags, or one flag if none is.

    A cotangent that is zero may still have a derivative, so only a first derivative can skip any.
    """
    if derivative_order() or surely(len(flags) <= _SMALL):
        return slice(None)
    return slice(np.argmax(flags), len(flags) - np.argmax(flags[::-1]) if np.any(flags) else 1)


def _turned_by_solves(g: Array, values: Array, vectors: Array, problem: _Problem) -> Array:
    """`_turned` for a few vectors, each by a system that its own term makes regular."""
    a, n = hermitian(problem.a, not problem.lower), len(g)
    b = np.eye(n, dtype=a.dtype) if problem.b is None else hermitian(problem.b, not problem.lower)
    found, size = np.zeros(g.shape, g.dtype), np.max(np.abs(a)) / np.max(np.abs(b))
    for k in counted(0, len(values)):
        if np.any(g[:, k] != 0):
            vector, weighted = vectors[:, k], b @ vectors[:, k]
            shifted = values[k] * b - a + size * np.outer(weighted, np.conj(weighted))
            force = g[:, k] - weighted * np.vdot(vector, g[:, k])
            step = np.linalg.solve(shifted, force)
            gap = np.linalg.norm(g[:, k]) / np.linalg.norm(b @ step)
            found[:, k] = step if gap > float(np.finfo(a.dtype).eps) ** 0.75 * size else np.nan
    return found


def _pull_pairs(g: Any, y: Any, problem: _Problem) -> Any:
    """The cotangents of the vectors' lengths, and of `a @ vectors`."""
    if not isinstance(y, tuple):
        return g
    (g_values, g_vectors), (values, vectors) = _pairs(g, len(problem.a)), _pairs(y, len(problem.a))
    turns, moved = np.any(g_vectors != 0, 0), np.array(vectors * g_values, order="F")
    is_subset = problem.by_index is not None or problem.by_value is not None
    if is_subset and not derivative_order() and np.sum(turns) <= _MOST_SOLVES:
        moved += _turned_by_solves(g_vectors, values, vectors, problem)
    else:
        used = _used(turns)
        moved[:, used] += _turned(g_vectors[:, used], values[used], problem.whole(y))
    return np.real(_along(vectors, g_vectors)), moved


def _used_pairs(found: Any, y: Any, problem: _Problem) -> Any:
    """The values and vectors that matter, and their part of what `_pull_pairs` has found."""
    n = len(problem.a)
    if isinstance(y, tuple):
        (values, vectors), (along, moved) = _pairs(y, n), _pairs(found, n)
        used = _used(np.any(moved != 0, 0) | (along != 0))
        return values[used], vectors[:, used], along[used], moved[:, used]
    used = _used(found != 0)
    count, is_whole = len(found[used]), problem.by_index is None and problem.by_value is None
    if is_whole and used.start is not None and 8 * count < n:
        values, vectors = problem.solved((used.start, used.start + count - 1))
    else:
        values, vectors = problem.solved(problem.by_index, problem.by_value)
        values, vectors = values[used], vectors[:, used]
    return values, vectors, 0, vectors * found[used].reshape(len(values))


def _eigh_rule(by_metric: bool) -> Rule:
    """By `a`, or by the metric `b`, in which the vectors also keep their unit length."""

    def push(t: Array, y: Any, problem: _Problem) -> Any:
        n, has_vectors = len(problem.a), isinstance(y, tuple)
        values, vectors = _pairs(y, n) if has_vectors else problem.solved(*problem[3:])
        change = product(hermitian(t.reshape(n, n), not problem.lower), vectors)
        moved = -change * values if by_metric else change
        slopes = shared(np.real(_along(vectors, moved)), values)
        if not has_vectors:
            return slopes
        turned = _turned(moved, values, problem.whole(y))
        if by_metric:
            turned = turned - vectors * np.real(_along(vectors, change)) / 2
        return slopes, turned

    def pull(found: Any, y: Any, problem: _Problem) -> Array:
        values, vectors, along, moved = _used_pairs(found, y, problem)
        moved = -moved * values - vectors * along / 2 if by_metric else moved
        return pull_hermitian(product(moved, _h(vectors)), not problem.lower)

    return Rule(push, pull, _admit, EIGEN, _pull_pairs)


def _turned_in_band(moved: Array, values: Array, vectors: Array, band: Array) -> Array:
    """`_turned` by Nelson's method, which needs no other vector, but one banded solve for each.

    The shifted matrix is singular. It ceases to be once a vector's largest element is held still.
    """
    width, found = len(band) // 2, np.empty(moved.shape, moved.dtype)
    for k in counted(0, len(values)):
        vector, shifted = vectors[:, k], band.copy()
        held = np.argmax(np.abs(vector))
        shifted[width] -= values[k]
        shifted[:, held], shifted[width, held] = 0, np.max(np.abs(band))
        force = vector * np.vdot(vector, moved[:, k]) - moved[:, k]
        step = linalg.solve_banded((width, width), shifted, force, check_finite=False)
        step[held] = 0
        found[:, k] = step - vector * np.vdot(vector, step)
    return found


def _push_band(change: Array, y: Any, band: Array, select: Any, solved: NumPyCode) -> Any:
    """`change` is the tangent of the whole `band`."""
    values, vectors = _pairs(y if isinstance(y, tuple) else solved(), band.shape[1])
    moved = band_times(change, len(change) // 2, vectors)
    slopes = shared(np.real(_along(vectors, moved)), values)
    if not isinstance(y, tuple):
        return slopes
    if select in ("a", "all", 0):
        return slopes, _turned(moved, values, (values, vectors))
    return slopes, _turned_in_band(moved, values, vectors, band)


def _push_eig_banded(
    t: Array,
    y: Any,
    a_band: Array,
    lower: Any = False,
    eigvals_only: Any = False,
    overwrite_a_band: Any = False,
    select: Any = "a",
    select_range: Any = None,
    max_ev: Any = 0,
    check_finite: Any = True,
) -> Any:
    if a_band.ndim != 2:
        raise NotImplementedError

    def solved() -> Any:
        return linalg.eig_banded(a_band, lower, select=select, select_range=select_range)

    return _push_band(hermitian_band(t, lower), y, hermitian_band(a_band, lower), select, solved)


def _tridiagonal(d: Array, e: Array) -> Array:
    band = np.zeros((3, len(d)), np.result_type(d, e, 1.0))
    band[0, 1:], band[1], band[2, :-1] = e, d, e
    return band


def _tridiagonal_rule(by_diagonal: bool) -> Rule:
    def push(
        t: Array,
        y: Any,
        d: Array,
        e: Array,
        eigvals_only: Any = False,
        select: Any = "a",
        select_range: Any = None,
        check_finite: Any = True,
        tol: Any = 0.0,
        lapack_driver: Any = "auto",
    ) -> Any:
        if d.ndim != 1 or e.ndim != 1:
            raise NotImplementedError

        def solved() -> Any:
            return linalg.eigh_tridiagonal(d, e, False, select, select_range)

        change = t[None] if by_diagonal else _tridiagonal(np.zeros(len(d), t.dtype), t)
        return _push_band(change, y, _tridiagonal(d, e), select, solved)

    return Rule(push, admit=_admit, decomposition=EIGEN)


def _push_pencil(t: Array, y: Any, a: Array, b: Any, by_metric: bool) -> Any:
    """With both sides' vectors, neither matrix is inverted, so other values may be infinite."""
    if len(y) != 3:
        raise NotImplementedError
    values, left, right = y[0].reshape(len(a)), y[1].reshape(a.shape), y[2].reshape(a.shape)
    of_a, of_b = _along(left, a @ right), _along(left, right if b is None else b @ right)
    limit = float(np.finfo(values.dtype).eps) ** 0.75 * (1 if b is None else np.max(np.abs(b)))
    is_finite = np.isfinite(values)
    is_simple = np.where(is_finite, np.abs(of_b) > limit, of_a != 0)  # And not defective.
    weights = np.where(is_simple, 1 / np.where(is_finite, of_b, -of_a), np.nan)
    m = product(product(_h(left), t.reshape(a.shape)), right)

    def turned(m: Array, values: Array, weights: Array, vectors: Array) -> tuple[Array, Array]:
        m = scale(scale(m, -values) if by_metric else m, weights[:, None])
        mixed = np.where(is_finite[:, None], over_gaps(m, values), m)
        moved = normalised(product(vectors, scale(mixed, np.where(is_finite, 1, np.nan))), vectors)
        return scale(np.diagonal(m), np.where(is_finite, 1, np.nan)), moved

    slopes, of_right = turned(m, values, weights, right)
    return (
        shared(slopes, values),
        turned(_h(m), np.conj(values), np.conj(weights), left)[1],
        of_right,
    )


def _pencil_rule(by_metric: bool) -> Rule:
    def push(t: Array, y: Any, a: Array, b: Any, left: Any, check_finite: Any) -> Any:
        return _push_pencil(t, y, a, b, by_metric)

    return Rule(push, admit=_admit, decomposition=BOTH_SIDES)


def _eigvals_rule(by_metric: bool) -> Rule:
    def push(t: Array, y: Array, a: Array, b: Any = None, *, check_finite: Any = True) -> Array:
        """With the vectors, LAPACK may find the values in another order."""
        if a.ndim != 2:
            raise NotImplementedError
        found = eigenpairs(a, b, True, True)
        distances = np.abs(y[:, None] - found[0])
        nearest = np.argmin(np.where(np.isnan(distances), np.inf, distances), 1)
        slopes = _push_pencil(t, found, a, b, by_metric)[0][nearest]
        return scale(slopes, np.where(np.isfinite(y), 1, np.nan))

    return Rule(push, admit=_admit)


RULES: dict[Callable[..., Any], Rules] = {
    linalg.eigh: with_signature((_eigh_rule(False), _eigh_rule(True)), _eigh_arguments),
    linalg.eig_banded: (Rule(_push_eig_banded, admit=_admit, decomposition=EIGEN),),
    linalg.eigh_tridiagonal: (_tridiagonal_rule(True), _tridiagonal_rule(False)),
    linalg.eigvals: (_eigvals_rule(False), _eigvals_rule(True)),
    complex_eigenpairs: (_pencil_rule(False), _pencil_rule(True)),
}
