"""Inlining: a function that is written in Python is rewritten, and run on symbolic values."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from types import CodeType, FunctionType
from typing import Any

from tostatic.transpiler.rewrite import NoSource, is_rewritten, rewrite_code, rewrite_own
from ..control.arms import run_code
from ..core.decisions import Lesson
from ..core.errors import Hopeless, Unsupported
from ..core.frames import RecordedGlobals
from ..core.recorder import Body, Stop, current
from ..markers import UNSET
from ..values.iterator import Generator
from .summaries import call_or_reuse

_DEEPEST_RECURSION = 24


def inline_function(function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    rec, scope, original = current(), function.__globals__, function.__code__
    assert isinstance(scope, RecordedGlobals)
    if scope.is_users and original in rec.frames.inlined:
        _note_recursion(original)
    rewritten = _rewritten(function, scope)

    def run(*args: object, **kwargs: object) -> Any:
        rec.journal.note_cells(rewritten, own=False)
        rec.frames.inlined.append(original)
        try:
            result = run_code(rewritten, *args, **kwargs)
        finally:
            rec.frames.inlined.pop()
        return None if result is UNSET else result

    if original.co_flags & inspect.CO_GENERATOR:
        return Generator(partial(_run_generator, partial(run, *args, **kwargs)))
    return call_or_reuse(function, run, args, kwargs) if scope.is_users else run(*args, **kwargs)


def _rewritten(function: FunctionType, scope: RecordedGlobals) -> FunctionType:
    original, rewrite = function.__code__, rewrite_code if scope.is_users else rewrite_own
    try:
        code = original if is_rewritten(original) else rewrite(original, scope.real)
    except NoSource as error:
        hint = "define it in a file or a notebook cell"
        raise Unsupported(f"`{original.co_name}` cannot be read: {error}", hint) from None
    cells = dict(zip(original.co_freevars, function.__closure__ or ()))
    closure = tuple(cells[name] for name in code.co_freevars)
    made = FunctionType(code, scope, None, function.__defaults__, closure)
    made.__kwdefaults__ = function.__kwdefaults__
    return made


def _note_recursion(code: CodeType) -> None:
    """Recursion is unrolled, so it has to end by tests that guards can decide."""
    rec = current()
    if not rec.profile.knows(Lesson.RECURSIVE, code):
        rec.profile.learn_and_restart(Lesson.RECURSIVE, code)
    if rec.frames.inlined.count(code) > _DEEPEST_RECURSION:
        hint = "make it a loop, or let sizes or integer arguments end it"
        raise Hopeless(f"the recursion of `{code.co_name}` does not end while recording", hint)


def _run_generator(run: Callable[[], Any], body: Body, stop: Stop) -> None:
    def consume(item: object) -> Any:
        body(item)
        return stop() if stop else False

    consumers = current().frames.consumers
    consumers.append(consume)
    try:
        run()
    finally:
        consumers.pop()
