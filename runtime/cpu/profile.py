"""A sampling profiler: the program stores its current line, and a thread reads that regularly."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tostatic.program.location import Location
from tostatic.program.program import Program
from ..boundary import Stats
from ..forks import NO_FORK
from ..loops import Action, Kernel, LoopProgram, Step, schedule
from .compiler import Build, Unit
from .emit.program import emit_c
from .executor import bind
from .support_build import finish_support
from .units import Split

_LINE = "\nextern volatile int ts_line;"
_SAMPLER = """
#include <time.h>
volatile int ts_line, ts_sampling;
void ts_sample(long long *counts) {
    for (struct timespec pause = {0, 100000}; ts_sampling; nanosleep(&pause, 0)) counts[ts_line]++;
}
"""


def _without_sweeps(loops: LoopProgram) -> LoopProgram:
    """The stages of a sweep run later and all together, so no sample could tell their lines."""
    actions = [step for step in loops.body.walk() if isinstance(step, Action)]
    for block in (loops.body, *(block for action in actions for block in action.blocks)):
        block.sweeps = ()
    return loops


class Profiled:
    """An `Executable`. A fused kernel counts towards its last line, which holds its write."""

    def __init__(self, program: Program) -> None:
        self._numbers: dict[Location | None, int] = {None: 0}
        self.samples: dict[Location | None, int] = {}
        with NO_FORK:
            text, tables = emit_c(_without_sweeps(schedule(program)), self._mark)
        units, pools = Split(text._replace(head=text.head + _LINE)).optimised()
        with Build(Unit(_SAMPLER), *units, pools=pools) as build:
            self._library = build.library()
        finish_support()
        self._run = bind(tables, self._library.ts_program, Stats())
        self._line = ctypes.c_int.in_dll(self._library, "ts_line")

    def _mark(self, step: Step) -> list[str]:
        at = step.at[-1] if isinstance(step, Kernel) else step.node.at
        return [f"ts_line = {self._numbers.setdefault(at, len(self._numbers))};"]

    def __call__(self, *inputs: Any) -> Any:
        try:
            return self._run(*inputs)
        finally:
            self._line.value = 0

    @contextmanager
    def sampling(self) -> Iterator[None]:
        """Fill `samples` from the calls that are made meanwhile. None stands for between calls."""
        counts = (ctypes.c_longlong * len(self._numbers))()
        running = ctypes.c_int.in_dll(self._library, "ts_sampling")
        sample = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(("ts_sample", self._library))
        running.value = 1
        sampler = threading.Thread(target=sample, args=[counts])
        sampler.start()
        try:
            yield
        finally:
            running.value = 0
            sampler.join()
        self.samples = dict(zip(self._numbers, counts, strict=True))
