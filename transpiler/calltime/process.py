"""What a recording may ask about its process, through `Assumptions.ask`."""

import builtins
import sys
from types import BuiltinFunctionType


def is_pythons_built_in(name: str) -> bool:
    """Whether nobody has added or replaced it."""
    found = getattr(builtins, name, None)
    if found is NotImplemented or found is ...:
        return True
    is_named = isinstance(found, type | BuiltinFunctionType) and found.__name__ == name
    return is_named and found.__module__ in ("builtins", "io", "_io")


def is_imported(module: str) -> bool:
    return module in sys.modules


def hashes(items: tuple[object, ...]) -> tuple[int, ...]:
    """They decide the order of a set, and those of strings differ from process to process."""
    return tuple(map(hash, items))
