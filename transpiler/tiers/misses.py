"""Guards in words: which ones a recording has, and which of them a call fails."""

from tostatic.program.ir import Value
from tostatic.program.ops import EntryGuard
from tostatic.program.program import Program
from tostatic.program.text import formula
from tostatic.program.types import Array, Packing, c_order, describes, type_of
from tostatic.runtime.reference import failed_guard
from ..calltime.generated import Args, Kwargs
from ..calltime.guards.guard_set import GuardSet
from ..calltime.guards.sources import ARGS, KEYWORDS, KWARGS
from ..record import Recording
from .outcomes import Outcome, Reason

_PACKINGS = {Packing.STRIDED: "strided", Packing.UNIT: "sliced", Packing.DENSE: "contiguous"}
_PACKINGS[Packing.UNALIGNED] = "unaligned"


def _names(program: Program, guards: GuardSet) -> dict[Value, str]:
    pairs = zip(program.inputs, guards.inputs, strict=False)
    return {value: value.name or str(source) for value, source in pairs}


def conditions(recording: Recording) -> list[str]:
    """The guards on sizes and numbers. A call that fails one is recorded anew."""
    names = _names(recording.program, recording.guards)
    guards = [node for node in recording.program.entry.nodes if isinstance(node.op, EntryGuard)]
    return [*dict.fromkeys(formula(guard.test, names) for guard in guards)]


def _array(type_: Array) -> str:
    order = "" if type_.order == c_order(type_.ndim) else "transposed "
    access = "" if type_.writable else "read-only "
    return f"a {access}{order}{_PACKINGS[type_.packing]} {type_.ndim}-d {type_.dtype} array"


def why_missed(latest: Outcome, args: Args, kwargs: Kwargs) -> Reason:
    """The first guard that the call fails, in the order in which a call meets them."""
    program, guards = latest.input_test.program.get(), latest.guards.get()
    names, changed = _names(program, guards), guards.first_failure(args, kwargs)
    if changed in (ARGS, KWARGS, KEYWORDS):
        return Reason("the arguments differ in number or in keywords")
    if changed:
        return Reason(f"`{changed}` has another type, length or constant value")
    inputs = guards.gather(args, kwargs)
    for value, given in zip(program.inputs, inputs, strict=False):
        if isinstance(value.type, Array) and not describes(value.type, given):
            return Reason(f"`{names[value]}` is {_array(type_of(given))}, not {_array(value.type)}")
    try:
        node = failed_guard(program, inputs)
    except OverflowError:
        return Reason("an integer has more than 64 bits")
    if node:
        return Reason(f"{formula(node.test, names)} no longer holds", node.at)
    return Reason("arrays that were apart share memory, or one is not aligned")
