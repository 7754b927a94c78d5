"""Derivatives that the user gives: `custom_vjp`, `custom_jvp` and `stop_gradient`."""

import functools
import operator
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from tostatic.program.types import is_cupy
from tostatic.runtime.lazy import LazyModule
from tostatic.transpiler.calltime.wrappers import Wrapper
from tostatic.transpiler.registry import primitive
from .nesting import PLAIN

if TYPE_CHECKING:
    from . import custom_rules, custom_tangents
else:
    custom_rules = LazyModule("tostatic.transpiler.autodiff.frontend.custom_rules")
    custom_tangents = LazyModule("tostatic.transpiler.autodiff.frontend.custom_tangents")


F = TypeVar("F", bound=Callable[..., Any])


class CustomVJP(Wrapper):
    """What `custom_vjp` returns."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.__wrapped__ = functools.partial(_call, function, None, None, object())

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """`fwd(*args)` gives `(result, saved)`, and `bwd(saved, cotangent)` a tuple that holds
        each argument's cotangent, or None for zero."""
        self.__wrapped__ = functools.partial(_call, self.function, fwd, bwd, object())

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An older pickle has a serial number, which may be that of another function here."""
        vars(self).update(state)
        self.defvjp(*state["__wrapped__"].args[1:3])

    def __call__(self, *args: object) -> Any:
        return self.function(*args)


def custom_vjp(function: Callable[..., Any]) -> CustomVJP:
    """Give a function a derivative of your own, by calling `defvjp` on the result."""
    return CustomVJP(function)


@primitive()
def _call(function: object, fwd: object, bwd: object, token: object, /, *args: object) -> Any:
    """The `token` tells one `custom_vjp` function from the others."""
    return custom_rules.record_call(function, fwd, bwd, custom_rules.identity_of(token), *args)


class CustomJVP(Wrapper):
    """What `custom_jvp` returns."""

    def __init__(self, function: Callable[..., Any], nondiff_argnums: Sequence[int] = ()) -> None:
        if not callable(function):
            raise TypeError(f"`custom_jvp` takes a callable, not {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.nondiff_argnums = tuple(map(operator.index, nondiff_argnums))
        self._define(None)

    def _define(self, rule: object) -> None:
        options = self.function, rule, self.nondiff_argnums, object()
        self.__wrapped__ = functools.partial(_call_with_jvp, *options)

    def defjvp(self, rule: F) -> F:
        """`rule(*nondiff_args, primals, tangents)` gives the result and its tangent."""
        self._define(rule)
        return rule

    def defjvps(self, *rules: Callable[..., Any] | None) -> None:
        """For each argument, `rule(tangent, result, *primals)` gives its term of the result's
        tangent. None stands for zero."""
        if self.nondiff_argnums:
            raise TypeError("`defjvps` cannot be used with `nondiff_argnums`; use `defjvp`")
        self._define(rules)

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        return self.function(*args, **kwargs)

    def __reduce__(self) -> Any:
        """Pickle by name where it has taken its function's place in a module; else by its parts."""
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        assert isinstance(self.__wrapped__, functools.partial)
        return CustomJVP, (self.function, self.nondiff_argnums), self.__wrapped__.args[1:2]

    def __setstate__(self, state: tuple[object]) -> None:
        self._define(*state)


def custom_jvp(function: Callable[..., Any], nondiff_argnums: Sequence[int] = ()) -> CustomJVP:
    """Give a function a derivative of your own, by calling `defjvp` or `defjvps` on the result.

    The rule serves both modes. The arguments at `nondiff_argnums` may be of any type.
    """
    return CustomJVP(function, nondiff_argnums)


@primitive(custom_jvp)
def _custom_jvp(function: object, nondiff_argnums: object = ()) -> Any:
    return custom_tangents.make_local(function, nondiff_argnums)


@primitive()
def _call_with_jvp(
    function: object, rule: object, nondiff: object, token: object, /, *args: Any, **kwargs: Any
) -> Any:
    identity = custom_rules.identity_of(token)
    return custom_tangents.record_call(function, rule, nondiff, identity, args, kwargs)


def stop_gradient(x: Any) -> Any:
    """A copy of `x`, which every differentiation takes for a constant. `x` may be nested."""

    def copied(leaf: Any) -> Any:
        return leaf.copy("K") if isinstance(leaf, np.ndarray) or is_cupy(leaf) else leaf

    return PLAIN.map(copied, x)


@primitive(stop_gradient)
def _stop_gradient(x: object) -> Any:
    return custom_tangents.record_stop(x)
