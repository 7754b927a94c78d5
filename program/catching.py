"""Host calls that give an exception back as a value, so that the program can handle it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .errors import LostTrack, SpeculationFailed
from .host_ops import HostCall, LibraryCall, PureCall
from .quick_dataclass import dataclass
from .recipes import Call, Made
from .types import BOOL, INT, Array, Scalar


class Caught:
    """The exceptions of some classes that one run has caught. The program holds their numbers."""

    def __init__(self, classes: Sequence[type[BaseException]]) -> None:
        self.classes = tuple(classes)
        self._errors: list[BaseException] = []

    def keep(self, error: BaseException) -> tuple[int, int]:
        """The position, from 1, of the first class that the error has; and the error's number."""
        if self._errors:  # Its frames would keep the arguments of the call alive.
            self._errors[-1].__traceback__ = None
        self._errors.append(error)
        position = next(k for k, cls in enumerate(self.classes, 1) if isinstance(error, cls))
        return position, len(self._errors) - 1

    def error(self, number: int) -> BaseException:
        """A union's unused alternative may be asked about too, when nothing has been caught."""
        return self._errors[number] if self._errors else BaseException()


@dataclass(frozen=True, eq=False, kw_only=True)
class CatchingCall(Call):
    """It gives the results of `op`, and then two zeros; or placeholders, and what `keep` gives.

    Its function and arguments are those of `op`, for whoever asks what is called.
    """

    op: HostCall
    caught: int  # The position of the `Caught` among the values.

    def fill(self, values: Sequence[Any], made: Made) -> Any:
        try:
            returned = self.op.call.fill(values, made)
        except (SpeculationFailed, LostTrack):
            raise
        except values[self.caught].classes as error:
            results = zip(self.op.results, self.op.shapes, strict=True)
            unused = [placeholder(type_, shape, values) for type_, shape in results]
            return *unused, *values[self.caught].keep(error)
        return returned if self.op.results else None, 0, 0

    def __str__(self) -> str:
        return f"catching({self.op.call})"


def placeholder(type_: Scalar | Array, shape: Sequence[int | None], values: Sequence[Any]) -> Any:
    if isinstance(type_, Scalar):
        zero = type_.dtype.type(0)
        return zero.item() if type_ in (BOOL, INT) else zero
    lengths = [0 if at is None else values[at] for at in shape]
    array = np.zeros([lengths[axis] for axis in type_.order], type_.dtype)
    array.setflags(write=type_.writable)
    return array.transpose(np.argsort(type_.order))


def catching(op: HostCall, caught: int) -> HostCall:
    """The same call with two more results, for a `Caught` that is its operand at `caught`."""
    own = op.call
    call = CatchingCall(own.function, own.args, own.kwargs, op=op, caught=caught)
    made = replace(op, call=call, results=(*op.results, INT, INT), shapes=(*op.shapes, (), ()))
    return PureCall(**vars(made)) if isinstance(made, LibraryCall) else made
