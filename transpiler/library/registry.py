"""The table from NumPy's callables to the Python that the recorder inlines in their place."""

from collections.abc import Callable
from typing import Any, TypeVar

Lowering = TypeVar("Lowering", bound=Callable[..., Any])

LOWERINGS: dict[Any, Callable[..., Any]] = {}


def lowers(*targets: Any) -> Callable[[Lowering], Lowering]:
    """Register a function as the meaning of each target. Parameters keep NumPy's names."""

    def register(lowering: Lowering) -> Lowering:
        for target in targets:
            if LOWERINGS.setdefault(target, lowering) is not lowering:
                raise ValueError(f"{target!r} is lowered twice")
        return lowering

    return register
