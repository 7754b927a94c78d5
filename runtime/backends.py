"""The one entry to the runtime: it takes a program through the stages of a back end."""

from __future__ import annotations

from collections.abc import Callable

from tostatic.program.program import Program
from .boundary import Executable, Stats
from .cpu.build import load
from .cpu.emit.program import emit_c
from .cpu.libraries import CompilerError
from .cpu.support_build import start_support
from .forks import NO_FORK
from .loops import schedule
from .reference import Reference

BACKENDS = ("auto", "native", "reference")


def prepare(backend: str) -> None:
    """Begin, on another core, what the back end needs whatever the program will be."""
    if backend != "reference":
        start_support()


def executable(
    program: Program,
    stats: Stats,
    backend: str,
    warn: Callable[[str], None],
    on_device: bool = False,
) -> Executable:
    if on_device:
        with NO_FORK:
            from .cuda import Fused, Stepwise

        return (Stepwise if backend == "reference" else Fused)(program, stats)
    if backend == "reference":
        return Reference(program, stats)
    start_support()
    with NO_FORK:
        artifact = emit_c(schedule(program))
    try:
        return load(artifact, stats)[0]
    except CompilerError as error:
        if backend == "native":
            raise
        warn(f"{error}\nThe program runs op by op through NumPy.")
        return Reference(program, stats)
