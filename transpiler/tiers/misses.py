"""Guards in words: which ones a recording has, and which of them a call fails."""

from dataclasses import replace

from tostatic.program.ir import Region, Value
from tostatic.program.ops import EntryGuard
from tostatic.program.program import Program
from tostatic.program.text import formula
from tostatic.program.types import Array, Packing, c_order, describes, type_of
from tostatic.runtime.boundary import Stats
from tostatic.runtime.reference import Reference, Run
from ..calltime.guards.sources import ARGS, KEYWORDS, KWARGS
from ..pipeline import Args, Kwargs
from ..record import Recording

_PACKINGS = {Packing.STRIDED: "strided", Packing.UNIT: "sliced", Packing.DENSE: "contiguous"}
_PACKINGS[Packing.UNALIGNED] = "unaligned"


def _names(recording: Recording) -> dict[Value, str]:
    pairs = zip(recording.program.inputs, recording.guards.inputs, strict=False)
    return {value: value.name or str(source) for value, source in pairs}


def conditions(recording: Recording) -> list[str]:
    """The guards on sizes and numbers. A call that fails one is recorded anew."""
    names = _names(recording)
    guards = [node for node in recording.program.entry.nodes if isinstance(node.op, EntryGuard)]
    return [*dict.fromkeys(formula(guard.test, names) for guard in guards)]


def _array(type_: Array) -> str:
    order = "" if type_.order == c_order(type_.ndim) else "transposed "
    access = "" if type_.writable else "read-only "
    return f"a {access}{order}{_PACKINGS[type_.packing]} {type_.ndim}-d {type_.dtype} array"


def without_body(recording: Recording) -> Recording:
    """All that `why_missed` needs. To keep it does not keep the nodes of the body alive."""
    return replace(
        recording, program=Program("", recording.program.entry, Region()), of_library=set()
    )


def why_missed(recording: Recording, args: Args, kwargs: Kwargs) -> str:
    """The first guard that the call fails, in the order in which a call meets them."""
    program, names = recording.program, _names(recording)
    changed = recording.guards.first_failure(args, kwargs)
    if changed in (ARGS, KWARGS, KEYWORDS):
        return "the arguments differ in number or in keywords"
    if changed:
        return f"`{changed}` has another type, length or constant value"
    inputs = recording.guards.gather(args, kwargs)
    for value, given in zip(program.inputs, inputs, strict=False):
        if isinstance(value.type, Array) and not describes(value.type, given):
            return f"`{names[value]}` is {_array(type_of(given))}, not {_array(value.type)}"
    run = Run(Reference(program, Stats()))
    try:
        run.assign(program.inputs, inputs)
    except OverflowError:
        return "an integer has more than 64 bits"
    with run.silent():
        for node in program.entry.nodes:
            if not run.step_or_miss(node):
                return f"{formula(node.test, names)} no longer holds, for line {node.at.line}"
    return "arrays that were apart share memory, or one is not aligned"
