"""The one entry to the runtime: it takes a program through the stages of a back end."""

from __future__ import annotations

from collections.abc import Callable

from tostatic.program.program import Program
from . import progress
from .boundary import Executable, Stats
from .cpu.artifact import Tables
from .cpu.build import load
from .cpu.emit.program import emit_c
from .cpu.libraries import CompilerError, Handle
from .cpu.support_build import start_support
from .forks import NO_FORK
from .loops import schedule
from .reference import Reference


def interpreter(program: Program, stats: Stats, backend: str, on_device: bool) -> Executable:
    """For the back ends in which Python drives the program."""
    if not on_device:
        return Reference(program, stats)
    with NO_FORK:
        from .cuda import Fused, Stepwise

    return (Stepwise if backend == "reference" else Fused)(program, stats)


def native(
    program: Program, stats: Stats, backend: str, warn: Callable[[str], None]
) -> tuple[Executable, tuple[Handle, Tables] | None]:
    """With what `cpu.executor.restore` takes, if another process can use the library."""
    start_support()
    progress.stage("generating C")
    with NO_FORK:
        artifact = emit_c(schedule(program))
    progress.stage("compiling C")
    try:
        run, handle = load(artifact, stats)
    except CompilerError as error:
        if backend == "native":
            raise
        warn(f"{error}\nThe program runs op by op through NumPy.")
        return Reference(program, stats), None
    return run, handle and (handle, artifact.tables)
