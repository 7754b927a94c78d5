"""Calls in the Python tier: which callees it steps through, and how it starts them."""

from __future__ import annotations

import contextlib
import functools
import itertools
import sys
from collections.abc import Callable
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from tostatic.runtime.boundary import NESTING
from ..calltime.origins import is_foreign, is_installed, is_standard
from ..calltime.trust import is_trusted
from ..frame_state import Exited
from ..rewrite import NoSource, fragments, hooks
from ..rewrite.normal_form import NormalForm, Statement, normal_form
from ..rewrite.reserved import HOOKS, PREFIX
from .costs import Account
from .cursors import Cursor
from .fallback import Fallback
from .frames import Frame
from .interpreter import Interpreter
from .shared import Shared
from .sites import Sites

# The tier takes several of Python's frames for each call, so a deep recursion is left to CPython.
_DEEPEST = 6
_FRAMES_PER_CALL = 6  # From a compiled function's wrapper down to the plain function.
_SOLVERS = ("scipy.optimize", "scipy.integrate")  # They keep no function beyond their call.


class _Callee:
    def __init__(self, function: FunctionType, form: NormalForm | None) -> None:
        self.code, self.form = function.__code__, form  # The code keeps its `id` from being reused.
        self.account, self.depth = Account(), 0
        self.account.is_losing = form is None
        is_method = "." in function.__qualname__
        self.takes_callbacks = str(function.__module__).startswith(_SOLVERS) and not is_method


