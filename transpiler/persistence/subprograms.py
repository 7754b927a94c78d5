"""Callbacks at run time: programs that a host call hands to a solver, which may call them often."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tostatic.program.errors import SpeculationFailed
from tostatic.program.host_ops import leaves
from tostatic.program.types import DType
from tostatic.runtime.boundary import MISS, Deoptimize, Executable, Stats
from tostatic.runtime.lazy import LazyModule
from .executables import Native
from .later import Later, Need

if TYPE_CHECKING:
    from tostatic.program.program import Program
    from tostatic.runtime import backends
else:
    backends = LazyModule("tostatic.runtime.backends")


class Subprogram:
    """A program whose inputs are a callback's arguments, and then the values that it closes over.

    A guard of the program holds each array argument to its shape.
    """

    __name__ = "callback"  # In the text of the program that uses it.

    def __init__(self, program: Program, dtypes: Sequence[DType], ranks: Sequence[int]) -> None:
        """A rank of -1 stands for a number."""
        self.program, self.dtypes, self.ranks = Later(program, Need.RARELY), dtypes, ranks
        self.backend, self.is_built = "reference", False
        self._library: Native | None = None
        self._run: Executable | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_run": None}

    def build(self, backend: str, warn: Callable[[str], None]) -> Executable:
        self.backend, self.is_built, program = backend, True, self.program.get()
        if backend == "reference":
            self._run = backends.interpreter(program, Stats(), backend, False)
        else:
            self._run, library = backends.native(program, Stats(), backend, warn)
            self._library = library and Native(*library)
        return self._run

    def closure(self, captured: Sequence[Any]) -> Callable[..., Any]:
        if self._library and not self._run:
            self._run = self._library.executable(Stats())
        run = self._run or self.build(self.backend, warnings.warn)
        casts = [*map(_cast_for, self.dtypes, self.ranks)]

        def callback(*args: Any) -> Any:
            given = [cast(arg) for cast, arg in zip(casts, args, strict=True)]
            result = run(*given, *captured)
            return _call_on_copies(run, given, captured) if result is MISS else result

        return callback


def _cast_for(dtype: DType, rank: int) -> Callable[[Any], Any]:
    if rank >= 0:
        return partial(np.asarray, dtype=dtype)
    return type(dtype.type(0).item())


def _call_on_copies(run: Executable, given: Sequence[Any], captured: Sequence[Any]) -> Any:
    """For arguments that are strided or read-only, or that overlap what the callback writes."""
    copies = [each.copy() if isinstance(each, np.ndarray) else each for each in given]
    if (result := run(*copies, *captured)) is MISS:
        shapes = [*map(np.shape, given)]
        raise SpeculationFailed(TypeError(f"a callback is called with the shapes {shapes}"))
    for each, copy in zip(given, copies, strict=True):
        if copy is not each and each.flags.writeable:
            each[...] = copy
    return result


def call_solver(solver: Callable[..., Any], /, *args: Any, **kwargs: Any) -> list[Any]:
    """The leaves of the solver's result. Its arrays are copied, as it may return an argument."""
    try:
        found = leaves(solver(*args, **kwargs))
    except Deoptimize as failed:  # It is the caller of the solver that has to be run again.
        raise SpeculationFailed(failed.error) from None
    return [np.array(each, order="C") if isinstance(each, np.ndarray) else each for each in found]
