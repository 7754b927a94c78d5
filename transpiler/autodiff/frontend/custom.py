"""`custom_vjp`: a function whose reverse-mode derivative the user gives."""

import functools
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tostatic.runtime.lazy import LazyModule
from tostatic.transpiler.calltime.wrappers import Wrapper
from tostatic.transpiler.registry import primitive

if TYPE_CHECKING:
    from . import custom_rules
else:
    custom_rules = LazyModule("tostatic.transpiler.autodiff.frontend.custom_rules")

# They tell rules apart. A guard tests them, so each run of a script has to give the same ones.
_SERIALS = itertools.count()


class CustomVJP(Wrapper):
    """What `custom_vjp` returns."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.__wrapped__ = functools.partial(_call, function, None, None, "")

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """`fwd(*args)` gives `(result, saved)`, and `bwd(saved, cotangent)` a tuple that holds
        each argument's cotangent, or None for zero."""
        self.__wrapped__ = functools.partial(_call, self.function, fwd, bwd, str(next(_SERIALS)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Its serial number may be that of another function in this process."""
        vars(self).update(state)
        self.defvjp(*state["__wrapped__"].args[1:3])

    def __call__(self, *args: object) -> Any:
        return self.function(*args)


def custom_vjp(function: Callable[..., Any]) -> CustomVJP:
    """Give a function a derivative of your own, by calling `defvjp` on the result."""
    return CustomVJP(function)


@primitive()
def _call(function: object, fwd: object, bwd: object, identity: str, /, *args: object) -> Any:
    return custom_rules.record_call(function, fwd, bwd, identity, *args)
