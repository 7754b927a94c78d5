"""Finds the appends to outside lists that `csrc/appends.c` can make without the interpreter."""

from __future__ import annotations

from typing import Any

from tostatic.program.host_ops import PythonCall
from tostatic.program.ir import Op
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.recipes import Call, Literal, Slot, make_tuple


class DirectAppend(NamedTuple):
    """Its item is a number, an array, an outside object or a constant, or a flat tuple of those."""

    forms: tuple[Any, ...]  # As `box_part` takes them.
    is_tuple: bool

    @staticmethod
    def of(op: Op) -> DirectAppend | None:
        if type(op) is not PythonCall or op.call.function is not list.append:
            return None
        owner, item = op.call.args
        is_tuple = isinstance(item, Call) and item.function is make_tuple
        parts = item.parts() if is_tuple else (item,)
        slots = [each.index for each in (owner, *parts) if type(each) is Slot]
        if owner != Slot(0) or slots != [*range(len(slots))]:
            return None
        forms: list[Any] = []
        for part in parts:
            if type(part) is Literal:
                forms.append((part.value,))
            elif type(part) is Slot:
                forms.append(part.dtype)
            else:
                return None
        return DirectAppend(tuple(forms), is_tuple)
