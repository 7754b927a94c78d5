"""Records one call of a function: the first stage of the pipeline."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import field
from functools import cache, partial
from types import BuiltinFunctionType, FunctionType
from typing import Any, cast

import numpy as np

from tostatic.program import undo
from tostatic.program.alias import AliasAnalysis
from tostatic.program.ir import Affine, Node, Op, Operand, Region, Spec, Value
from tostatic.program.location import Location
from tostatic.program.ops import Check, HostCall
from tostatic.program.program import Program
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import ObjectRecipe
from ..calltime.active import ACTIVE
from ..calltime.break_policy import BreakPolicy, Mode
from ..calltime.graph_breaks import PythonStatement
from ..calltime.guards.assumptions import Assumptions
from ..calltime.guards.guard_set import GuardSet
from ..calltime.guards.predicates import Equals, HasLength
from ..calltime.guards.sources import ARGS, KEYWORDS, KWARGS, Item, Known, Source
from ..calltime.options import Options, Profile, Restart
from ..calltime.wrappers import location_of
from ..errors import TOO_LARGE, ConversionError
from .breaks import call_outs, exits, graph_breaks, spills, tentative
from .breaks.policy import Breaks
from .breaks.progress import runs_one_frame
from .control import throws
from .control.branch import record_branch
from .control.forecasts import Forecasts
from .control.statements import record_for
from .core.decisions import LAST_RESORTS, Decisions, Offer
from .core.errors import REMEDY, Futile, OverBudget, TooLarge, Unreachable, Unsupported
from .core.frame_chunks import in_one_chunk
from .core.frames import recorded_traceback, statements_left
from .core.recorder import Body, Namespace, Recorder, Stop, Thunk
from .core.transaction import recover
from .foreign import not_to_static
from .heap import completion
from .inputs import array_lists, devices, load_cost
from .inputs.external_state import ExternalState
from .inputs.tracker import InputTracker
from .numpy import alignment, exact_layouts, exact_operators, guessed_layouts
from .python import calls
from .python.namespaces import Globals
from .stop_flags.search import Trials
from .stop_flags.watcher import Watcher
from .values.dispatch import call
from .values.numbers import is_fixed
from .values.protocol import Reconstructor

MAX_OPS = 40_000  # Beyond this, compiling takes minutes.
_BY_CHANCE = (MemoryError, RecursionError, OSError, ImportError)  # The next process may not fail.


@dataclass
class Recording:
    """With a `failure`, the program is empty and its guards tell which calls would fail alike."""

    program: Program
    guards: GuardSet
    on_device: bool  # It is for CuPy arrays.
    failure: ConversionError | None = None
    breaks: Breaks = field(default_factory=Breaks)
    steps: int = 0  # The work that it has taken.
    examples: dict[Value, Any] = field(default_factory=dict)
    of_library: set[Node] = field(default_factory=set)  # Not of the user's own statements.
    warnings: list[tuple[str, Location]] = field(default_factory=list)


class Tracer(Recorder):
    """The recorder with all the layers behind its interface."""

    def __init__(self, options: Options, profile: Profile, decisions: Decisions) -> None:
        super().__init__(options, profile, decisions)
        self.tracker = InputTracker(self, Globals)
        self.of_library: set[Node] = set()
        self._users_bodies: set[Region] = set()  # Of the loops that call the user's code.

    def branch_on(self, test: Operand, then: Thunk, otherwise: Thunk) -> Any:
        return record_branch(test, then, otherwise)

    def for_each(self, iterable: object, body: Body, stop: Stop, eager: bool = False) -> None:
        record_for(iterable, body, stop, eager)

    def call_real(self, function: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return calls.call_real(function, args, kwargs)

    def wrap(self, value: object, source: Source | None = None, label: str = "") -> Any:
        if source is None and isinstance(value, (FunctionType, BuiltinFunctionType)):
            return self.tracker.known_function(value)
        if source is None and is_fixed(value):
            return value
        return self.tracker.wrap(value, source or Known(value), label)

    def namespace(self, owner: object) -> Namespace:
        return self.state(ExternalState).namespace(owner)

    def make_graph_break(self, failure: Unsupported) -> bool:
        return graph_breaks.blame_at_once(failure)

    def call_marked(self, marked: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return call_outs.call_marked(marked, args, kwargs)

    def deoptimize_unless(self, holds: Operand, failure: ObjectRecipe) -> None:
        if not exits.exit_unless_speculation_holds(holds, failure):
            self.check_or_abort(holds, failure)

    def append(
        self,
        op: Op,
        operands: Sequence[Operand],
        specs: Sequence[Spec],
        regions: tuple[Region, ...] = (),
        depth: int = -1,
    ) -> tuple[Operand, ...]:
        op = exact_layouts.without_copies(op) if self.exact else op
        if isinstance(op, (Check, HostCall)):
            if (instead := throws.intercept(op, operands)) is not None:
                return instead
            if (instead := tentative.intercept(op, operands)) is not None:
                return instead
            if not isinstance(op, throws.Throw):
                self.state(ExternalState).store_cells()  # Python may get to see that state here.
                op, operands = spills.before(op, operands)
        results = super().append(op, operands, specs, regions, depth)
        if self.exact:
            exact_operators.note_births(results)
        if (scope := self.scopes[-1]).loop and 0 < scope.opened < self.frames.users_call_at:
            self._users_bodies.add(scope.region)
        if self.frames.in_library and self._users_bodies.isdisjoint(regions):
            self.of_library.update(self.scopes[depth].region.nodes[-1:])
        if isinstance(op, HostCall) and op.effects(*operands).clobbers:
            self.state(Watcher).after_python(self.scopes[depth].region.nodes[-1])
        return results

    def repeat(self, count: Affine, step: Callable[[Affine], object]) -> None:
        """No such loop is the user's own."""
        super().repeat(count, step)
        self.of_library.update(Region(nodes=self.scopes[-1].region.nodes[-1:]).walk())

    @contextmanager
    def active(self) -> Iterator[None]:
        tokens = ACTIVE.set(self), undo.ACTIVE_LOG.set(self.undo_log)
        try:
            with np.errstate(all="log", call=self.errors):
                yield
        finally:
            self.undo_log.clear()  # It is large, and would else be left to the garbage collector.
            ACTIVE.reset(tokens[0])
            undo.ACTIVE_LOG.reset(tokens[1])


