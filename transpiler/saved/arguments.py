"""The structure of a saved function's arguments: described from examples, and matched later."""

from __future__ import annotations

import copy
import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import field
from typing import Any, NoReturn

import numpy as np

from tostatic.program.quick_dataclass import dataclass
from tostatic.program.serialize import codec
from tostatic.program.serialize.archive import FileFormatError
from tostatic.program.types import DTYPES
from ..calltime.numbers import is_huge, kind_of
from ..record import current
from ..record.values.classes import is_plain_class
from ..record.values.dicts import SymDict
from ..record.values.dispatch import get_attribute
from ..record.values.instance import Instance
from ..record.values.lists import SymList
from ..record.values.proxy import Proxy

_DEEPEST = 16


@dataclass(eq=False)
class InputLabel:
    """Replaces an array or a number in the examples, to trace which input it becomes."""

    path: str
    number: int = field(default_factory=itertools.count().__next__)  # Rises from left to right.

    def item(self) -> InputLabel:
        """The entry code calls this on a NumPy scalar."""
        return self


def parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return [*names, *(f"arg{k}" for k in range(len(names), count))][:count]


def marked(value: object, path: str, depth: int = 0) -> Any:
    """A copy of an example with an `InputLabel` for each array and number."""

    def inner(item: object, key: object) -> Any:
        return marked(item, f"{path}.{key}", depth + 1)

    if depth > _DEEPEST:
        raise codec.Unsavable(f"the argument `{path}`, which is nested too deeply,")
    is_array = type(value) is np.ndarray and value.dtype in DTYPES
    if is_array or (kind_of(value) and type(value) is not bool):
        return value if is_huge(value) else InputLabel(path)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(inner, value, range(len(value))))
    if type(value) is list:
        return [*map(inner, value, range(len(value)))]
    if type(value) is dict:
        return {key: inner(item, key) for key, item in value.items()}
    if is_record(value):
        clone = copy.copy(value)
        for name, item in fields_of(value).items():
            object.__setattr__(clone, name, inner(item, name))
        return clone
    try:
        codec.write_literal(value)
    except codec.Unsavable as error:
        raise codec.Unsavable(f"the argument `{path}`, {error},") from None
    return value


def is_record(value: object) -> bool:
    plain = type(value) is not object and is_plain_class(type(value))
    return plain and not hasattr(value, "__wrapped__")


def fields_of(value: object) -> dict[str, Any]:
    slots = [name for cls in type(value).__mro__ for name in vars(cls).get("__slots__", ())]
    filled = [name for name in slots if name[:2] != "__" and hasattr(value, name)]
    return {name: getattr(value, name) for name in filled} | getattr(value, "__dict__", {})


def described(value: object, inputs: Sequence[Any]) -> Any:
    """The JSON for a marked example. `inputs` are what the entry code has gathered from it."""
    if isinstance(value, InputLabel):
        return {"inputs": [k for k, each in enumerate(inputs) if each is value]}
    if isinstance(value, tuple | list):
        whole = [k for k, each in enumerate(inputs) if type(each) is list and each == value]
        if value and whole:
            return {"inputs": whole}
        items = [described(item, inputs) for item in value]
        return {"tuple" if isinstance(value, tuple) else "list": items}
    if isinstance(value, dict):
        return {
            "dict": [[codec.write_literal(key), described(value[key], inputs)] for key in value]
        }
    if is_record(value):
        fields = {name: described(item, inputs) for name, item in fields_of(value).items()}
        return {"object": type(value).__name__, "fields": fields}
    return {"constant": codec.write_literal(value)}


def parts(tree: Any) -> list[tuple[Any, Any]]:
    """The keys and the descriptions of what a container holds."""
    if "dict" in tree:
        return [(codec.read_literal(key), item) for key, item in tree["dict"]]
    if "object" in tree:
        return [(codec.label(name), item) for name, item in tree["fields"].items()]
    return list(enumerate(codec.exactly(list, tree["tuple" if "tuple" in tree else "list"])))


def paths(tree: Any, path: str) -> Iterator[tuple[int, str]]:
    """The number of each input with its path, such as `state.0`."""
    if "inputs" in tree:
        yield from ((codec.natural(number), path) for number in tree["inputs"])
    elif "constant" in tree:
        codec.read_literal(tree["constant"])
    elif not tree.keys() & {"dict", "object", "tuple", "list"}:
        raise FileFormatError("an argument has an unknown form")
    else:
        for key, item in parts(tree):
            yield from paths(item, f"{path}.{key}")


def matched(tree: Any, value: Any, path: str, owner: str) -> Iterator[tuple[int, Any]]:
    """While recording: the number of each input, with what the caller gives for it."""

    def refuse(error: type[Exception], wanted: str) -> NoReturn:
        current().raises(error, f"`{owner}` was saved with {wanted} for `{path}`")

    if "inputs" in tree:
        yield from ((number, value) for number in tree["inputs"])
        return
    if "constant" in tree:
        wanted = codec.read_literal(tree["constant"])
        if isinstance(value, Proxy) or type(value) is not type(wanted) or value != wanted:
            refuse(ValueError, f"the constant {wanted!r}")
        return
    keys = [key for key, _ in parts(tree)]
    found = _contents(tree, value, keys)
    if found is None or list(found) != keys:
        tag = next(tag for tag in ("object", "dict", "tuple", "list") if tag in tree)
        refuse(TypeError, f"a {tree['object'] if tag == 'object' else tag} with the keys {keys}")
    for key, item in parts(tree):
        yield from matched(item, found[key], f"{path}.{key}", owner)


def _contents(tree: Any, value: Any, keys: Sequence[Any]) -> dict[Any, Any] | None:
    """A dict may stand for an object, whose class the loading process need not have."""
    if isinstance(value, SymDict) and "dict" in tree:
        return value.entries()
    if isinstance(value, SymDict) and "object" in tree:
        entries = value.entries()
        return {key: entries[key] for key in keys} if entries.keys() == set(keys) else None
    if isinstance(value, Instance) and value.cls.__name__ == tree.get("object"):
        return {key: get_attribute(value, key) for key in keys}
    if isinstance(value, SymList) and "list" in tree:
        return dict(enumerate(value.items()))
    return dict(enumerate(value)) if isinstance(value, tuple) and "tuple" in tree else None
