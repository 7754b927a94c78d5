"""The compilation pipeline, as plain functions from the value of one stage to that of the next.

function -record-> Recording(guards, Program) -optimise-> Program -compile-> Executable
"""

from collections.abc import Callable
from typing import Any

from tostatic.program.program import Program
from tostatic.program.signals import deferring
from tostatic.runtime.backends import executable
from tostatic.runtime.boundary import Stats
from .calltime.guards.guard_set import Entry
from .calltime.options import Options
from .passes import optimize
from .record import Recording, record

Args = tuple[Any, ...]
Kwargs = dict[str, Any]


def recorded_program(
    function: Callable[..., Any], args: Args, kwargs: Kwargs, exact: bool = False
) -> Program:
    """The program of one call, not yet optimised. Raises `ConversionError` if there is none."""
    recording = record(function, args, kwargs, Options(exact=exact))
    if recording.failure:
        raise recording.failure
    return recording.program


def compile_recording(
    recording: Recording, stats: Stats, backend: str, warn: Callable[[str], None]
) -> Entry:
    """The function that checks a call's guards, and gives `MISS` or else runs the program."""
    program = optimize(recording.program)
    run = executable(program, stats, backend, warn, recording.on_device)
    return recording.guards.compile(deferring(run, program))
