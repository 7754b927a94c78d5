"""The distances of `scipy.spatial` between real vectors. SciPy computes those between booleans."""

import math
from typing import Any

import numpy as np
from scipy import linalg, spatial, special
from scipy.spatial import distance

from tostatic.transpiler.registry import decomposition
from ..arguments import Array
from ..differentiation import derivative_order, detached, with_derivatives
from ..intrinsics import assume, counted, pinned, require_equal, surely

_ALIASES = {
    "euclidean": "e eu euclid",
    "sqeuclidean": "sqe sqeuclid",
    "cityblock": "c cb cblock",
    "chebyshev": "ch cheb cheby chebychev",
    "minkowski": "m mi pnorm",
    "seuclidean": "s se",
    "mahalanobis": "mah mahal",
    "cosine": "cos",
    "correlation": "co",
    "jensenshannon": "js",
    "braycurtis": "",
    "canberra": "",
}
_NAMES = tuple((each, name) for name, rest in _ALIASES.items() for each in (name, *rest.split()))
_OPTIONS = {"minkowski": ("p", "w"), "seuclidean": ("V",), "mahalanobis": ("VI",)}
_FEW = 100  # Coordinates.


def _reals(a: Any, ndim: int) -> Array:
    a = np.asarray(a)
    if a.ndim != ndim or a.dtype.kind not in "iuf":
        raise NotImplementedError
    return a.astype(np.float64, copy=False)


def _weights(w: Any, size: int) -> Any:
    if w is None:
        return None
    w = _reals(w, 1)
    require_equal(len(w), size, "the weights and the vectors")
    if np.any(w < 0):
        raise ValueError("Input weights should be all non-negative")
    return w


def _total(terms: Array, w: Any) -> Array:
    return np.sum(terms if w is None else w * terms, -1)


def _largest(sizes: Array, w: Any) -> Array:
    """SciPy's comparison passes over NaN."""
    return np.fmax.reduce(sizes if w is None else np.where(w > 0, sizes, 0), -1, initial=0)


def _minkowski(gaps: Array, p: Any, w: Any) -> Array:
    if p <= 0:
        raise ValueError("p must be greater than 0")
    if p == 2:
        return np.sqrt(_total(np.square(gaps), w))
    if p == 1:
        return _total(np.abs(gaps), w)
    return _largest(np.abs(gaps), w) if p == np.inf else _total(np.abs(gaps) ** p, w) ** (1 / p)


def _entropy(p: Array, mean: Array) -> Array:
    return np.where(p > 0, p * np.log(p / mean), 0)


def _from_cosine(cosine: Any) -> Any:
    """Only rounding is clipped, so the derivatives are those of the cosine."""
    return with_derivatives(np.clip(1 - cosine, 0, 2), -cosine)


def _between(name: str, u: Array, v: Array, p: Any, w: Any) -> Array:
    """The distances along the last axis, of vectors that `_prepared` has made."""
    if name in ("euclidean", "seuclidean", "sqeuclidean"):
        squares = _total(np.square(u - v), w)
        return squares if name == "sqeuclidean" else np.sqrt(squares)
    if name in ("cosine", "correlation"):
        return _from_cosine(np.sum(u * v, -1))
    if name == "mahalanobis":
        gaps, size = u - v, u.shape[-1] // 2
        return np.sqrt(np.sum(gaps[..., :size] * gaps[..., size : 2 * size], -1))
    if name == "braycurtis":
        return _total(np.abs(u - v), w) / _total(np.abs(u + v), w)
    if name == "canberra":
        sizes = np.abs(u) + np.abs(v)
        return _total(np.abs(u - v) / np.where(sizes == 0, 1, sizes), w)
    if name == "jensenshannon":
        return np.sqrt(np.sum(_entropy(u, (u + v) / 2) + _entropy(v, (u + v) / 2), -1) / 2)
    if name == "cityblock":
        return _total(np.abs(u - v), w)
    return _largest(np.abs(u - v), w) if name == "chebyshev" else _minkowski(u - v, p, w)


def _directions(rows: Array, w: Any, is_centred: Any) -> Array:
    """Unit vectors, whose products are the cosines under the weights `w`."""
    if is_centred:
        rows = rows - (_total(rows, w) / (rows.shape[-1] if w is None else np.sum(w)))[..., None]
    rows = rows if w is None else rows * np.sqrt(w)
    return rows / np.sqrt(np.sum(rows * rows, -1, keepdims=True))


