"""Finds, in the stack of recorded code, the activations of functions that Python could rebuild."""

from __future__ import annotations

from dataclasses import field
from typing import Any

from tostatic.program.quick_dataclass import dataclass
from tostatic.transpiler.rewrite.reserved import PREFIX
from ..core.frames import Frame, Progress
from ..core.recorder import current
from .policy import breaks


@dataclass
class Activation:
    """One call of a function: its frame, and those of the bodies in it that are running."""

    frames: list[Frame]
    statements: list[Progress]  # From the outermost.
    # For each of those that loops over a generator, and is in its body: the generator.
    suspended: dict[Progress, Activation] = field(default_factory=dict)

    @property
    def is_generator(self) -> bool:
        return self.statements[0].statement.form.is_generator

    def variables(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for frame in self.frames:
            found.update(frame.running.f_locals)
        return found


def resumable() -> list[Activation]:
    """Each has called the next, or is pulling an item from it; as far as Python could go on.

    That ends at a statement that is inside library code, a comprehension or a recursion.
    """
    stack, found = current().frames, list[Activation]()
    for depth, frame in enumerate([] if stack.opaque_depth else stack.stack):
        if not (progress := frame.progress):
            continue
        if not _is_body(frame):
            if not (
                _is_entered_from(found[-1], depth) if found else breaks().is_rooted and not depth
            ):
                break
            found.append(Activation([frame], [progress]))
            continue
        has_yielded = len(found) > 1 and found[-1].statements[-1].statement.is_yield
        is_consumer = (
            has_yielded and progress.statement.parent is not found[-1].statements[-1].statement
        )
        owner = found[-1 - is_consumer] if found else None
        if not (owner and _can_resume_within(owner.statements[-1], progress)):
            break
        if is_consumer:
            owner.suspended[owner.statements[-1]] = found.pop()
        elif owner.statements[-1].generator is not None:
            break  # The generator has no frame that Python could rebuild.
        owner.frames.append(frame)
        owner.statements.append(progress)
    return found


def _is_entered_from(caller: Activation, depth: int) -> bool:
    stack, outer = current().frames.stack, caller.statements[-1]
    if outer.call:
        return outer.call[1] == depth
    progress = stack[depth].progress
    is_generator = progress is not None and progress.statement.form.is_generator
    return is_generator and outer.generator is not None and stack[depth - 1] is caller.frames[-1]


def _can_resume_within(outer: Progress, inner: Progress) -> bool:
    statement = outer.statement
    if inner.statement.parent is not statement:
        return False
    if statement.is_try and len(inner.handled) > len(outer.handled):
        # Python enters the block by raising the error again, which no other handler may take.
        return inner.statement.block is not statement.blocks[2] or not statement.blocks[3:]
    is_as_copied = all(each.changed_at < outer.checkpoints[0].time for each in outer.copied)
    return (outer.begun is not None and is_as_copied) or not statement.is_for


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
