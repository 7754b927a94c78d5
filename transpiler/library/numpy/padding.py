"""`np.pad`: one copy of the interior, then two strips for each axis."""

from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import ABSENT, Array, as_values, items
from ..axes import along, gather, replaced
from .joining import empty_c_or_f


def _pairs(values: Any, ndim: int) -> list[tuple[Any, Any]]:
    """Broadcast a setting to a (before, after) pair for each axis."""
    if isinstance(values, (tuple, list)) and len(values) == 0:
        raise NotImplementedError
    nested = isinstance(values, (tuple, list)) and isinstance(values[0], (tuple, list))
    rows = [items(row) for row in (items(values) if nested or np.ndim(values) > 1 else [values])]
    if len(rows) not in (1, ndim) or any(len(row) != len(rows[0]) for row in rows):
        raise NotImplementedError
    if len(rows[0]) > 2 or (len(rows) == 2 and len(rows[0]) == 1):
        raise NotImplementedError
    return [(rows[axis % len(rows)][0], rows[axis % len(rows)][-1]) for axis in range(ndim)]


def _width(width: Any) -> int:
    if np.ndim(width) > 0 or np.result_type(width).kind != "i":
        raise NotImplementedError  # NumPy goes by the common type of all the widths.
    if width < 0:
        raise ValueError("index can't contain negative values")
    return int(width)


def _source(position: Array, length: int, mode: str) -> Array:
    """The index of the element that `mode` shows at a position outside `0..length-1`."""
    if mode == "wrap":
        return position % max(length, 1)
    repeats_edge = int(mode == "symmetric")
    period = max(2 * (length - 1 + repeats_edge), 1)
    phase = position % period
    return np.minimum(phase, period - repeats_edge - phase)


@decomposition(np.pad)
def pad(
    array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = ABSENT
) -> Any:
    a = np.asarray(array)
    copying = mode in ("edge", "wrap", "reflect", "symmetric") and constant_values is ABSENT
    if not (copying or mode == "constant") or isinstance(pad_width, dict) or a.ndim == 0:
        raise NotImplementedError
    widths = [(_width(before), _width(after)) for before, after in _pairs(pad_width, a.ndim)]
    constants = _pairs(0 if constant_values is ABSENT else constant_values, a.ndim)
    axes = range(a.ndim)
    padded = empty_c_or_f(a, tuple([widths[i][0] + a.shape[i] + widths[i][1] for i in axes]))
    done = tuple([slice(widths[i][0], widths[i][0] + a.shape[i]) for i in axes])
    padded[done] = a
    for axis in axes:
        (before, after), length = widths[axis], a.shape[axis]
        if copying and length == 0 and before + after > 0:
            raise ValueError(f"can't extend empty axis {axis} using modes other than 'constant'")
        inner = padded[done]
        done = replaced(done, axis, slice(None))
        for side, start, width in ((0, -before, before), (1, length, after)):
            strip = replaced(done, axis, slice(before + start, before + start + width))
            if mode == "constant":
                padded[strip] = as_values(constants[axis][side])
            elif mode == "edge":
                padded[strip] = inner[along(axis, slice(-1, None) if side else slice(None, 1))]
            else:
                padded[strip] = gather(inner, _source(start + np.arange(width), length, mode), axis)
    return padded
