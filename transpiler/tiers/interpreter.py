"""The Python tier: it steps through a function's normal form, and offers each region to a compiler.

CPython runs each simple statement, as a fragment. A statement or a function in which nothing gains
from being compiled is run whole by CPython from then on, at the speed of the plain function.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator, Sequence
from functools import partial
from types import CodeType
from typing import Any, cast

from tostatic.program.quick_tuple import NamedTuple
from ..calltime.markers import UNBOUND
from ..calltime.trust import PACKAGE
from ..frame_state import Exited, FrameState, InGenerator, Phase
from ..rewrite import fragments
from ..rewrite.normal_form import Statement
from .costs import Account
from .cursors import Cursor
from .frames import Frame, frame_from
from .sites import Site, Sites

_FIRST_HANDLER = 3  # Among the blocks of a `try`.


class Resume(NamedTuple):
    """A point to go on from. `finish()` runs the rest of the expression, or gives a loop's item."""

    path: Sequence[Statement]
    phase: Phase
    finish: Callable[[], Any] | None = None

    def is_at(self, statement: Statement) -> bool:
        return self.path[-1] is statement


def _throw(held: list[BaseException]) -> None:
    """The error is taken out, as it would form a cycle with the frames in its traceback."""
    raise held.pop()


def _at_line_of(loop: Statement, function: Callable[..., Any], *args: object) -> Any:
    """A call for a loop's header, whose errors have that line in their traceback."""
    try:
        return function(*args)
    except Exception as error:
        loop.location.throw(error)


def _clear_our_frames(error: BaseException) -> None:
    """A traceback keeps the variables of the frames that it has left, such as a loop's iterator."""
    link = error.__traceback__
    while link := link and link.tb_next:
        frame = link.tb_frame
        if frame.f_globals.get("__name__", PACKAGE).partition(".")[0] == PACKAGE:
            with contextlib.suppress(RuntimeError):  # An error may be raised again from inside one.
                frame.clear()


