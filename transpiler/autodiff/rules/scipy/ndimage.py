"""The derivatives of the calls of `scipy.ndimage` that SciPy runs: rank filters and prefilters."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import ndimage

from tostatic.transpiler.library.arguments import Array, integer
from tostatic.transpiler.library.axes import one_axis, oriented, some_axes
from tostatic.transpiler.library.intrinsics import on_host
from tostatic.transpiler.library.scipy.ndimage.windows import for_each_axis, neighbours, window_axes
from ...core.context import Rule, Rules


def push_selection(
    t: Array,
    y: Array,
    input: Array,
    size: Any = None,
    footprint: Any = None,
    output: None = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Array:
    """Each result is an element of its window. Those that tie share the derivative equally."""
    axes = some_axes(axes, input.ndim)
    is_read = np.True_ if footprint is None else np.asarray(footprint) != 0
    sizes = is_read.shape or [integer(n) for n in for_each_axis(size, len(axes))]
    values, inner = neighbours(input, axes, sizes, origin, mode, cval), window_axes(len(axes))
    is_chosen = (values == np.expand_dims(y.reshape(input.shape), inner)) & is_read
    moved = np.where(is_chosen, neighbours(t, axes, sizes, origin, mode, 0.0), 0)
    return np.sum(moved, inner) / np.sum(is_chosen, inner).astype(t.dtype)


def _push_ranked(t: Array, y: Array, input: Array, rank: Any, *args: Any, **kwargs: Any) -> Array:
    return push_selection(t, y, input, *args, **kwargs)


def _push_along(
    t: Array,
    y: Array,
    input: Array,
    size: Any,
    axis: Any = -1,
    output: None = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Array:
    return push_selection(t, y, input, size, None, None, mode, cval, origin, axes=axis)


def _push_prefilter(
    t: Array, y: Array, input: Array, order: Any = 3, axis: Any = -1, *, mode: Any = "mirror"
) -> Array:
    return on_host(ndimage.spline_filter1d, t.shape, t, order, axis, mode=mode)


def _pull_prefilter(
    g: Array, y: Array, input: Array, order: Any = 3, axis: Any = -1, *, mode: Any = "mirror"
) -> Array:
    """The filter is a symmetric matrix; with a mirror, once the two ends count half."""
    g, axis = g.reshape(input.shape), one_axis(axis, input.ndim)
    if mode in ("reflect", "grid-mirror", "nearest", "grid-wrap"):
        return _push_prefilter(g, y, input, order, axis, mode=mode)
    index = oriented(np.arange(g.shape[axis]), axis, g.ndim)
    weights = np.where((index == 0) | (index == g.shape[axis] - 1), 0.5, 1.0)
    return weights * _push_prefilter(g / weights, y, input, order, axis, mode=mode)


RULES: dict[Callable[..., Any], Rules] = {
    ndimage.minimum_filter: (Rule(push_selection),),
    ndimage.maximum_filter: (Rule(push_selection),),
    ndimage.median_filter: (Rule(push_selection),),
    ndimage.rank_filter: (Rule(_push_ranked),),
    ndimage.percentile_filter: (Rule(_push_ranked),),
    ndimage.minimum_filter1d: (Rule(_push_along),),
    ndimage.maximum_filter1d: (Rule(_push_along),),
    ndimage.spline_filter1d: (Rule(_push_prefilter, _pull_prefilter),),
}