class PythonTier:
    """That of one compiled function, for itself and for all that it calls."""

    def __init__(self, backend: str, fallback: Fallback, exact: bool) -> None:
        namespace = SimpleNamespace(**vars(hooks) | {"call": self._route})
        self.shared = Shared(backend, fallback, namespace, exact)
        self._sites = Sites(self.shared)
        self._interpreter, self._meter = Interpreter(self._sites), self.shared.meter
        self._callees: dict[int, _Callee] = {}

    def finish(self, exited: Exited) -> Any:
        """Go on from an exit of the program for the whole function."""
        return self._run(self._interpreter.finish, exited.frames)

    def start(self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run a whole call, for which no program could be made."""
        while type(callee) is functools.partial:
            callee, args, kwargs = callee.func, (*callee.args, *args), callee.keywords | kwargs
        if isinstance(getattr(type(callee), "__call__", None), FunctionType):  # noqa: B004
            callee = callee.__call__
        return self._run(self._route(callee, is_root=True), *args, **kwargs)

    def run_loop(
        self,
        loop: Statement,
        scope: dict[str, Any],
        cells: dict[str, CellType],
        cursor: Cursor | None,
    ) -> tuple[bool, tuple[Any, ...]]:
        """Take over a loop from CPython, which goes on after it with the variables in the `cells`.

        Gives whether a jump has left the loop, and the function's result alone if it has returned.
        """
        form = loop.form
        frame = Frame(form, scope, {HOOKS: self._sites.hooks, **cells})
        flags = [name for name in loop.live_before - {form.result} if name.startswith(PREFIX)]
        frame.assign(flags, itertools.repeat(False))
        if cursor:
            frame.cursors[loop] = cursor
        self._run(self._interpreter.loop, frame, self._sites[loop], None)
        if form.returned in loop.live_after:
            has_returned = frame.has_returned()
        else:
            has_returned = form.result in loop.writes and frame.has_result()
        is_left = any(frame.get(name) is True for name in flags if name in loop.outputs)
        return is_left, (frame.result(),) * has_returned

    def has_given_up(self, loop: Statement) -> bool:
        """Whether CPython runs all of the loop from now on, as nothing in it gains."""
        return self._sites[loop].account.is_losing

    def _run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """In a recursion of compiled functions, the recursion limit allows for our frames."""
        limit = sys.getrecursionlimit()
        NESTING.outermost_calls += not NESTING.depth
        NESTING.depth += 1
        try:
            if NESTING.depth > _DEEPEST:
                sys.setrecursionlimit(limit + _FRAMES_PER_CALL)
            result = function(*args, **kwargs)
        finally:
            NESTING.depth -= 1
            if NESTING.depth == _DEEPEST:
                sys.setrecursionlimit(limit)
        self.shared.losses.report()
        return result

    def _route(self, callee: Any, is_root: bool = False) -> Any:
        """The `call` hook."""
        function = callee.__func__ if type(callee) is MethodType else callee
        self._meter.calls += 1
        if type(function) is not FunctionType:
            return callee
        known = self._callees.get(id(function.__code__)) or self._meet(function, is_root)
        if known.takes_callbacks:
            return functools.partial(self._call_solver, callee)
        if known.account.is_losing or known.depth >= _DEEPEST:
            return callee
        given = () if function is callee else (callee.__self__,)
        return functools.partial(self._call, known, function, *given)

    def _call_solver(self, solver: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Its callbacks are run by this tier, unless it may send them to other processes."""
        if "workers" not in kwargs:
            args = tuple(map(self._as_callback, args))
            kwargs = {name: self._as_callback(each) for name, each in kwargs.items()}
        return solver(*args, **kwargs)

    def _as_callback(self, given: Any) -> Any:
        if type(given) not in (FunctionType, MethodType) or self._route(given) is given:
            return given
        return functools.wraps(given)(lambda *a, **k: self._route(given)(*a, **k))

    def _meet(self, function: FunctionType, is_root: bool) -> _Callee:
        form = None
        if is_root or _may_hold_numerics(function):
            with contextlib.suppress(NoSource):
                form = normal_form(function.__code__, function.__globals__)
        form = form if form and _can_step_through(form) else None
        self.shared.budget.pay_for_rewriting(form.body if form else ())
        if form and form.body and is_root and not form.is_generator:
            self._sites[form.body[0]].threshold = float("inf")  # The whole function has been tried.
        return self._callees.setdefault(id(function.__code__), _Callee(function, form))

    def _call(self, known: _Callee, function: FunctionType, /, *args: Any, **kwargs: Any) -> Any:
        form = known.form
        assert form is not None
        code = fragments.binder(form)
        bind: Callable[..., Any] = FunctionType(
            code, function.__globals__, None, function.__defaults__
        )
        bind.__kwdefaults__ = function.__kwdefaults__
        cells = dict(zip(known.code.co_freevars, function.__closure__ or ()))
        frame = Frame(form, function.__globals__, {HOOKS: self._sites.hooks, **cells})
        frame.assign(form.parameters, bind(*args, **kwargs))
        if form.is_generator:
            generator: Any = self._interpreter.generate(frame, known.account)
            generator.__name__, generator.__qualname__ = function.__name__, function.__qualname__
            return generator
        known.depth += 1
        try:
            self._interpreter.advance(frame, known.account, None)
        finally:
            known.depth -= 1
        return frame.result()


def _may_hold_numerics(function: FunctionType) -> bool:
    """Code in an installed package is looked at only if its module uses NumPy."""
    scope, file = function.__globals__, function.__code__.co_filename
    if is_trusted(scope.get("__name__")) or is_foreign(scope.get("__name__")) or is_standard(file):
        return False
    modules = (each.__name__ for each in [*scope.values()] if type(each) is ModuleType)
    return not is_installed(file) or not {"numpy", "cupy"}.isdisjoint(modules)


def _can_step_through(form: NormalForm) -> bool:
    """A generator can go on in the body of a `try`, but not where an exception is being handled."""
    paused = (each for yielding in form.statements if yielding.is_yield for each in yielding.path)
    return not form.delegates and all(
        each.parent is None
        or each.parent.is_loop
        or each.parent.is_if
        or (each.parent.is_try and any(each.block is block for block in each.parent.blocks[:2]))
        for each in paused
    )
