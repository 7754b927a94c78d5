"""The text of a function at each stage on its way to machine code."""

from __future__ import annotations

from tostatic.runtime.cpu import c_source
from tostatic.runtime.cuda import cuda_source
from tostatic.transpiler.api.static import to_static
from tostatic.transpiler.passes import optimize
from tostatic.transpiler.record import Hints, record
from .targets import Target

STAGES = ("source", "program", "optimized", "c", "cuda")


def stage_text(target: Target, stage: str) -> str:
    if stage == "source":
        return to_static(target.function).code
    recording = record(target.function, target.make_args(), {}, Hints())
    if recording.failure:
        raise recording.failure
    if stage == "program":
        return str(recording.program)
    program = optimize(recording.program)
    return (
        str(program)
        if stage == "optimized"
        else (c_source if stage == "c" else cuda_source)(program)
    )
