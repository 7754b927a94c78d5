"""What `vmap` means in plain Python, which runs it if the function cannot be compiled."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tostatic.program.types import is_cupy
from .nesting import PLAIN, Axes, AxesError, checked_axis

NOTHING_MAPPED = "`vmap` needs at least one mapped array; `in_axes` gives none"
UNEQUAL_LENGTHS = "the mapped axes of a `vmap` have the lengths {} and {}"
UNEQUAL_RESULTS = "a mapped function gives results of different shapes or structures"
VARYING_RESULT = "`out_axes` has None for a result that differs between the calls"
NO_RESULTS = "the mapped axis is empty, so the shape of the result is not known"


def argument_axes(in_axes: Axes, count: int) -> Axes:
    """The axes for the pair of `count` arguments and the keywords, which are mapped along 0."""
    if isinstance(in_axes, tuple) and len(in_axes) != count:
        raise AxesError(f"`in_axes` has {len(in_axes)} entries, but there are {count} arguments")
    return (0, in_axes), (1, 0)


def mapped(
    function: Callable[..., Any], in_axes: Axes, out_axes: Axes, /, *args: Any, **kwargs: Any
) -> Any:
    axes, lengths = argument_axes(in_axes, len(args)), list[int]()

    def measure(leaf: Any, axis: int) -> None:
        ndim = leaf.ndim if isinstance(leaf, np.ndarray) or is_cupy(leaf) else 0
        axis = checked_axis(axis, ndim, "in_axes")
        lengths.append(leaf.shape[axis])
        if lengths[-1] != lengths[0]:
            raise AxesError(UNEQUAL_LENGTHS.format(lengths[0], lengths[-1]))

    def call_at(index: int) -> Any:
        def item(leaf: Any, axis: int) -> Any:
            return leaf[(slice(None),) * (axis % leaf.ndim) + (index,)]

        given, keywords = PLAIN.map_axes(item, (args, kwargs), axes, "in_axes")
        return PLAIN.map(_snapshot, function(*given, **keywords))

    PLAIN.map_axes(measure, (args, kwargs), axes, "in_axes")
    if not lengths or not lengths[0]:
        raise AxesError(NO_RESULTS if lengths else NOTHING_MAPPED)
    return _stacked([*map(call_at, range(lengths[0]))], out_axes)


def _snapshot(leaf: Any) -> Any:
    """A later call may write to what this one has returned."""
    return leaf if leaf is None else leaf.copy() if is_cupy(leaf) else np.array(leaf)


def _stacked(results: list[Any], out_axes: Axes) -> Any:
    rows = [*map(PLAIN.leaves, results)]
    if len({tuple(map(np.shape, row)) for row in rows}) > 1:
        raise AxesError(UNEQUAL_RESULTS)
    columns = zip(*rows, strict=True)
    by_leaf = {id(column[0]): column for column in columns}

    def stack(first: Any, axis: int) -> Any:
        return np.stack(by_leaf[id(first)], checked_axis(axis, first.ndim + 1, "out_axes"))

    def common(first: Any) -> Any:
        if first is None:
            return None
        if not all(np.array_equal(first, each, equal_nan=True) for each in by_leaf[id(first)]):
            raise AxesError(VARYING_RESULT)
        return first[()]

    return PLAIN.map_axes(stack, results[0], out_axes, "out_axes", lambda x: PLAIN.map(common, x))
