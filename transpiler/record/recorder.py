"""The builder of one recording: where the user's code is, and what may be assumed of this call."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from tostatic.program import bounds, integers
from tostatic.program.builder import Builder
from tostatic.program.ir import Affine, Op, Operand, Region, Spec, Value, values_in
from tostatic.program.location import Location
from tostatic.program.ops import Check, Guard, HostCall, Loop, Map, SpeculationFailed
from tostatic.program.recipes import Call, Literal, ObjectRecipe, message
from tostatic.program.types import BOOL, INT, DType
from tostatic.program.values import FALSE, TRUE, constant, known, wrapped
from tostatic.program.views import base_of
from ..errors import ConversionError
from .context import Unreachable, Unsupported, give_up
from .state import Journal

if TYPE_CHECKING:
    from .outside import InputTracker
    from .symbols import SymArray
    from .watching import Watcher

MAX_STEPS = 200_000  # Ops and inlined calls, those of discarded loop passes included.
PACKAGE = __name__.partition(".")[0]


@dataclass
class Hints:
    """How to record, as learnt from earlier attempts and earlier calls."""

    speculate: bool = True  # Guard on relations between sizes that hold in this call.
    lengths: dict[Hashable, set[int]] = field(default_factory=dict)  # Seen, by input and axis.
    pin_small: bool = True  # Pin short axes until they are seen to vary.
    final: bool = False  # The program leaves the process, and the entry code's guards stay behind.
    must_compile: bool = False  # A refusal would be an error, and not a fallback to Python.
    blockers: list[ConversionError] | None = None  # Note refused calls here, and go on.
    fetch_lists: bool = True  # Long lists of arrays may be read by host calls.
    pin_tests: bool = False  # Take only the branches that this call takes, where guards can tell.
    unroll: bool = False  # Unroll short loops in the user's code.
    recursive: set[CodeType] = field(default_factory=set)  # Their tests are always pinned.
    read_lists: set[int] = field(default_factory=set)  # Outside lists read after an append.
    unrolled: set[int] = field(default_factory=set)  # Outside lists whose arrays may be written.
    adapted: set[Hashable] = field(default_factory=set)  # Dicts and sets to hash, loops to peel.
    wanted: set[Hashable] = field(default_factory=set)  # Those to adapt, if all else fails.
    unwatched: set[str] = field(default_factory=set)  # Outside numbers never to read again.


class Recorder(Builder):
    outside: InputTracker
    watcher: Watcher

    def __init__(self, hints: Hints, at: Location) -> None:
        super().__init__()
        self.hints, self.at = hints, at
        self.journal = Journal()
        self.examples: dict[Value, Any] = {}  # Of the scalars that are computable at entry.
        self.from_arguments: set[Value] = set()  # Those that depend on more than axis lengths.
        self.writes: list[tuple[int, Value | None]] = []  # When, and to which root; None is any.
        self.arrays: list[SymArray] = []  # Several may stand for one array object.
        self.inlining: list[CodeType] = []
        self.consumers: list[Callable[[Any], Any]] = []  # Of the generators being inlined.
        self.made_by_python: dict[int, tuple[Any, Any]] = {}  # Lists and dicts, and their twins.
        self.quiet = False  # Inside `np.errstate`.
        self.could_retry = False  # Whether `pin_tests` or `unroll` would have changed anything.
        self.doomed = False  # This call will fail a check that has been recorded already.
        self.steps = 0

    def location(self) -> Location:
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            if getattr(frame.f_globals, "users", False):
                file = frame.f_code.co_filename
                names = (
                    code.co_name for code in reversed(self.inlining) if code.co_filename == file
                )
                return Location(file, frame.f_lineno or 1, next(names, ""))
            frame = frame.f_back
        return self.at

    def in_library(self) -> bool:
        """Whether the innermost recorded code is tostatic's own."""
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and not hasattr(frame.f_globals, "users"):
            frame = frame.f_back
        return frame is not None and not getattr(frame.f_globals, "users", False)

    def _frames(self) -> Iterator[tuple[tuple[CodeType, int], bool]]:
        """Where each recorded function stands, from the innermost, and whether it is a user's."""
        for frame, _ in traceback.walk_stack(sys._getframe(1)):
            if hasattr(frame.f_globals, "users"):
                yield (frame.f_code, frame.f_lasti), frame.f_globals.users

    def site(self) -> Hashable:
        """Names what is being recorded, alike in every attempt."""
        found = []
        for position, users in self._frames():
            found.append(position)
            if users:
                break
        return tuple(found)

    def enclosing_loops(self) -> set[Hashable]:
        """Places that include those of the user's loops being recorded."""
        return {("loop", (at,)) for at, users in self._frames() if users and self.in_loop()}

    def peels_loop(self) -> bool:
        return bool(self.hints.adapted) and ("loop", self.site()) in self.hints.adapted

    @contextmanager
    def adapting(self, place: Hashable) -> Iterator[None]:
        """If the block gives up, the container made at `place` may be hashed in a later attempt."""
        try:
            yield
        except Unsupported:
            self.hints.wanted |= {place} - {None}
            raise

    def in_loop(self) -> bool:
        return any(scope.loop for scope in self.scopes)

    def count_step(self) -> None:
        self.steps += 1
        if self.steps > MAX_STEPS:
            self.could_retry = False
            hint = "loop over arrays or ranges rather than over long lists, or split the function"
            give_up(f"recording takes more than {MAX_STEPS} steps", hint)

    def append(
        self,
        op: Op,
        operands: Sequence[Operand],
        specs: Sequence[Spec],
        regions: tuple[Region, ...] = (),
        depth: int = -1,
    ) -> tuple[Operand, ...]:
        self.count_step()
        if not self.sees(*operands):
            give_up("a value made in a branch or a loop is reached from outside it by a closure")
        if isinstance(op, Check | HostCall):
            self.outside.places.publish_cells()
        results = super().append(op, operands, specs, regions, depth)
        effects = op.effects(*operands)
        for written in effects.writes:
            self.note_write(base_of(written, possible=True) if isinstance(written, Value) else None)
        if effects.clobbers:
            self.watcher.after_python(self.scopes[depth].region.nodes[-1])
        if isinstance(op, Loop):
            self.note_write(None)
        elif isinstance(op, Map) and self.scopes[depth].region is self.entry:
            (result,) = values_in(results[0])
            with np.errstate(all="ignore"):
                (self.examples[result],) = op.run(np, *map(self.example, operands))
            if any(v in self.from_arguments for o in operands for v in values_in(o)):
                self.from_arguments.add(result)
        return results

    def note_write(self, root: Value | None) -> None:
        self.writes.append((self.moment(), root))

    def moment(self) -> int:
        """A serial between those of the values made so far and of those to come."""
        return Value(INT, self.entry).serial

    def unchanged(self, array: Value, since: int) -> bool:
        """Whether nothing can have written `array` since the value with that serial was made."""
        root = base_of(array, possible=True)
        for time, written in reversed(self.writes):
            if time < since:
                break
            if written is None or not _distinct(root, written):
                return False
        return True

    def example(self, operand: Operand) -> Any:
        """What the operand is in this call, if that can be computed at entry; else None."""
        if not all(value in self.examples for value in values_in(operand)):
            return known(operand)
        if isinstance(operand, Affine):
            terms = (int(self.examples[value]) * factor for value, factor in operand.terms)
            return wrapped(sum(terms, operand.constant))
        return self.examples[operand] if isinstance(operand, Value) else operand.value

    def guard(self, holds: Operand) -> None:
        if known(holds) is None and not self.scopes[0].memo.get(holds):
            self.append(Guard(), [holds], [], depth=0)
            self.scopes[0].memo[holds] = True

    def specialize(self, operand: Operand) -> Any:
        """Make an integer or a bool a constant by a guard. None if it is not known at entry."""
        example = self.example(operand.resolved() if isinstance(operand, Affine) else operand)
        if example is None:
            return None
        if isinstance(operand, Affine):
            self._guard_zero(operand - example)
        elif operand.type == BOOL:
            self.guard(operand if example else self.negate(operand))
        else:
            dtype: DType = example.dtype
            self.guard(self.scalar("equal", BOOL.dtype, operand, constant(example, dtype)))
        return example

    def _guard_zero(self, size: Affine) -> None:
        self.guard(self.scalar("equal", BOOL.dtype, size, Affine(0)))
        bounds.learn_zero(size)

    def _worth_guarding(self, size: Affine) -> bool:
        """Integer arguments vary freely, so they are only guarded for the sake of a loop."""
        plain = self.from_arguments.isdisjoint(values_in(size))
        return self.hints.speculate and bounds.fits(size) and (plain or self.in_loop())

    def prove_or_guard_nonnegative(self, size: Affine) -> bool:
        """Whether `size >= 0`: by proof, or by a guard that this call passes."""
        if bounds.nonnegative(size):
            return True
        for floor in bounds.lower_bounds_of(size):
            example = self.example(floor)
            if example is not None and example >= 0 and self._worth_guarding(floor):
                self.guard(self.scalar("greater_equal", BOOL.dtype, floor, Affine(0)))
                bounds.learn_nonnegative(floor)
                return True
        return False

    def prove_or_guard_equal(self, a: Affine, b: Affine | int) -> bool:
        """Whether two sizes are equal: by proof, or by a guard that this call passes."""
        difference = (a - b).resolved()
        if difference.terms and self.hints.speculate and self.example(difference) == 0:
            self._guard_zero(difference)
            return True
        return difference.known == 0

    def at_least(self, a: Affine, b: Affine | int) -> Operand:
        """The test `a >= b`, for a check that is expected to pass."""
        return TRUE if self.prove_or_guard_nonnegative(a - b) else integers.at_least(self, a, b)

    def equal(self, a: Affine, b: Affine | int) -> Operand:
        """The test `a == b`, for a check that is expected to pass."""
        return TRUE if self.prove_or_guard_equal(a, b) else integers.equal(self, a, b)

    def check_or_abort(self, holds: Operand, error: ObjectRecipe, *details: Operand) -> None:
        """Check, and end the region if the check can only fail."""
        if self.decided(holds) is False:
            self.emit(Check(error), FALSE, *details)
            raise Unreachable
        self.doomed |= len(self.scopes) == 2 and self.example(holds) is np.False_
        self.check(holds, error, *details)

    def check_with_message(
        self, holds: Operand, error: type[Exception], text: str, *details: Operand
    ) -> None:
        """Raise `error` unless `holds`. Each `{}` in the text stands for one of the details."""
        self.check_or_abort(holds, message(error, text, len(details)), *details)

    def raises(self, error: type[Exception], text: str, *details: Operand) -> NoReturn:
        self.check_with_message(FALSE, error, text, *details)
        raise Unreachable

    def reraise(self, error: Exception) -> NoReturn:
        """Make an error that Python or NumPy has just raised on constants the program's."""
        self.check_or_abort(FALSE, Call(type(error), tuple(map(Literal, error.args))))
        raise Unreachable

    def speculate(self, holds: Operand, error: type[Exception], text: str) -> None:
        """Check what plain Python does not need, such as that an `int` fits in 64 bits."""
        example = self.example(holds)
        if example:
            self.guard(holds)
        elif example is not None and len(self.scopes) == 2 and not self.doomed:
            give_up(text, "use NumPy's types, whose size and kind do not depend on the value")
        else:
            self.check_or_abort(holds, Call(SpeculationFailed, (message(error, text),)))


def _distinct(a: Value, b: Value) -> bool:
    """Memory that is allocated now is none that existed before."""
    newer = max(a, b, key=lambda value: value.serial).node
    return a is not b and newer is not None and not newer.regions and not newer.effects.shares
