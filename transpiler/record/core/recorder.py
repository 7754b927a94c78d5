"""The builder of one recording: where the user's code is, and what may be assumed of this call.

What can be computed from the sizes and numbers that a call brings is computed in the program's
entry region. The recorder knows its *example*, the value in this call, and so can guard on it.
"""

from __future__ import annotations

import abc
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Final, NoReturn, Protocol, TypeAlias, TypeVar, cast

import numpy as np

from tostatic.program import bounds, integers, undo
from tostatic.program.builder import Builder
from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.errors import SpeculationFailed
from tostatic.program.ir import Affine, Op, Operand, Region, Spec, Value, values_in
from tostatic.program.location import Location
from tostatic.program.ops import Check, EntryGuard, HostCall, Loop, Map
from tostatic.program.recipes import Call, Literal, ObjectRecipe, message
from tostatic.program.types import BOOL, DType
from tostatic.program.values import FALSE, TRUE, constant, known, wrapped
from tostatic.transpiler.calltime.active import ACTIVE
from tostatic.transpiler.calltime.guards.guard_set import GuardSet
from tostatic.transpiler.calltime.guards.sources import Source
from tostatic.transpiler.calltime.options import Lesson, Options, Profile
from tostatic.transpiler.errors import TOO_LARGE
from .decisions import Decision, Decisions
from .error_state import ErrorState
from .errors import OverBudget, TooLarge, Unreachable, Unsupported
from .frames import FrameStack, Site
from .inputs import Inputs
from .journal import Journal
from .writes import WriteLog

MAX_STEPS = 200_000  # Ops and inlined calls, those of a loop's discarded rounds included.
_LONG_ATTEMPT = 3_000
_SOLVER_DISCOUNT = 3  # So many steps of a solver count as one: it is long, and saves much.
# In a scope's memo: the code here is recorded on guessed values, so a failure may not be real.
PROVISIONAL: Final = "provisional"
T = TypeVar("T")
Thunk: TypeAlias = Callable[[], Any]
Body: TypeAlias = Callable[[Any], object]  # Of a `for` loop: it takes an item.
Stop: TypeAlias = Thunk | None  # Tells after an iteration whether the loop has been left.


class Namespace(Protocol):
    def get(self, key: Hashable) -> Any: ...

    def peek(self, key: Hashable) -> Any: ...

    def set(self, key: Hashable, value: object) -> None: ...


