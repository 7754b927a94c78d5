"""Runs a program as compiled C: the Python side of the boundary."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any

from tostatic.program.ir import Node, Program
from tostatic.program.ops import Check, HostCall, StoreExternal
from tostatic.program.recipes import Made
from tostatic.program.values import is_array
from ..boundary import MISS, Deoptimize, Executable, Stats, fail
from ..forks import NO_FORK
from ..loops import LoopProgram
from .compiler import Build
from .cores import thread_count
from .emit.entry import first_slot, write_program
from .emit.source import CSource
from .support import numpy_api, start_support, support
from .tables import ProgramRow, SiteKind, SiteRow, site_row, table, type_table


class Native:
    """An `Executable`. Making one compiles the program, or raises `CompilerError`."""

    def __init__(self, program: Program, stats: Stats) -> None:
        self.program, self._threads, api = program, thread_count(), numpy_api()
        start_support()
        with NO_FORK:
            self.loops = LoopProgram(program)
            source = self.write()
            self.source, units = source.text, source.units(self._threads)
        with Build(*units) as build:
            self._library = build.library()
        self._description = self._describe(source, stats)
        signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, *[ctypes.py_object] * 2)
        bind = signature(("ts_bind", support()))
        with NO_FORK:  # One thread at a time, as the first to bind sets the library's globals.
            self.run: Executable = bind(ctypes.byref(self._description), api, self)

    def write(self) -> CSource:
        return write_program(self.loops)

    def __call__(self, *inputs: Any) -> Any:
        return self.run(*inputs)

    def _describe(self, source: CSource, stats: Stats) -> ProgramRow:
        program = self.program
        places = sorted(
            {node.op.slot for node in source.sites if isinstance(node.op, StoreExternal)}
        )
        results = [result.type for result in program.body.results]
        sites = [_site(program, stats, node, places) for node in source.sites]
        sites.append(site_row(program.result.fill, SiteKind.FINISH, results))
        apart = [k for pair in self._apart() for k in pair]
        reader, watched = program.watch or (-1, ())
        slots = [at for k in watched for at in (k, first_slot(program, k))]
        return ProgramRow(
            ctypes.cast(self._library.ts_program, ctypes.c_void_p),
            MISS,
            Deoptimize,
            type_table([value.type for value in program.inputs]),
            table(SiteRow, sites),
            table(ctypes.c_int, apart),
            *(len(program.inputs), len(apart), len(places), self._threads),
            *(table(ctypes.c_int, slots), len(watched), reader),
        )

    def _apart(self) -> list[tuple[int, int]]:
        """The pairs of inputs that the code takes not to overlap."""
        arrays = [k for k, value in enumerate(self.program.inputs) if is_array(value)]
        written = set(self.loops.graph.alias.written_inputs())
        return [
            pair
            for pair in itertools.combinations_with_replacement(arrays, 2)
            if not written.isdisjoint(pair) and pair not in self.program.overlapping
        ]


def _site(program: Program, stats: Stats, node: Node, places: Sequence[int]) -> SiteRow:
    op, operands = node.op, [operand.type for operand in node.operands]
    if isinstance(op, Check):
        return site_row(partial(_raise, program, node, op), SiteKind.FAIL, operands[1:])
    if isinstance(op, StoreExternal):
        return site_row(op.store.fill, SiteKind.PUBLISH, operands, place=places.index(op.slot))
    assert isinstance(op, HostCall)
    purpose = SiteKind.OUTSIDE if node.effects.runs_python else SiteKind.HOST
    return site_row(partial(_call, program, stats, node, op), purpose, operands, op.results)


def _raise(program: Program, node: Node, op: Check, values: Sequence[Any], made: Made) -> None:
    fail(program, node, op.error.fill(values, made))


def _call(
    program: Program, stats: Stats, node: Node, op: HostCall, values: Sequence[Any], made: Made
) -> tuple[Any, ...]:
    stats.host_calls += 1
    try:
        return op.invoke(*values)
    except Exception as error:
        fail(program, node, error)
