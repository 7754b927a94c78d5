"""Counting into bins. Samples that fall outside go to a spare bin, so no index needs a mask."""

from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import Array, as_indices, as_vector, integer, items, pick, require_same_shape
from ..axes import oriented
from ..intrinsics import assume, guarded, in_any_layout, pinned, put_inside, surely, take_inside
from ..versions import since

_REJECTS_EMPTY_BINS = since("2.2.0")


@decomposition(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Array:
    if np.asarray(x).dtype.kind not in "biu" or np.ndim(x) != 1 or np.iscomplexobj(weights):
        raise NotImplementedError
    x, minlength = as_indices(x, "same_kind"), integer(minlength)
    least, most = np.min(x, initial=0), np.max(x, initial=-1)
    if minlength < 0 or least < 0:
        raise ValueError("bincount needs non-negative elements and a non-negative 'minlength'")
    if weights is not None and guarded(len(x) == 0):
        return np.zeros(minlength, np.intp)
    length = max(int(most) + 1, minlength)
    if weights is not None:
        weights = np.asarray(weights, dtype=np.float64)
        require_same_shape(weights.shape, x.shape, "weights")
    return _tally((x,), (length,), weights)


def _tally(bins: tuple[Array, ...], shape: tuple[int, ...], weights: Any) -> Array:
    totals = np.zeros(shape, np.intp if weights is None else np.float64)
    put_inside(totals, bins, 1 if weights is None else weights, np.add)
    return totals


def _samples(a: Any) -> Array:
    a = as_vector(a)
    if a.dtype.kind not in "iuf" or a.dtype == np.float16:
        raise NotImplementedError
    return a


def _limits(x: Array, limits: Any) -> tuple[Any, Any]:
    """The outer edges, as floats of the type that NumPy computes the others in."""
    if limits is not None:
        if np.shape(limits) != (2,):
            raise NotImplementedError
        low, high = limits[0] * 1.0, limits[1] * 1.0
    elif x.dtype.kind == "f":
        low, high = np.min(x, initial=np.inf), np.max(x, initial=-np.inf)
    else:
        least, most = (
            np.min(x, initial=np.iinfo(x.dtype).max),
            np.max(x, initial=np.iinfo(x.dtype).min),
        )
        low, high = np.float64(least), np.float64(most)
    if limits is None:
        low, high = pick(len(x) > 0, low, 0), pick(len(x) > 0, high, 1)
    if not (low <= high and np.isfinite(low) and np.isfinite(high)):
        raise ValueError(f"the range [{low}, {high}] is not finite and increasing")
    if low == high:
        low, high = low - 0.5, high + 0.5
    return low, high


def _edges(x: Array, bins: Any, limits: Any) -> Array:
    if isinstance(bins, str) or np.ndim(bins) > 1:
        raise NotImplementedError
    if np.ndim(bins) == 1:
        edges = np.asarray(bins)
        if surely(len(edges) < 2):
            raise NotImplementedError
        if np.any(edges[:-1] > edges[1:]):
            raise ValueError("`bins` must increase monotonically, when an array")
        return edges
    if integer(bins) < 1:
        raise ValueError("`bins` must be positive, when an integer")
    low, high = _limits(x, limits)
    return np.linspace(low, high, integer(bins) + 1)


@decomposition(np.histogram_bin_edges)
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None) -> Array:
    x = _samples(a)
    edges = _edges(x, bins, range)
    if np.ndim(bins) == 0:
        weak = range is not None and np.result_type(range[0], range[1], np.float32) == np.float32
        edges = edges.astype(np.float32 if weak and x.dtype == np.float32 else edges.dtype)
        edges = edges.astype(np.result_type(edges.dtype, x.dtype))
        if _REJECTS_EMPTY_BINS and np.any(edges[:-1] >= edges[1:]):
            raise ValueError(
                f"Too many bins for data range. Cannot create {bins} finite-sized bins."
            )
    return edges