class Interpreter:
    """Its methods return None; or, when a generator yields, the point at which it is to go on."""

    def __init__(self, sites: Sites) -> None:
        self.sites, self.meter = sites, sites.meter

    def finish(self, states: Sequence[FrameState]) -> Any:
        """Run the function whose state is the first to its end, and give its result."""
        frame = frame_from(states[0], self.sites.hooks)
        self.block(frame, frame.form.body, self._restored(frame, states))
        return frame.result()

    def _restored(self, frame: Frame, states: Sequence[FrameState]) -> Resume:
        state, point = states[0], states[0].point
        statement = point.statement
        finish: Callable[[], Any] | None = None
        frame.assign(point.variables, state.variables)
        frame.errors.update(zip(point.handling, state.errors))
        for loop, (begun, *operands) in zip(point.loops, state.loops):
            frame.cursors[loop] = Cursor(loop, [*map(self._real, operands)], begun)
        if point.phase is Phase.PULLING:
            finish = frame.cursors[statement].pull
        if point.phase in (Phase.IN_CALL, Phase.WITH_VALUE):
            finish = partial(self.finish, states[1:]) if states[1:] else lambda: state.waiting[-1]
        if finish and not statement.is_for:
            numbers = statement.calls[point.call]
            rest = fragments.from_call(statement, point.call, numbers)
            finish = partial(frame.run, rest, finish, dict(zip(numbers, state.waiting)))
        return Resume(statement.path, point.phase, finish)

    def _real(self, operand: object) -> object:
        if type(operand) is not InGenerator:
            return operand
        frame = frame_from(operand.frames[0], self.sites.hooks)
        frame.yielded.append([None])  # Once it has yielded, closing it runs its `finally` blocks.
        generator = self.generate(frame, Account(), self._restored(frame, operand.frames))
        next(generator)
        return generator

    def generate(
        self, frame: Frame, account: Account, resume: Resume | None = None
    ) -> Generator[Any, None, Any]:
        """A generator that runs the frame. With `resume`, it first yields what the frame has."""
        while resume := resume if frame.yielded else self.advance(frame, account, resume):
            try:
                if type(items := frame.yielded.pop()) is list:  # Its iterator would lack `send`.
                    yield items.pop()
                else:
                    yield from items
            except BaseException as error:  # As from `close`. It is raised again in the frame.
                resume = Resume(resume.path, Phase.IN_CALL, partial(_throw, [error]))
        return frame.result()

    def advance(self, frame: Frame, account: Account, resume: Resume | None) -> Resume | None:
        """Run a function to its end, or to its next `yield`."""
        start = self.meter.reading()
        try:
            return self.block(frame, frame.form.body, resume)
        finally:
            account.add(self.meter, start)

    def _whole(
        self, frame: Frame, statement: Statement, fragment: CodeType, *args: object
    ) -> Resume | None:
        """Give CPython a whole statement. If that yields, its fragment gives a generator."""
        result = self.sites.shared.losses.timed(statement, frame.run, fragment, *args)
        if not statement.yields:
            return None
        frame.yielded.append(result)
        return Resume(statement.path, Phase.AFTER)

    def _after(self, frame: Frame, exited: Exited | None) -> Resume | None:
        return self._restored(frame, exited.frames) if exited else None

    def block(
        self, frame: Frame, block: list[Statement], resume: Resume | None = None
    ) -> Resume | None:
        """Once a region waits to be recorded again, the shorter ones within it are not offered."""
        index, is_waiting = resume.path[block[0].depth].index if resume else 0, False
        while index < len(block):
            statement = block[index]
            site = self.sites[statement]
            if resume is None and not is_waiting:
                resume, is_waiting = self._after(frame, site.offer(frame)), site.is_waiting
                statement = resume.path[statement.depth] if resume else statement
                site = self.sites[statement]
            if pause := self._statement(frame, site, resume):
                return pause
            index, resume = statement.index + 1, None
        return None

    def _statement(self, frame: Frame, site: Site, resume: Resume | None) -> Resume | None:
        statement, meter = site.statement, self.meter
        if resume and resume.is_at(statement):
            if resume.phase is Phase.AFTER:
                return None
            if resume.phase is Phase.YIELDED:  # The code after a `yield` may be its `else` block.
                return self.block(frame, statement.blocks[1])
            resume = resume if resume.finish else None
        if site.account.is_losing and not resume and statement.can_run_whole:
            return self._whole(frame, statement, fragments.plain(statement))
        meter.statements += 1
        if statement.is_loop:
            return self.loop(frame, site, resume)
        start, pause = meter.reading(), None
        if statement.is_if:
            pause = self._if(frame, statement, resume)
        elif resume and resume.finish and resume.is_at(statement):
            resume.finish()
        elif statement.blocks:
            pause = self._guarded(frame, statement, resume)
        else:
            frame.run(fragments.routed(statement))
        if statement not in self.sites.shared.observed:
            self.sites.observe(statement, tuple(map(frame.get, statement.outputs)))
        site.account.add(meter, start)
        return pause

    def _if(self, frame: Frame, statement: Statement, resume: Resume | None) -> Resume | None:
        if resume and not resume.is_at(statement):
            return self.block(frame, resume.path[statement.depth + 1].block, resume)
        value = (
            resume.finish() if resume and resume.finish else frame.run(fragments.test(statement))
        )
        if statement.is_yield:
            frame.yielded.append([value])
            return Resume(statement.path, Phase.YIELDED)
        return self.block(frame, statement.blocks[0 if value else 1])

    def _guarded(self, frame: Frame, statement: Statement, resume: Resume | None) -> Resume | None:
        """A `try`. CPython runs its skeleton, which calls back for each block that it enters."""
        pause = None

        def run(number: int) -> None:
            nonlocal pause, resume
            block = statement.blocks[number]
            if statement in frame.errors:
                raise frame.errors.pop(statement)
            if not pause and (resume is None or resume.path[statement.depth + 1].block is block):
                if number >= _FIRST_HANDLER and not statement.context:
                    self.sites.shared.fallback.before_handler()
                given, resume = resume, None
                pause = self.block(frame, block, given)

        frame.run(fragments.skeleton(statement), run)
        return pause

    def loop(self, frame: Frame, site: Site, resume: Resume | None) -> Resume | None:
        """It goes on from the frame's cursor, if there is one."""
        statement, pause = site.statement, cast(Resume | None, None)
        if statement.is_for and not resume and statement not in frame.cursors:
            operands = frame.run(fragments.operands(statement))
            frame.cursors[statement] = _at_line_of(statement, Cursor, statement, operands)
            del operands
        try:
            pause = self._iterate(frame, site, frame.cursors.get(statement), resume)
        except BaseException as error:
            _clear_our_frames(error)
            raise
        finally:
            # Python drops the iterator at this moment, which may close it.
            if (not pause or pause.is_at(statement)) and statement in frame.cursors:
                cursor = frame.cursors.pop(statement)
                if not pause:  # Otherwise a generator has the rest of the loop, and has not begun.
                    cursor.release()
        return pause

    def _iterate(
        self, frame: Frame, site: Site, cursor: Cursor | None, resume: Resume | None
    ) -> Resume | None:
        statement, meter = site.statement, self.meter
        while True:
            start = meter.reading()
            resume = resume or self._after(frame, site.offer_loop(frame, cursor))
            if resume is None or resume.is_at(statement):
                if resume and resume.phase is Phase.AFTER:
                    return None
                if not self._begin_iteration(frame, statement, cursor, resume):
                    return None
                resume = None
            if pause := self.block(frame, statement.blocks[0], resume):
                return pause
            if statement.has_stop and frame.run(fragments.stop(statement)):
                return None
            resume = None
            if site.account.add(meter, start) and statement.can_run_whole:
                site.note_loss()
                return self._whole(frame, statement, fragments.rest_of_loop(statement), cursor)

    def _begin_iteration(
        self, frame: Frame, loop: Statement, cursor: Cursor | None, resume: Resume | None
    ) -> bool:
        self.meter.statements += 1
        finish = resume and resume.finish
        if cursor is None:
            return bool(finish() if finish else frame.run(fragments.test(loop)))
        item = finish() if finish else _at_line_of(loop, cursor.pull)
        if item is UNBOUND:
            return False
        self.sites.observe(loop, item)
        cursor.begun += 1
        frame.run(fragments.take(loop), item)
        return True
