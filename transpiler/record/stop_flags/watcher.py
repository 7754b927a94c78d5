"""Lets a loop see a stop flag that a signal handler or another thread sets while it runs.

External state is read once, on entry. But a number that decides whether a loop goes on is
*watched*, much like a volatile variable of C: it is read again, by a `Latest` op, in each iteration
and after the loop, and the program's own stores to it are made at once. `search.py` finds these
numbers.

A flag that cannot be read again, such as a string, sends the function to Python. Whatever else of
that kind the loop relies on is *frozen*: if it changes while the program runs, the call raises.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial
from numbers import Integral
from types import CodeType, FunctionType
from typing import Any, NoReturn

from tostatic.program import bounds, exits, undo
from tostatic.program.host_ops import PythonCall
from tostatic.program.ir import Affine, Node, Value, values_in
from tostatic.program.location import Location
from tostatic.program.ops import Latest, StoreExternal
from tostatic.program.program import Program, Watch
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.recipes import Call, Literal, make_tuple
from tostatic.program.types import BOOL, INT, Scalar
from tostatic.transpiler.calltime.guards.sources import Derived, Known, Source
from tostatic.transpiler.calltime.numbers import MODERATE, ScalarKind, kind_of
from tostatic.transpiler.calltime.options import Lesson
from tostatic.transpiler.calltime.stop_flags import Watched, read_again
from ..core.facts import Fact
from ..core.journal import Box, CellBox, now
from ..core.recorder import current
from ..inputs.external_state import note_stored
from ..values.scalars import SymScalar
from .exits import may_raise
from .variables import CellUses, Variable, variables_read

_LAST_READ = Fact[tuple[object]]()  # By a box: what it held when it was last read again.


class _Input(NamedTuple):
    """The input that the executor updates for a watched variable."""

    position: int
    kind: ScalarKind
    is_read_on_entry: bool  # If not, it is valid only after the first host call.
    at: Location


def is_in_range(value: object) -> bool:
    """Whether a number is one that a watched variable may have."""
    if isinstance(value, SymScalar) and isinstance(value.operand, Affine):
        return max(map(abs, bounds.limits(value.operand))) <= MODERATE
    return not isinstance(value, Integral) or abs(int(value)) <= MODERATE


def _stores_variable(node: Node) -> bool:
    """The slots below zero are for the heap, and for a frame of the Python tier."""
    return isinstance(node.op, StoreExternal) and node.op.slot >= 0


class Watcher:
    """The watched and the frozen variables of one recording."""

    def __init__(self) -> None:
        self.rec = current()
        self.watched: dict[Variable, _Input] = {}
        self.frozen: dict[Variable, Location] = {}
        # By variable: from when to when loops were recorded that it neither ends nor outlasts.
        self.contained: dict[Variable, list[range]] = defaultdict(list)
        self.first_exit: tuple[int, Location] | None = None  # When a loop with flags first ended.
        self.last_raise = 0  # When user's code that may raise or exit was last entered.
        self.entered: dict[
            CodeType, None
        ] = {}  # The user's functions and bodies, as recorded so far.
        self._stored_in_loops: dict[Variable, set[Any]] = defaultdict(set)
        self._values_read: dict[int, SymScalar] = {}  # By identity.
        self._read_after_call: dict[Node, set[Variable]] = {}

    @property
    def is_in_use(self) -> bool:
        return bool(self.watched or self.frozen)

    def note_entered(self, function: FunctionType) -> None:
        """A function of the user's, or a body in one, is about to be recorded."""
        for cell in function.__closure__ or ():
            self.rec.state(CellUses).setdefault(id(cell), []).append(now())
        undo.put(self.entered, function.__code__, None)
        if may_raise(function.__code__):
            self.last_raise = now()

    def add(self, variable: Variable) -> None:
        """Watch a variable that has a number."""
        kind = kind_of(variable.value())
        if kind is None or variable in self.watched:
            return
        is_read = kind_of(variable.within(variable.initial)) == kind
        first = self._on_entry(variable) if is_read else Known(kind.dtype.type(0).item())
        self.rec.inputs.add(first, Scalar(kind.dtype))
        position = len(self.rec.entry.params) - 1
        undo.put(self.watched, variable, _Input(position, kind, is_read, self.rec.location()))

    def _on_entry(self, variable: Variable) -> Source:
        """The source of what the variable has when the call begins."""
        value = variable.within(variable.initial)
        is_input = isinstance(value, SymScalar)
        return self.rec.inputs.source_of(*values_in(value.operand)) if is_input else Known(value)

    def readable(self) -> list[Variable]:
        """The watched variables that have, at this point, a number of their input's type."""
        return [
            variable
            for variable, found in self.watched.items()
            if kind_of(value := variable.value()) == found.kind
            and not (isinstance(value, SymScalar) and value.other_kinds)
        ]

    def synchronize(self, boxes: Collection[Box] = ()) -> None:
        """Make the pending stores to watched variables; then read those and `boxes` again."""
        readable = self.readable()
        pending = [variable for variable in readable if self._is_pending(variable)]
        for variable in pending:
            self._check_store(variable)
        if pending:  # Stores are made before any host call with side effects.
            self.rec.emit(PythonCall(Call(make_tuple)))
        self._read(
            variable for variable in readable if variable in pending or variable.box in boxes
        )

    def _is_pending(self, variable: Variable) -> bool:
        valid = variable.initial if self.watched[variable].is_read_on_entry else None
        (last_read,) = _LAST_READ.recall(variable.box) or (valid,)
        return variable.box.held is not last_read

    def _check_store(self, variable: Variable) -> None:
        """A loop may raise a flag. What it stores in other ways is a variable of its own."""
        held, value, stored = variable.box.held, variable.value(), self._stored_in_loops[variable]
        if (
            held is not variable.initial
            and self.rec.in_loop()
            and id(value) not in self._values_read
        ):
            stored.add(None if isinstance(value, SymScalar) else value)
        is_variable = None in stored or len(stored) > 1
        if is_variable or not is_in_range(value) or (variable.is_item and len(held) > 1):
            self._start_again_without([variable])

    def _start_again_without(self, variables: Iterable[Variable]) -> NoReturn:
        self.rec.profile.learn_and_restart(
            Lesson.UNWATCHED, *(variable.source for variable in variables)
        )

    def _read(self, variables: Iterable[Variable]) -> None:
        for variable in variables:
            self.assign_latest(
                variable, self.watched[variable].position, self.watched[variable].kind
            )

    def assign_latest(self, variable: Variable, position: int, kind: ScalarKind) -> SymScalar:
        """Give a variable the latest value of an input, which needs no storing."""
        rec = self.rec
        latest = SymScalar(rec.one(Latest(position, Scalar(kind.dtype))), kind.weak)
        if kind.dtype == INT.dtype:
            (number,) = values_in(latest.operand)
            number.limits = (-MODERATE, MODERATE)
        self._values_read[id(latest)] = latest
        rec.journal.set(variable.box, variable.with_value(latest))
        _LAST_READ.note(variable.box, (variable.box.held,))
        if isinstance(variable.box, CellBox):
            note_stored(variable.source, variable.box.held)
        return latest

    def after_python(self, call: Node) -> None:
        """A `not_to_static` function may set a flag too."""
        self._read(readable := self.readable())
        self._read_after_call[call] = set(readable)

    def gives_way(self) -> bool:
        """After a failed recording, stop watching numbers, or at last bools. Was there any?"""
        numbers = [
            variable for variable, found in self.watched.items() if found.kind.dtype != BOOL.dtype
        ]
        variables = numbers or list(self.watched)
        self.rec.profile.lessons.update(
            (Lesson.UNWATCHED, variable.source) for variable in variables
        )
        return bool(variables)

    def complete(self, program: Program) -> None:
        """Give the program its reader, once the whole function has been recorded."""
        if not self.is_in_use:
            return
        nodes = list(program.body.walk())
        stores = {self._target(node) for node in nodes if _stores_variable(node)}
        needed = set(exits.needed_on_entry(program))
        if unfit := [
            variable for variable in self.watched if self._is_unfit(variable, needed, stores)
        ]:
            self._start_again_without(unfit)
        calls = [self._read_after_call[node] for node in nodes if node in self._read_after_call]
        volatile = (p.source for p in self.watched if all(p in read for read in calls))
        undo.assign(self.rec.guards, volatile=frozenset(volatile))
        rows = self._rows(stores)
        owners = Derived(make_tuple, tuple(variable.source.owner for variable in rows))
        firsts = Derived(make_tuple, tuple(map(self._on_entry, rows)))
        given = Known(read_again), Known(list(rows.values())), owners, firsts
        self.rec.inputs.object_at(Derived(partial, given))
        numbers = tuple(found.position for found in self.watched.values())
        program.watch = Watch(len(self.rec.entry.params) - 1, numbers)

    def _target(self, node: Node) -> tuple[Source, Any]:
        """The owner and the key of a `StoreExternal`. The key of a whole list is None."""
        assert isinstance(node.op, StoreExternal) and isinstance(node.op.store, Call)
        owner, key = node.operands[0], node.op.store.args[1]
        assert isinstance(owner, Value)
        source = self.rec.inputs.source_of(owner)
        is_constant = isinstance(key, Literal) and isinstance(key.value, str | int)
        return source, key.value if isinstance(key, Literal) and is_constant else None

    def _is_unfit(
        self, variable: Variable, needed: set[int], stores: set[tuple[Source, Any]]
    ) -> bool:
        found = self.watched[variable]
        if variable.is_inherited():
            # It now looks like the object's own. That shows if the object is copied, or if the
            # program changes the default.
            is_copied = variable.holder.external.keys.is_loaded
            if is_copied or any(
                key == variable.key and at != variable.source.owner for at, key in stores
            ):
                return True
        return found.position in needed and found.kind.dtype != BOOL.dtype

    def _rows(self, stores: set[tuple[Source, Any]]) -> dict[Variable, Watched]:
        def is_stored(variable: Variable) -> bool:
            return not stores.isdisjoint(
                [(variable.source.owner, variable.key), (variable.source.owner, None)]
            )

        rows = {
            variable: Watched(
                variable.key, str(variable.source), found.at, found.kind.dtype, is_stored(variable)
            )
            for variable, found in self.watched.items()
        }
        fixed = {
            variable: Watched(variable.key, str(variable.source), at)
            for variable, at in self.frozen.items()
        }
        if self.first_exit:  # Whoever sets a flag may have left a message beside it.
            moment, at = self.first_exit
            for variable in filter(Variable.is_plain, variables_read(moment)):
                fixed.setdefault(
                    variable, Watched(variable.key, str(variable.source), at, is_message=True)
                )
        return rows | {p: row for p, row in fixed.items() if p not in rows and not is_stored(p)}
