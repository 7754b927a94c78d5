"""The CPU back end: a whole program as one C function, built by the system's compiler."""

from tostatic.program.program import Program
from ..loops import schedule
from .compiler import CompilerError, NoCompiler
from .emit.program import emit_c
from .executor import load
from .support import start_support

__all__ = ["CompilerError", "NoCompiler", "c_source", "emit_c", "load", "start_support"]


def c_source(program: Program) -> str:
    """The C text of a program. It includes headers from the `csrc` folders."""
    return str(emit_c(schedule(program)))
