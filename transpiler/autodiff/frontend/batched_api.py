"""The public transforms that do the work of many calls in one: `jacobian`, `hessian` and `vmap`.

As in `api.py`, each is a compiled function, and nothing here loads the recorder until it is needed.
"""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tostatic.runtime.lazy import LazyModule
from tostatic.transpiler.api.static import StaticFunction
from tostatic.transpiler.calltime.active import ACTIVE
from tostatic.transpiler.registry import primitive
from .api import ArgNums, Identity, _transformed, argument_numbers
from .nesting import PLAIN, Axes
from .plain_mapping import mapped

if TYPE_CHECKING:
    from . import jacobians, mapping, transforms
    from . import sparsity as sparse_jacobians
else:
    jacobians = LazyModule("tostatic.transpiler.autodiff.frontend.jacobians")
    mapping = LazyModule("tostatic.transpiler.autodiff.frontend.mapping")
    sparse_jacobians = LazyModule("tostatic.transpiler.autodiff.frontend.sparsity")
    transforms = LazyModule("tostatic.transpiler.autodiff.frontend.transforms")

_MODES = "auto", "forward", "reverse"


@primitive()
def jacobian(
    f: Callable[..., Any], argnums: ArgNums = 0, *, mode: str = "auto", sparsity: Any = None
) -> Any:
    """A compiled function that gives the derivatives of `f(*args)` by the arguments at `argnums`.

    For each array of the result and each of the arguments there is one block, whose shape is that
    of the result followed by that of the argument. `mode` is "forward", "reverse", or "auto" to go
    by the sizes. `sparsity` is a matrix that is nonzero wherever the Jacobian may be; with it, the
    result is a `scipy.sparse.csr_array`.
    """
    if not isinstance(mode, str) or mode not in _MODES:
        raise ValueError(f"`mode` must be one of {', '.join(map(repr, _MODES))}; not {mode!r}")
    numbers = argument_numbers(argnums)
    if sparsity is None:
        return _transformed(dense_jacobian, f, numbers, mode)
    if ACTIVE.get(None) is not None:
        jacobians.refuse_pattern()
    if isinstance(numbers, tuple):
        raise TypeError("with `sparsity`, `argnums` must be a single position")
    entries = _transformed(coloured_jacobian, f, numbers, mode == "reverse")
    return sparse_jacobians.SparseJacobian(entries, sparsity, by_rows=mode == "reverse")


@primitive()
def hessian(f: Callable[..., Any], argnums: ArgNums = 0) -> Any:
    """A compiled function that gives the second derivatives: the Jacobian of the Jacobian."""
    return _transformed(second_derivatives, f, argument_numbers(argnums))


@primitive()
def vmap(f: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Any:
    """A compiled function that calls `f` for each position along an axis, and stacks the results.

    `in_axes` is an axis for all the arguments, or a tuple with an entry for each: an axis, None for
    one that is not mapped, or a container of those like the argument. Keyword arguments are mapped
    along axis 0. `out_axes` says likewise where the new axis goes in the result.
    """
    if ACTIVE.get(None) is not None:
        return transforms.bound(mapped, f, *map(mapping.constant_axes, (in_axes, out_axes)))
    if not callable(f):
        raise TypeError(f"only a callable can be mapped, not {type(f).__name__}")
    try:
        axes = PLAIN.axes(in_axes), PLAIN.axes(out_axes)
    except TypeError:
        raise TypeError("the axes of `vmap` must be integers, None or containers of them") from None
    return _mapped_function(f, *axes)


class Mapped(StaticFunction[..., Any]):
    """What `vmap` returns. Like a function of the user's, it can fall back to plain Python."""

    may_be_slower = False

    def __reduce__(self) -> Any:
        assert isinstance(self.__wrapped__, functools.partial)
        return _mapped_function, self.__wrapped__.args


def _mapped_function(f: Callable[..., Any], in_axes: Axes, out_axes: Axes) -> Mapped:
    return _compiled_map(Identity(f), in_axes, out_axes)


@functools.lru_cache(maxsize=64)
def _compiled_map(of: Identity, in_axes: Axes, out_axes: Axes) -> Mapped:
    f = of.function
    wrapped = functools.update_wrapper(
        functools.partial(mapped, f, in_axes, out_axes), f, updated=()
    )
    options = getattr(f, "full_graph", False), getattr(f, "backend", "auto")
    return Mapped(wrapped, *options, getattr(f, "exact", False))


# The compiled functions wrap these. Guards and pickles name them.


@primitive(mapped)
def _mapped(function: object, in_axes: Any, out_axes: Any, /, *args: Any, **kwargs: Any) -> Any:
    return mapping.record(function, in_axes, out_axes, args, kwargs)


@primitive()
def dense_jacobian(function: object, argnums: Any, mode: str, /, *args: Any, **kwargs: Any) -> Any:
    return jacobians.dense(function, argnums, mode, args, kwargs)


@primitive()
def coloured_jacobian(*args: Any, **kwargs: Any) -> Any:
    return jacobians.entries(*args, **kwargs)


@primitive()
def second_derivatives(function: object, argnums: Any, /, *args: Any, **kwargs: Any) -> Any:
    first = transforms.bound(dense_jacobian, function, argnums, "auto")
    return jacobians.dense(first, argnums, "auto", args, kwargs)
