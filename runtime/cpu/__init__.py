"""The native back end: a whole program as one C function, built by the system's compiler."""

from tostatic.program.ir import Program
from ..loops import LoopProgram
from .compiler import CompilerError, NoCompiler
from .emit.entry import write_program
from .executor import Native
from .support import start_support

__all__ = ["CompilerError", "Native", "NoCompiler", "c_source", "start_support"]


def c_source(program: Program) -> str:
    """The C text of a program. It includes headers from this package's folder."""
    return write_program(LoopProgram(program)).text