def _prepared(name: str, tables: tuple[Array, ...], options: dict[str, Any]) -> Any:
    """The tables of vectors, after the work that is done once for each; and the weights."""
    size = tables[0].shape[1]
    w = _weights(options.get("w"), size)
    if name in ("cosine", "correlation"):
        return [_directions(rows, w, name == "correlation") for rows in tables], None
    if name == "seuclidean":
        given = options.get("V")
        variances = np.var(np.vstack(tables), 0, ddof=1) if given is None else _reals(given, 1)
        require_equal(len(variances), size, "the variances and the vectors")
        return tables, 1 / variances
    if name == "mahalanobis":  # Each vector is followed by its product with the matrix.
        given, joined = options.get("VI"), np.vstack(tables)
        if given is None and len(joined) <= size:
            raise ValueError("The number of observations is too small for a covariance matrix")
        spread = np.linalg.inv(np.cov(joined.T).reshape(size, size)) if given is None else given
        origin = detached(np.sum(np.nan_to_num(joined[:1], posinf=0, neginf=0), 0))
        return [np.hstack([rows, (rows - origin) @ _reals(spread, 2)]) for rows in tables], None
    if name == "jensenshannon":
        return [rows / np.sum(rows, 1, keepdims=True) for rows in tables], None
    return tables, w


def _for_vectors(rows: Array) -> Array:
    """With few coordinates, the loop over the points is the one to vectorise."""
    return np.asfortranarray(rows) if surely(rows.shape[1] <= _FEW) else rows


def _named(metric: Any, options: dict[str, Any]) -> str:
    names = [name for each, name in _NAMES if isinstance(metric, str) and metric.lower() == each]
    if not names or any(key not in _OPTIONS.get(names[0], ("w",)) for key in options):
        raise NotImplementedError
    if names[0] == "jensenshannon" and (options or not derivative_order()):
        raise NotImplementedError  # SciPy has results of its own for what is no distribution.
    return names[0]


@decomposition(distance.cdist)
def cdist(XA: Any, XB: Any, metric: Any = "euclidean", **options: Any) -> Array:
    a, b = _reals(XA, 2), _reals(XB, 2)
    require_equal(a.shape[1], b.shape[1], "the columns of XA and XB")
    if callable(metric) and not options:
        found = np.empty((len(a), len(b)))
        for i in counted(0, len(a)):
            for j in counted(0, len(b)):
                found[i, j] = metric(np.asarray(XA)[i], np.asarray(XB)[j])
        return found
    name = _named(metric, options)
    (a, b), w = _prepared(name, (a, b), options)
    if name in ("cosine", "correlation"):
        return _from_cosine(a @ b.T)
    return np.asarray(
        _between(name, a[:, None], _for_vectors(b), options.get("p", 2), w), order="C"
    )


def _pairs(condensed: Array, row: int, later: Array) -> Array:
    """The part of a condensed matrix that pairs one row with the `later` ones."""
    start = row * (row + 2 * len(later) + 1) // 2
    found = condensed[start : start + len(later)]
    require_equal(len(found), len(later), "pairs")  # Never fails, and rules out broadcasting.
    return found


