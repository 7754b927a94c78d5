"""An image at other coordinates, by uniform B-splines: `map_coordinates` and its special cases.

Coordinates are computed in SciPy's order of operations, since a rounding error decides whether a
point on the edge is inside.
"""

import operator
from typing import Any

import numpy as np
from scipy import ndimage, special

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, as_shape, items
from ...axes import one_axis, oriented
from ...differentiation import derivative_order, detached, with_derivatives
from ...intrinsics import assume, guarded, on_host, surely
from ..stencils import MOST_CORNERS, Stencil, weighted_sum
from .windows import as_image, delivered, for_each_axis, padding_of

_MARGIN = 12  # SciPy pads so much where its prefilter has no boundary condition for a mode.
_PADDED = ("nearest", "grid-constant")


def _folded(x: Array, n: int, mode: str) -> Array:
    """A coordinate that lies outside, brought next to the image; or -1 where there is nothing."""
    if mode == "constant":
        return np.where((x >= 0) & (x <= n - 1), x, -1.0)
    if mode in ("wrap", "grid-wrap"):
        gap = int(mode == "grid-wrap")
        period = n - 1 + gap
        moved = x - period * np.where(
            x < 0, -np.trunc((-x - gap) / period) - 1, np.trunc(x / period)
        )
    else:
        gap = int(mode == "reflect")
        period, size = 2 * (n - 1 + gap), np.abs(x)
        phase = size - period * np.trunc(size / period)
        before = np.where(phase > n - 1 + gap, period - phase, np.where(phase == 0, 0, phase - gap))
        moved = np.where(x < 0, before, np.where(phase >= n, period - gap - phase, phase))
    return np.where((x < 0) | (x > n - 1), np.where(n > 1, moved, 0.0), x)


def _index(i: Array, n: int, mode: str, order: int) -> Array:
    """The element that stands at a position a few steps outside."""
    edge = int(mode == "reflect")
    if mode not in _PADDED:
        period = n if mode == "grid-wrap" else max(2 * (n - 1 + edge), 1)
        if surely(n > order + 1):
            i = np.where(i < 0, i + period, np.where(i >= period, i - period, i))
        else:
            i = i % period
        i = i if mode == "grid-wrap" else np.minimum(i, period - edge - i)
    return np.minimum(np.maximum(i, 0), n - 1)


def _stencil(x: Array, n: int, mode: str, order: int) -> Stencil:
    shifted = x if order % 2 else x + 0.5
    floor = np.floor(shifted)
    offset = shifted - floor
    first = np.where(floor > -9, np.minimum(floor, n + 9), -9).astype(np.int64) - order // 2
    weights: list[Any] = [1.0]
    for degree in range(1, order + 1):
        rising = [0.0, *[(offset + (degree - 1 - j)) * weights[j] for j in range(degree)]]
        falling = [*[(j + 1 - offset) * weights[j] for j in range(degree)], 0.0]
        weights = [(a + b) * (1 / degree) for a, b in zip(rising, falling)]
    return [(_index(first + j, n, mode, order), weights[j]) for j in range(order + 1)]


def prefiltered(image: Array, order: int, axes: Any, mode: str) -> Array:
    for axis in axes:
        image = on_host(ndimage.spline_filter1d, image.shape, image, order, axis, mode=mode)
    return image


@decomposition(ndimage.spline_filter)
def spline_filter(
    input: Any, order: Any = 3, output: Any = np.float64, mode: Any = "mirror"
) -> Array:
    image, order = _real_image(input), operator.index(order)
    if not 2 <= order <= 5 or not (output is np.float64 or output is float):
        raise NotImplementedError
    return prefiltered(image, order, range(image.ndim), mode)


def _real_image(input: Any) -> Array:
    image = as_image(input)
    if image.dtype.kind == "c":
        raise NotImplementedError
    return image


