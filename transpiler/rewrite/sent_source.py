"""The source that goes with a pickled function, as its receiver may lack the file."""

import inspect
import linecache
import sys
from types import FunctionType

RECEIVED: set[str] = set()
"""Texts that came with pickled functions. Code that has lost its file is looked for in them."""


def texts_to_send(file: str, is_local: bool) -> list[str]:
    """The source of a function that cloudpickle sends by value, with that of its likely callees."""
    members = [inspect.unwrap(m) for m in vars(sys.modules["__main__"]).values() if callable(m)]
    own = [m for m in members if isinstance(m, FunctionType) and m.__module__ == "__main__"]
    files = {function.__code__.co_filename for function in own}
    sent = files if file in files else {file} if is_local else set()
    return ["".join(linecache.getlines(name)) for name in sorted(sent)]
