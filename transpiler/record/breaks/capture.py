"""Captures the frame states of the code that is being recorded, as the recipe of an exit."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from types import CellType, FunctionType
from typing import Any

from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import Call, Literal, ObjectRecipe, Pick, make_tuple
from tostatic.transpiler.calltime.guards.sources import Source, read_field
from tostatic.transpiler.calltime.makers import fill_cells, make_function
from tostatic.transpiler.calltime.markers import UNBOUND, UNSET
from tostatic.transpiler.frame_state import Exited, FrameState, InGenerator, Phase, ResumePoint
from tostatic.transpiler.rewrite.normal_form import Statement
from tostatic.transpiler.rewrite.regions import Region
from ..core.frames import Progress, RecordedGlobals
from ..core.recorder import current
from ..inputs.external_state import ExternalState
from ..values.dispatch import truth
from ..values.function import ATTRIBUTES
from ..values.protocol import Reconstructor
from .activations import Activation
from .policy import breaks


class StateReconstructor(Reconstructor):
    """It also hands over the closures that recorded code has made, which share cells with frames.

    The cells are made empty and filled afterwards, since a closure may be in its own cell.
    """

    def __init__(self, is_final: bool = False) -> None:
        super().__init__(is_final=is_final)
        self._cells: dict[int, CellType] = {}

    def pack(self, value: object, may_be_unbound: bool = False) -> ObjectRecipe:
        if value is UNSET:
            return Literal(UNBOUND)
        if not (isinstance(value, FunctionType) and isinstance(value.__globals__, RecordedGlobals)):
            return super().pack(value, may_be_unbound)
        keywords = tuple((value.__kwdefaults__ or {}).items())
        parts = Literal(value.__code__), Literal(value.__globals__.real)
        cells = _tuple([self.cell(cell) for cell in value.__closure__ or ()])
        defaults = self.pack(value.__defaults__), self.pack(keywords)
        attributes = vars(value).get(ATTRIBUTES)
        self.containers += [attributes] if attributes is not None else []
        own = Literal({}) if attributes is None else attributes.recipe(self)
        return Call(make_function, (*parts, cells, *defaults, own), identity=-id(value))

    @property
    def cells_made(self) -> list[CellType]:
        return [*self._cells.values()]

    def cell(self, cell: CellType) -> ObjectRecipe:
        if source := source_of_cell(cell):
            return self.external(source)
        self._cells[id(cell)] = cell
        return Call(CellType, identity=-id(cell))

    def with_cells_filled(self, recipe: ObjectRecipe) -> ObjectRecipe:
        stores: list[ObjectRecipe] = []
        while len(stores) < len(self._cells):
            cell = self.cells_made[len(stores)]
            held = self.pack(read_field(cell, "cell_contents"), True)
            stores.append(_tuple([self.cell(cell), held]))
        return Call(fill_cells, (recipe, *stores)) if stores else recipe


def source_of_cell(cell: CellType | None) -> Source | None:
    """Where the real cell is, if this one stands for an external one."""
    externals = current().state(ExternalState).cells
    return next((each.source.owner for each in externals if each.box.cell is cell), None)


def _tuple(parts: Sequence[ObjectRecipe]) -> ObjectRecipe:
    return Call(make_tuple, tuple(parts)) if parts else Literal(())


def capture(
    into: StateReconstructor,
    activations: Sequence[Activation],
    phase: Phase,
    assigned: Mapping[str, object] | None = None,
    value: object = None,
    call: int | None = None,
) -> ObjectRecipe:
    """The recipe for an `Exited` at the innermost statement, which has `assigned` these names.

    The `value` is what its iterator has given, or else the call that is under way or numbered.
    """
    frames = _Capture(into, phase, assigned or {}, value, call).frames(activations)
    root, region = activations[0].statements[0], breaks().policy.region
    is_inside = len(activations[0].statements) > 1 and root.statement.is_for
    count = (root.begun if is_inside else root.count) if region and region.is_loop else None
    return into.with_cells_filled(Call(Exited, (frames, into.pack(count.get() if count else 0))))


@dataclass
class _Capture:
    into: StateReconstructor
    phase: Phase  # These four are of the innermost statement.
    assigned: Mapping[str, object]
    value: object
    call: int | None

    def frames(self, activations: Sequence[Activation]) -> ObjectRecipe:
        """A tuple of frame states. A running generator's go into the operands of its loop."""
        states: list[ObjectRecipe] = []
        for k, each in enumerate(activations[:-1]):
            if activations[k + 1].is_generator:
                generator = self.frames(activations[k + 1 :])
                return _tuple([*states, self._state(each, Phase.PULLING, generator)])
            states.append(self._state(each, Phase.IN_CALL))
        return _tuple([*states, self._state(activations[-1], self.phase, None, self.assigned)])

    def _state(
        self,
        activation: Activation,
        phase: Phase,
        generator: ObjectRecipe | None = None,
        assigned: Mapping[str, object] | None = None,
    ) -> ObjectRecipe:
        into, first, progress = self.into, activation.frames[0], activation.statements[-1]
        statement, scope = progress.statement, first.running.f_globals
        assert isinstance(scope, RecordedGlobals)
        region = breaks().policy.region if first is current().frames.stack[0] else None
        live = statement.live_after if phase is Phase.AFTER else statement.live_before
        names = (live & region.writes if region else live) - statement.form.cells
        values = activation.variables() | dict(assigned or {})
        variables = pack_variables(into, statement, names, values, phase)
        if region and not region.is_loop:  # What they held may have a finaliser.
            variables |= dict.fromkeys(_overwritten(region, statement) - names, Literal(UNBOUND))
        cells = {} if region else first.cells  # The Python tier has those of a region,
        own = region.statements[0] if region and region.is_loop else None  # and its loop.
        around = activation.statements[: None if generator else -1]
        loops = {
            each.statement: self._cursor(each, activation, generator)
            for each in around
            if each.statement.is_for and each.statement is not own
        }
        pairs = itertools.pairwise(activation.statements)
        caught = {a.statement: b.handled[0] for a, b in pairs if len(b.handled) > len(a.handled)}
        call = self.call if phase is Phase.WITH_VALUE else None
        if call is None and progress.call and phase in (Phase.IN_CALL, Phase.WITH_VALUE):
            call = progress.call[0]
        waiting = [progress.operands[k] for k in (() if call is None else statement.calls[call])]
        waiting += [self.value] * (phase is Phase.WITH_VALUE)
        keys = (*variables,), (*cells,), (*loops,), (*caught,)
        point = ResumePoint(statement, phase, call or 0, scope.real, *keys)
        parts = (
            [*variables.values()],
            [*map(into.cell, cells.values())],
            [*loops.values()],
            [*map(into.pack, caught.values())],
            [*map(into.pack, waiting)],
        )
        return Call(FrameState, (Literal(point), *map(_tuple, parts)))

    def _cursor(
        self, loop: Progress, activation: Activation, running: ObjectRecipe | None
    ) -> ObjectRecipe:
        assert loop.begun is not None
        if suspended := activation.suspended.get(loop):
            running = _tuple([self._state(suspended, Phase.YIELDED)])
        operands = [
            Call(InGenerator, (running,))
            if running and k == loop.generator
            else self.into.pack(each)
            for k, each in sorted(loop.operands.items())
            if k >= 0
        ]
        return _tuple([self.into.pack(loop.begun.get()), *operands])