@decomposition(distance.pdist)
def pdist(X: Any, metric: Any = "euclidean", **options: Any) -> Array:
    rows = _reals(X, 2)
    n = len(rows)
    found = np.empty(n * (n - 1) // 2)
    if callable(metric) and not options:
        for i in counted(0, n - 1):
            own, later = np.asarray(X)[i], np.asarray(X)[i + 1 :]
            for j in counted(0, len(later)):
                _pairs(found, i, later)[j] = metric(own, later[j])
        return found
    name = _named(metric, options)
    (rows,), w = _prepared(name, (rows,), options)
    rows = _for_vectors(rows)
    for i in counted(0, n - 1):
        later = rows[i + 1 :]
        _pairs(found, i, later)[...] = _between(name, rows[i], later, options.get("p", 2), w)
    return found


@decomposition(distance.squareform)
def squareform(X: Any, force: Any = "no", checks: Any = True) -> Array:
    a = np.asarray(X)
    if a.ndim not in (1, 2) or force not in ("no", "tomatrix" if a.ndim == 1 else "tovector"):
        raise NotImplementedError
    if a.ndim == 1:
        n = max(math.ceil(math.sqrt(2 * len(a))), 1)
        if n * (n - 1) != 2 * len(a):
            raise ValueError("Incompatible vector size. It must be a binomial coefficient.")
        square = np.zeros((n, n), a.dtype)
        for i in counted(0, n - 1):
            square[i, i + 1 :] = square[i + 1 :, i] = _pairs(a, i, square[i + 1 :])
        return square
    n = len(a)
    require_equal(n, a.shape[1], "the sides of a matrix of distances")
    if checks and not np.all(a == a.T):
        raise ValueError("Distance matrix 'X' must be symmetric.")
    if checks and np.any(np.diagonal(a) != 0):
        raise ValueError("Distance matrix 'X' diagonal must be zero.")
    found = np.empty(n * (n - 1) // 2, a.dtype)
    for i in counted(0, n - 1):
        _pairs(found, i, a[i + 1 :])[...] = a[i, i + 1 :]
    return found


@decomposition(spatial.minkowski_distance)
def minkowski_distance(x: Any, y: Any, p: Any = 2) -> Any:
    x, y = np.asarray(x), np.asarray(y)
    sizes = np.abs(_reals(y, max(y.ndim, 1)) - _reals(x, max(x.ndim, 1)))
    if p == 2:
        return np.sqrt(np.sum(np.square(sizes), -1))
    return np.max(sizes, -1) if p == np.inf else np.sum(sizes**p, -1) ** (1.0 / p)


@decomposition(spatial.distance_matrix)
def distance_matrix(x: Any, y: Any, p: Any = 2, threshold: Any = None) -> Array:
    a, b = _reals(x, 2), _reals(y, 2)
    require_equal(a.shape[1], b.shape[1], "the dimensions of the vectors")
    return cdist(a, b) if surely(p == 2) else minkowski_distance(a[:, None], b, p)


def _vectors(u: Any, v: Any) -> tuple[Array, Array]:
    """With any other dtype, the functions of two vectors each have a result type of their own."""
    u, v = np.asarray(u), np.asarray(v)
    if u.dtype not in (np.float64, np.int64) or np.result_type(u, v) != np.float64:
        raise NotImplementedError
    return _reals(u, 1), _reals(v, 1)


@decomposition(distance.sqeuclidean, name="sqeuclidean")
@decomposition(distance.cityblock, name="cityblock")
@decomposition(distance.braycurtis, name="braycurtis")
def of_two(u: Any, v: Any, w: Any = None, *, name: str) -> Any:
    u, v = _vectors(u, v)
    return _between(name, u, v, None, _weights(w, len(u)))


@decomposition(distance.chebyshev)
@decomposition(distance.canberra, name="canberra")
def of_two_with_derivatives(u: Any, v: Any, w: Any = None, *, name: str = "chebyshev") -> Any:
    """These treat NaN otherwise than `cdist` does, so only derivatives use our formula."""
    if not derivative_order():
        raise NotImplementedError
    assume(not np.any(np.isnan(np.subtract(u, v))), "a vector holds NaN")
    return of_two(u, v, w, name=name)


@decomposition(distance.minkowski)
def minkowski(u: Any, v: Any, p: Any = 2, w: Any = None) -> Any:
    u, v = _vectors(u, v)
    if p <= 0:
        raise ValueError("p must be greater than 0")
    w = _weights(w, len(u))
    roots = 1.0 if w is None else (w != 0) * 1.0 if pinned(p == np.inf) else w ** (1 / p)
    return linalg.norm(roots * (u - v), p)


@decomposition(distance.euclidean)
def euclidean(u: Any, v: Any, w: Any = None) -> Any:
    return minkowski(u, v, 2, w)


@decomposition(distance.seuclidean)
def seuclidean(u: Any, v: Any, V: Any) -> Any:
    require_equal(len(u), len(v), "the vectors")
    return minkowski(u, v, 2, 1 / _reals(V, 1))


@decomposition(distance.mahalanobis)
def mahalanobis(u: Any, v: Any, VI: Any) -> Any:
    u, v = _vectors(u, v)
    return np.sqrt((u - v) @ _reals(VI, 2) @ (u - v))


@decomposition(distance.correlation)
def correlation(u: Any, v: Any, w: Any = None, centered: Any = True) -> Any:
    u, v = _vectors(u, v)
    w = _weights(w, len(u))
    return _from_cosine(_directions(u, w, centered) @ _directions(v, w, centered))


@decomposition(distance.cosine)
def cosine(u: Any, v: Any, w: Any = None) -> Any:
    return correlation(u, v, w, False)


@decomposition(distance.jensenshannon)
def jensenshannon(p: Any, q: Any, base: Any = None, *, axis: Any = 0, keepdims: Any = False) -> Any:
    p, q = np.asarray(p), np.asarray(q)
    if p.dtype != np.float64 or q.dtype != np.float64:
        raise NotImplementedError
    p, q = p / np.sum(p, axis, keepdims=True), q / np.sum(q, axis, keepdims=True)
    terms = special.rel_entr(p, (p + q) / 2) + special.rel_entr(q, (p + q) / 2)
    return np.sqrt(
        np.sum(terms, axis, keepdims=keepdims) / (2 if base is None else 2 * np.log(base))
    )
