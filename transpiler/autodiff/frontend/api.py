"""The public transforms. Each is a compiled function, and is inlined when another one calls it.

Nothing here loads the recorder until a call has to be recorded.
"""

import functools
import operator
import os
from collections.abc import Callable, Sequence
from types import CodeType
from typing import TYPE_CHECKING, Any

from tostatic.runtime.lazy import LazyModule
from tostatic.transpiler.api.static import StaticFunction
from tostatic.transpiler.calltime.active import ACTIVE
from tostatic.transpiler.calltime.break_policy import BreakPolicy, Mode
from tostatic.transpiler.calltime.wrappers import location_of
from tostatic.transpiler.registry import primitive

if TYPE_CHECKING:
    from . import transforms
else:
    transforms = LazyModule("tostatic.transpiler.autodiff.frontend.transforms")

ArgNums = int | Sequence[int]


class Derivative(StaticFunction[..., Any]):
    """A compiled function that cannot fall back to plain Python."""

    can_run_plain = False

    def _policy(self) -> BreakPolicy:
        """A graph break off the differentiated path is a host call, unless `f` forbids that."""
        differentiated = getattr(self.__wrapped__, "args", [None])[0]
        is_whole = (
            getattr(differentiated, "full_graph", False) and type(differentiated) is not Derivative
        )
        return BreakPolicy(Mode.REFUSE if is_whole else Mode.CALL_OUT)

    def _name(self) -> str:
        differentiated = getattr(self.__wrapped__, "args", None)
        if not differentiated:
            return "a pullback"
        return f"a derivative of {location_of(differentiated[0]).label()}"

    def __reduce__(self) -> Any:
        """Unpickle through the cache, so that a worker that gets it with each task records once."""
        assert isinstance(self.__wrapped__, functools.partial)
        return _transformed, (self.__wrapped__.func, *self.__wrapped__.args)


class Identity:
    """A cache key for any callable. Methods, which are made anew on each access, compare equal."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        owner = getattr(function, "__self__", None)
        self.key = id(owner), id(getattr(function, "__func__", function))

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and self.key == other.key


@functools.lru_cache(maxsize=64)
def _compiled(transform: Callable[..., Any], of: Identity, *options: object) -> Derivative:
    """The cache lets `grad(f)(x)` or `vjp(f, x)` in a loop record only once."""
    if not callable(of.function):
        raise TypeError(f"only a callable can be differentiated, not {type(of.function).__name__}")
    wrapped = functools.partial(transform, of.function, *options)
    functools.update_wrapper(wrapped, of.function, updated=())
    return Derivative(wrapped, True, getattr(of.function, "backend", "auto"))


def _transformed(transform: Callable[..., Any], function: Any, *options: Any) -> Any:
    """Apply a transform: inside a recording as a call to inline, else as a compiled function."""
    if ACTIVE.get(None) is not None:
        return transforms.bound(transform, function, *options)
    return _compiled(transform, Identity(function), *options)


def argument_numbers(numbers: Any) -> Any:
    is_list = ACTIVE.get(None) is not None and transforms.is_list(numbers)
    if not (is_list or isinstance(numbers, tuple | list | range)):
        return operator.index(numbers)
    return tuple(map(operator.index, numbers))


def _options(argnums: ArgNums, has_aux: bool, sparse: ArgNums, memory: int | None) -> Any:
    if memory is not None and not memory >= 1:
        raise ValueError(f"`memory` must be a positive number of bytes, not {memory}")
    tables = argument_numbers(sparse)
    if memory is not None:
        memory = operator.index(int(memory) if type(memory) is float else memory)
    tables = tables if isinstance(tables, tuple) else (tables,)
    return argument_numbers(argnums), bool(has_aux), tables, memory


@primitive()
def value_and_grad(
    f: Callable[..., Any],
    argnums: ArgNums = 0,
    *,
    has_aux: bool = False,
    sparse: ArgNums = (),
    memory: int | None = None,
) -> Any:
    """A compiled function that gives `(f(*args), gradient)`; see `grad`.

    With `has_aux` it gives `((value, aux), gradient)`.
    """
    options = _options(argnums, has_aux, sparse, memory)
    return _transformed(value_and_gradient, f, *options)


@primitive()
def grad(
    f: Callable[..., Any],
    argnums: ArgNums = 0,
    *,
    has_aux: bool = False,
    sparse: ArgNums = (),
    memory: int | None = None,
) -> Any:
    """A compiled function that gives the gradient of the real scalar `f(*args)`.

    It is taken by the values that the arguments at `argnums` have on entry; a tuple of positions
    gives a tuple of gradients. No array of the caller's is changed. With `has_aux`, `f` returns
    `(value, aux)` and the result is `(gradient, aux)`. The gradients of the tables at the positions
    `sparse` are `SelectedRows`. Long loops keep about `memory` bytes for the backward pass.
    """
    return _transformed(gradient, f, *_options(argnums, has_aux, sparse, memory))


def _call(function: Any, *args: Any) -> Any:
    return function(*args) if ACTIVE.get(None) is None else transforms.apply(function, *args)


@primitive()
def jvp(f: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
    """`f(*primals)` and its derivative along `tangents`, in which None holds an argument still."""
    return _call(_transformed(directional, f), primals, tangents)


@primitive()
def hvp(f: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
    """The Hessian of the real scalar `f(*primals)` times `tangents`, as `jvp` takes them.

    If several arguments have tangents, the result is a tuple with one part for each of them.
    """
    return _call(_transformed(curvature, f), primals, tangents)


@primitive()
def vjp(f: Callable[..., Any], *args: Any, argnums: ArgNums = 0) -> Any:
    """`f(*args)`, and a pullback that takes a cotangent of that to the gradients for `argnums`.

    The pullback has its own copy of all that it needs, and can be called any number of times.
    """
    backend = "auto" if ACTIVE.get(None) else getattr(f, "backend", "auto")
    return _call(_transformed(_value_and_pullback, f, argument_numbers(argnums), backend), *args)


# The compiled functions wrap these. Guards and pickles name them, which must not load `transforms`.


@primitive()
def value_and_gradient(*args: Any, **kwargs: Any) -> Any:
    return transforms.value_and_gradient(*args, **kwargs)


@primitive()
def gradient(*args: Any, **kwargs: Any) -> Any:
    return transforms.gradient(*args, **kwargs)


@primitive()
def directional(function: object, primals: Any, tangents: Any, /) -> Any:
    return transforms.directional(function, primals, tangents)


@primitive()
def curvature(function: object, primals: Any, tangents: Any, /) -> Any:
    return transforms.curvature(function, primals, tangents)


@primitive()
def _value_and_pullback(function: object, argnums: object, backend: str, /, *args: object) -> Any:
    make_class = functools.partial(_pullback_class, os.urandom(8).hex(), backend)
    return transforms.value_and_pullback(function, argnums, args, make_class)


def _pullback_class(token: str, backend: str, recipe: object, codes: tuple[CodeType, ...]) -> type:
    """Each recording of `vjp` has one, with a compiled `__call__`; its instances have the logs.

    The cache makes it again by `__made_by__`, and tells it from the others by that too. Among the
    `codes` are the functions whose lines the recipe names.
    """
    members = {"recipe": recipe, "__call__": Derivative(_pull, True, backend)}
    members["__made_by__"] = _pullback_class, (token, backend, recipe, codes)
    return type("Pullback", (), {"__qualname__": f"Pullback_{token}", **members})


@primitive()
def _pull(pullback: Any, cotangent: object, /) -> Any:
    return transforms.pulled_back(pullback, cotangent)
