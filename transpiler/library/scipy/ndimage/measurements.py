"""Sums and moments of an image, as a whole or for each labelled region."""

from typing import Any

import numpy as np
from scipy import ndimage

from tostatic.transpiler.registry import decomposition
from ...arguments import Array
from ...axes import oriented
from ...intrinsics import assume, put_inside
from .windows import as_image


def _values(input: Any) -> Array:
    image = as_image(input)
    if image.dtype != float:
        raise NotImplementedError
    return image


def _regions(image: Array, labels: Any, index: Any) -> tuple[Any, int, Any]:
    """A bin for each element, the number of bins, and which of them are asked for."""
    if labels is None:
        return None, 1, 0
    if np.ndim(labels) > image.ndim:
        raise NotImplementedError
    for own, given in zip(image.shape[::-1], np.shape(labels)[::-1]):
        assume((own != 1) | (given == 1), "an image is broadcast against its labels")
    labels = np.broadcast_to(labels, image.shape)
    if index is None or np.isscalar(index):
        return (labels > 0 if index is None else labels == index), 2, 1
    index = np.asarray(index)
    if labels.dtype.kind not in "iu" or index.dtype.kind not in "iu":
        raise NotImplementedError
    count = int(index.max(initial=0)) + 2  # The last bin takes the rest.
    assume((index.min(initial=0) >= 0) & (count <= 4 * image.size + 99), "a label is out of range")
    return (
        np.where((labels >= 0) & (labels < count), labels.astype(np.int64), count - 1),
        count,
        index,
    )


def _sums(values: Array, bins: Any, count: int) -> Array:
    if bins is None or bins.dtype == bool:
        return np.full(count, np.sum(values if bins is None else np.where(bins, values, 0.0)))
    found = np.zeros(count)
    put_inside(found, (bins,), values, np.add)
    return found


@decomposition(ndimage.sum_labels, ndimage.sum, moment="sum")
@decomposition(ndimage.mean, moment="mean")
@decomposition(ndimage.variance, moment="variance")
@decomposition(ndimage.standard_deviation, moment="deviation")
def statistic(input: Any, labels: Any = None, index: Any = None, *, moment: str) -> Any:
    image = _values(input)
    bins, count, asked = _regions(image, labels, index)
    found = _sums(image, bins, count)
    if moment != "sum":
        sizes = _sums(np.ones(image.shape), bins, count)
        found = found / sizes
    if moment in ("variance", "deviation"):
        centred = image - (found[0] if bins is None or bins.dtype == bool else found[bins])
        found = _sums(centred * centred, bins, count) / sizes
    return np.sqrt(found[asked]) if moment == "deviation" else found[asked]


@decomposition(ndimage.center_of_mass)
def center_of_mass(input: Any, labels: Any = None, index: Any = None) -> Any:
    image = _values(input)
    bins, count, asked = _regions(image, labels, index)
    if np.ndim(asked) > 1:
        raise NotImplementedError
    mass, axes = _sums(image, bins, count)[asked], range(image.ndim)
    levers = [oriented(np.arange(image.shape[axis]), axis, image.ndim) for axis in axes]
    found = tuple([_sums(image * lever, bins, count)[asked] / mass for lever in levers])
    return (
        [tuple([each[k] for each in found]) for k in range(len(asked))] if np.ndim(asked) else found
    )