def record(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    options: Options = Options(),  # noqa: B008 (it is frozen)
    profile: Profile | None = None,
    policy: BreakPolicy = BreakPolicy(),  # noqa: B008
) -> Recording:
    """Most failures are mended by the statement that they occur in; see `transaction.recover`.

    A new attempt is made only for what changes code that was recorded earlier: a lesson for the
    profile, or one of the last resorts. If those do not help, the statement becomes a graph break.
    """
    profile, resorts, breaks, steps = profile or Profile(), set[Offer](), Breaks(policy), 0
    profile.heap = None
    forecasts = Forecasts(completion.plan)
    trials, assumptions = Trials(), Assumptions()
    at = policy.region.location if policy.region else location_of(function)
    first: tuple[BaseException, ConversionError, set[Any]] | None = None  # Before any last resort.
    while True:
        rec = Tracer(options, profile, Decisions(set(resorts)))
        rec.at, rec.work, rec.budget = at, steps, policy.budget
        rec.guards.assumptions = assumptions
        with rec.active():
            for state in (breaks, forecasts, trials):
                rec.keep_state(state)
            try:
                attempt = partial(_record_program, rec, function, args, kwargs)
                program = in_one_chunk(partial(recover, attempt, True))
                error = None
            except Restart:
                continue
            except Futile:
                return _failed(rec, next(iter(breaks.reasons.values())))
            except OverBudget as over:
                return _failed(rec, graph_breaks.blame_for_size(over))
            except Unsupported as unsupported:
                failure, error = cast(BaseException, unsupported), unsupported.error
            except Exception as raised:
                problem = f"recording met {raised!r}"
                failure, error = raised, ConversionError(_raised_at(raised) or at, problem, REMEDY)
                error.__cause__ = raised
                assumptions.are_known &= not isinstance(raised, _BY_CHANCE)
            finally:
                steps = rec.work
            if error is None:
                notes = breaks, steps, rec.examples, rec.of_library, rec.warnings
                return Recording(program, rec.guards, rec.inputs.on_device, None, *notes)
            if completion.mends_failure(may_break=policy.mode is Mode.EXIT):
                continue
            first = first or (failure, error, set(profile.lessons))
            offers = rec.decisions.open_offers(*LAST_RESORTS)
            if rec.can_afford_resorts and (rec.state(Watcher).gives_way() or offers):
                resorts |= set() if rec.state(Watcher).watched else offers
                continue
            if statements_left(failure) == statements_left(first[0]):  # The resorts were in vain.
                (failure, error, profile.lessons), resorts = first, set()
            if steps < 2 * rec.max_steps and graph_breaks.blame_at_last(failure, error):
                first = None
                continue
            error, first = graph_breaks.at_users_line(error, failure), None
            if not graph_breaks.make_fatal(error):
                return _failed(rec, error)