def _sampled(
    image: Array,
    coordinates: list[Array],
    output: Any,
    order: Any,
    mode: Any,
    cval: Any,
    prefilter: Any,
    is_separable: bool = True,
) -> Array:
    """If it `is_separable`, each coordinate varies only along its own axis."""
    order, padding = operator.index(order), padding_of(mode)
    mode = "reflect" if padding == "symmetric" else mode
    if (
        not 0 <= order <= 5
        or (not is_separable and (order + 1) ** image.ndim > MOST_CORNERS)
        or np.iscomplexobj(cval)
    ):
        raise NotImplementedError
    values, margin = image, 0
    if order > 1 and prefilter:
        if mode in _PADDED:
            margin = _MARGIN
            values = (
                np.pad(image, margin, "edge")
                if mode == "nearest"
                else np.pad(image, margin, constant_values=cval)
            )
        values = prefiltered(values, order, range(image.ndim), mode)
    if mode == "grid-constant":  # A rim of that value, to which all indices outside are clipped.
        values, rim = np.pad(values.astype(np.float64), 1, constant_values=cval), 1
    else:
        rim = 0
    stencils, is_inside = [], np.True_
    for axis, x in enumerate(coordinates):
        assume(not np.any(np.isinf(x)), "a coordinate is infinite")
        x = x + margin + rim if mode in _PADDED else _folded(x, values.shape[axis], mode)
        is_inside = is_inside & (x > -1)
        stencils.append(_stencil(x, values.shape[axis], mode, order))
    if is_separable:
        for axis, stencil in enumerate(stencils):
            flat = [(np.ravel(index), np.ravel(weight)) for index, weight in stencil]
            values = np.moveaxis(weighted_sum(np.moveaxis(values, axis, 0), [flat]), 0, axis)
    found = values if is_separable else weighted_sum(values, stencils)
    return delivered(found if mode in _PADDED else np.where(is_inside, found, cval), image, output)


@decomposition(ndimage.map_coordinates)
def map_coordinates(
    input: Any,
    coordinates: Any,
    output: Any = None,
    order: Any = 3,
    mode: Any = "constant",
    cval: Any = 0.0,
    prefilter: Any = True,
) -> Array:
    image, coordinates = _real_image(input), np.asarray(coordinates)
    if coordinates.ndim < 2 or coordinates.dtype.kind == "c":
        raise NotImplementedError
    if len(coordinates) != image.ndim:
        raise RuntimeError("invalid shape for coordinate array")
    points = [coordinates[axis].astype(np.float64, copy=False) for axis in range(image.ndim)]
    return _sampled(image, points, output, order, mode, cval, prefilter, False)


def _positions(shape: tuple[int, ...]) -> list[Array]:
    return [oriented(np.arange(n, dtype=np.float64), k, len(shape)) for k, n in enumerate(shape)]


@decomposition(ndimage.shift)
def shift(
    input: Any,
    shift: Any,
    output: Any = None,
    order: Any = 3,
    mode: Any = "constant",
    cval: Any = 0.0,
    prefilter: Any = True,
) -> Array:
    image = _real_image(input)
    points = [x - by for x, by in zip(_positions(image.shape), for_each_axis(shift, image.ndim))]
    return _sampled(image, points, output, order, mode, cval, prefilter)


@decomposition(ndimage.zoom)
def zoom(
    input: Any,
    zoom: Any,
    output: Any = None,
    order: Any = 3,
    mode: Any = "constant",
    cval: Any = 0.0,
    prefilter: Any = True,
    *,
    grid_mode: Any = False,
) -> Array:
    image, is_centred = _real_image(input), operator.index(int(grid_mode))
    if is_centred and mode in ("constant", "wrap"):
        raise NotImplementedError  # SciPy warns.
    factors, points, is_same = for_each_axis(zoom, image.ndim), [], prefilter
    shape = tuple([round(n * factor) for n, factor in zip(image.shape, factors)])
    for axis, x in enumerate(_positions(shape)):
        old, new = image.shape[axis] - 1 + is_centred, shape[axis] - 1 + is_centred
        step, is_same = old / new if new != 0 else 1.0, is_same and factors[axis] == 1
        points.append((x + 0.5) * step - 0.5 if is_centred else x * step)
    if guarded(is_same):
        return delivered(image.copy(), image, output)
    return _sampled(image, points, output, order, mode, cval, prefilter)


