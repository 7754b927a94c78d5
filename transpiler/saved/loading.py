"""Loading. A document that has been found sound once needs no compiler to be loaded again."""

from __future__ import annotations

import os
import pickle
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tostatic.program.ops.memory import allocate
from tostatic.program.serialize import archive
from tostatic.program.serialize.archive import expect
from tostatic.program.types import Array, ListOf, Packing, Scalar, Type, describes
from tostatic.runtime import cache
from tostatic.runtime.lazy import LazyModule
from ..api.static import StaticFunction, require_backend
from ..persistence import store
from ..registry import primitive
from .summary import Summary

if TYPE_CHECKING:
    from . import replaying
else:
    replaying = LazyModule("tostatic.transpiler.saved.replaying")


@lru_cache(maxsize=1)  # `load` asks for the held arrays' types, and then for the signature.
def summary_of(text: str) -> Summary:
    """Raises if the document is damaged."""
    key = store.key_for("sound document", text)
    if stored := cache.read(key):
        summary: Summary = pickle.loads(stored)
    else:
        summary = replaying.validate(text)
        cache.write(key, pickle.dumps(summary))
    return summary


def checked(text: str, stored: Sequence[Any], name: str = "") -> tuple[Any, ...]:
    """The held arrays, laid out as they were, once the document is known to be sound."""
    with archive.distrusting(name or "the program"):
        return tuple(_laid_out(stored[number], type_) for number, type_ in summary_of(text).held)


def _laid_out(stored: Any, type_: Type) -> Any:
    expect(not isinstance(type_, Scalar), "a number is held as an array")
    layout = type_ if isinstance(type_, Array) else Array(stored.dtype, (0,))
    dtype = type_.item.dtype if isinstance(type_, ListOf) else layout.dtype
    fits = (stored.dtype.name, stored.ndim) == (dtype.name, layout.ndim)
    expect(fits, "a held array has the wrong type")
    if describes(layout, stored):
        return stored
    array = allocate(np, replace(layout, packing=Packing.DENSE), stored.shape)
    array[...] = stored
    array.setflags(write=layout.writable)
    return array


def call_saved(text: str, held: tuple[Any, ...], /, *args: object, **kwargs: object) -> Any:
    """What a loaded function does as plain Python: it runs op by op."""
    return replaying.interpret(partial(call_saved, text, held), args, kwargs)


@primitive(call_saved)
def _record_saved(text: str, held: tuple[Any, ...], /, *args: object, **kwargs: object) -> Any:
    return replaying.record_call(text, held, args, kwargs)


class SavedFunction(StaticFunction[..., Any]):
    """What `load` returns."""

    def __init__(self, text: str, held: tuple[Any, ...], backend: str) -> None:
        summary, self._parts_of_file = summary_of(text), (text, held, backend)
        super().__init__(partial(call_saved, text, held), False, backend, summary.exact)
        self.__name__, self.__signature__ = summary.name, summary.signature

    @property
    def contents(self) -> replaying.Contents:
        return replaying.Contents.of(self._parts_of_file[0])

    def _name(self) -> str:
        return f"{self.__name__} (a saved program)"

    def __reduce__(self) -> Any:
        return SavedFunction, self._parts_of_file


def load(
    path: str | os.PathLike[str], *, backend: str = "auto", max_bytes: int = archive.MAX_BYTES
) -> SavedFunction:
    """The function that `save` wrote. It can be called, differentiated, and used in `to_static`.

    A file that is damaged, newer, or holds more than `max_bytes` raises `FileFormatError`.
    """
    require_backend(backend)
    text, stored = archive.unpack(path, max_bytes)
    held = checked(text, stored, os.fspath(path))
    with archive.distrusting(os.fspath(path)):
        return SavedFunction(text, held, backend)