def _bin_of(x: Array, edges: Array, even: bool) -> Array:
    """Each sample's bin, or the number of bins if it has none. The last bin holds its end."""
    count = len(edges) - 1
    low, high = edges[0], edges[count]
    inside = (x >= low) & (x <= high)
    if even:
        assume(np.all(edges[:-1] < edges[1:]), "the range of a histogram is too narrow to divide")
        # Arithmetic comes within one bin of the answer, and the edges settle it.
        share = (np.where(inside, x, low).astype(np.float64) - low) / (np.float64(high) - low)
        guess = np.clip((share * count).astype(np.intp), 0, count - 1)
        index = guess - (x < take_inside(edges, guess)) + (x >= take_inside(edges, guess + 1))
    else:
        assume(not np.any(np.isnan(edges)), "an edge of a histogram's bins is NaN")
        index = np.searchsorted(edges, x, "right") - 1
    return np.where(inside, np.clip(index, 0, max(count - 1, 0)), count)


def _weights(weights: Any, shape: tuple[int, ...]) -> Any:
    if weights is None:
        return None
    weights = np.asarray(weights)
    if weights.dtype.kind != "f":
        raise NotImplementedError
    require_same_shape(weights.shape, shape, "weights")
    return weights.ravel()


@decomposition(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Array, Array]:
    weights, edges = _weights(weights, np.shape(a)), histogram_bin_edges(a, bins, range)
    if range is not None and np.ndim(bins) == 0:
        np.subtract(range[1], range[0])  # As in NumPy, a Python int must fit the other's dtype.
    index = _bin_of(_samples(a), edges, even=np.ndim(bins) == 0)
    totals = _tally((index,), (len(edges),), weights)[:-1]
    if weights is not None:
        totals = totals.astype(weights.dtype)
    return totals / np.diff(edges).astype(np.float64) / np.sum(totals) if density else totals, edges


@decomposition(np.histogramdd)
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Array, list[Array]]:
    if not isinstance(sample, np.ndarray) or sample.ndim != 2:
        raise NotImplementedError
    return _histogram_of(items(sample.T), bins, range, density, weights)


def _histogram_of(
    columns: tuple[Array, ...], bins: Any, limits: Any, density: Any, weights: Any
) -> tuple[Array, list[Array]]:
    ndim = len(columns)
    if ndim == 0 or np.isscalar(limits):
        raise NotImplementedError
    bins = items(bins) if isinstance(bins, (tuple, list)) or np.ndim(bins) else (bins,) * ndim
    limits = (None,) * ndim if limits is None else items(limits)
    if len(bins) != ndim or len(limits) != ndim:
        raise ValueError("bins and range need one entry for each dimension of the sample")
    edges = []
    for i in range(ndim):
        edges.append(_edges(_samples(columns[i]), bins[i], limits[i]))
    index = tuple([_bin_of(columns[i], edges[i], np.ndim(bins[i]) == 0) for i in range(ndim)])
    shape = tuple([len(each) for each in edges])
    totals = _tally(index, shape, _weights(weights, columns[0].shape))[(slice(-1),) * ndim]
    counts = totals.astype(np.float64)
    if density:
        for axis in range(ndim):
            counts = counts / oriented(np.diff(edges[axis]), axis, ndim)
        counts = counts / np.sum(totals)
    return in_any_layout(counts), edges


@decomposition(np.histogram2d)
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Array, Array, Array]:
    if np.ndim(x) != 1 or np.ndim(y) != 1:
        raise NotImplementedError
    require_same_shape(np.shape(y), np.shape(x), "y")
    dtype = np.result_type(np.asarray(x).dtype, np.asarray(y).dtype)
    if (isinstance(bins, (tuple, list)) or np.ndim(bins)) and pinned(len(bins) not in (1, 2)):
        bins = (np.asarray(bins), np.asarray(bins))
    columns = (np.asarray(x, dtype=dtype), np.asarray(y, dtype=dtype))
    counts, edges = _histogram_of(columns, bins, range, density, weights)
    return counts, edges[0], edges[1]
