"""The filters of `ndimage`. A linear one is a weighted sum over windows, often axis by axis."""

import operator
from typing import Any

import numpy as np
from scipy import ndimage

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, integer
from ...axes import one_axis, replaced, some_axes
from ...differentiation import derivative_order, with_derivatives
from ...intrinsics import guarded, surely
from .windows import as_image, delivered, for_each_axis, neighbours, unless_not_finite, window_axes

_NEGLIGIBLE = float(np.finfo(float).eps)
_WIDEST_MEAN = 48  # Beyond this, SciPy's running sum is quicker.


def _kernel(weights: Any, origin: Any, image: Array, is_flipped: bool) -> tuple[Array, Any]:
    """The weights and the origin of the correlation."""
    weights = np.asarray(weights)
    if weights.ndim == 0 or (weights.dtype.kind == "c" and image.dtype.kind != "c"):
        raise NotImplementedError
    weights = weights.astype(np.result_type(weights.dtype, np.float64), copy=False)
    if not is_flipped:
        return weights.conj(), origin
    shifts = zip(for_each_axis(origin, weights.ndim), weights.shape)
    return np.flip(weights).copy(), [size % 2 - 1 - shift for shift, size in shifts]


def _in_double(image: Array) -> Array:
    return image.astype(np.result_type(image.dtype, np.float64), copy=False)


@decomposition(ndimage.correlate, is_flipped=False)
@decomposition(ndimage.convolve, is_flipped=True)
def correlate(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
    is_flipped: bool,
) -> Array:
    image = as_image(input)
    weights, origin = _kernel(weights, origin, image, is_flipped)
    if is_flipped and len(some_axes(axes, image.ndim)) != weights.ndim:
        raise NotImplementedError
    terms = neighbours(_in_double(image), axes, weights.shape, origin, mode, cval) * weights
    # SciPy does not read what lies under a weight of zero, which may be NaN.
    found = np.sum(np.where(np.abs(weights) > _NEGLIGIBLE, terms, 0), window_axes(weights.ndim))
    if derivative_order():
        windows = neighbours(_in_double(image), axes, weights.shape, origin, mode, cval)
        found = with_derivatives(found, np.sum(windows * weights, window_axes(weights.ndim)))
    return delivered(found, image, output)


def _along(image: Array, weights: Any, axis: int, mode: Any, cval: Any, origin: Any = 0) -> Array:
    weights = np.asarray(weights)
    windows = neighbours(_in_double(image), axis, weights.shape, origin, mode, cval)
    return np.sum(windows * weights, -1).astype(image.dtype, copy=False)


@decomposition(ndimage.correlate1d, is_flipped=False)
@decomposition(ndimage.convolve1d, is_flipped=True)
def correlate1d(
    input: Any,
    weights: Any,
    axis: Any = -1,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    is_flipped: bool,
) -> Array:
    image = as_image(input)
    weights, origin = _kernel(weights, integer(origin), image, is_flipped)
    found = _along(image, weights, one_axis(axis, image.ndim), mode, cval, origin)
    return delivered(found, image, output)


def _gaussian(sigma: Any, order: Any, truncate: Any, radius: Any) -> Array:
    """The weights: a Gaussian, times the Hermite polynomial that a derivative brings down."""
    order, sigma = operator.index(order), float(sigma)
    radius = int(truncate * sigma + 0.5) if radius is None else integer(radius)
    if order < 0 or radius < 0:
        raise ValueError("the order and the radius must be non-negative")
    scaled = np.arange(-radius, radius + 1) * (1 / sigma)
    bell = np.exp(-0.5 * scaled * scaled)
    weights, earlier = bell / bell.sum(), 0.0
    for k in range(order):
        weights, earlier = (scaled * weights - k * earlier / sigma) / sigma, weights
    return weights


@decomposition(ndimage.gaussian_filter1d)
def gaussian_filter1d(
    input: Any,
    sigma: Any,
    axis: Any = -1,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    *,
    radius: Any = None,
) -> Array:
    if np.ndim(sigma) > 0 or np.result_type(sigma).char not in "lqd":
        raise NotImplementedError
    return correlate1d(
        input, _gaussian(sigma, order, truncate, radius), axis, output, mode, cval, is_flipped=False
    )


