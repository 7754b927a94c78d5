"""Inlining: a function that is written in Python is rewritten, and run on symbolic values."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from types import CodeType, FunctionType
from typing import Any

from tostatic.transpiler.calltime.break_policy import Mode
from tostatic.transpiler.calltime.markers import UNSET
from tostatic.transpiler.calltime.origins import is_generated, is_installed, is_standard
from tostatic.transpiler.calltime.trust import PACKAGE
from tostatic.transpiler.library.python.containers import PolyfillClass
from tostatic.transpiler.rewrite import NoSource, is_rewritten, rewrite_code
from tostatic.transpiler.rewrite.errors import TooLong
from tostatic.transpiler.rewrite.normal_form import normal_form
from tostatic.transpiler.rewrite.regions import whole_function
from ..breaks.policy import breaks
from ..control.arms import run_code
from ..control.generators import UsersGenerator
from ..core.errors import Declined, Foreign, Unsupported
from ..core.frames import RecordedGlobals
from ..core.recorder import Body, Stop, current
from ..values.instance import Instance
from ..values.iterator import Generator
from .recursion import record_call
from .summaries import call_or_reuse

_SOLVERS = tuple(f"{PACKAGE}.transpiler.library.scipy.{part}" for part in ("integrate", "optimize"))


def inline_function(function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    rec, scope, original = current(), function.__globals__, function.__code__
    assert isinstance(scope, RecordedGlobals)
    rewritten = _rewritten(function, scope)
    is_solver = not scope.is_users and scope.real.get("__name__", "").startswith(_SOLVERS)

    def run(*args: object, **kwargs: object) -> Any:
        rec.journal.note_cells(rewritten, own=False)
        rec.frames.inlined.append(original)
        rec.solver_depth += is_solver
        try:
            result = run_code(rewritten, *args, **kwargs)
        except Declined:
            if rec.frames.in_library or not _is_polyfill_method(original, args):
                raise
            raise Unsupported(f"`{original.co_name}` cannot take these arguments") from None
        finally:
            rec.frames.inlined.pop()
            rec.solver_depth -= is_solver
        return None if result is UNSET else result

    is_generator, start = original.co_flags & inspect.CO_GENERATOR, partial(run, *args, **kwargs)
    if scope.is_users:
        first = start if is_generator else partial(call_or_reuse, function, run, args, kwargs)
        start = partial(record_call, function, run, first, args, kwargs)
    if not is_generator:
        return start()
    produce = partial(_run_generator, start)
    return UsersGenerator(produce) if scope.is_users else Generator(produce)


def _is_polyfill_method(code: CodeType, args: tuple[Any, ...]) -> bool:
    """Unlike a decomposition, it has no host call to give way to, and so leaves the statement."""
    is_own = bool(args) and isinstance(args[0], Instance) and issubclass(args[0].cls, PolyfillClass)
    return is_own and "." in code.co_qualname


def _rewritten(function: FunctionType, scope: RecordedGlobals) -> FunctionType:
    original, rewrite = function.__code__, _with_statements if scope.is_users else rewrite_code
    try:
        code = original if is_rewritten(original) else rewrite(original, scope.real)
    except NoSource as error:
        is_for_good = is_generated(original) or is_installed(original.co_filename)
        if not (is_for_good or isinstance(error, TooLong)):
            current().guards.assumptions.are_known = False  # The next process may read it.
        hint = "define it in a file or a notebook cell"
        raise Foreign(f"`{original.co_name}` cannot be read: {error}", hint) from None
    cells = dict(zip(original.co_freevars, function.__closure__ or ()))
    closure = tuple([cells[name] for name in code.co_freevars])
    made = FunctionType(code, scope, None, function.__defaults__, closure)
    made.__kwdefaults__ = function.__kwdefaults__
    return made


def _with_statements(code: CodeType, module_globals: dict[str, Any]) -> CodeType:
    """The form in which each statement can be a graph break, unless it is the standard library."""
    if breaks().policy.mode is not Mode.REFUSE and not is_standard(code.co_filename):
        try:
            return whole_function(normal_form(code, module_globals))
        except NoSource as error:
            if isinstance(error, TooLong) and breaks().policy.mode is Mode.EXIT:
                problem = f"`{code.co_name}` would take too long to compile: {error}"
                raise Foreign(problem, "split it into smaller functions") from None
    return rewrite_code(code, module_globals)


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
