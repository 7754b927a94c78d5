"""Lets a loop see a stop flag that a signal handler or another thread sets while it runs.

Outside state is read once, on entry. But a number that decides whether a loop goes on is *watched*,
much like a volatile variable of C: it is read again, by a `Latest` op, in each iteration and after
the loop, and the program's own stores to it are made at once. `flags.py` finds these numbers.

A flag that cannot be read again, such as a string, sends the function to Python. Whatever else of
that kind the loop relies on is *frozen*: if it changes while the program runs, the call raises.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from numbers import Integral
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from tostatic.program import bounds, exits
from tostatic.program.ir import Affine, Node, Value, values_in
from tostatic.program.location import Location
from tostatic.program.ops import Latest, StoreExternal
from tostatic.program.ops.host import PythonCall
from tostatic.program.program import Program, Watch
from tostatic.program.recipes import Call, Literal, make_tuple
from tostatic.program.types import BOOL, INT, Scalar
from .context import Restart
from .leaving import may_raise
from .state import Box, CellBox, now
from .symbols import ScalarKind, SymScalar, kind_of
from .watched import LARGEST_INT, Place, Row, places_read, read_again

if TYPE_CHECKING:
    from .recorder import Recorder


class _Input(NamedTuple):
    """The input that the executor updates for a watched place."""

    position: int
    kind: ScalarKind
    is_read_on_entry: bool  # If not, it is valid only after the first host call.
    at: Location


def is_in_range(value: Any) -> bool:
    """Whether a number is one that a watched place may have."""
    if isinstance(value, SymScalar) and isinstance(value.operand, Affine):
        return max(map(abs, bounds.limits(value.operand))) <= LARGEST_INT
    return not isinstance(value, Integral) or abs(int(value)) <= LARGEST_INT


class Watcher:
    """The watched and the frozen places of one recording."""

    def __init__(self, rec: Recorder) -> None:
        self.rec = rec
        self.watched: dict[Place, _Input] = {}
        self.frozen: dict[Place, Location] = {}
        self.tried: set[Hashable] = set()  # Places, with the loops that they do not end.
        self.first_exit: tuple[int, Location] | None = None  # When a loop with flags first ended.
        self.last_raise = 0  # When user's code that may raise or exit was last entered.
        self.entered: set[CodeType] = set()  # The user's functions and bodies, as recorded so far.
        self.cells_used: dict[int, int] = {}  # When the user's code last had each cell, by its id.
        self._stored_in_loops: dict[Place, set[Any]] = defaultdict(set)
        self._values_read: dict[int, SymScalar] = {}  # By identity.
        self._read_after_call: dict[Node, set[Place]] = {}

    def note_entered(self, function: FunctionType) -> None:
        """A function of the user's, or a body in one, is about to be recorded."""
        self.cells_used.update(dict.fromkeys(map(id, function.__closure__ or ()), now()))
        self.entered.add(function.__code__)
        if may_raise(function.__code__):
            self.last_raise = now()

    def add(self, place: Place) -> None:
        """Watch a place that has a number."""
        outside, kind = self.rec.outside, kind_of(place.value())
        if kind is None or place in self.watched:
            return
        is_read = kind_of(place.within(place.initial)) == kind
        first = self._on_entry(place) if is_read else outside.code.constant(kind[0].type(0).item())
        outside.add_input(first, Scalar(kind[0]))
        position = len(self.rec.entry.params) - 1
        self.watched[place] = _Input(position, kind, is_read, self.rec.location())

    def _on_entry(self, place: Place) -> str:
        """The entry code's expression for what the place has when the call begins."""
        value, code = place.within(place.initial), self.rec.outside.code
        if isinstance(value, SymScalar):
            (number,) = values_in(value.operand)
            return code.inputs[self.rec.entry.params.index(number)]
        return code.constant(value)

    def readable(self) -> list[Place]:
        """The watched places that have, at this point, a number of their input's type."""
        return [
            place
            for place, found in self.watched.items()
            if kind_of(value := place.value()) == found.kind
            and not (isinstance(value, SymScalar) and value.other_kinds)
        ]

    def synchronize(self, boxes: Collection[Box] = ()) -> None:
        """Make the pending stores to watched places; then read those and `boxes` again."""
        readable = self.readable()
        pending = [place for place in readable if self._is_pending(place)]
        for place in pending:
            self._check_store(place)
        if pending:  # Stores are made before any host call with outside effects.
            self.rec.emit(PythonCall(Call(make_tuple)))
        self._read(place for place in readable if place in pending or place.box in boxes)

    def _is_pending(self, place: Place) -> bool:
        valid = place.initial if self.watched[place].is_read_on_entry else None
        (last_read,) = self.rec.recall(("watched", place.box)) or (valid,)
        return place.box.held is not last_read

    def _check_store(self, place: Place) -> None:
        """A loop may raise a flag. What it stores in other ways is a variable of its own."""
        held, value, stored = place.box.held, place.value(), self._stored_in_loops[place]
        if held is not place.initial and self.rec.in_loop() and id(value) not in self._values_read:
            stored.add(None if isinstance(value, SymScalar) else value)
        is_variable = None in stored or len(stored) > 1
        if is_variable or not is_in_range(value) or (place.is_item and len(held) > 1):
            self._start_again_without([place])

    def _start_again_without(self, places: Iterable[Place]) -> NoReturn:
        self.rec.hints.unwatched.update(place.name for place in places)
        raise Restart

    def _read(self, places: Iterable[Place]) -> None:
        for place in places:
            self.assign_latest(place, self.watched[place].position, self.watched[place].kind)

    def assign_latest(self, place: Place, position: int, kind: ScalarKind) -> SymScalar:
        """Give a place the latest value of an input, which needs no storing."""
        rec, memo = self.rec, self.rec.scopes[-1].memo
        latest = SymScalar(rec.one(Latest(position, Scalar(kind[0]))), kind[1])
        if kind[0] == INT.dtype:
            (number,) = values_in(latest.operand)
            number.limits = (-LARGEST_INT, LARGEST_INT)
        self._values_read[id(latest)] = latest
        rec.journal.set(place.box, place.with_value(latest))
        memo["watched", place.box] = (place.box.held,)
        if isinstance(place.box, CellBox):
            memo["cell", place.owner] = (place.box.held,)
        return latest

    def after_python(self, call: Node) -> None:
        """A `not_to_static` function may set a flag too."""
        self._read(readable := self.readable())
        self._read_after_call[call] = set(readable)

    def gives_way(self, is_last_resort: bool) -> bool:
        """After a failed recording, stop watching numbers, or at last bools. Was there any?"""
        numbers = [place for place, found in self.watched.items() if found.kind[0] != BOOL.dtype]
        places = numbers or (list(self.watched) if is_last_resort else [])
        self.rec.hints.unwatched.update(place.name for place in places)
        return bool(places)

    def complete(self, program: Program) -> None:
        """Give the program its reader, once the whole function has been recorded."""
        if not (self.watched or self.frozen):
            return
        code, nodes = self.rec.outside.code, list(program.body.walk())
        stores = {self._target(node) for node in nodes if isinstance(node.op, StoreExternal)}
        needed = set(exits.needed_on_entry(program))
        if unfit := [place for place in self.watched if self._is_unfit(place, needed, stores)]:
            self._start_again_without(unfit)
        calls = [self._read_after_call[node] for node in nodes if node in self._read_after_call]
        code.volatile = {p.name for p in self.watched if all(p in read for read in calls)}
        rows = self._rows(stores)
        owners = "".join(f"{place.owner}, " for place in rows)
        firsts = "".join(f"{self._on_entry(place)}, " for place in rows)
        given = f"{code.constant(list(rows.values()))}, ({owners}), ({firsts})"
        self.rec.outside.as_input(f"lambda: {code.constant(read_again)}({given})")
        numbers = tuple(found.position for found in self.watched.values())
        program.watch = Watch(len(self.rec.entry.params) - 1, numbers)

    def _target(self, node: Node) -> tuple[str, Any]:
        """The owner and the key of a `StoreExternal`. The key of a whole list is None."""
        assert isinstance(node.op, StoreExternal) and isinstance(node.op.store, Call)
        owner, key = node.operands[0], node.op.store.args[1]
        assert isinstance(owner, Value)
        source = self.rec.outside.code.inputs[self.rec.entry.params.index(owner)]
        is_constant = isinstance(key, Literal) and isinstance(key.value, str | int)
        return source, key.value if isinstance(key, Literal) and is_constant else None

    def _is_unfit(self, place: Place, needed: set[int], stores: set[tuple[str, Any]]) -> bool:
        found = self.watched[place]
        if place.is_inherited():
            # It now looks like the object's own. That shows if the object is copied, or if the
            # program changes the default.
            is_copied = place.holder.outside_keys.cache_info().currsize > 0
            if is_copied or any(key == place.key and at != place.owner for at, key in stores):
                return True
        return found.position in needed and found.kind[0] != BOOL.dtype

    def _rows(self, stores: set[tuple[str, Any]]) -> dict[Place, Row]:
        def is_stored(place: Place) -> bool:
            return not stores.isdisjoint([(place.owner, place.key), (place.owner, None)])

        rows = {
            place: Row(place.key, place.name, found.at, found.kind[0], is_stored(place))
            for place, found in self.watched.items()
        }
        fixed = {place: Row(place.key, place.name, at) for place, at in self.frozen.items()}
        if self.first_exit:  # Whoever sets a flag may have left a message beside it.
            moment, at = self.first_exit
            for place in filter(Place.is_plain, places_read(self.rec.outside, moment)):
                fixed.setdefault(place, Row(place.key, place.name, at, is_message=True))
        return rows | {p: row for p, row in fixed.items() if p not in rows and not is_stored(p)}