@decomposition(ndimage.gaussian_filter)
def gaussian_filter(
    input: Any,
    sigma: Any,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    *,
    radius: Any = None,
    axes: Any = None,
) -> Array:
    found = image = as_image(input)
    axes = some_axes(axes, image.ndim)
    settings = [for_each_axis(each, len(axes)) for each in (sigma, order, radius, mode)]
    for axis, width, times, reach, edge in zip(axes, *settings):
        if not surely(width <= 1e-15):
            weights = (
                _gaussian(width, times, truncate, reach) if guarded(width > 1e-15) else np.ones(1)
            )
            found = _along(found, weights, axis, edge, cval)
    return delivered(image.copy() if found is image else found, image, output)


@decomposition(ndimage.gaussian_laplace, order=2)
@decomposition(ndimage.gaussian_gradient_magnitude, order=1)
def gaussian_derivatives(
    input: Any,
    sigma: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    *,
    truncate: Any = 4.0,
    order: int,
) -> Array:
    image = as_image(input)
    modes, none = for_each_axis(mode, image.ndim), (0,) * image.ndim
    parts = [
        gaussian_filter(
            image, sigma, replaced(none, axis, order), None, modes[axis], cval, truncate
        )
        for axis in range(image.ndim)
    ]
    return delivered(
        sum(parts) if order == 2 else np.sqrt(sum([p * p for p in parts])), image, output
    )


@decomposition(ndimage.sobel, middle=2.0)
@decomposition(ndimage.prewitt, middle=1.0)
def edges(
    input: Any,
    axis: Any = -1,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    *,
    middle: float,
) -> Array:
    image = as_image(input)
    axis, modes = one_axis(axis, image.ndim), for_each_axis(mode, image.ndim)
    found = _along(image, [-1.0, 0.0, 1.0], axis, modes[axis], cval)
    for other in range(image.ndim):
        if other != axis:
            found = _along(found, [1.0, middle, 1.0], other, modes[other], cval)
    return delivered(found, image, output)


@decomposition(ndimage.laplace)
def laplace(
    input: Any, output: Any = None, mode: Any = "reflect", cval: Any = 0.0, *, axes: Any = None
) -> Array:
    image = as_image(input)
    axes = some_axes(axes, image.ndim)
    if not axes:
        raise NotImplementedError
    pairs = zip(axes, for_each_axis(mode, len(axes)))
    found = sum([_along(image, [1.0, -2.0, 1.0], axis, edge, cval) for axis, edge in pairs])
    return delivered(found, image, output)


@decomposition(ndimage.uniform_filter1d)
def uniform_filter1d(
    input: Any,
    size: Any,
    axis: Any = -1,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Array:
    image, size, axis = as_image(input), integer(size), one_axis(axis, np.ndim(input))
    if not (derivative_order() or surely(size <= _WIDEST_MEAN)):
        raise NotImplementedError
    sums = np.sum(neighbours(_in_double(image), axis, (size,), origin, mode, cval), -1)
    given = image, size, axis, None, mode, cval, origin
    found = unless_not_finite((sums / size).astype(image.dtype), ndimage.uniform_filter1d, *given)
    return delivered(found, image, output)


@decomposition(ndimage.uniform_filter)
def uniform_filter(
    input: Any,
    size: Any = 3,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Array:
    found = image = as_image(input)
    axes = some_axes(axes, image.ndim)
    for axis, width, shift, edge in zip(
        axes, *[for_each_axis(s, len(axes)) for s in (size, origin, mode)]
    ):
        if guarded(width > 1):
            found = uniform_filter1d(found, int(width), axis, None, edge, cval, shift)
        else:
            found = found.copy()
    return delivered(found if axes else image.copy(), image, output)


@decomposition(ndimage.grey_erosion, steps=("erode",))
@decomposition(ndimage.grey_dilation, steps=("dilate",))
@decomposition(ndimage.grey_opening, steps=("erode", "dilate"))
@decomposition(ndimage.grey_closing, steps=("dilate", "erode"))
def flat_morphology(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    *,
    mode: Any = "reflect",
    cval: Any = 0.0,
    steps: Any,
) -> Array:
    """These are rank filters, which have derivatives. A dilation reflects its footprint."""
    found = as_image(input)
    if (size is None) == (footprint is None):
        raise NotImplementedError
    sizes = for_each_axis(size, found.ndim) if footprint is None else np.shape(footprint)
    origin, flipped = (
        tuple([n % 2 - 1 for n in sizes]),
        None if footprint is None else np.flip(footprint),
    )
    for step in steps:
        if step == "erode":
            found = ndimage.minimum_filter(found, size, footprint, None, mode, cval).reshape(
                found.shape
            )
        else:
            found = ndimage.maximum_filter(found, size, flipped, None, mode, cval, origin).reshape(
                found.shape
            )
    return found
