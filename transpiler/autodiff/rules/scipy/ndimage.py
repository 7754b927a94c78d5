"""The derivatives of `scipy.ndimage`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import ndimage

from tostatic.transpiler.library.arguments import Array
from ...core.context import Rule, Rules


def _blurred(
    t: Array, y: Array, input: Array, sigma: Any, *, mode: Any = "reflect", truncate: Any = 4.0
) -> Array:
    """With these boundaries the filter is a symmetric matrix, and so its own transpose."""
    if mode not in ("reflect", "wrap", "constant"):
        raise NotImplementedError
    return np.asarray(ndimage.gaussian_filter(t, sigma, mode=mode, truncate=truncate))


RULES: dict[Callable[..., Any], Rules] = {
    ndimage.gaussian_filter: (Rule(_blurred, _blurred),),
}
