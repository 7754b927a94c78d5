"""The methods of random generators that pick or permute items. They draw positions, and index."""

import bisect
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..axes import one_axis
from ..intrinsics import assume
from ..python import standard
from ..python.prelude import refuse
from .draws import plain_draw, vector_of_floats


def is_differentiating() -> bool:
    return False


def _can_be_swapped(items: Any) -> bool:
    """Whether the draw itself can swap them where they lie. That has no derivative."""
    kinds = "biu" if is_differentiating() else "biufc"
    return bool(type(items) is np.ndarray and items.ndim == 1 and items.dtype.kind in kinds)


def _is_modern(generator: Any) -> bool:
    return isinstance(generator, np.random.Generator)


def are_opaque(value: Any) -> bool:
    """Whether the types show that NumPy would hold `value` as it is, in an array of objects."""
    return False


def holds_objects(items: Any) -> bool:
    """Whether the types show that a list or a tuple begins with a string or such an object."""
    return False


def numpys_strings(strings: Any) -> Any:
    """Constant strings, as the items of the array that NumPy makes of them."""
    return tuple(np.array(strings))


def taken(population: Any, positions: Any) -> Any:
    """An array of strings or objects, which a program can only read."""
    return np.array(population)[positions]


def as_list(population: Any, positions: Any) -> Any:
    if isinstance(population, tuple):
        population = tuple([str(each) for each in population])
    return [population[at] for at in positions]


# ---- NumPy's ----


def _object_at(a: Any, position: Any) -> Any:
    if not are_opaque(item := a[position]):
        refuse("NumPy chooses among objects and numbers or sequences")
    return item


def _choose_objects(generator: Any, a: Any, size: Any, replace: Any, p: Any) -> Any:
    """From a sequence of strings or objects, of which a program can make no array."""
    weights = None if p is None else vector_of_floats(p)
    chosen = plain_draw(generator, "choice", len(a), size, bool(replace), weights)
    if isinstance(a[0], str):
        return numpys_strings(a)[chosen] if size is None else taken(numpys_strings(a), chosen)
    if size is None:
        return _object_at(a, chosen)
    return taken([_object_at(a, at) for at in chosen], np.arange(len(chosen)))


def _choice(
    generator: Any,
    a: Any,
    size: Any = None,
    replace: Any = True,
    p: Any = None,
    *rest: Any,
    **named: Any,
) -> Any:
    is_flat = size is None or isinstance(size, int | np.integer)
    if isinstance(a, list | tuple) and is_flat and not (rest or named) and holds_objects(a):
        if len(a) == 0 and size != 0:
            raise ValueError("a cannot be empty unless no samples are taken")
        assume(len(a), "no samples are taken from no objects")
        return _choose_objects(generator, a, size, replace, p)
    is_count = isinstance(a, int | np.integer)
    items = a if is_count else np.asarray(a)
    is_taken = is_count or items.ndim == 1 or (items.ndim > 1 and _is_modern(generator))
    has_no_axes = isinstance(size, tuple | list) and len(size) == 0
    if rest or has_no_axes or not is_taken:
        return plain_draw(generator, "choice", a, size, replace, p, *rest, **named)
    axis = named.pop("axis", 0) if _is_modern(generator) else 0
    count = int(a) if is_count else items.shape[axis]
    if not is_count and count == 0 and (size is None or np.prod(size) != 0):
        raise ValueError("a cannot be empty unless no samples are taken")
    weights = None if p is None else vector_of_floats(p)
    chosen = plain_draw(generator, "choice", count, size, bool(replace), weights, **named)
    if is_count:
        return chosen
    if items.ndim == 1 and items.dtype.names is None and axis == 0:
        return items[chosen]
    return np.take(items, chosen, axis)


def _order(generator: Any, count: Any) -> Any:
    order = np.arange(count, dtype=np.int64)
    plain_draw(generator, "shuffle", order)
    return order


def _shuffle_list(generator: Any, x: Any) -> None:
    order, items = _order(generator, len(x)), list(x)
    for position in range(len(x)):
        x[position] = items[order[position]]


