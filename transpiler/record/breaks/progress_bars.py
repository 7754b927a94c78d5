"""A `tqdm` bar around a loop of a derivative, which has no Python tier to step through it.

The loop runs over the bar's own iterable. Python gets a bar of the same length, which is advanced
by a host call in each iteration.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from tostatic.program.ir import Operand
from tostatic.program.recipes import Call, ObjectRecipe
from tostatic.transpiler.errors import ConversionError
from ..core.errors import REMEDY, Foreign
from ..core.recorder import Body, Stop, current
from ..values.dispatch import branch, call
from ..values.iterator import Generator
from ..values.opaque import SymOpaque
from ..values.protocol import Reconstructor
from . import call_outs
from .handles import SymObject, handle_of
from .outputs import Output, Several
from .policy import Mode, mode


def makes_bar(function: object) -> bool:
    real = function.real if isinstance(function, SymOpaque) else function
    if not callable(real) or type(real).__module__.startswith("tostatic"):
        return False
    is_tqdms = str(getattr(real, "__module__", "")).partition(".")[0] == "tqdm"
    is_maker = is_tqdms and getattr(real, "__name__", "").startswith(("tqdm", "trange"))
    return is_maker and mode() in (Mode.CALL_OUT, Mode.SURVEY)


def _open(make: Callable[..., Any], count: Any, args: Any, keywords: Any) -> tuple[Any, ...]:
    bar = make(count, *args, **dict(keywords))
    return True, handle_of(bar), handle_of(iter(bar))


def _advance(steps: Iterator[Any]) -> tuple[bool]:
    next(steps, None)
    return (True,)


def make_bar(make: Any, /, *args: Any, **keywords: object) -> SymObject:
    if not args:
        raise Foreign("a progress bar is made")
    is_range = getattr(getattr(make, "real", make), "__name__", "") == "trange"
    items = call(range, *args) if is_range else args[0]
    count, into = call(len, items), Reconstructor()
    given = (count, ()) if is_range else (call(range, count), args[1:])
    made = into.call(_open, (make, *given, tuple(keywords.items())), {})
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
            self._advance()
            body(item)

        current().for_each(self._items, iteration, stop)
        branch(stop and stop(), lambda: None, self._advance)

    def _advance(self) -> None:
        into = Reconstructor()
        steps: ObjectRecipe = into.pack(self._steps)
        call_outs.emit(Call(_advance, (steps,)), Several(()), into, is_harmless=True)
