"""Finds one loop's stop flags: external variables by which a thread or a signal handler ends it.

A backward slice from the loop's exit tests shows which numbers decide them. Those are *watched*,
which is to say read again in each iteration. One that cannot be watched is *frozen*: the call
raises if it changes. Where the recorder has folded a test away, a trial recording brings it back.
Trials are costly. So none is made twice, nor for a variable that only inner loops read, if their
own trials have shown that a change of it leaves no trace.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cache, partial
from numbers import Integral
from typing import Final

from tostatic.program import exits, undo
from tostatic.program.builder import Scope
from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.ir import Region, Value, values_in
from tostatic.program.ops import GetElement, VolatileElement
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import BOOL
from tostatic.program.values import FALSE, TRUE, dtype_of
from tostatic.program.views import base_of
from tostatic.transpiler.calltime.numbers import kind_of
from tostatic.transpiler.calltime.options import Lesson
from ..core.errors import Unsupported
from ..core.journal import Box, now
from ..core.recorder import current
from ..values.numbers import is_number
from ..values.scalars import SymScalar
from .exits import is_in_way_out
from .variables import Variable, variables_read
from .watcher import Watcher, is_in_range

_HINT = "use a bool flag, and act on it outside the function"
_MAY_BREAK: Final = "may break"  # In the memo of the scope of such a loop.


class Outcome(NamedTuple):
    body: Region
    spreads: bool  # The change has left a trace in other variables.


Change = Callable[[], Sequence[Value]]  # Of a variable. It gives the values that stand for it.
Trial = Callable[[Change], Outcome]
"""Records iterations that begin with the change, only to look at them."""


class Trials(dict[Hashable, bool]):
    """For all attempts: whether a change spreads, by the variable and a loop it does not end."""

    def __init__(self) -> None:
        self.flags: set[Hashable] = set()  # Those that do end it.
        self.ways_out: set[Hashable] = set()  # Those that would end it by code that needs Python.


class FlagSearch:
    """With `may_break` the source has a way out of the loop, though the recording may have none."""

    def __init__(self, may_break: bool, is_endless: bool) -> None:
        self.rec = current()
        self.watcher = self.rec.state(Watcher)
        self.may_break, self.is_endless = may_break or is_endless, is_endless
        self.boxes: set[Box] = set()  # Those that each iteration begins by reading again.
        self.watcher.synchronize()
        self._since, self._known = now(), len(self.watcher.watched)
        self._began = self._ended = self._since  # Of the round that is being searched.

    def enter(self, scope: Scope) -> None:
        if self.may_break:
            scope.memo[_MAY_BREAK] = True

    def read(self) -> None:
        self.watcher.synchronize(self.boxes)

    def has_new_variable(self) -> bool:
        """Whether this loop, or an inner one, has begun to watch a variable."""
        return len(self.watcher.watched) > self._known

    def leave(self) -> None:
        self.read()
        if self.boxes and not self.watcher.first_exit:
            undo.assign(self.watcher, first_exit=(now(), self.rec.location()))

    def note_used(self) -> None:
        """After a round: later ones begin by reading the watched variables that it has used."""
        if self.may_break and not self.rec.recall(DIFFERENTIATING):
            self.boxes |= {p.box for p in self.watcher.watched if p.box.read_at > self._since}

    def search(self, body: Region, carried: Collection[Box], began: int, trial: Trial) -> None:
        """Watch the numbers that decide whether this finished body is the last iteration."""
        rec, watcher, self._began, self._ended = self.rec, self.watcher, began, now()
        if rec.options.final or not (self.may_break or watcher.last_raise > self._since):
            return
        deciding, frozen = exits.deciding(body), list[Variable]()
        used = cache(partial(exits.used, body))
        is_stuck = self.is_endless and body.results[0] == TRUE and not exits.raising_tests(body)
        for variable in (variables := list(variables_read(self._since))):
            value, is_carried = variable.value(), variable.box in carried
            if variable in watcher.watched and variable.box in self.boxes:
                continue
            if not is_number(value):
                may_break = self.may_break or rec.recall(_MAY_BREAK)
                if may_break and variable.is_plain() and not is_carried:
                    self._refuse_if_it_ends_loop(variable, trial)
                    frozen += [variable] * self.may_break
                continue
            parts = [*values_in(value.operand)] if isinstance(value, SymScalar) else []
            if parts and not is_carried and not used().isdisjoint(parts):
                decides = not deciding.isdisjoint(parts)
            else:  # A number that the loop changes is its own variable, unless it is a bool.
                suspect = _is_bool(value) or (not is_carried and (is_stuck or _is_flag(value)))
                decides = suspect and self._decides_if_unknown(variable, trial)
            if decides and self._may_watch(variable):
                self.boxes.add(variable.box)
                watcher.add(variable)
            elif decides:
                if type(value) is bool and not is_carried:
                    self._refuse_if_it_ends_loop(variable, trial)
                frozen.append(variable)
        frozen = [variable for variable in frozen if variable.box not in carried]
        ways_out = frozen + [
            variable for variable in variables if variable.is_item and variable.box not in carried
        ]
        if ways_out and is_stuck and not self.has_new_variable() and not self.boxes:
            raise Unsupported(f"only a change of `{ways_out[0].source}` could end this loop", _HINT)
        for variable in frozen:
            undo.put(watcher.frozen, variable, rec.location())
        if rec.recall(DIFFERENTIATING):
            for value in filter(_is_flag_in_array, deciding):
                assert value.node
                value.node.op = VolatileElement()  # So the backward pass will not load it again.

    def _may_watch(self, variable: Variable) -> bool:
        """A loop that reads a number again can have no checkpoints, and cannot run on a device."""
        rec = self.rec
        is_costly = rec.recall(DIFFERENTIATING) or rec.inputs.on_device
        is_wanted = not is_costly or _is_flag(variable.value())
        return (
            is_wanted
            and is_in_range(variable.value())
            and not rec.profile.knows(Lesson.UNWATCHED, variable.source)
        )

    def _decides_if_unknown(self, variable: Variable, trial: Trial) -> bool:
        """The recorder drops a test whose outcome it knows, as for every external bool.

        A trial with an unknown value in the variable shows whether the test was there.
        """
        kind, unknown = kind_of(variable.value()), list[Value]()
        if self._key(variable) in (trials := self.rec.state(Trials)).flags:
            return True
        if kind is None or self._was_tried(variable):
            return False

        def forget_value() -> list[Value]:
            latest = self.watcher.assign_latest(variable, -1, kind)
            unknown.extend(values_in(latest.operand))
            return unknown

        found = self._try(variable, trial, forget_value)
        if found and not exits.deciding(found.body).isdisjoint(unknown):
            trials.flags.add(self._key(variable))
            return True
        self._note_tried(variable, bool(found and found.spreads))
        return False

    def _refuse_if_it_ends_loop(self, variable: Variable, trial: Trial) -> None:
        """What cannot be watched is a flag if, with another value, the loop would surely end."""
        if not self._may_fall_back() or self._was_tried(variable):
            return

        def assign(value: object) -> list[Value]:
            self.rec.journal.set(variable.box, variable.with_value(value))
            return []

        spreads = False
        for value in variable.other_values():
            if not (found := self._try(variable, trial, partial(assign, value))):
                continue
            spreads |= found.spreads
            if found.body.results[0] == FALSE and not exits.raises_if_entered(found.body):
                raise Unsupported(f"a change of `{variable.source}` could end this loop", _HINT)
        self._note_tried(variable, spreads)

    def _key(self, variable: Variable) -> Hashable:
        return variable.source, self.rec.frames.site(), frozenset(self.rec.decisions.taken)

    def _note_tried(self, variable: Variable, spreads: bool) -> None:
        self.rec.state(Trials)[self._key(variable)] = spreads
        if not spreads:
            self.watcher.contained[variable].append(range(self._since, now()))

    def _was_tried(self, variable: Variable) -> bool:
        spreads = self.rec.state(Trials).get(self._key(variable))
        if spreads is not None:
            if self._key(variable) in self.rec.state(Trials).ways_out:
                undo.put(self.watcher.frozen, variable, self.rec.location())
            self._note_tried(variable, spreads)
            return True
        inner = [each for each in self.watcher.contained[variable] if each.start > self._began]
        reads = (moment for moment in variable.reads if self._began < moment < self._ended)
        return bool(inner) and all(any(moment in each for each in inner) for moment in reads)

    def _try(self, variable: Variable, trial: Trial, change: Change) -> Outcome | None:
        """The code for another value need not be recordable.

        But if that code leaves the loop, the variable is a flag that no program can obey.
        """
        rec, watcher = self.rec, self.watcher
        steps, entered, offers = rec.steps, watcher.entered, len(rec.decisions.offered)
        watcher.entered = dict(entered)
        try:
            return trial(change)
        except (Unsupported, Exception) as failure:
            is_flag = is_in_way_out(failure, known=entered)
        finally:
            rec.steps, watcher.entered = steps, entered
            del rec.decisions.offered[offers:]
        if is_flag and self._may_fall_back():
            problem = (
                f"a change of `{variable.source}` could end this loop, by code that needs Python"
            )
            raise Unsupported(problem, "move that code out of the function")
        if is_flag:
            undo.put(watcher.frozen, variable, rec.location())
            self.rec.state(Trials).ways_out.add(self._key(variable))
        return None

    def _may_fall_back(self) -> bool:
        return not (self.rec.options.must_compile or self.rec.recall(DIFFERENTIATING))


def _is_bool(value: object) -> bool:
    kind = kind_of(value)
    return kind is not None and kind[0] == BOOL.dtype


def _is_flag(value: object) -> bool:
    """Whether it is a bool, or an integer that is 0 or 1 in this call."""
    example = current().example(value.operand) if isinstance(value, SymScalar) else value
    return _is_bool(value) or (isinstance(example, Integral) and example in (0, 1))


def _is_flag_in_array(value: Value) -> bool:
    """Whether it is a fixed element of an external array, and no coefficient among many floats."""
    rec, node = current(), value.node
    if node is None or type(node.op) is not GetElement:
        return False
    array, *index = node.operands
    given = (
        rec.inputs.arrays.get(base_of(array, possible=True)) if isinstance(array, Value) else None
    )
    if given is None or not rec.sees(*index):
        return False
    return dtype_of(value).kind in "biu" or given[1].size == 1
