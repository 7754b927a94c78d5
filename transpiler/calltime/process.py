"""What a recording may ask about its process, through `Assumptions.ask`."""

import builtins
import linecache
import re
import sys
from collections.abc import Iterable
from types import BuiltinFunctionType, CodeType, ModuleType


def is_pythons_built_in(name: str) -> bool:
    """Whether nobody has added or replaced it."""
    found = getattr(builtins, name, None)
    if found is NotImplemented or found is ...:
        return True
    is_named = isinstance(found, type | BuiltinFunctionType) and found.__name__ == name
    return is_named and found.__module__ in ("builtins", "io", "_io")


def outline(module: ModuleType, name: str) -> object:
    """What tells an attribute of a library from a patch, and one patch from another."""
    found = getattr(module, name, None)
    if isinstance(found, int | float | complex | str):
        return repr(found)
    names = (getattr(found, key, None) for key in ("__module__", "__qualname__", "__name__"))
    home = getattr(found, "__globals__", {}).get("__name__")  # `functools.wraps` leaves this.
    return type(found).__name__, home, *(each for each in names if type(each) is str)


def mentions(code: CodeType, words: str) -> bool:
    """Whether they occur in the file of the code."""
    source = "".join(linecache.getlines(code.co_filename))
    return words in source and bool(re.search(rf"\b{re.escape(words)}\b", source))


def is_imported(module: str) -> bool:
    return module in sys.modules


def hashes(items: Iterable[object]) -> tuple[int, ...]:
    """They decide the order of a set, and those of strings differ from process to process."""
    return tuple(map(hash, items))


def set_orders(code: CodeType, members: frozenset[object]) -> tuple[object, ...]:
    """Of the code's constant sets with such members. Cached bytecode may have other orders."""
    found: list[object] = []
    for each in code.co_consts:
        if type(each) is CodeType:
            found += set_orders(each, members)
        elif type(each) is frozenset and not members.isdisjoint(each):
            found.append(hashes(each))
    return tuple(found)
