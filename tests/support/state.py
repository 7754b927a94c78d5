"""Walk, and put back, the arrays and objects that a function can reach."""

import contextlib
import copy
import inspect
import types
from functools import partial

import numpy as np

LEAVES = (np.ndarray, np.generic, bool, int, float, complex, str, type(None))
HOLDERS = (tuple, list, dict, types.SimpleNamespace, np.random.Generator)


def walk(value, path, depth=6):
    """Yield (path, value) for a value and for everything inside it."""
    yield path, value
    if not depth or isinstance(value, (*LEAVES, types.ModuleType)) or inspect.isroutine(value):
        return
    for key, child in children(value):
        yield from walk(child, f"{path}[{key!r}]", depth - 1)


def children(value):
    if isinstance(value, (tuple, list)):
        return enumerate(value)
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, np.random.Generator):
        return [("state", repr(value.bit_generator.state))]
    if callable(value) or type(value).__name__ == "ndarray":  # An emulated CuPy array has slots.
        return []
    slots = [(name, getattr(value, name, "unset")) for name in getattr(value, "__slots__", ())]
    return [*slots, *getattr(value, "__dict__", {}).items()]


def containers(value, path):
    """For each path to a list, a dict or an object: its keys in order, or an earlier path to it."""
    found, first_paths, waiting = {}, {}, [(path, value)]
    for path, value in waiting:
        if isinstance(value, (*LEAVES, types.ModuleType)) or callable(value):
            continue
        if id(value) in first_paths:
            found[f"{path} is"] = first_paths[id(value)]
            continue
        inner = list(children(value))
        if isinstance(value, list | dict) or (inner and not isinstance(value, tuple)):
            first_paths[id(value)] = path
            found[f"{path} is"] = f"new, with {[key for key, _ in inner]}"
        waiting += [(f"{path}[{key!r}]", child) for key, child in inner]
    return found


def leaves(value, path):
    """Every array and scalar inside a value by path, with the type's name for a container."""
    return {p: v if isinstance(v, LEAVES) else type(v).__name__ for p, v in walk(value, path)}


def cells(function):
    """The closure cells that hold a value, by name."""
    bound = {}
    if closure := getattr(function, "__closure__", None):
        for name, cell in zip(function.__code__.co_freevars, closure):
            with contextlib.suppress(ValueError):
                bound[name] = (cell, cell.cell_contents)
    return bound


def outside_state(function):
    """The data in a function's globals, closure and defaults, and on the object it belongs to."""
    names = dict(getattr(function, "__globals__", {}))
    names.update({name: value for name, (_, value) in cells(function).items()})
    names["(defaults)"] = getattr(function, "__defaults__", None)
    owner = getattr(function, "__self__", function)
    if not inspect.isroutine(owner) and not inspect.ismodule(owner):
        names["(self)"] = getattr(owner, "__dict__", None)
    home = getattr(function, "__module__", None)
    return {
        name: value
        for name, value in names.items()
        if not name.startswith("__")
        and (isinstance(value, LEAVES + HOLDERS) or type(value).__module__ == home)
    }


def refill(mapping, contents):
    for key in mapping.keys() - contents.keys():
        del mapping[key]
    mapping.update(contents)


def undoer(value):
    """A function that gives one object its present contents back, or None if it has none."""
    if isinstance(value, np.ndarray):
        return partial(np.copyto, value, value.copy()) if value.flags.writeable else None
    if isinstance(value, np.random.Generator):
        bits = value.bit_generator
        return partial(setattr, bits, "state", copy.deepcopy(bits.state))
    if isinstance(value, list):
        return partial(value.__setitem__, slice(None), list(value))
    if callable(value) or inspect.ismodule(value):
        return None
    mapping = value if isinstance(value, dict) else getattr(value, "__dict__", None)
    return None if mapping is None else partial(refill, mapping, dict(mapping))


@contextlib.contextmanager
def restoring(function):
    """Undo what the block does to the function's outside state, keeping every identity."""
    undo = [undoer(value) for _, value in walk(outside_state(function), "")]
    undo.append(undoer(getattr(function, "__globals__", None)))
    undo += [partial(setattr, cell, "cell_contents", v) for cell, v in cells(function).values()]
    try:
        yield
    finally:
        for step in filter(None, undo):
            step()
