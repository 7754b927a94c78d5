"""A loop over one of Python's own iterators, such as a progress bar, a file or a generator.

The Python tier hands it over once it has seen an item. A host call then pulls each further one.
"""

from __future__ import annotations

from typing import Any

from tostatic.program.ir import Affine, Operand
from tostatic.program.ops.control import FOREVER
from tostatic.program.recipes import Literal
from tostatic.program.values import TRUE
from tostatic.transpiler.calltime.guards.sources import Attribute, Source
from tostatic.transpiler.calltime.iterables import Unread
from tostatic.transpiler.calltime.markers import UNBOUND
from tostatic.transpiler.calltime.outputs import NextItem
from tostatic.transpiler.errors import ConversionError
from tostatic.transpiler.frame_state import Phase
from ..control.loop import record_loop
from ..core.errors import REMEDY, Hopeless
from ..core.frames import Progress
from ..core.journal import Box, now
from ..core.recorder import Body, Stop, current
from ..values.dispatch import branch, truth
from ..values.items import Producer
from ..values.opaque import SymOpaque
from ..values.protocol import Reconstructor, SymbolicValue, wraps
from ..values.scalars import as_bool, scalar
from . import call_outs
from .activations import resumable
from .capture import StateReconstructor
from .exits import exit_unless
from .policy import breaks


@wraps(Unread)
def _wrap_unread(real: Unread, source: Source, label: str) -> SymOpaque:
    return SymOpaque(iter(()), Attribute(Attribute(source, "cursor"), "iterator"))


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
        output = NextItem(breaks().policy.observed[statement])
        reason = ConversionError(
            statement.location, "an iterator gives objects of Python's", REMEDY
        )
        parts = Literal(next), into.pack(self.iterator), Literal(UNBOUND)

        def exit_with_item(goes_on: Operand, kept: Source) -> Reconstructor:
            return exit_unless(goes_on, resumable(), Phase.WITH_VALUE, value=call_outs.Kept(kept))

        return call_outs.call_checked(parts, into, output, reason, exit_with_item, self.is_harmless)
