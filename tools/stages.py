"""The text of a function at each stage on its way to machine code."""

from collections.abc import Callable

from tostatic.program.program import Program
from tostatic.runtime.cpu import c_source
from tostatic.runtime.cuda import cuda_source
from tostatic.transpiler.api.static import to_static
from tostatic.transpiler.passes import optimize
from tostatic.transpiler.pipeline import recorded_program
from .targets import Target

STAGES = ("source", "program", "optimized", "c", "cuda")


def stage_text(target: Target, stage: str) -> str:
    if stage == "source":
        return to_static(target.function).code
    program = recorded_program(target.function, target.make_args(), {})
    if stage == "program":
        return str(program)
    printers: dict[str, Callable[[Program], str]] = {"c": c_source, "cuda": cuda_source}
    return printers.get(stage, str)(optimize(program))
