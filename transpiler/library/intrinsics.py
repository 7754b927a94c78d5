"""What a decomposition can tell or ask the recorder.

The recorder has primitives for most of these functions. Their bodies serve outside a recording.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def known(n: int) -> int | None:
    """The value of `n` if it is a constant of the program, else `None`."""
    return n


def guarded(condition: Any) -> Any:
    """`condition`: a constant behind a guard if the arguments decide it, else a run-time value."""
    return condition


def pinned(condition: Any) -> bool:
    """`condition` as a constant, for a choice that decides a rank, a dtype or view against copy."""
    return operator.index(int(condition)) != 0


def surely(condition: Any) -> bool:
    """Whether the types or the arguments show that `condition` holds. The data are not asked."""
    return known(int(guarded(condition))) == 1


def constant_if_small(n: int, limit: int) -> int:
    """`n`, as a constant behind a guard if it is small and the recorder still speculates."""
    return n


def at_most(n: int, limit: int) -> bool:
    """Whether `n` is small in every run of the program."""
    constant = known(n)
    return constant is not None and constant <= limit


def is_exact() -> bool:
    """Whether the results must have NumPy's bits, as under `to_static(exact=True)`."""
    return True


def assume(holds: Any, otherwise: str) -> None:
    """State what NumPy does not check. A call for which it is false falls back, or raises."""


def real_or_complex(is_real: Any) -> Any:
    """The test that chooses a dtype. If the code that follows takes only reals, it is assumed."""
    return is_real


def require_equal(size: int, other: int, what: str) -> None:
    """Raise `ValueError` unless two sizes agree. Where a guard can tell, no test is left."""
    if size != other:
        raise ValueError(f"{what}: the sizes {size} and {other} differ")


def axis_order(a: Any, exact: bool = False) -> tuple[int, ...]:
    """The axes of `a`, from the one with the longest steps in memory to the shortest.

    In a recording that may be a guess, unless values depend on it and it must be `exact`.
    """
    return tuple(sorted(range(a.ndim), key=lambda axis: -abs(a.strides[axis])))


def empty_after(models: Sequence[Any], shape: Any, dtype: Any, order: Any = "C") -> Any:
    """`np.empty`, in an order chosen from the layouts of `models`, and as certain as those are."""
    return np.empty(shape, dtype, order)


def in_any_layout(a: Any) -> Any:
    """A new array, which NumPy may have given other strides. No recording relies on ours."""
    return a


def in_order_of(a: Any, *models: Any) -> Any:
    """A new array in C order. NumPy's follows `models`, so that is a guess unless they have it."""
    return np.asarray(a, order="C")


def counted(start: int, stop: int) -> range:
    """A range whose loop is never unrolled, even between constant bounds."""
    return range(start, stop)


def position(n: Any) -> Any:
    """`n`, which is sure to lie within the length of a list. Its arithmetic needs no checks."""
    return n


def take_inside(a: Any, *indices: Any) -> Any:
    """`a[indices]` for int64 indices proved to lie in `0..n-1`: no check and no wrap."""
    return a[indices]


def put_inside(a: Any, indices: tuple[Any, ...], value: Any, ufunc: np.ufunc | None = None) -> None:
    """`a[indices] = value`, or `ufunc.at`, for indices as in `take_inside`."""
    if ufunc is None:
        a[indices] = value
    else:
        ufunc.at(a, indices, value)


def on_host(
    function: Callable[..., Any], shape: Sequence[int] | None, *args: Any, **kwargs: Any
) -> Any:
    """Call a pure `function` as it is. It gives new arrays, of the given shape if there is one."""
    return function(*args, **kwargs)


def precomputed(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """A pure call that gives arrays and no warning, such as a window. The recorder makes it.

    Integer arguments become constants. For any other run-time value, an error or a large result,
    it gives None instead.
    """
    return function(*args, **kwargs)


def host_may_write() -> bool:
    """Whether a host call may change an array: not in a saved program, a gradient or on a GPU."""
    return False


def on_device() -> bool:
    """Whether the program is for a GPU, where a loop of small steps is slow."""
    return False


def may_be_read_only(a: Any) -> bool:
    """Unlike `flags.writeable`, a recording can always tell this."""
    return not a.flags.writeable


def stretched(a: Any, shape: tuple[int, ...]) -> Any:
    """`np.broadcast_to`, but as writeable as `a`, which is what `np.broadcast_arrays` gives."""
    return np.broadcast_arrays(a, np.broadcast_to(0, shape))[0]


def listed_from(a: Any, items: list[Any]) -> list[Any]:
    """`items`, which equal `a.tolist()`. Python may get that in their place: nothing writes `a`."""
    return items
