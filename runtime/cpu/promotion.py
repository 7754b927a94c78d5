"""Decides when a program's baseline gives way to optimised code. Only speed depends on that."""

from __future__ import annotations

import ctypes
import marshal
from typing import TYPE_CHECKING, Any

from .. import progress
from ..boundary import NESTING
from ..lazy import LazyModule
from .artifact import CText, KernelText

if TYPE_CHECKING:
    from . import recompiling
else:
    recompiling = LazyModule("tostatic.runtime.cpu.recompiling")

# The meter's unit of work takes up to a nanosecond, and most often half of one.
WORK_PER_CHARACTER = 15_000  # About what the optimiser takes for each one of the entry.
_CALLS = 3  # Once so many calls have come, more are expected.
_NEGLIGIBLE = 0.02  # The share of a call's time below which the entry function is left as it is.
_AMORTISED = 16  # Calls that have run for so many budgets, in nanoseconds, are optimised anyway.
_NEVER = 2**63 - 1


class _Meter(ctypes.Structure):
    """The `ts_meter` of `csrc/baseline.h`."""

    _fields_ = [(name, ctypes.c_int64) for name in ("work", "limit", "nanoseconds", "calls")]


def packed(text: CText, toolchain: Any) -> bytes:
    """What a `Promotion` needs to build the optimised code, in this process or in a later one."""
    return marshal.dumps((text.head, [*map(tuple, text.kernels)], text.entry, toolchain))


class Promotion:
    """The baseline calls this as it starts, and at a safepoint once its work is over the limit."""

    def __init__(self, baseline: ctypes.PyDLL, source: bytes) -> None:
        self._head, self._kernels, self._entry, self._toolchain = marshal.loads(source)
        self._budget = WORK_PER_CHARACTER * len(self._entry)
        self._meter = ctypes.POINTER(_Meter).in_dll(baseline, "ts_meter_address").contents
        self._meter.limit = self._budget
        self._addresses: dict[int, int] = {}  # By safepoint. That of the optimised entry is at 0.
        self._outer_call = 0

    def __call__(self, point: int) -> int:
        """The address of the function that takes over at `point`; or 0 to stay in the baseline."""
        is_open = point not in self._addresses and self._meter.limit != _NEVER
        if is_open and (point or self._is_hot()):
            self._build(point)
        return self._addresses.get(point, 0)

    def _is_hot(self) -> bool:
        """All the runs within one call of the Python tier count as one call."""
        meter, outer_call = self._meter, NESTING.depth and NESTING.outermost_calls
        meter.calls += not outer_call or outer_call != self._outer_call
        self._outer_call = outer_call
        if meter.work > self._budget or meter.nanoseconds > _AMORTISED * self._budget:
            return True
        return bool(meter.calls >= _CALLS and meter.work > _NEGLIGIBLE * meter.nanoseconds)

    def _build(self, point: int) -> None:
        """A long call has the optimised entry built too, for later calls and later processes."""
        points = [each for each in {0, point} if each not in self._addresses]
        text = CText(self._head, tuple(KernelText(*each) for each in self._kernels), self._entry)
        try:
            with progress.compiling("hot code") as work:
                work.outcome, work.stages = "optimised", [("compiling C", work.start)]
                entries = recompiling.build_optimised(text, self._toolchain, points)
        except Exception:  # Whatever is wrong with the compiler, the baseline still works.
            self._meter.limit = _NEVER
        else:
            self._addresses |= zip(points, map(_address, entries), strict=True)


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0
