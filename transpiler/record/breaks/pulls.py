"""A loop over one of Python's own iterators, such as a progress bar, a file or a generator.

The Python tier hands it over once it has seen an item. A host call then pulls each further one.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tostatic.program.ir import Affine, Operand
from tostatic.program.ops.control import FOREVER
from tostatic.program.recipes import Literal
from tostatic.program.values import TRUE
from tostatic.transpiler.errors import ConversionError
from tostatic.transpiler.frame_state import Phase
from ..control.loop import record_loop
from ..core.errors import REMEDY, Hopeless
from ..core.frames import Progress
from ..core.journal import Box, now
from ..core.recorder import Body, Stop, current
from ..guards.sources import Attribute, Source
from ..markers import UNBOUND
from ..values.dispatch import branch, truth
from ..values.items import Producer
from ..values.opaque import SymOpaque
from ..values.protocol import Reconstructor, SymbolicValue, wraps
from ..values.scalars import as_bool, scalar
from . import call_outs
from .activations import resumable
from .capture import StateReconstructor
from .exits import exit_unless
from .outputs import Output
from .policy import breaks


class Unread:
    """Stands for the iterator of a cursor, which the recorder is neither to look into nor to keep.

    A generator has to be closed when its loop ends, not when the recorder's garbage is collected.
    """

    def __init__(self, cursor: object) -> None:
        self.cursor = cursor


@wraps(Unread)
def _wrap_unread(real: Unread, source: Source, label: str) -> SymOpaque:
    return SymOpaque(iter(()), Attribute(Attribute(source, "cursor"), "iterator"))


class _Item(Output):
    """Whether there is another item, and then that item."""

    def __init__(self, item: Output) -> None:
        self.item = item

    @property
    def types(self) -> Any:
        return [*Output.of(True).types, *self.item.types]

    def admit(self, value: Any, results: list[Any]) -> bool:
        results += [False, *self.item.placeholders()] if value is UNBOUND else [True]
        return value is UNBOUND or self.item.admit(value, results)

    def symbolic(self, results: Iterator[Operand], reason: ConversionError) -> Any:
        return as_bool(next(results)), self.item.symbolic(results, reason)


class Pulled(SymbolicValue, Producer):
    """If it `is_harmless`, the iterator is known to run none of the user's code."""

    def __init__(self, iterator: object, is_harmless: bool, progress: Progress) -> None:
        self.iterator, self.is_harmless, self.progress = iterator, is_harmless, progress

    def iterate(self) -> Producer:
        return self

    def produce(self, body: Body, stop: Stop) -> None:
        rec, progress = current(), self.progress
        if not (self.is_harmless or call_outs.is_possible()) or rec.inputs.on_device:
            raise Hopeless("a loop over an iterator of Python's uses objects that are loaded")
        counter = progress.begun = progress.count = Box(0, now())

        def step(index: Affine) -> Operand:
            has_item, item = self._pull()
            return truth(branch(has_item, lambda: iteration(index, item), lambda: False))

        def iteration(index: Affine, item: object) -> Any:
            rec.journal.set(counter, scalar(index + 1, True))
            body(item)
            return as_bool(rec.negate(truth(stop())) if stop else TRUE)

        record_loop(FOREVER, step, may_break=stop is not None)

    def _pull(self) -> Any:
        statement, into = self.progress.statement, StateReconstructor()
        output = _Item(breaks().policy.observed[statement])
        reason = ConversionError(
            statement.location, "an iterator gives objects of Python's", REMEDY
        )
        parts = Literal(next), into.pack(self.iterator), Literal(UNBOUND)

        def exit_with_item(goes_on: Operand, kept: Source) -> Reconstructor:
            return exit_unless(goes_on, resumable(), Phase.WITH_VALUE, value=call_outs.Kept(kept))

        return call_outs.call_checked(parts, into, output, reason, exit_with_item, self.is_harmless)
