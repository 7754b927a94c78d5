"""Records one call of a function, trying harder in steps before it gives up."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tostatic.program.alias import AliasAnalysis
from tostatic.program.ir import Affine, Operand, Region
from tostatic.program.location import Location
from tostatic.program.program import Program
from ..errors import ConversionError, LayoutInDoubt
from . import alignment, calls, devices, export, fetched, manual, uncertain
from .context import ACTIVE, REMEDY, Restart, Unreachable, Unsupported, current, give_up
from .entry import GuardSet
from .outside import InputTracker
from .recorder import MAX_STEPS, Hints, Recorder
from .watching import Watcher

MAX_OPS = 40_000  # Beyond this, compiling takes minutes.


@dataclass
class Recording:
    """With a `failure`, the program is empty and its guards tell which calls would fail alike."""

    program: Program
    entry: GuardSet
    on_device: bool  # It is for CuPy arrays.
    failure: ConversionError | None = None


def location_of(function: Any) -> Location:
    function = inspect.unwrap(getattr(function, "func", function))
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    return Location(code.co_filename, code.co_firstlineno, code.co_name) if code else Location()


def record(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], hints: Hints
) -> Recording:
    """Dicts and sets become hash tables, and loops are peeled, only where nothing else will do."""
    recording = _record_in_steps(function, args, kwargs, hints)
    while recording.failure and not hints.wanted <= hints.adapted:
        hints = replace(hints, adapted=set(hints.wanted))
        recording = _record_in_steps(function, args, kwargs, hints)
    return recording


def _record_in_steps(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], hints: Hints
) -> Recording:
    """Regions come first, as they serve every call; then pinned tests, then unrolling."""
    first: Recording | None = None
    levels = [hints, replace(hints, pin_tests=True), replace(hints, pin_tests=True, unroll=True)]
    while levels:
        rec = Recorder(levels[0], location_of(function))
        token = ACTIVE.set(rec)
        try:
            with np.errstate(all="ignore"):
                recording = _attempt(rec, function, args, kwargs)
        except Restart:
            continue
        finally:
            ACTIVE.reset(token)
        if recording.failure is None:
            return recording
        if rec.steps > MAX_STEPS // 4:
            hints.wanted.clear()  # Further attempts would take too long.
        elif rec.watcher.gives_way(is_last_resort=len(levels) == 1 or not rec.could_retry):
            continue
        if isinstance(recording.failure, LayoutInDoubt):  # It also rules out compiling parts.
            first = recording
        first, levels = first or recording, levels[1:] if rec.could_retry else []
    assert first is not None
    return first


def _attempt(
    rec: Recorder, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Recording:
    rec.outside = outside = InputTracker(rec)
    rec.watcher = Watcher(rec)
    program = Program(rec.at.function, rec.entry, rec.body)
    try:
        _run(rec, program, function, args, kwargs)
        rec.watcher.complete(program)
        program.entry, program.overlapping = rec.entry, outside.finish()
        fetched.complete(outside, program)
        manual.complete_calls(program)
        _refuse_if_too_long(program)
        _resolve_sizes(program.body)
        memory = AliasAnalysis(program)
        uncertain.refuse_noticeable_guesses(program, memory)
        uncertain.refuse_self_overlap(outside, memory)
        alignment.admit_misaligned(outside, program)
        devices.refuse_mixing(program, (*args, *kwargs.values()))
    except Unsupported as signal:
        failure = signal.error
    except Exception as error:
        failure = ConversionError(_raised_at(error) or rec.at, f"recording met {error!r}", REMEDY)
        failure.__cause__ = error
    else:
        return Recording(program, outside.code, outside.on_device)
    empty = Program(program.name, rec.entry, Region())
    return Recording(empty, outside.code, outside.on_device, failure)


def _run(
    rec: Recorder, program: Program, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> None:
    outside, code = rec.outside, rec.outside.code
    names = [
        *getattr(getattr(function, "__code__", None), "co_varnames", ())[: len(args)],
        *[""] * len(args),
    ]
    code.guard(
        f"len(args) == {len(args)} and "
        + (f"tuple(kwargs) == {code.constant(tuple(kwargs))}" if kwargs else "not kwargs")
    )
    given = [outside.wrap(arg, f"args[{k}]", names[k]) for k, arg in enumerate(args)]
    named = {
        key: outside.wrap(arg, f"kwargs[{code.constant(key)}]", key) for key, arg in kwargs.items()
    }
    packer = export.Reconstructor()
    try:
        program.result = packer.pack(calls.call(outside.wrap_constant(function), *given, **named))
    except Unreachable:
        return
    outside.places.publish_cells()
    rec.body.results = tuple(packer.operands)


def _raised_at(error: Exception) -> Location | None:
    frames = [
        (f, line)
        for f, line in traceback.walk_tb(error.__traceback__)
        if getattr(f.f_globals, "users", False)
    ]
    return Location(frames[-1][0].f_code.co_filename, frames[-1][1]) if frames else None


def _refuse_if_too_long(program: Program) -> None:
    if sum(1 for _ in program.walk()) > MAX_OPS:
        current().could_retry = False
        hint = "loop over arrays or ranges rather than over long lists, or split the function"
        give_up(f"the program would have more than {MAX_OPS} ops", hint)


def _resolved(operand: Operand) -> Operand:
    return operand.resolved() if isinstance(operand, Affine) else operand


def _resolve_sizes(region: Region) -> None:
    """Apply the equalities that guards have brought since the sizes were first written down."""
    for value in (*region.params, *(result for node in region.nodes for result in node.results)):
        value.shape = tuple(size.resolved() for size in value.shape)
    region.results = tuple(map(_resolved, region.results))
    for node in region.nodes:
        node.operands = tuple(map(_resolved, node.operands))
        for inner in node.regions:
            _resolve_sizes(inner)
