"""Probes: they count the work of a loop or a function, and hand it over once it is hot.

Work is estimated from counts, never by the clock, and whatever the cache holds. So the point at
which a loop is handed over, and with that its rounding, is the same in every run.
"""

from __future__ import annotations

import _thread
import ast
import contextlib
import gc
import itertools
import math
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, FunctionType
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from tostatic.runtime.lazy import LazyModule
from .sites import Site, Source
from .tracebacks import hide_our_frames
from .work import estimate, is_large, length_of

if TYPE_CHECKING:
    from . import handover
    from .handover import HotFunction, HotLoop
else:
    handover = LazyModule("tostatic.transpiler.scripts.handover")

WORTH = 150_000.0  # The work, done or to come, that repays a compilation; in the unit of `work`.
_WAIT = WORTH / 2  # For a loop of unknown length. It is less, so that a loop goes before its parts.
_IN_ALL = 3 * WORTH  # For all the runs of a loop together.
_LEAST_RUN, _LEAST_CALL = 100.0, 4.0  # Less work does not repay entering a program.
_MOST_CALLS = 100_000  # A function that is not hot after so many loses its probes.
_MOST_CLOSURES, _LONGEST_CYCLE = 4, 6
_FIRST_RUNS = 8  # These may each be on larger arrays than the last.
_SPARE_FRAMES = 120  # What the compiler's imports and the Python tier need of the recursion limit.


class _Thread(_thread._local):
    work = 0.0  # All that the probes have counted.
    # These pass from one call of a probe to the next, as probed code has no variables of ours.
    cut: tuple[Probe, Any] | None = None  # A probe, and what it is about to run.
    broken: Probe | None = None  # That of a loop which `break` has left after it was handed over.
    result: Any = None  # What such a loop has returned.
    busy: tuple[int, ...] = ()  # The ids of the code that is handed over now.


_THREAD = _Thread()
PROBES: WeakSet[Probe] = WeakSet()  # For a profile.


class Probe:
    """Probed code has it as a constant. A `closure` of that code shows its variables."""

    def __init__(self, site: Site, code: CodeType) -> None:
        self.site, self.code = site, code  # The code around it, as Python has compiled it.
        self.weight = 0.0  # The work of one iteration or one call, apart from its loops and calls.
        self.total = 0.0  # All the work so far; for a function, that of its loops too.
        self.runs = 0
        self.hot: Any = None
        self.refusal = ""  # Why it is never to be handed over.
        self._thread, self._node = _THREAD, None
        PROBES.add(self)

    def __reduce__(self) -> Any:
        """cloudpickle sends a script's functions with their code."""
        return type(self), (self.site, self.code)

    def covers(self, file: str, line: int) -> bool:
        return file == self.code.co_filename and 0 <= line - self.site.line <= self.site.text.count(
            "\n"
        )

    def mend(self) -> None:
        """The error that is being handled has come out of code that was handed over."""
        error = sys.exception()
        assert error is not None
        hide_our_frames(error, self.site)

    def _parts(self, node: Any) -> list[ast.AST]:
        return [node]

    def _weigh(self, closure: FunctionType, values: dict[str, Any]) -> None:
        for name, cell in zip(closure.__code__.co_freevars, closure.__closure__ or ()):
            with contextlib.suppress(ValueError):
                values[name] = cell.cell_contents
        with contextlib.suppress(Exception):  # As when the recursion limit is near.
            self._node = self._node or self.site.parse()
            self.weight = estimate(self._parts(self._node), values, closure.__globals__)

    def _is_free(self) -> bool:
        """The inner calls of a recursion stay here, as each handover takes several frames."""
        if self.refusal or id(self.code) in self._thread.busy or sys.is_finalizing():
            return False
        try:
            sys._getframe(max(sys.getrecursionlimit() - _SPARE_FRAMES, 0))
        except ValueError:
            return True
        return False

    def _prepare(self, closure: FunctionType) -> None:
        """The compiler is imported here, and may find a module of the user's in the way."""
        try:
            make = handover.HotLoop if type(self) is LoopProbe else handover.HotFunction
            self.hot = make(self.site, self.code, closure)
        except Exception as error:
            self.refusal = str(error) or type(error).__name__

    def _run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        thread = self._thread
        before, thread.busy = thread.busy, (*thread.busy, id(self.code))
        try:
            return function(*args, **kwargs)
        finally:
            thread.busy = before


