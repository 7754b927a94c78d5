"""The table from NumPy's callables to the Python that the recorder inlines in their place."""

import importlib
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.lib import NumpyVersion

from tostatic.runtime.forks import NO_FORK

Decomposition = TypeVar("Decomposition", bound=Callable[..., Any])

DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {}


def since(release: str) -> bool:
    """Whether the installed NumPy is at least that release, where a behaviour has changed."""
    return bool(NumpyVersion(np.__version__) >= release)


def if_present(name: str) -> Any:
    """A function that only some releases of NumPy have, as a target of `decomposition`."""
    return vars(np).get(name)


def table_for(function: Any) -> dict[Any, Callable[..., Any]]:
    """Where a function's lowering would be. SciPy's tables are loaded only once it is in use."""
    match str(getattr(function, "__module__", "")).split("."):
        case ["scipy", "special" | "sparse" as package, *_]:
            with NO_FORK:
                return dict(importlib.import_module(f".{package}", __package__).DECOMPOSITIONS)
    return DECOMPOSITIONS


def decomposition(*targets: Any) -> Callable[[Decomposition], Decomposition]:
    """Register a function as the meaning of each target. Parameters keep NumPy's names."""

    def register(lowering: Decomposition) -> Decomposition:
        for target in targets:
            if target is not None and DECOMPOSITIONS.setdefault(target, lowering) is not lowering:
                raise ValueError(f"{target!r} is lowered twice")
        return lowering

    return register
