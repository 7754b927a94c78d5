"""Builds the C of many programs in one compilation, with the flags that each would get alone."""

import re
from collections import defaultdict
from unittest import mock

from tostatic.runtime.boundary import MISS
from tostatic.runtime.cpu.compiler import Build, Unit
from tostatic.runtime.cpu.cores import thread_count
from tostatic.runtime.cpu.emit.program import emit_c
from tostatic.runtime.cpu.executor import bind
from tostatic.runtime.cpu.support_build import finish_support
from tostatic.runtime.cpu.units import Split
from tostatic.runtime.loops import schedule
from tostatic.runtime.reference import Reference
from tostatic.transpiler import pipeline

GLOBAL_NAME = re.compile(
    r"\b(?=kernel(?:\d|_[0-9a-f]{40})|loop_body[\d_]|library_call\d|shared_ts_|ts_program\b)"
)


class Batch:
    """Make every call twice: under `collecting`, and again after `build`.

    The first round records, and runs on the reference back end. The second finds the same
    recordings, and runs them natively. Set `now` to a rising number before each call of a round.
    """

    def __init__(self):
        self.programs, self.library, self.now, self.native_runs = [], None, 0, 0

    def collecting(self):
        return mock.patch.object(pipeline, "native", self._executable)

    def _executable(self, program, stats, *_):
        self.programs.append(Member(self, program, stats))
        return self.programs[-1], None

    def build(self):
        texts = defaultdict(str)  # Units can be joined if their flags and their preambles agree.
        for number, member in enumerate(self.programs):
            for unit in member.units:
                kind = unit.quick, unit.flags, unit.text.partition("\n")[0]
                texts[kind] += GLOBAL_NAME.sub(f"program{number}_", unit.text)
        units = (Unit(text, quick, flags) for (quick, flags, _), text in texts.items())
        with Build(Unit(""), *units) as build:
            self.library = build.library()
        finish_support()
        for number, member in enumerate(self.programs):
            entry = self.library[f"program{number}_ts_program"]
            member.native = bind(member.artifact.tables, entry, member.stats)


class Member:
    """The executable of one program in a batch."""

    def __init__(self, batch, program, stats):
        self.batch, self.recorded_at = batch, batch.now
        self.reference = Reference(program, stats)
        self.artifact, self.stats = emit_c(schedule(program)), stats
        units, pools = Split(self.artifact.text).optimised()
        pooled = (pool.units([*pool.functions], thread_count()) for pool in pools)
        self.units = [*units, *(unit for each in pooled for unit, _ in each)]

    def __call__(self, *inputs):
        is_native = self.batch.library is not None
        if is_native and self.batch.now < self.recorded_at:  # It is for a later call.
            return MISS
        self.batch.native_runs += is_native
        try:
            result = (self.native if is_native else self.reference)(*inputs)
        finally:
            del inputs  # Or a traceback would keep a loop's generator from being closed.
        self.batch.native_runs -= is_native and result is MISS
        return result