class LoopProbe(Probe):
    """The loop runs over `watch`. If that ends early, its `else` block calls `finish`."""

    hot: HotLoop | None
    item: None  # The target of a `while` loop, which has become a `for` loop.

    def __init__(self, site: Site, code: CodeType) -> None:
        super().__init__(site, code)
        self.function: CallProbe | None = None  # If this is one of its outermost loops.
        self._iterations = self._weighed_at = 0
        self._per_iteration = 0.0  # With the loops and the calls inside, in the latest run.

    def _parts(self, node: Any) -> list[ast.AST]:
        return [*node.body, node.test if type(node) is ast.While else node.target]

    def watch(self, closure: FunctionType, *operands: Any) -> Iterator[Any]:
        try:
            items = iter(_applied(self.site.source, operands)) if operands else None
        except BaseException as error:
            hide_our_frames(error)
            raise
        self._thread.cut = None
        if self.refusal:
            return itertools.repeat(None) if items is None else items
        return self._count(closure, operands, itertools.repeat(None) if items is None else items)

    def _count(
        self, closure: FunctionType, operands: tuple[Any, ...], items: Iterator[Any]
    ) -> Iterator[Any]:
        """Gives the items in batches, and decides between them."""
        thread, begun, counted, batch = self._thread, 0, 0, 1
        start, self.runs = thread.work, self.runs + 1
        try:
            is_grid = _size_of_grid(self.site.source, operands) is not None
            if is_grid and self.runs == 1:  # A program can take it over only at its start.
                self._weigh(closure, {})
                self._per_iteration = self.weight
            if is_grid or self.hot or self.total >= _IN_ALL:
                if self._is_cut(closure, operands, items, 0, 0.0):
                    return
            elif self.runs <= _FIRST_RUNS or self.runs.bit_count() == 1:
                self._weighed_at = self._iterations = 0
            else:
                batch = self._batch(_WAIT)
            while True:
                for item in itertools.islice(items, batch):
                    begun += 1
                    yield item
                if begun < counted + batch:
                    return
                self._add(closure, batch)
                counted, done = begun, thread.work - start
                self._per_iteration = done / begun
                if self._is_cut(closure, operands, items, begun, done):
                    return
                batch = begun if self.hot else min(begun, self._batch(_WAIT - done))
        except GeneratorExit:
            raise
        except BaseException as error:
            hide_our_frames(error)
            raise
        finally:
            self._add(closure, begun - counted)
            self.total += thread.work - start
            if self.function:
                self.function.total += thread.work - start

    def _batch(self, work: float) -> int:
        """The iterations for about so much work, but for no less than a small share of `_WAIT`."""
        return int(max(work, _WAIT / 8) / max(self._per_iteration, 0.02)) + 1

    def _add(self, closure: FunctionType, iterations: int) -> None:
        self._iterations += iterations
        if self._iterations > 16 * self._weighed_at:
            self._weighed_at = self._iterations
            self._weigh(closure, {})
        self._thread.work += iterations * self.weight

    def _is_cut(
        self, closure: FunctionType, operands: Any, items: Iterator[Any], begun: int, done: float
    ) -> bool:
        length = _length(self.site.source, operands) if operands else None
        to_come = None if length is None else (length - begun) * self._per_iteration
        is_known = to_come is not None and not self.site.may_stop
        if self.hot or self.total >= _IN_ALL:
            usual = self.total / self.runs if to_come is None or self.site.may_stop else to_come
            is_due = max(done, usual) >= _LEAST_RUN and length != begun
        elif is_known:
            is_due = (to_come or 0.0) >= WORTH
        else:
            is_due = done >= _WAIT and (to_come is None or to_come >= done)
        if not (is_due and self._is_free()):
            return False
        if not self.hot:
            self._prepare(closure)
        if not (hot := self.hot):
            return False
        self._thread.cut = self, lambda: self._run(hot.call, closure, operands, begun, items)
        return True

    def is_cut(self) -> bool:
        cut = self._thread.cut
        return cut is not None and cut[0] is self

    def finish(self) -> bool:
        """Run the rest of the loop. Tells whether that returns from its function."""
        thread = self._thread
        assert thread.cut and self.hot
        (_, run), thread.cut = thread.cut, None
        is_broken, returned = run()
        self.refusal = self.hot.loss()
        thread.broken = self if is_broken else None
        thread.result = returned[0] if returned else None
        return bool(returned)

    def result(self) -> Any:
        result, self._thread.result = self._thread.result, None
        return result

    def is_broken(self) -> bool:
        """Whether `finish` has just met a `break`, which skips the loop's own `else` block."""
        broken, self._thread.broken = self._thread.broken, None
        return broken is self


def _applied(source: Source, operands: tuple[Any, ...]) -> Any:
    if isinstance(source, int):
        return operands[source]
    return operands[source[0]](*[_applied(part, operands) for part in source[1]])


def _length(source: Source, operands: tuple[Any, ...]) -> int | None:
    if isinstance(source, int):
        value = operands[source]
        is_bar = type(value).__module__.startswith("tqdm.")
        return length_of(vars(value).get("iterable") if is_bar else value)
    function, parts = operands[source[0]], source[1]
    lengths = [_length(part, operands) for part in parts[: 1 if function is enumerate else None]]
    if not any(function is each for each in (enumerate, zip, reversed)):
        return _size_of_grid(source, operands)
    return None if None in lengths else min(length or 0 for length in lengths)


