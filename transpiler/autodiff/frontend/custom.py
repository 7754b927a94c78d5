"""`custom_vjp`: a function whose reverse-mode derivative the user gives."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tostatic.runtime.lazy import LazyModule
from tostatic.transpiler.calltime.wrappers import Wrapper
from tostatic.transpiler.registry import primitive

if TYPE_CHECKING:
    from . import custom_rules
else:
    custom_rules = LazyModule("tostatic.transpiler.autodiff.frontend.custom_rules")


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
