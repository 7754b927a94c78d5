"""Probes: they count the work of a piece of code, and hand it over once it is hot.

Work is estimated from counts, never by the clock, and whatever the cache holds. So the point at
which code is handed over, and with that its rounding, is the same in every run.
"""

from __future__ import annotations

import _thread
import ast
import contextlib
import functools
import gc
import math
import sys
from types import CodeType, FrameType, FunctionType
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from tostatic.runtime.lazy import LazyModule
from .sites import Site
from .tracebacks import hide_our_frames
from .work import cost_of_loading, estimate, is_large, names_read

if TYPE_CHECKING:
    from . import handover as handover
    from .handover import Hot, HotFunction
else:
    handover = LazyModule("tostatic.transpiler.scripts.handover")

_SPARE_FRAMES = 120  # What the compiler's imports and the Python tier need of the recursion limit.
READ_BYTECODE = ("numba", "torch._dynamo")  # These compile functions, and would trip over probes.
_PROBE = 0.6  # About the work that probes add to a call.
_MOST_CLOSURES, _LONGEST_CYCLE = 4, 6


class Thresholds:
    """In the unit of `work`."""

    worth = 150_000.0  # The work, done or to come, that repays a compilation.
    wait = worth / 2  # For a loop of unknown length. It is less, so a loop goes before its parts.
    in_all = 3 * worth  # For all the runs of a loop together.
    least_run, least_call = 100.0, 4.0  # Less work does not repay entering a program.
    most_calls = 100_000  # A function whose calls are too short loses its probes after so many.


class _Thread(_thread._local):
    work = 0.0  # All that the probes have counted.
    busy: tuple[int, ...] = ()  # The ids of the code that is handed over now.


_THREAD = _Thread()
PROBES: WeakSet[Probe] = WeakSet()  # For a profile, and for the end of the process.


def release_probes() -> None:
    """Make them drop all that refers to the user's objects, as the process is about to end.

    The garbage collector cannot see through code objects, so it never frees a cycle that leads
    through a probe. A file that the script has left open would then never be flushed.
    """
    for probe in [*PROBES]:
        probe.release()


class Probe:
    """Probed code has it as a constant. A `closure` of that code shows its variables."""

    def __init__(self, site: Site, code: CodeType) -> None:
        self.site, self.code = site, code  # The code around it, as Python has compiled it.
        self.weight = 0.0  # The work of one iteration or one call, apart from its loops and calls.
        self.total = 0.0  # All the work so far; for a function, that of its loops too.
        self.loading = 0.0  # What it would cost to bring its lists and dicts into a program.
        self.runs = 0
        self.hot: Any = None
        self.neighbours: list[Probe] = []  # All the probes of its module or cell.
        self.refusal = ""  # Why it is never to be handed over.
        self._thread = _THREAD
        # By thread: what one method leaves for the next, as probed code has no variables of ours.
        self.pending: dict[int, Any] = {}
        PROBES.add(self)

    def __reduce__(self) -> Any:
        """cloudpickle sends a script's functions with their code."""
        return type(self), (self.site, self.code)

    def release(self) -> None:
        self.refusal, self.hot = "the process is ending", None

    def covers(self, file: str, line: int) -> bool:
        lines = self.site.text.count("\n") + 1
        return file == self.code.co_filename and 0 <= line - self.site.line < lines

    def mend(self) -> None:
        """The error that is being handled has come out of code that was handed over."""
        error = sys.exception()
        assert error is not None
        hide_our_frames(error, self.site)

    @functools.cached_property
    def _node(self) -> Any:
        return self.site.parse()

    @functools.cached_property
    def _names(self) -> list[ast.expr]:
        return names_read(self._node)

    def _parts(self, node: Any) -> list[ast.AST]:
        """What counts towards the weight."""
        return [node]

    def _make_hot(self, closure: FunctionType, others: list[Hot]) -> Hot:
        return handover.HotFunction(self.site, self.code, closure, others)

    def _weigh(self, closure: FunctionType, values: dict[str, Any]) -> None:
        for name, cell in zip(closure.__code__.co_freevars, closure.__closure__ or ()):
            with contextlib.suppress(ValueError):
                values[name] = cell.cell_contents
        with contextlib.suppress(Exception):  # As when the recursion limit is near.
            self.weight = estimate(self._parts(self._node), values, closure.__globals__)
            self.loading = cost_of_loading(self._names, values, closure.__globals__)

    def _is_busy(self) -> bool:
        """The inner calls of a recursion stay with CPython, as a handover takes many frames."""
        return id(self.code) in self._thread.busy

    def _prepare(self, closure: FunctionType) -> Any:
        """The compiler is imported here, and may find a module of the user's in its way."""
        if self.refusal or self._is_busy() or sys.is_finalizing() or _is_deep():
            return None
        try:
            others = [each.hot for each in self.neighbours if each.hot]
            hot = self.hot = self._make_hot(closure, others)
        except Exception as error:
            self.refusal = str(error) or type(error).__name__
            return None
        return hot

    def _run(self, hot: Hot, /, *args: Any, **kwargs: Any) -> Any:
        thread = self._thread
        before, thread.busy = thread.busy, (*thread.busy, id(self.code))
        try:
            return hot.call(*args, **kwargs)
        finally:
            thread.busy = before


