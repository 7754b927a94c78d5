"""Exceptions and generators. A consumer is inlined at the `yield`, yet is outside the generator.

So while it runs, the generator's handlers are hidden from it. The exception is a generator that
serves as a context manager: an error in the body of the `with` is thrown into it at the `yield`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from tostatic.program.quick_dataclass import dataclass
from ..core.errors import Unsupported
from ..core.recorder import Body, Stop, current
from ..values.iterator import Generator
from .handlers import Attempt, Entry, GeneratorFrame, handlers


@dataclass(frozen=True)
class WithBody:
    """The consumer of a generator that serves as a context manager."""

    run: Body

    def __call__(self, item: object) -> object:
        return self.run(item)


class UsersGenerator(Generator):
    """One that a function of the user's has made. `run(body, stop)` records that function."""

    def __init__(self, run: Callable[[Body, Stop], object]) -> None:
        super().__init__(partial(self._in_frame, run))
        self.has_frame, self._made_at = True, current().location()

    def _in_frame(self, run: Callable[[Body, Stop], object], body: Body, stop: Stop) -> None:
        if not self.has_frame:
            run(body, stop)
            return
        # No variable holds a generator that is used in the line that makes it.
        is_temporary = self._made_at == current().location()
        with handlers().entered(GeneratorFrame(not isinstance(body, WithBody))) as frame:
            run(partial(_consume, frame, body, is_temporary), stop)


class Comprehension(UsersGenerator):
    """It is a generator expression, unless it turns out to be `in_place`."""

    def __init__(self, run: Callable[[Body, Stop], object]) -> None:
        super().__init__(run)
        self.has_frame = not current().frames.in_library


def in_place(items: object) -> object:
    """The items of a list comprehension, or of an inner `for` clause, are no generator."""
    if isinstance(items, Comprehension):
        items.has_frame = False
    return items


def _consume(frame: GeneratorFrame, body: Body, is_temporary: bool, item: object) -> object:
    stack = handlers().stack
    own = stack[stack.index(frame) :]
    if not isinstance(body, WithBody):
        hidden = _passed_by(frame, [entry for entry in own if not entry.is_hidden], is_temporary)
    elif any(isinstance(entry, Attempt) and entry.is_hidden for entry in own):
        raise Unsupported("a context manager yields from a generator that has handlers")
    else:
        hidden = [frame]
    for entry in hidden:
        entry.is_hidden = True
    try:
        return body(item)
    finally:
        for entry in hidden:
            entry.is_hidden = False


def _passed_by(frame: GeneratorFrame, own: Sequence[Entry], is_temporary: bool) -> list[Entry]:
    """The entries of a generator that an error of its consumer does not meet: all but `finally`.

    Those blocks run when Python closes the generator, which for a temporary one is at once.
    """
    attempts = [entry for entry in own if isinstance(entry, Attempt)]
    closing = [each for each in attempts if issubclass(GeneratorExit, each.classes)]
    is_plain = closing == attempts[: len(closing)] and all(each.is_cleanup for each in closing)
    if closing and not (is_plain and is_temporary):
        problem = "a generator yields inside a clean-up, which runs only when Python closes it"
        raise Unsupported(problem, "loop over the call itself, and use only `finally` there")
    frame.converts &= not closing
    return [entry for entry in own if entry not in closing]
