"""A `tqdm` bar around a loop of a derivative, which has no Python tier to step through it.

The loop runs over the bar's own iterable. Python gets a bar over `_Ticks`, which is advanced by a
host call in each iteration.
"""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator
from typing import Any

from tostatic.program.ir import Operand
from tostatic.transpiler.calltime.break_policy import Mode
from tostatic.transpiler.calltime.handles import handle_of
from tostatic.transpiler.calltime.iterables import is_among
from tostatic.transpiler.calltime.outputs import Output, Several
from tostatic.transpiler.errors import ConversionError
from ..core.errors import REMEDY, Foreign
from ..core.recorder import Body, Stop, current
from ..values.dispatch import branch, call
from ..values.iterator import Generator, OneShot
from ..values.opaque import SymOpaque
from ..values.protocol import Reconstructor
from . import call_outs
from .handles import SymObject
from .policy import mode

_FILES = (io.StringIO, open)


def makes_bar(function: object) -> bool:
    """Whether it is `tqdm` or `trange`; or makes a file, as may stand among their arguments."""
    if mode() not in (Mode.CALL_OUT, Mode.SURVEY):
        return False
    real = function.real if isinstance(function, SymOpaque) else function
    if not callable(real) or type(real).__module__.startswith("tostatic"):
        return False
    is_tqdms = str(getattr(real, "__module__", "")).partition(".")[0] == "tqdm"
    is_maker = is_tqdms and getattr(real, "__name__", "").startswith(("tqdm", "trange"))
    return is_maker or is_among(real, _FILES)


class _Ticks:
    """As many items as the program asks for."""

    def __init__(self) -> None:
        self.is_over = False

    def __iter__(self) -> Iterator[None]:
        while not self.is_over:
            yield None


def _open_bar(make: Any, count: int | None, args: Any, keywords: Any) -> tuple[Any, ...]:
    """`total` is the third parameter of `tqdm`."""
    make = sys.modules[make.__module__].tqdm if make.__name__ == "trange" else make
    total = {} if args[1:] else {"total": count}
    bar = make(ticks := _Ticks(), *args, **total | dict(keywords))
    return True, handle_of(bar), handle_of((ticks, iter(bar)))


def _open_file(make: Any, args: Any, keywords: Any) -> tuple[Any, ...]:
    return True, handle_of(make(*args, **dict(keywords)))


def _advance(stepper: tuple[_Ticks, Iterator[None]], is_over: bool) -> tuple[bool]:
    stepper[0].is_over = is_over
    next(stepper[1], None)
    return (True,)


def make_bar(make: Any, /, *args: Any, **keywords: object) -> SymObject:
    real, into = getattr(make, "real", make), Reconstructor()
    if is_among(real, _FILES):
        reason = ConversionError(current().location(), "a file is used", REMEDY)
        made = into.call(_open_file, (make, args, tuple(keywords.items())), {})
        return SymObject(call_outs.emit(made, Output(), into, is_harmless=True)[1], reason)
    args = (keywords.pop("iterable"), *args) if "iterable" in keywords else args
    if not args:
        raise Foreign("a progress bar is made")
    items, *rest = [call(range, *args)] if real.__name__ == "trange" else args
    count = None if isinstance(items, OneShot) else call(len, items)
    made = into.call(_open_bar, (make, count, tuple(rest), tuple(keywords.items())), {})
    _, bar, steps = call_outs.emit(made, Several((Output(),) * 2), into, is_harmless=True)
    reason = ConversionError(current().location(), "a progress bar is used", REMEDY)
    return _Bar(bar, reason, SymObject(steps, reason), items)


class _Bar(SymObject):
    def __init__(
        self, operand: Operand, reason: ConversionError, steps: SymObject, items: object
    ) -> None:
        super().__init__(operand, reason)
        self._steps, self._items = steps, items

    def iterate(self) -> Generator:
        return Generator(self._produce)

    def _produce(self, body: Body, stop: Stop) -> None:
        def iteration(item: object) -> None:
            self._advance(False)
            body(item)

        current().for_each(self._items, iteration, stop)
        branch(stop and stop(), lambda: None, lambda: self._advance(True))

    def _advance(self, is_over: bool) -> None:
        into = Reconstructor()
        call_outs.emit(into.call(_advance, (self._steps, is_over), {}), Several(()), into, True)