def is_bytecode_read() -> bool:
    return not sys.modules.keys().isdisjoint(READ_BYTECODE)


def _is_deep() -> bool:
    try:
        return bool(sys._getframe(max(sys.getrecursionlimit() - _SPARE_FRAMES, 0)))
    except ValueError:
        return False


class CallProbe(Probe):
    """A function begins with `enter`. If that and `take` are true, it returns with `finish`."""

    def __init__(self, site: Site, code: CodeType) -> None:
        super().__init__(site, code)
        self._compiled: dict[tuple[int, ...], HotFunction] = {}  # By the ids of a closure's cells.
        self._due: float = 0  # The calls after which it is weighed again,
        self._limit = Thresholds.worth  # and the work after which it is looked at.

    def _parts(self, node: Any) -> list[ast.AST]:
        return list(node.body)

    def release(self) -> None:
        super().release()
        self._compiled = {}

    def defined(self, function: FunctionType) -> FunctionType:
        """It is the function's innermost decorator."""
        if self.refusal or is_bytecode_read():
            function.__code__ = self.code
        return function

    def enter(self) -> bool:
        self.runs += 1
        self.total += self.weight
        self._thread.work += self.weight
        return self.runs > self._due or self.total >= self._limit

    def take(self, closure: FunctionType, *args: object) -> bool:
        """`args` are the values of the parameters."""
        key = (id(closure.__globals__), *map(id, closure.__closure__ or ()))
        if key not in self._compiled and not self.refusal:
            self._weigh_if_due(closure, args)
            if self._is_due(sys._getframe(1)) and (new := self._prepare(closure)):
                self._compiled = dict([*self._compiled.items()][-_MOST_CLOSURES:]) | {key: new}
                self._thread.work -= self.total  # The loops around it will not do that again.
                # Each closure has to earn its own compilation.
                self.runs, self.total, self._due, self._limit = 1, self.weight, 1, 0.0
        if self.refusal:
            self._retire(sys._getframe(1).f_code)
        elif (hot := self._compiled.get(key)) and not self._is_busy():
            self.runs, self.total = self.runs - 1, self.total - self.weight
            self._thread.work += Thresholds.least_call - self.weight
            self.pending[_thread.get_ident()] = hot
            return True
        return False

    def finish(self, /, *args: Any, **kwargs: Any) -> Any:
        result = self._run(hot := self.pending.pop(_thread.get_ident()), *args, **kwargs)
        self.refusal = hot.loss()
        return result

    def _weigh_if_due(self, closure: FunctionType, args: tuple[object, ...]) -> None:
        """Most functions are called once. Those are weighed only if that call may be a long one."""
        if self.runs > self._due:
            before = self.weight
            # So it is weighed at calls 1, 2, 6, 22, 86 and so on.
            self._due = min(4 * self.runs - 3, self.runs + Thresholds.most_calls // 2)
            if self.runs > 1 or self.site.has_comprehension or any(map(is_large, args)):
                self._weigh(closure, dict(zip(self.code.co_varnames, args)))
            self._thread.work += self.weight - before

    def _is_due(self, frame: FrameType) -> bool:
        """The calls of a recursion may be short, as a program takes all those inside one."""
        is_long = self.total >= Thresholds.least_call * self.runs or _is_recursive(frame)
        if self.weight >= Thresholds.worth + self.loading or (
            is_long and self.total >= Thresholds.worth
        ):
            return True
        is_tiny = self.total < _PROBE * self.runs  # The loops around it lose little by its absence.
        most_calls = Thresholds.most_calls / (8 if is_tiny else 1)
        if not is_long and (self.total >= Thresholds.in_all or self.runs >= most_calls):
            self.refusal = "each call is too short to repay entering a program"
        elif self.total >= self._limit > 0:
            self._limit = Thresholds.in_all
        return False

    def _retire(self, probed: CodeType) -> None:
        """Give the function its own code back, so that it runs at Python's full speed."""
        if self._limit < math.inf:
            self._due = self._limit = math.inf
            for function in gc.get_referrers(probed):
                if type(function) is FunctionType and function.__code__ is probed:
                    function.__code__ = self.code


def _is_recursive(frame: FrameType) -> bool:
    """Whether its function has called itself, perhaps through a few others."""
    caller = frame.f_back
    for _ in range(_LONGEST_CYCLE):
        if caller is None or caller.f_code is frame.f_code:
            return caller is not None
        caller = caller.f_back
    return False


class StatementProbe(Probe):
    """For a top-level statement with a comprehension, whose work can be told beforehand."""

    def is_hot(self, closure: FunctionType) -> bool:
        self._weigh(closure, {})
        return self.weight >= Thresholds.worth + self.loading and bool(self._prepare(closure))

    def finish(self) -> None:
        self._run(self.hot)