def _failed(rec: Tracer, error: ConversionError) -> Recording:
    empty = Program(rec.at.function, rec.entry, Region(), exact=rec.exact)
    return Recording(empty, rec.guards, rec.inputs.on_device, error, rec.state(Breaks), rec.work)


def _record_program(
    rec: Tracer, function: object, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Program:
    program = Program(rec.at.function, rec.entry, rec.body, exact=rec.exact)
    into = Reconstructor(is_final=True)
    rec.guards.require(ARGS, HasLength(len(args)))
    rec.guards.require(*(KEYWORDS, Equals(tuple(kwargs))) if kwargs else (KWARGS, HasLength(0)))
    names = getattr(getattr(function, "__code__", None), "co_varnames", ())
    given = [rec.wrap(arg, Item(ARGS, k), "".join(names[k : k + 1])) for k, arg in enumerate(args)]
    named = {key: rec.wrap(arg, Item(KWARGS, key), key) for key, arg in kwargs.items()}
    rec.body.results = ()
    with suppress(Unreachable):
        callee = rec.wrap(function)
        breaks = rec.state(Breaks)
        breaks.is_rooted = bool(breaks.policy.region) or runs_one_frame(callee)
        program.result = into.pack(call(callee, *given, **named))
        rec.state(ExternalState).store_cells()
        rec.body.results = tuple(into.operands)
    _complete(rec, program, (*args, *kwargs.values()))
    return program


def _complete(rec: Tracer, program: Program, arguments: tuple[object, ...]) -> None:
    """What can be added or checked only once the whole program is known."""
    rec.state(Watcher).complete(program)
    rec.tracker.guard_identities()
    program.overlapping = rec.inputs.overlapping()
    load_cost.require_worth_loading()
    array_lists.complete(program)
    not_to_static.complete_calls(program)
    call_outs.complete(program)
    exits.complete(program)
    _keep_call_outs_from_heap(rec, program)
    completion.complete(program)
    if sum(1 for _ in program.walk()) > MAX_OPS:
        raise TooLarge(f"the program would have more than {MAX_OPS} ops", TOO_LARGE)
    _resolve_sizes(program.body)
    aliases = cache(partial(AliasAnalysis, program))  # Most programs give no cause for it.
    guessed_layouts.refuse_noticeable_guesses(program, aliases)
    guessed_layouts.refuse_self_overlap(aliases)
    if rec.exact:
        devices.refuse_exactness()
        exact_layouts.refuse_visible_guesses(program, aliases())
    alignment.admit_misaligned(program, aliases)
    devices.refuse_mixing(program, aliases, arguments)


def _keep_call_outs_from_heap(rec: Tracer, program: Program) -> None:
    """Containers in the heap are not read again after a call, so a break in their reach exits."""
    calls = [node for node in program.walk() if isinstance(node.op, PythonStatement)]
    if not any(node.effects.clobbers for node in calls):
        return  # Harmless calls are made in any case.
    if rec.state(Breaks).may_call_out and completion.is_in_reach_of(calls):
        rec.state(Breaks).may_call_out = False
        raise Restart


def _raised_at(error: Exception) -> Location | None:
    lines = recorded_traceback(error, users=True)[-1:]
    return next((Location(code.co_filename, line) for code, line in lines), None)


def _resolved(operand: Operand) -> Operand:
    return operand.resolved() if isinstance(operand, Affine) else operand


def _resolve_sizes(region: Region) -> None:
    """Apply the equalities that guards have brought since the sizes were first written down."""
    for value in (*region.params, *(result for node in region.nodes for result in node.results)):
        value.shape = tuple(size.resolved() for size in value.shape)
    region.results = tuple(map(_resolved, region.results))
    for node in region.nodes:
        node.operands = tuple(map(_resolved, node.operands))
        for inner in node.regions:
            _resolve_sizes(inner)
