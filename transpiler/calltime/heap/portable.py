"""Lets a pickle of the heap's description load without the recorder."""

from dataclasses import fields
from typing import Any


class Portable:
    """An instance of one of the recorder's subclasses pickles as its base in this package."""

    def __reduce__(self) -> tuple[Any, ...]:
        ours = (cls for cls in type(self).__mro__ if cls.__module__.startswith(f"{__package__}."))
        base: Any = next(ours)
        state = {each.name: getattr(self, each.name) for each in fields(base)}
        return object.__new__, (base,), state
