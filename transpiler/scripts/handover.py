"""Hot loops and functions, as the Python tier and the dispatcher run them."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

from tostatic.program.location import Location
from tostatic.runtime.boundary import NESTING
from tostatic.runtime.cpu.libraries import COMPILER_NAMES, NoCompiler, which
from ..errors import ConversionError
from ..rewrite import NoSource, top_level
from ..rewrite.normal_form import normal_form
from ..rewrite.reserved import PREFIX
from ..tiers.budget import CREDIT
from ..tiers.cursors import Cursor
from ..tiers.dispatch import Dispatcher
from ..tiers.fallback import Fallback
from ..tiers.functions import PythonTier
from .sites import Site
from .tracebacks import hide_our_frames

BACKEND = "auto"
_TRIAL = 256  # The calls of a function after which it must have been worth handing over.
_LEAST_CREDIT = CREDIT // 4


class _Silent(Fallback):
    """Nobody has asked for this code to be compiled, so that it cannot be is no news."""

    reason: ConversionError | None = None
    # To take our frames out of a traceback takes milliseconds, and a loop may catch millions.
    _errors_to_mend = 20

    def before_handler(self) -> None:
        if self._errors_to_mend and (error := sys.exception()):
            self._errors_to_mend -= 1
            hide_our_frames(error)

    def warn_of(self, error: ConversionError, what: str = "") -> None:
        self.reason = self.reason or error


def _require_compiler() -> None:
    """Without one, a program would run op by op, and far more slowly than Python."""
    names = os.environ.get("CC", "").split()[:1] or COMPILER_NAMES
    if not any(map(which, names)) and ("CC" in os.environ or not _has_zig()):
        raise NoCompiler("no C compiler was found")


def _has_zig() -> bool:
    return "ziglang" in sys.modules or importlib.util.find_spec("ziglang") is not None


def _function(site: Site, code: CodeType, closure: FunctionType) -> FunctionType:
    """The function without its probes; or, at the top level, one of the statement alone."""
    _require_compiler()
    if "get_ipython().run_" in site.text:
        raise NoSource("a magic in it may look at the variables of its frame")
    if code.co_name == top_level.NAME:
        alone = top_level.function_code(site.text_without_bounds(), site.line, code)
        return FunctionType(alone, closure.__globals__)
    free = tuple(map(_cells(closure).__getitem__, code.co_freevars))
    return FunctionType(code, closure.__globals__, None, None, free)


def _cells(closure: FunctionType) -> dict[str, CellType]:
    return dict(zip(closure.__code__.co_freevars, closure.__closure__ or ()))


class Hot:
    """A loop or a function that has been handed over, with a Python tier of its own."""

    _run: Callable[..., Any]

    def __init__(self, fallback: _Silent, tier: PythonTier, others: list[Hot]) -> None:
        """What the `others` have spent on recordings that gave no program comes off its budget."""
        self.fallback, self.tier = fallback, tier
        futile = (each for each in others if not each.fallback.stats.recordings)
        wasted = sum(each.tier.shared.budget.spent for each in futile)
        tier.shared.budget.credit = max(CREDIT - wasted, _LEAST_CREDIT)

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        """All of a script counts as one call, so only its work has its C optimised."""
        NESTING.outermost_calls = NESTING.outermost_calls or 1
        NESTING.depth += 1
        try:
            return self._run(*args, **kwargs)
        finally:
            NESTING.depth -= 1

    def reasons(self) -> list[tuple[Location, ConversionError]]:
        """The statements that are left to Python, and the lines that are to blame for that."""
        breaks = [(each.location, reason) for each, reason in self.tier.shared.reasons.items()]
        causes = [self.fallback.reason, *self.tier.shared.reasons.values()]
        return breaks + [(reason.at, reason) for reason in causes if reason]


class HotFunction(Hot):
    def __init__(
        self, site: Site, code: CodeType, closure: FunctionType, others: list[Hot]
    ) -> None:
        function = _function(site, code, closure)
        fallback = _Silent(function, is_error=False)
        self._run = dispatcher = Dispatcher(function, BACKEND, fallback)
        super().__init__(fallback, dispatcher.tier, others)
        self._calls = self._in_python = self._programs_run = 0

    def loss(self) -> str:
        """After each call: why it had better not be handed over again, if there is a reason."""
        self._calls += 1
        if self._calls % _TRIAL:
            return ""
        in_python, programs_run = self.fallback.stats.fallbacks, self.tier.shared.programs_run
        has_lost = in_python - self._in_python > 0.9 * _TRIAL and programs_run == self._programs_run
        self._in_python, self._programs_run = in_python, programs_run
        return "compiling it saves nothing" if has_lost else ""


class HotLoop(Hot):
    def __init__(
        self, site: Site, code: CodeType, closure: FunctionType, others: list[Hot]
    ) -> None:
        function = _function(site, code, closure)
        form = normal_form(function.__code__, function.__globals__)
        self._loop = next(s for s in form.statements if s.is_loop and s.location.line == site.line)
        used = {n for n in self._loop.reads | self._loop.writes if not n.startswith(PREFIX)}
        if missing := used - {*closure.__code__.co_freevars}:
            raise NoSource(f"`{min(missing)}` is also the variable of a comprehension")
        self._is_split_alike = site.source == self._loop.source
        fallback = _Silent(function, is_error=False)
        super().__init__(fallback, PythonTier(BACKEND, fallback, exact=False), others)
        self.tier.shared.budget.renew()

    def _run(
        self, closure: FunctionType, operands: tuple[Any, ...], begun: int, items: Iterator[Any]
    ) -> tuple[bool, tuple[Any, ...]]:
        """As `PythonTier.run_loop`. The loop has `begun` so many iterations over the `items`."""
        given = operands if self._is_split_alike else ()
        cursor = Cursor(self._loop, given, begun, items) if self._loop.is_for else None
        return self.tier.run_loop(self._loop, closure.__globals__, _cells(closure), cursor)

    def loss(self) -> str:
        return "compiling it saves nothing" if self.tier.has_given_up(self._loop) else ""