def _overwritten(region: Region, at: Statement) -> set[str]:
    """The variables that a region is certain to have assigned or deleted before a statement."""
    passed = region.statements[: region.statements.index(at.path[region.statements[0].depth])]
    return {name for each in passed if not each.blocks for name in each.writes} - at.form.cells


def pack_variables(
    into: Reconstructor, at: Statement, names: frozenset[str], values: dict[str, Any], phase: Phase
) -> dict[str, ObjectRecipe]:
    """The variable for the result is handed over only on the paths that have returned."""
    form = at.form
    contexts = [each.context for each in at.path]  # To be entered in order.
    ordered = [
        name for name in dict.fromkeys([*contexts, *sorted(names)]) if name in names - {form.result}
    ]
    packed = {name: into.pack(values.get(name, UNBOUND), True) for name in ordered}
    if form.result not in names or values.get(form.result, UNSET) is UNSET:
        return packed
    live = at.live_after if phase is Phase.AFTER else at.live_before
    if form.returned in live and form.returned in values:
        has_returned = truth(values[form.returned])
        if current().decided(has_returned) is not False:
            options = Literal(UNBOUND), into.pack(values[form.result], True)
            packed[form.result] = Pick(into.index(has_returned), options)
    elif phase is Phase.AFTER:
        packed[form.result] = into.pack(values[form.result], True)
    return packed
