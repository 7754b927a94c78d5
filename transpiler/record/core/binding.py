"""Binds the arguments of a call to parameters, once for all calls of the same form."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from tostatic.program.quick_tuple import NamedTuple


class Taker(NamedTuple):
    """The parameter that takes an argument."""

    name: str
    is_required: bool  # It takes just this argument, and has no default.


class Binding(NamedTuple):
    signature: inspect.Signature
    takers: tuple[Taker, ...]  # For the positional arguments, and then for the keywords.


_signature = cache(inspect.signature)


@lru_cache(4096)
def bind(function: Callable[..., Any], count: int, *keywords: str) -> Binding | None:
    """For a call with so many positional arguments and these keywords. None if they do not fit."""
    signature, numbered = _signature(function), {key: k for k, key in enumerate(keywords, count)}
    try:
        bound = signature.bind(*range(count), **numbered)
    except TypeError:
        return None
    takers: dict[int, Taker] = {}
    for name, taken in bound.arguments.items():
        if isinstance(taken, int):
            takers[taken] = Taker(name, signature.parameters[name].default is signature.empty)
        else:
            numbers = taken.values() if isinstance(taken, dict) else taken
            takers |= dict.fromkeys(numbers, Taker(name, False))
    return Binding(signature, tuple(takers[k] for k in range(len(takers))))