class Recorder(Builder, abc.ABC):
    """The abstract methods are all that a symbolic value needs of the layers above it."""

    def __init__(self, options: Options, profile: Profile, decisions: Decisions) -> None:
        super().__init__()
        self.options, self.profile, self.decisions = options, profile, decisions
        self.undo_log: undo.UndoLog = []
        self.frames, self.writes = FrameStack(), WriteLog()
        self.journal = Journal(self.frames.path)
        self.guards = GuardSet()
        self.inputs = Inputs(self, self.guards)
        self.examples: dict[Value, Any] = {}
        self.from_arguments: set[Value] = set()  # Those that depend on more than axis lengths.
        self.exact = options.exact or profile.knows(Lesson.EXACT, None)
        self.quiet = False  # Inside `np.errstate`.
        self.errors = ErrorState(self.frames, options.traps, self.raises)
        self.warnings: list[tuple[str, Location]] = []  # For whoever gets the program.
        self.doomed = False  # This call will fail a check that has been recorded already.
        self.steps = self.wasted_steps = 0  # The latter have been rolled back.
        self.max_steps = MAX_STEPS
        self.work, self.budget = 0, math.inf  # Of all steps, in this attempt and the earlier ones.
        self.solver_depth = 0  # Above zero in the library code of SciPy's solvers.
        self._states: dict[type, Any] = {}

    @abc.abstractmethod
    def branch_on(self, test: Operand, then: Thunk, otherwise: Thunk) -> Any:
        """Record `then() if test else otherwise()`."""

    @abc.abstractmethod
    def for_each(self, iterable: object, body: Body, stop: Stop, eager: bool = False) -> None:
        """Record a `for` loop. With `eager`, a short one of constant length is unrolled."""

    @abc.abstractmethod
    def call_real(self, function: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Record a call of a real function or class."""

    @abc.abstractmethod
    def wrap(self, value: object, source: Source | None = None, label: str = "") -> Any:
        """What recorded code holds for an external value, which becomes an input or is guarded.

        No `source` is needed for a part of something whose identity is guarded already.
        """

    @abc.abstractmethod
    def namespace(self, owner: object) -> Namespace:
        """The attributes of a module or a class, or the entries of a function's globals."""

    def make_graph_break(self, failure: Unsupported) -> bool:
        """Leave to Python a statement that has failed inside the running one. Was there any?"""
        return False

    def call_marked(self, marked: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Record a call of a `not_to_static` function as a graph break, if there may be one."""
        return NotImplemented

    def deoptimize_unless(self, holds: Operand, failure: ObjectRecipe) -> None:
        self.check_or_abort(holds, failure)

    def state(self, cls: type[T]) -> T:
        """This recording's one instance of a class, in which a higher layer keeps its state."""
        try:
            found: T = self._states[cls]
        except KeyError:
            found = self._states[cls] = cls()
        return found

    def keep_state(self, state: object) -> None:
        """Make an object, which may outlive this recording, the one instance of its class."""
        self._states[type(state)] = state

    def location(self) -> Location:
        return self.frames.location() or self.at

    def has_decided(self, decision: Decision) -> bool:
        """Ask for a decision about the site that is being recorded."""
        site = self.frames.site()
        self.scopes[-1].memo[decision, site] = True
        return self.decisions.ask(decision, site)

    def is_on_offer(self, decision: Decision, site: Site) -> bool:
        """Whether an open scope has asked for it in vain. A loop's earlier rounds do not count."""
        return bool(self.recall((decision, site))) and (decision, site) not in self.decisions.taken

    def in_loop(self) -> bool:
        return any(scope.loop for scope in self.scopes)

    def in_loop_since(self, moment: int) -> bool:
        """Whether one of the open loops has begun after that moment."""
        return any(scope.loop and scope.opened > moment for scope in self.scopes)

    @property
    def is_ordinary(self) -> bool:
        """Whether the program is not to be saved, differentiated or run on a GPU."""
        return not (self.options.final or self.recall(DIFFERENTIATING) or self.inputs.on_device)

    @property
    def can_afford_resorts(self) -> bool:
        """Whether this attempt was short enough for another, which may unroll or peel loops."""
        return self.steps <= self.max_steps // 4 and self.work + 2 * self.steps < self.budget

    @property
    def is_long(self) -> bool:
        """Whether to take the general way at once, as the budget leaves no room to try others."""
        return self.budget < math.inf and self.steps > _LONG_ATTEMPT

    def count_step(self) -> None:
        self.steps += 1
        self.work += not (self.solver_depth and self.steps % _SOLVER_DISCOUNT)
        if self.work > self.budget:
            raise OverBudget
        if self.steps > self.max_steps:
            raise TooLarge(f"recording takes more than {self.max_steps} steps", TOO_LARGE)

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
            raise Unsupported(
                "a value made in a branch or a loop is reached from outside it by a closure"
            )
        op = self.errors.applied_to(op) if isinstance(op, HostCall) else op
        results = super().append(op, operands, specs, regions, depth)
        for written in self.scopes[depth].region.nodes[-1].effects.writes:
            self.writes.note(written)
        if isinstance(op, Loop):
            self.writes.note(None)
        elif isinstance(op, Map) and self.scopes[depth].region is self.entry:
            (result,) = values_in(results[0])
            (self.examples[result],) = op.run(np, *map(self.example, operands))
            if not self.from_arguments.isdisjoint(values_in(*operands)):
                self.from_arguments.add(result)
        return results

    def example(self, operand: Operand) -> Any:
        """What the operand is in this call, if that can be computed at entry; else None."""
        if not isinstance(operand, Affine):
            return self.examples.get(operand) if isinstance(operand, Value) else operand.value
        total = operand.constant
        for value, factor in operand.terms:
            if value not in self.examples:
                return known(operand)
            total += int(self.examples[value]) * factor
        return wrapped(total)

    def guard(self, holds: Operand) -> None:
        """Restrict the program to the calls that pass a test of the entry region."""
        if known(holds) is None and not self.scopes[0].memo.get(holds):
            self.append(EntryGuard(), [holds], [], depth=0)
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
        is_wanted = plain or (self.in_loop() and not self.recall(PROVISIONAL))
        return self.options.speculate and bounds.fits(size) and is_wanted

    def prove_or_guard_nonnegative(self, size: Affine) -> bool:
        """Whether `size >= 0`: by proof, or by a guard that this call passes."""
        if not size.terms:
            return size.constant >= 0
        if (floors := bounds.sufficient_floors(size)) is None:
            return True
        for floor in floors:
            example = self.example(floor)
            if example is not None and example >= 0 and self._worth_guarding(floor):
                self.guard(self.scalar("greater_equal", BOOL.dtype, floor, Affine(0)))
                bounds.learn_nonnegative(floor)
                return True
        return False

    def prove_or_guard_equal(self, a: Affine, b: Affine | int) -> bool:
        """Whether two sizes are equal: by proof, or by a guard that this call passes."""
        difference = (a - b).resolved()
        if difference.terms and self.options.speculate and self.example(difference) == 0:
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
        if len(self.scopes) == 2 and self.example(holds) is np.False_:
            undo.assign(self, doomed=True)
        self.check(holds, error, *details)

    def check_with_message(
        self, holds: Operand, error: type[Exception], text: str, *details: Operand
    ) -> None:
        """Raise `error` unless `holds`. Each `{}` in the text stands for one of the details."""
        if holds is not TRUE:
            self.check_or_abort(holds, message(error, text, len(details)), *details)

    def raises(self, error: type[Exception], text: str, *details: Operand) -> NoReturn:
        self.check_with_message(FALSE, error, text, *details)
        raise Unreachable

    def reraise(self, error: Exception) -> NoReturn:
        """Make an error that Python or NumPy has just raised on constants the program's."""
        self.check_or_abort(FALSE, Call(type(error), tuple(map(Literal, error.args))))
        raise Unreachable

    def speculate(self, holds: Operand, error: type[Exception], text: str) -> None:
        """Check what plain Python does not need, such as that an `int` fits in 64 bits.

        That is a guard if this call is known to pass, and a refusal if it is certain to fail.
        Otherwise it is a check, whose failure deoptimises.
        """
        example = self.example(holds)
        if example:
            self.guard(holds)
        elif example is not None and len(self.scopes) == 2 and not self.doomed:
            raise Unsupported(
                text, "use NumPy's types, whose size and kind do not depend on the value"
            )
        else:
            self.deoptimize_unless(holds, Call(SpeculationFailed, (message(error, text),)))


current = cast(Callable[[], Recorder], ACTIVE.get)
"""The recording under way."""
