"""Prints the function that runs strips of a loop in lanes. See `runtime/loops/lane_ir.py`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tostatic.program.ir import Operand, Shape
from tostatic.runtime.codegen.expressions import LoopRange
from tostatic.runtime.codegen.names import CNames
from tostatic.runtime.codegen.scalars import c_type
from tostatic.runtime.codegen.syntax import declare
from tostatic.runtime.loops.expressions import walk
from tostatic.runtime.loops.ir import Kernel
from tostatic.runtime.loops.lane_ir import ALWAYS, LaneLoop, Lanes, LaneStep
from .loops import LoopEmitter

_GRACE = 64  # The times at which all lanes may be idle, as the first rows of a triangle are short.
_MOST_LAG = 16  # Of a lane behind the one before it, on average.
_LONGEST_WAIT = 1 << 24  # The times of an inner loop for which a later check is put off.
_FAIL = "goto ended;"


class LaneEmitter(LoopEmitter):
    """The function runs iterations from `start` towards `stop`.

    It leaves in the caller's variable `reached` the first that is still to run, or -1 if a poll has
    failed. The caller's variables `carried` hold what the loop carries, before and after.

    `credit` rises with each iteration of an inner loop, and falls with the time that passes.
    """

    def __init__(self, lanes: Lanes, names: CNames, reached: str, carried: Sequence[str]) -> None:
        super().__init__(Kernel((lanes.strip, lanes.used, lanes.lane), (), ()), names, True)
        self.lanes, self._call = lanes, self.capture("ts_call *", "call")
        self._reached = self.capture("int64_t *", f"&{reached}")
        self._private = {each.array: self.fresh("v") for each in (*lanes.variables, *lanes.cells)}
        self._cells = [
            (self._private[cell.array], c_type(cell.dtype), f"&{name}")
            for cell, name in zip(lanes.cells, carried, strict=True)
        ]

    def element(self, array: Operand, index: Shape) -> str:
        if array in self._private:
            return self._private[array] + "".join(f"[{self.size(i)}]" for i in index)
        return super().element(array, index)

    def write_strips(self) -> None:
        lanes, has_log = self.lanes, any(step.is_logged for step in self.lanes.steps())
        for each in lanes.variables:
            name = f"{self._private[each.array]}[{lanes.width}]"
            self.lines.append(declare(c_type(each.dtype), name, "{0}"))
        cells = [(name, ctype, self.capture(f"{ctype} *", at)) for name, ctype, at in self._cells]
        self.lines.extend(declare(ctype, name, f"*{at}") for name, ctype, at in cells)
        self.lines.extend(["ts_undo_log undos = {0};"] * has_log)
        self.lines.append(declare("int64_t", "credit", str(_GRACE * lanes.width)))
        head = f"while (stop - start >= {lanes.fewest} && credit >= 0)"
        with self.inside(head, binds={lanes.strip: "start", lanes.used: "used"}):
            self.lines.append(declare("int64_t", "used", f"ts_min(stop - start, {lanes.width})"))
            self._poll([part for part in lanes.body if isinstance(part, LaneStep)])
            for part in lanes.body:
                self._step(part) if isinstance(part, LaneStep) else self._loop(part)
            self.lines.extend(f"*{at} = {name};" for name, _, at in cells)
            self.lines.extend(["undos.count = 0;"] * has_log + ["start += used;"])
        self.lines.append(f"ended: *{self._reached} = start;")
        self.lines.extend([f"ts_undo_and_free({self._call}, undos);"] * has_log)

    def _poll(self, steps: Sequence[LaneStep]) -> None:
        work = 1 + sum(expr.cost for step in steps for expr in walk(step.roots))
        is_due = f"TS_UNLIKELY(({self._call}->ticks -= {work * self.lanes.width}) < 0)"
        with self.inside(f"if ({is_due} && {self._call}->poll({self._call}))"):
            self.lines.extend(["start = -1;", _FAIL])

    @contextmanager
    def _each_lane(self) -> Iterator[None]:
        """Nothing is hoisted out of it, as a check or a store may have to come first."""
        with self.loop_over(LoopRange([self.lanes.lane], "0", "used")):
            self.scopes[-1].is_branch = True
            yield

    @contextmanager
    def _all_lanes(self, *flags: str) -> Iterator[None]:
        span = LoopRange([self.lanes.lane], "0", str(self.lanes.width))
        with self.loop_over(span, self.vector_hint(f" reduction(|:{flag})" for flag in flags)):
            yield

    def _step(self, step: LaneStep) -> None:
        if step.is_vector:
            flags = [self.temporary("int64_t", "0") for _ in step.checks]
            with self._all_lanes(*flags):
                for flag, check in zip(flags, step.checks, strict=True):
                    self.lines.append(f"{flag} |= {self.value(check)} ? 0 : (int64_t)1;")
                self._assign(step)
            self.lines.extend(f"if (TS_UNLIKELY({flag})) {_FAIL}" for flag in flags)
            return
        if step.is_logged:
            most = len(step.assignments) * self.lanes.width
            self.lines.append(f"if (!TS_RESERVE_UNDOS({self._call}, undos, {most})) {_FAIL}")
        with self._each_lane():
            if step.where is not ALWAYS:
                self.lines.append(f"if (TS_UNLIKELY(!{self.value(step.where)})) continue;")
            for check in step.checks:
                self.lines.append(f"if (TS_UNLIKELY(!{self.value(check)})) {_FAIL}")
            self._assign(step)

    def _assign(self, step: LaneStep) -> None:
        texts = [
            (self.element(to.array, to.index), self.value(value), self.value(guard))
            for to, value, guard in step.assignments
        ]
        for (to, _, guard), (place, value, test) in zip(step.assignments, texts, strict=True):
            is_logged = step.is_logged and to.array not in self._private
            line = f"TS_LOG_UNDO(undos, {place}), " * is_logged + f"{place} = {value};"
            self.lines.append(line if guard is ALWAYS else f"if ({test}) {line}")

    def _loop(self, loop: LaneLoop) -> None:
        low, latest, high = (self.temporary("int64_t", end) for end in ("INT64_MAX", "0", "0"))
        with self._each_lane():
            first, count = self.value(loop.first), self.value(loop.count)
            self.lines.append(f"if ({count} <= 0) continue;")
            self.lines.append(
                f"{low} = ts_min({low}, {first}), {latest} = ts_max({latest}, {first});"
            )
            self.lines.append(f"{high} = ts_max({high}, {first} + ts_min({count}, INT64_MAX / 2));")
        if loop.may_refuse:
            spread = _MOST_LAG * self.lanes.width
            is_outside = f"{low} < 0 || {latest} > INT64_MAX / 2"
            self.lines.append(f"if ({is_outside} || {latest} - {spread} > {low}) {_FAIL}")
        with self.loop_over(LoopRange([loop.time], low, high)) as time:
            self._poll(loop.steps)
            if loop.is_before_check:
                self.lines.append(f"if (TS_UNLIKELY({time} - {low} > {_LONGEST_WAIT})) {_FAIL}")
            self.lines.append(f"credit -= {self.lanes.width};")
            for step in loop.steps:
                self._step(step)
            if loop.has_exit:
                goes_on = self.temporary("int64_t", "0")
                with self._all_lanes(goes_on):
                    first, count = self.value(loop.first), self.value(loop.count)
                    lane = self._variable(self.lanes.lane)
                    test = f"({lane} < used) & ({time} + 1 - {first} < {count})"
                    self.lines.append(f"{goes_on} |= {test} ? (int64_t)1 : 0;")
                self.lines.append(f"if (!{goes_on}) break;")
        with self._each_lane():
            self.lines.append(f"credit += {self.value(loop.count)} * {self.lanes.tolerance};")
