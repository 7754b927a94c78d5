"""The one registry of what a call means while it is recorded.

A callable has at most one meaning in each role. The recorder tries them in the order of the roles,
and goes on to the next when the arguments do not bind, or when a meaning declines the call.

One function may serve a family, as in `@decomposition(np.tril, lower=True)`. The keywords fix
keyword-only parameters of the function for those targets, and no caller can pass them.
"""

import enum
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeAlias, TypeVar

from tostatic.runtime.patches import is_patch

Meaning: TypeAlias = Callable[..., Any]
M = TypeVar("M", bound=Meaning)


class Role(enum.Enum):
    PRIMITIVE = "The recorder's own code, which takes symbolic values and emits ops."
    POLYFILL = "Python in the place of a builtin or of the standard library. It is inlined."
    DECOMPOSITION = "NumPy code over simpler NumPy functions. It is inlined too."


MEANINGS: dict[Role, dict[object, Meaning]] = {role: {} for role in Role}


def _registering(role: Role, targets: tuple[object, ...], **fixed: object) -> Callable[[M], M]:
    def register(function: M) -> M:
        meaning = _variant(function, fixed) if fixed else function
        for target in targets or (meaning,):
            if target is not None and not (targets and is_patch(target)):
                _enter(role, target, meaning)
        return function

    return register


def _enter(role: Role, target: object, meaning: Meaning) -> None:
    """A module runs a second time if Ctrl-C has cut its import short, and then replaces its own."""
    old = MEANINGS[role].get(target, meaning)
    if old is not meaning and _full_name(old) != _full_name(meaning):
        raise ValueError(f"{target!r} has two meanings as a {role.name.lower()}")
    MEANINGS[role][target] = meaning


def _full_name(meaning: Meaning) -> tuple[object, object]:
    function = getattr(meaning, "func", meaning)
    return function.__module__, function.__qualname__


def _variant(function: Meaning, fixed: dict[str, object]) -> Meaning:
    """A copy with new keyword defaults. The recorder would take a `partial`'s numbers as inputs."""
    variant = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    variant.__kwdefaults__ = (function.__kwdefaults__ or {}) | fixed
    shown = [p for p in inspect.signature(function).parameters.values() if p.name not in fixed]
    vars(variant)["__signature__"] = inspect.Signature(shown)
    return variant


def primitive(*targets: object) -> Callable[[M], M]:
    """With no targets, recorded code may call the function itself. It declines by `Declined`."""
    return _registering(Role.PRIMITIVE, targets)


def polyfill(*targets: object, **fixed: object) -> Callable[[M], M]:
    """The meaning may be a class, whose instances take the place of the target's."""
    return _registering(Role.POLYFILL, targets, **fixed)


def decomposition(*targets: object, **fixed: object) -> Callable[[M], M]:
    """The parameters keep NumPy's names. A target that this NumPy lacks is given as None."""
    return _registering(Role.DECOMPOSITION, targets, **fixed)
