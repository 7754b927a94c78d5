"""Loads an artifact: compiles its C, and binds it to the handlers that run its sites in Python."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tostatic.program.catching import CatchingCall
from tostatic.program.ops import HostCall
from tostatic.program.recipe_code import CompiledCall
from tostatic.program.recipes import Call, Made, ObjectRecipe
from ..boundary import MISS, Deoptimize, Executable, Stats, fail
from ..forks import NO_FORK
from .appends import DirectAppend
from .artifact import Artifact, Site, SiteKind
from .compiler import Build
from .cores import thread_count
from .support import numpy_api, start_support, support
from .tables import ProgramRow, ResultsRow, SiteRow, results_row, table, type_table


def load(artifact: Artifact, stats: Stats) -> Executable:
    """Raises `CompilerError` if the artifact cannot be built."""
    return bind(artifact, build_library(artifact).ts_program, stats)


def build_library(artifact: Artifact) -> ctypes.PyDLL:
    start_support()
    with Build(*artifact.units(thread_count())) as build:
        return build.library()


def bind(artifact: Artifact, entry: Any, stats: Stats) -> Executable:
    """A built-in function that runs `entry`, the artifact's compiled entry function."""
    slots = {site.store_slot for site in artifact.sites if site.kind >= SiteKind.STORE_EXTERNAL}
    program = ProgramRow(
        entry=ctypes.cast(entry, ctypes.c_void_p),
        miss=MISS,
        deoptimize=Deoptimize,
        inputs=type_table(artifact.inputs),
        input_count=len(artifact.inputs),
        sites=table(SiteRow, [_site_row(site, stats) for site in artifact.sites]),
        routines=table(ctypes.c_void_p * 2, [each.address() for each in artifact.routines]),
        disjoint=table(ctypes.c_int * 2, artifact.disjoint),
        disjoint_count=len(artifact.disjoint),
        watched=table(ctypes.c_int * 2, artifact.watched),
        watched_count=len(artifact.watched),
        reader=-1 if artifact.reader is None else artifact.reader,
        store_slots=len(slots),
        threads=thread_count(),
    )
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, *[ctypes.py_object] * 2)
    api, ts_bind = numpy_api(), signature(("ts_bind", support()))
    with NO_FORK:  # One thread at a time, as the first to bind sets the library's globals.
        function: Executable = ts_bind(ctypes.byref(program), api, program)
    return function


def _site_row(site: Site, stats: Stats) -> SiteRow:
    action, operands = site.action, type_table(site.operands)
    numbers = site.kind, site.store_slot, len(site.operands)
    if isinstance(action, HostCall):
        if append := DirectAppend.of(action):
            return SiteRow(append.forms, None, operands, ResultsRow(), *numbers)
        handlers = _caller(site, action, stats), partial(_conform, site, action)
        return SiteRow(*handlers, operands, results_row(action), *numbers)
    handler: Callable[[Sequence[Any], Made], Any] = action.fill
    if site.kind is SiteKind.RAISE:
        handler = partial(_raise, site, action)
    elif type(action) is Call:
        handler = partial(_fill, CompiledCall.of(action))
    return SiteRow(handler, None, operands, ResultsRow(), *numbers)


def _fill(recipe: ObjectRecipe, values: Sequence[Any], made: Made) -> Any:
    return recipe.fill(values, made)


def _raise(site: Site, error: ObjectRecipe, values: Sequence[Any], made: Made) -> None:
    fail(error.fill(values, made), site.at, site.may_follow_effect)


def _compiled(op: HostCall) -> HostCall:
    if isinstance(op.call, CatchingCall):
        return replace(op, call=replace(op.call, op=_compiled(op.call.op)))
    return replace(op, call=CompiledCall.of(op.call)) if type(op.call) is Call else op


def _caller(site: Site, op: HostCall, stats: Stats) -> Callable[[Sequence[Any]], Any]:
    """A function that makes the call. What it gives has the op's results as its leaves, if all
    goes as recorded; the support library checks that, and else turns to `_conform`."""
    recipe, verdict = _compiled(op).call, op.verdict
    quietly = np.errstate(all="ignore")(_fill) if op.quiet else None

    def call(values: Sequence[Any]) -> Any:
        stats.host_calls += 1
        try:
            return quietly(recipe, values, {}) if quietly else recipe.fill(values, {}), verdict
        except Exception as error:
            fail(error, site.at, site.may_follow_effect)

    return call


def _conform(site: Site, op: HostCall, values: Sequence[Any], given: Sequence[Any]) -> Any:
    try:
        return op.conformed(given[0], values)
    except Exception as error:
        fail(error, site.at, site.may_follow_effect)
