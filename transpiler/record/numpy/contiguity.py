"""What NumPy's flags would say of an array. They decide whether it makes a view or a copy.

A type is only a lower bound: a recording for a strided array also accepts a contiguous one, and an
axis of length 1 has no place in the order. So each answer here is proved, guarded, or refused.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

from tostatic.program.ir import Operand, Value
from tostatic.program.ops import Bitcast, Nonzero, Reinterpret, Reshape, View
from tostatic.program.types import Packing, type_of
from tostatic.program.values import array_type
from tostatic.program.views import base_of
from tostatic.transpiler.calltime.guards.predicates import Equals
from tostatic.transpiler.calltime.guards.sources import Attribute, Derived
from ..core.errors import UnknownLayout, Unsupported
from ..core.facts import Fact
from ..core.recorder import current
from .alignment import require_original

_PROTECTED = Fact[bool]()


def guard_exact_layouts() -> None:
    """Keep a refusal of these inputs from catching later calls whose arrays have fewer gaps."""
    rec = current()
    for source, real in rec.inputs.arrays.values():
        rec.guards.require(Derived(type_of, (source,)), Equals(type_of(real)))


def refuse_unknown_layout(hint: str = "make a `.copy()` of it first") -> NoReturn:
    guard_exact_layouts()
    raise UnknownLayout("the memory layout of this array is not known", hint)


def is_certain(array: Operand) -> bool:
    """Whether NumPy's array has our strides. Its `nonzero` gives the columns of one table."""
    node = base_of(array, possible=True).node if isinstance(array, Value) else None
    is_column = node is not None and isinstance(node.op, Nonzero) and len(node.results) > 1
    return array_type(array).certain and not is_column


def long_axes(array: Operand) -> list[int]:
    """The axes from the slowest to the fastest, without those that are known to have length 1."""
    return [axis for axis in array_type(array).order if not array.shape[axis].same(1)]


def is_contiguous(array: Operand, order: str) -> bool | None:
    """Whether it is contiguous in the order "C" or "F". None if only a run can tell."""
    rec, type_, axes = current(), array_type(array), long_axes(array)
    if not axes or any(size.same(0) for size in array.shape):
        return True
    if type_.packing == Packing.DENSE and is_certain(array):
        if axes == sorted(axes, reverse=order == "F"):
            return True
        if all(rec.prove_or_guard_nonnegative(array.shape[axis] - 2) for axis in axes):
            return False
    if array not in rec.inputs.arrays or rec.options.final:
        return None
    source, real = rec.inputs.arrays[array]
    flag = f"{order.lower()}_contiguous"
    found = bool(getattr(real.flags, flag))
    rec.guards.require(Attribute(Attribute(source, "flags"), flag), Equals(found))
    return found


def known_contiguous(array: Operand, order: str) -> bool:
    """`is_contiguous`, where the recording cannot go on without the answer."""
    require_original(array)
    found = is_contiguous(array, order)
    return refuse_unknown_layout() if found is None else found


def require_numpys_layout(array: Operand) -> None:
    """For code whose values, or whose choice of a view or a copy, go by the strides of an array."""
    require_original(array)
    if not is_certain(array):
        refuse_unknown_layout('give the order as "C" or "F", or make a `.copy()` first')


def goes_by_layout(args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    """Whether these are the arguments of a NumPy function that looks at strides."""
    letters = {arg.upper() for arg in (*args, *kwargs.values()) if isinstance(arg, str)}
    return "copy" in kwargs or not letters.isdisjoint("AK")


def any_order(array: Operand) -> str:
    """What the order "A" stands for: "F" if the array is contiguous in that order alone."""
    axes = long_axes(array)
    if len(axes) < 2 or (array_type(array).certain and axes == sorted(axes)):
        return "C"
    return "F" if known_contiguous(array, "F") else "C"


def is_writeable(array: Operand) -> bool:
    """NumPy's flag. A read-only type only says that the program must not write the array."""
    rec = current()
    while not array_type(array).writable:
        if isinstance(array, Value) and array.region is rec.entry:
            return False
        node = array.node if isinstance(array, Value) else None
        if node is None or not isinstance(node.op, View | Reshape | Reinterpret | Bitcast):
            raise Unsupported(
                "whether this array is writeable is not known", "make a `.copy()` of it first"
            )
        if is_protected(array):
            raise Unsupported(
                "a view whose elements may overlap is written", "write to the array itself"
            )
        if isinstance(node.op, View) and node.op.read_only:
            return False
        array = node.operands[0]
        type_ = array_type(array)
        if isinstance(node.op, Reshape) and not (type_.c_contiguous and type_.certain):
            problem = "a reshaped read-only array is writeable only if it is a copy"
            raise Unsupported(problem, "make a `.copy()` of it first")
    return True


def protect(view: Operand) -> Operand:
    """Note that NumPy's view is writeable, and ours read-only because its elements may overlap."""
    _PROTECTED.note(view, True, everywhere=True)
    return view


def is_protected(view: Operand) -> bool:
    return bool(_PROTECTED.recall(view))