@decomposition(ndimage.affine_transform)
def affine_transform(
    input: Any,
    matrix: Any,
    offset: Any = 0.0,
    output_shape: Any = None,
    output: Any = None,
    order: Any = 3,
    mode: Any = "constant",
    cval: Any = 0.0,
    prefilter: Any = True,
) -> Array:
    image, matrix = _real_image(input), np.asarray(matrix, np.float64)
    rank, like = image.ndim, output if isinstance(output, np.ndarray) else image
    grid = _positions(like.shape if output_shape is None else as_shape(output_shape))
    sizes = [operator.index(n) for n in matrix.shape]
    if len(grid) != rank or sizes not in ([rank], [rank, rank], [rank, rank + 1], [rank + 1] * 2):
        raise NotImplementedError
    if sizes[0] > rank and not np.all(matrix[rank] == (np.arange(rank + 1) == rank)):
        raise ValueError("The bottom row of a homogeneous transformation matrix is wrong")
    offsets = for_each_axis(matrix[:rank, rank] if sizes[-1] > rank else offset, rank)
    if matrix.ndim == 1:
        points = [(grid[k] + offsets[k] / matrix[k]) * matrix[k] for k in range(rank)]
    else:
        points = [
            sum([grid[j] * matrix[k, j] for j in range(rank)], offsets[k]) for k in range(rank)
        ]
    return _sampled(image, points, output, order, mode, cval, prefilter, matrix.ndim == 1)


@decomposition(ndimage.rotate)
def rotate(
    input: Any,
    angle: Any,
    axes: Any = (1, 0),
    reshape: Any = True,
    output: Any = None,
    order: Any = 3,
    mode: Any = "constant",
    cval: Any = 0.0,
    prefilter: Any = True,
) -> Array:
    image = _real_image(input)
    if image.ndim != 2 or sorted([one_axis(each, 2) for each in items(axes)]) != [0, 1]:
        raise NotImplementedError
    if not derivative_order():
        raise NotImplementedError  # BLAS decides the last bit of SciPy's offset.
    fixed, radians = detached(np.float64(angle)), np.deg2rad(angle)
    cosine = with_derivatives(special.cosdg(fixed), np.cos(radians))
    sine = with_derivatives(special.sindg(fixed), np.sin(radians))
    matrix, (rows, columns) = np.array([[cosine, sine], [-sine, cosine]]), image.shape
    extent = (np.abs(matrix) @ np.array([rows, columns]) + 0.5).astype(np.int64)
    shape = (int(extent[0]), int(extent[1])) if reshape else image.shape
    offset = (np.array(image.shape) - 1) / 2 - matrix @ ((np.array(shape) - 1) / 2)
    return affine_transform(image, matrix, offset, shape, output, order, mode, cval, prefilter)


def _in_fourier_space(input: Any, amounts: Any, exponent: Any) -> Array:
    """A factor for each frequency of a complex transform."""
    found = image = as_image(input)
    if image.dtype != complex:
        raise NotImplementedError
    for axis, amount in enumerate(for_each_axis(amounts, image.ndim)):
        frequencies = oriented(np.fft.fftfreq(image.shape[axis]), axis, image.ndim)
        found = found * np.exp(exponent(2 * np.pi * amount * frequencies))
    return delivered(found, image, None)


@decomposition(ndimage.fourier_shift)
def fourier_shift(input: Any, shift: Any) -> Array:
    return _in_fourier_space(input, shift, lambda angle: -1j * angle)


@decomposition(ndimage.fourier_gaussian)
def fourier_gaussian(input: Any, sigma: Any) -> Array:
    return _in_fourier_space(input, sigma, lambda angle: -0.5 * angle * angle)