def _size_of_grid(source: Source, operands: tuple[Any, ...]) -> int | None:
    """For a header such as `product(range(m), range(n))` or `np.ndindex(shape)`."""
    if isinstance(source, int):
        return None
    function = operands[source[0]]
    given = [operands[part] if isinstance(part, int) else None for part in source[1]]
    if function is itertools.product:
        sizes: Any = [*map(length_of, given)]
    elif function is getattr(sys.modules.get("numpy"), "ndindex", None):
        sizes = given[0] if type(given[0]) is tuple else given
    else:
        return None
    return math.prod(sizes) if all(type(each) is int for each in sizes) else None


class CallProbe(Probe):
    """A function begins with `enter`. If that and `take` are true, it returns with `finish`."""

    def __init__(self, site: Site, code: CodeType) -> None:
        super().__init__(site, code)
        self._compiled: dict[tuple[int, ...], HotFunction] = {}  # By the ids of a closure's cells.
        self._due: float = 0  # The calls after which it is weighed again,
        self._limit = WORTH  # and the work after which it is looked at.

    def _parts(self, node: Any) -> list[ast.AST]:
        return list(node.body)

    def enter(self) -> bool:
        self.runs += 1
        self.total += self.weight
        self._thread.work += self.weight
        return self.runs > self._due or self.total >= self._limit

    def take(self, closure: FunctionType, *args: object) -> bool:
        """`args` are the values of the parameters."""
        key = (id(closure.__globals__), *map(id, closure.__closure__ or ()))
        if key not in self._compiled and not self.refusal:
            self._decide(closure, args, key)
        if self.refusal:
            self._retire(sys._getframe(1).f_code)
        elif (hot := self._compiled.get(key)) and id(self.code) not in self._thread.busy:
            self.runs, self.total = self.runs - 1, self.total - self.weight
            self._thread.work += _LEAST_CALL - self.weight
            self._thread.cut = self, hot
            return True
        return False

    def finish(self, /, *args: Any, **kwargs: Any) -> Any:
        assert self._thread.cut
        (_, hot), self._thread.cut = self._thread.cut, None
        result = self._run(hot.call, *args, **kwargs)
        self.refusal = hot.loss()
        return result

    def _decide(self, closure: FunctionType, args: tuple[Any, ...], key: tuple[int, ...]) -> None:
        """Most functions are called once. Those are weighed only if that call may be a long one."""
        if self.runs > self._due:
            before, self._due = self.weight, 4 * self.runs - 3
            if self.runs > 1 or self.site.has_comprehension or any(map(is_large, args)):
                self._weigh(closure, dict(zip(self.code.co_varnames, args)))
            self._thread.work += self.weight - before
        is_due = self.total >= WORTH and (self.total >= _LEAST_CALL * self.runs or _is_recursive())
        if (is_due or self.weight >= WORTH) and self._is_free():
            self._prepare(closure)
            if self.hot:  # Each closure has to earn its own compilation.
                self._compiled = dict([*self._compiled.items()][-_MOST_CLOSURES:]) | {key: self.hot}
                self.runs, self.total, self._due, self._limit = 1, self.weight, 1, 0.0
        elif self.total >= _IN_ALL or self.runs >= _MOST_CALLS:
            if not is_due and _is_recursive():
                self._due, self._limit = self.runs + _MOST_CALLS, WORTH
            elif not is_due:
                self.refusal = "each call is too short"
        elif self.total >= self._limit > 0:
            self._limit = _IN_ALL

    def _retire(self, probed: CodeType) -> None:
        """Give the function its own code back, so that it runs at Python's full speed."""
        if self._limit < math.inf:
            self._due = self._limit = math.inf
            for function in gc.get_referrers(probed):
                if type(function) is FunctionType and function.__code__ is probed:
                    function.__code__ = self.code


def _is_recursive() -> bool:
    """Whether the function that calls `take` has called itself, perhaps through a few others."""
    frame: FrameType | None = sys._getframe(3)
    codes: list[CodeType] = []
    while frame and len(codes) < _LONGEST_CYCLE:
        codes.append(frame.f_code)
        frame = frame.f_back
    return any(code is codes[0] for code in codes[1:])


class StatementProbe(Probe):
    """For a top-level statement with a comprehension, whose work can be told beforehand."""

    hot: HotFunction | None

    def is_hot(self, closure: FunctionType) -> bool:
        self._weigh(closure, {})
        if self.weight >= WORTH and self._is_free():
            self._prepare(closure)
        return self.hot is not None

    def finish(self) -> None:
        assert self.hot
        self._run(self.hot.call)
