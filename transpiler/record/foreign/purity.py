"""What the allow list says about one function, or about one call of it."""

from __future__ import annotations

import inspect
import operator
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tostatic.program.recipes import Call, Literal, ObjectRecipe, Slot
from tostatic.transpiler.library.scipy.installed import is_stock
from ..core.errors import Unsupported
from . import allowed

_PURE_BUILTINS = (abs, bool, complex, float, int, len, max, min, object, str, sum)


def _is_member(function: Any, owner: str) -> bool:
    """Whether the function is the one of its name in a module, or in "module:class"."""
    module, _, path = owner.partition(":")
    found: Any = sys.modules.get(module)
    if found is not None and path:
        found = operator.attrgetter(path)(found)
    return getattr(found, function.__name__, None) is function


def _owners_by_name(*tables: dict[str, str]) -> dict[str, list[str]]:
    """The owners that list a function of each name."""
    owners = defaultdict(list)
    for owner, names in (row for table in tables for row in table.items()):
        for name in names.split():
            owners[name].append(owner)
    return owners


_ALLOWED = _owners_by_name(allowed.PURE, allowed.WRITE_THEIR_FIRST)
_WRITERS, _DRAWERS = map(_owners_by_name, (allowed.WRITE_THEIR_FIRST, allowed.DRAW_NUMBERS))


def _is_in(table: dict[str, list[str]], function: object) -> bool:
    for owner in table.get(str(getattr(function, "__name__", "")), ()):
        if _is_member(function, owner):
            return True
    return False


def is_allowed(function: object) -> bool:
    if not isinstance(function, np.ufunc):
        return _is_in(_ALLOWED, function)
    if vars(np).get(function.__name__) is function or _is_in(_ALLOWED, function):
        return True
    modules = filter(None, map(sys.modules.get, allowed.UFUNC_MODULES))  # It may have another name.
    return any(each is function for module in modules for each in [*vars(module).values()])


def draws_numbers(function: object) -> bool:
    return _is_in(_DRAWERS, function)


def safe_form(call: Call) -> Call:
    """The call to make on invented arguments. One on constants alone has none, and is folded."""
    is_constant = not any(isinstance(part, Slot) for part in call.walk())
    form = None if is_constant else allowed.SAFE_FORMS.get(call.function.__name__)
    return replace(call, function=partial(form, call.function)) if form else call


def _by_name(call: Call) -> dict[str, ObjectRecipe]:
    """The arguments by their parameters' names, as far as the function tells them."""
    try:
        parameters = list(inspect.signature(call.function).parameters.values())
    except ValueError:
        parameters = []
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return dict(zip(names, call.args)) | dict(call.kwargs)


def refuse_effects(call: Call) -> None:
    """End the recording if the arguments give an allowed function an effect."""
    for name, argument in _by_name(call).items():
        is_flag = name.startswith(allowed.EFFECT_FLAGS)
        if name in allowed.SOURCES_OF_CHANCE or (is_flag and getattr(argument, "value", True)):
            raise Unsupported(
                f"`{call.function.__name__}` is given `{name}`", "leave out that argument"
            )
        if name == "copy" and not isinstance(argument, Literal):  # It decides what is written.
            raise Unsupported(
                f"`{call.function.__name__}` is given a run-time `copy`", "pass True or False"
            )
    for part in call.walk():
        if isinstance(part, Literal) and callable(part.value) and not _is_harmless(part.value):
            raise Unsupported(
                f"`{call.function.__name__}` is given `{part}`, which may have effects"
            )


def _is_harmless(function: Any) -> bool:
    """Whether a function may be handed to an allowed one, which may call it."""
    if isinstance(function, type) and issubclass(function, np.generic):
        return function.__module__ == "numpy"
    return (
        any(function is each for each in _PURE_BUILTINS)
        or is_stock(function)
        or (is_allowed(function) and function.__name__ not in allowed.SAFE_FORMS)
    )


def declared_writes(call: Call) -> list[int]:
    """The positions of the operands that the call's outputs are made of."""
    function, named = call.function, _by_name(call)
    names = (*allowed.OUTPUTS, *allowed.FURTHER_OUTPUTS.get(function.__name__, ()))
    outputs = _slots(named[name] for name in names if name in named)
    if isinstance(function, np.ufunc):
        outputs += _slots(call.args[function.nin :])
    if _is_in(_WRITERS, function):
        outputs += _slots(call.args)[:1]
    return outputs


def _slots(arguments: Iterable[ObjectRecipe]) -> list[int]:
    return [part.index for each in arguments for part in each.walk() if isinstance(part, Slot)]
