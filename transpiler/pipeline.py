"""The compilation pipeline, as plain functions from the value of one stage to that of the next.

function -record-> Recording(guards, Program) -optimise-> Program -compile-> Executable
"""

from collections.abc import Callable
from typing import Any

from tostatic.program.ops import HostCall
from tostatic.program.program import Program
from tostatic.program.signals import deferring, raise_pending
from tostatic.runtime import progress
from tostatic.runtime.backends import native
from tostatic.runtime.boundary import Executable, Stats
from .calltime.generated import Args, Kwargs
from .calltime.options import Options
from .passes import optimize
from .persistence.executables import Built, Interpreted, Native
from .record import Recording, record
from .record.python.subprograms import subprograms_in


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
) -> tuple[Executable, Built | None]:
    """The executable of its program, and the same in a form to store, if it has one."""
    progress.stage("optimising")
    program, wrapper = optimize(recording.program), _wrapper_for(recording.program)
    _build_callbacks(program, backend, warn)
    code: Native | Interpreted | None
    if backend == "reference" or recording.on_device:
        code = Interpreted(program, backend, recording.on_device)
        run = code.executable(stats)
    else:
        run, library = native(program, stats, backend, warn)
        code = library and Native(*library)
    return wrapper(run) if wrapper else run, Built(code, wrapper) if code else None


def _build_callbacks(program: Program, backend: str, warn: Callable[[str], None]) -> None:
    for callback in subprograms_in(program):
        if not callback.is_built:
            _build_callbacks(optimize(callback.program.get()), backend, warn)
            callback.build(backend, warn)


def _wrapper_for(program: Program) -> Callable[[Any], Any] | None:
    """What its executable needs around it, if it asks for the errors of signals."""
    calls = (node.op.call for node in program.walk() if isinstance(node.op, HostCall))
    return deferring if any(call.function is raise_pending for call in calls) else None