def _shuffle(generator: Any, x: Any, *rest: Any, **named: Any) -> None:
    if isinstance(x, list) and not (rest or named):
        _shuffle_list(generator, x)
    elif rest or not x.ndim or (_can_be_swapped(x) and not named):
        plain_draw(generator, "shuffle", x, *rest, **named)
    else:
        axis = named.pop("axis", ...) if _is_modern(generator) else ...
        if named:
            raise TypeError("shuffle() got an unexpected keyword argument")
        x[:0] = x[:0]  # A read-only array raises before anything is drawn.
        rows = x if axis is ... else np.swapaxes(x, 0, axis)
        if rows.size:
            rows[...] = rows[_order(generator, len(rows))]


def _permutation(generator: Any, x: Any, *rest: Any, **named: Any) -> Any:
    if isinstance(x, int | np.signedinteger) and not (rest or named):
        return _order(generator, x)
    items = np.asarray(x)
    if _is_modern(generator) and items.ndim > 1 and not rest and [*named] == ["axis"]:
        axis = one_axis(named["axis"], items.ndim)
        return items[(slice(None),) * axis + (_order(generator, items.shape[axis]),)]
    if rest or named or not items.ndim:
        return plain_draw(generator, "permutation", x, *rest, **named)
    if not _can_be_swapped(items):
        return items[_order(generator, len(items))]
    shuffled = items.copy()
    plain_draw(generator, "shuffle", shuffled)
    return shuffled


def _permuted(generator: Any, x: Any, *, axis: Any = None, out: Any = None) -> Any:
    items = np.asarray(x)
    if out is None and axis is None and items.ndim == 1:
        return _permutation(generator, items)
    if out is not None or axis is None or items.ndim != 2 or items.dtype.kind not in "biufc":
        return plain_draw(generator, "permuted", x, axis=axis, out=out)
    shuffled = items.copy(order="K")
    for line in np.moveaxis(shuffled, axis, 1):
        _shuffle(generator, line)
    return shuffled


NUMPY_CHOICES: dict[str, Callable[..., Any]] = {
    "choice": _choice,
    "shuffle": _shuffle,
    "permutation": _permutation,
    "permuted": _permuted,
}

# ---- Those of the `random` module ----


def sample_positions(generator: Any, length: int, k: int) -> Any:
    """It is called from the program."""
    return np.array(generator.sample(range(length), k), np.int64)


def _python_choice(generator: Any, seq: Any) -> Any:
    if len(seq) == 0:
        raise IndexError("Cannot choose from an empty sequence")
    return seq[generator.randrange(len(seq))]


def _python_shuffle(generator: Any, x: Any) -> None:
    if isinstance(x, list):
        _shuffle_list(generator, x)
    elif is_differentiating() and x.ndim == 1:
        x[...] = x[_order(generator, len(x))]
    else:
        plain_draw(generator, "shuffle", x)


def _python_sample(generator: Any, population: Any, k: Any, *, counts: Any = None) -> Any:
    if not isinstance(population, Sequence):
        raise TypeError("Population must be a sequence.  For dicts or sets, use sorted(d).")
    if counts is None:
        positions = sample_positions(generator, len(population), k)
        return [population[positions[each]] for each in range(k)]
    ends = list(itertools.accumulate(counts))
    if len(ends) != len(population):
        raise ValueError("The number of counts does not match the population")
    assume(len(ends) and isinstance(ends[-1], int) and ends[-1] > 0, "the counts have no total")
    positions = sample_positions(generator, ends[-1], k)
    return [population[bisect.bisect_right(ends, positions[each])] for each in range(k)]


def _python_triangular(generator: Any, low: Any = 0.0, high: Any = 1.0, mode: Any = None) -> Any:
    """An empty interval of Python's numbers gives `low`, whatever its type."""
    u, peak = generator.random(), 0.5
    if mode is not None:
        try:
            peak = (mode - low) / (high - low)
        except ZeroDivisionError:
            return low
    if u > peak:
        return high + (low - high) * math.sqrt((1.0 - u) * (1.0 - peak))
    return low + (high - low) * math.sqrt(u * peak)


PYTHON_CHOICES: dict[str, Callable[..., Any]] = {
    "choice": _python_choice,
    "choices": standard.choices,
    "shuffle": _python_shuffle,
    "sample": _python_sample,
    "triangular": _python_triangular,
}
