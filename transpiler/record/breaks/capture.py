"""Captures the frame states of the code that is being recorded, as the recipe of an exit."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import CellType, FunctionType
from typing import Any

from tostatic.program.recipes import Call, Literal, ObjectRecipe, Pick, make_tuple
from tostatic.transpiler.frame_state import Exited, FrameState, Phase, ResumePoint
from tostatic.transpiler.rewrite.nodes import PREFIX
from tostatic.transpiler.rewrite.normal_form import Statement
from ..core.frames import Frame, Progress, RecordedGlobals
from ..core.recorder import current
from ..guards.sources import Source, read_field
from ..inputs.external_state import ExternalState
from ..markers import UNBOUND, UNSET
from ..values.dispatch import truth
from ..values.function import ATTRIBUTES
from ..values.protocol import Reconstructor
from .policy import breaks


@dataclass
class Activation:
    """One call of a function: its frame, and those of the bodies in it that are running."""

    frames: list[Frame]
    statements: list[Progress] = field(default_factory=list)  # From the outermost.

    def variables(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for frame in self.frames:
            found.update(frame.running.f_locals)
        return found


def resumable() -> list[Activation]:
    """The activations that Python could rebuild, as far into the stack as it could go on.

    That ends at a statement that is inside library code, a comprehension or a generator.
    """
    stack, found = current().frames, list[Activation]()
    for depth, frame in enumerate([] if stack.opaque_depth else stack.stack):
        if frame.progress is None:
            continue
        outer = found[-1].statements[-1] if found else None
        if _is_body(frame):
            if not (outer and _can_resume_within(outer, frame.progress)):
                break
            found[-1].frames.append(frame)
        elif outer.call and outer.call[1] == depth if outer else breaks().is_rooted and not depth:
            found.append(Activation([frame]))
        else:
            break
        found[-1].statements.append(frame.progress)
    return found


def _activation_at(depth: int) -> Activation:
    """The function whose frame is there. Its bodies may run above the frames of a generator."""
    first, *above = current().frames.stack[depth:]
    assert first.progress is not None
    found = Activation([first], [first.progress])
    for frame in above:
        if frame.progress and frame.progress.statement.form is first.progress.statement.form:
            if not _is_body(frame):
                break
            found.frames.append(frame)
            found.statements.append(frame.progress)
    return found


def outermost_activation() -> Activation:
    return _activation_at(0)


def this_activation() -> Activation:
    """That of the innermost statement."""
    stack = current().frames.stack
    forms = [frame.progress and frame.progress.statement.form for frame in stack]
    own = (k for k, frame in enumerate(stack) if forms[k] is forms[-1] and not _is_body(frame))
    return _activation_at(max(own))


def _is_body(frame: Frame) -> bool:
    return frame.running.f_code.co_name.startswith(PREFIX)


def _can_resume_within(outer: Progress, inner: Progress) -> bool:
    statement = outer.statement
    if inner.statement.parent is not statement:
        return False
    if statement.is_try and len(inner.handled) > len(outer.handled):
        # Python enters the block by raising the error again, which no other handler may take.
        return inner.statement.block is not statement.blocks[2] or not statement.blocks[3:]
    return outer.begun is not None or not statement.is_for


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
        return Call(_make_function, (*parts, cells, *defaults, own), identity=-id(value))

    @property
    def makes_cells(self) -> bool:
        return bool(self._cells)

    def cell(self, cell: CellType) -> ObjectRecipe:
        if source := source_of_cell(cell):
            return self.external(source)
        self._cells[id(cell)] = cell
        return Call(CellType, identity=-id(cell))

    def with_cells_filled(self, recipe: ObjectRecipe) -> ObjectRecipe:
        stores: list[ObjectRecipe] = []
        while len(stores) < len(self._cells):
            cell = [*self._cells.values()][len(stores)]
            held = self.pack(read_field(cell, "cell_contents"), True)
            stores.append(_tuple([self.cell(cell), held]))
        return Call(_fill_cells, (recipe, *stores)) if stores else recipe


def source_of_cell(cell: CellType | None) -> Source | None:
    """Where the real cell is, if this one stands for an external one."""
    externals = current().state(ExternalState).cells
    return next((each.source.owner for each in externals if each.box.cell is cell), None)


def _make_function(
    code: Any, scope: Any, cells: Any, defaults: Any, keywords: Any, attributes: Any
) -> FunctionType:
    function = FunctionType(code, scope, None, defaults, cells or None)
    function.__kwdefaults__ = dict(keywords) or None
    vars(function).update(attributes)
    return function


def _fill_cells(result: object, *stores: tuple[CellType, object]) -> object:
    for cell, value in stores:
        if value is not UNBOUND:
            cell.cell_contents = value
    return result


def _tuple(parts: Sequence[ObjectRecipe]) -> ObjectRecipe:
    return Call(make_tuple, tuple(parts)) if parts else Literal(())


def capture(
    into: StateReconstructor,
    activations: Sequence[Activation],
    phase: Phase,
    assigned: Mapping[str, object] | None = None,
    value: object = None,
) -> ObjectRecipe:
    """The recipe for an `Exited` at the innermost statement, which has `assigned` these names."""
    *callers, innermost = activations
    frames = [_frame_state(into, each, Phase.IN_CALL, {}, None) for each in callers]
    frames.append(_frame_state(into, innermost, phase, assigned or {}, value))
    root, region = activations[0].statements[0], breaks().policy.region
    is_inside = len(activations[0].statements) > 1 and root.statement.is_for
    count = root.begun if is_inside else root.count.get() if root.count else 0
    iterations = into.pack(count if region and region.is_loop else 0)
    return into.with_cells_filled(Call(Exited, (_tuple(frames), iterations)))


def _frame_state(
    into: StateReconstructor,
    activation: Activation,
    phase: Phase,
    assigned: Mapping[str, object],
    value: object,
) -> ObjectRecipe:
    *around, progress = activation.statements
    statement, first = progress.statement, activation.frames[0]
    region = breaks().policy.region if first is current().frames.stack[0] else None
    live = statement.live_after if phase is Phase.AFTER else statement.live_before
    names = (live & region.writes if region else live) - statement.form.cells
    variables = pack_variables(
        into, statement, names, activation.variables() | dict(assigned), phase
    )
    loops = [each for each in around if each.statement.is_for]
    if region and region.is_loop and loops and loops[0].statement is region.statements[0]:
        del loops[0]  # Python has this one's operands, and is told the count.
    cursors = [(each.begun, *map(each.operands.get, range(len(each.operands)))) for each in loops]
    is_calling = progress.call and phase in (Phase.IN_CALL, Phase.WITH_VALUE)
    number = progress.call[0] if progress.call and is_calling else 0
    waiting = [progress.operands[k] for k in (statement.calls[number] if is_calling else ())]
    waiting += [value] * (phase is Phase.WITH_VALUE)
    pairs = itertools.pairwise(activation.statements)
    caught = {a.statement: b.handled[0] for a, b in pairs if len(b.handled) > len(a.handled)}
    scope = first.running.f_globals
    assert isinstance(scope, RecordedGlobals)
    cells = {} if region else first.cells  # The Python tier has those of a region.
    point = ResumePoint(
        statement,
        phase,
        number,
        scope.real,
        tuple(variables),
        tuple(cells),
        tuple(each.statement for each in loops),
        tuple(caught),
    )
    parts = (
        [*variables.values()],
        [*map(into.cell, cells.values())],
        [*map(into.pack, cursors)],
        [*map(into.pack, caught.values())],
        [*map(into.pack, waiting)],
    )
    return Call(FrameState, (Literal(point), *map(_tuple, parts)))


def pack_variables(
    into: Reconstructor, at: Statement, names: frozenset[str], values: dict[str, Any], phase: Phase
) -> dict[str, ObjectRecipe]:
    """The variable for the result is handed over only on the paths that have returned."""
    form = at.form
    packed = {
        name: into.pack(values.get(name, UNBOUND), True) for name in sorted(names - {form.result})
    }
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
