"""How recorded code asks the host for a plan, and carries it out."""

from typing import Any

import numpy as np

from ...arguments import Array
from ...declared import Result, declared_call, require_cache_hits
from ...differentiation import with_derivatives
from ...intrinsics import is_exact, on_device, position, put_inside
from ...python.prelude import refuse
from .host import memo, plans
from .host.patterns import HEIGHT, SLOTS, WIDTH


def require_host() -> None:
    if is_exact() or on_device():
        refuse("a sparse matrix is used under `exact=True` or on a GPU")


def planned(count: int, function: Any, patterns: Any, *args: Any) -> Any:
    """The `count` arrays that a function of `host/plans.py` gives."""
    require_host()
    goes_by_values = function is plans.pruned or function is plans.from_table
    keys = () if goes_by_values else args
    require_cache_hits(memo.keeps_missing, keys, "the pattern of a sparse matrix keeps changing")
    likes = (Result(np.dtype(np.int64), (None,), is_writable=False),) * count
    return declared_call(likes, function, patterns, *args)


def field(pattern: Array, at: int) -> Any:
    return position(int(pattern[at]))


def shape_in(pattern: Array) -> Any:
    return field(pattern, HEIGHT), field(pattern, WIDTH)


def scattered(size: Any, targets: Array, terms: Array) -> Array:
    """The sums of the terms that have each target."""
    sums = np.zeros((size, *terms.shape[1:]), terms.dtype)
    put_inside(sums, (targets,), terms, np.add)
    return sums


def filled(pattern: Array, targets: Array, terms: Array) -> Array:
    """The values of a plan's result."""
    return scattered(field(pattern, SLOTS), targets, terms)


def alike(indices: Array, other: Array) -> Array:
    """`indices`, known to be as long as `other`."""
    return indices.reshape(len(other))


def conjugate(a: Any) -> Any:
    """With no copy of a real array."""
    return a.conj() if a.dtype.kind == "c" else a


def poisoned(value: Any, source: Any) -> Any:
    """`value`, whose slope is NaN by all that the number `source` depends on."""
    return with_derivatives(value, value + source * np.nan)


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float, complex, np.generic))


def is_plain(value: Any) -> bool:
    return isinstance(value, np.ndarray) and not isinstance(value, np.matrix)


def is_scalar(value: Any) -> bool:
    return is_number(value) or (isinstance(value, np.ndarray) and value.ndim == 0)


def require_shape(found: Any, expected: Any) -> None:
    if found[0] != expected[0] or found[1] != expected[1]:
        raise ValueError("inconsistent shapes")
