"""Handles, by which a program holds objects that have no type in it, such as a figure.

A handle is an empty array whose `base` has the object. So an object is carried through branches,
loops and lists like any array, and is let go when its last handle is.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tostatic.program.types import Array

HANDLE = Array(np.dtype(np.uint8), (0,))


class _Holder(bytearray):
    __slots__ = ("value",)
    value: object


def handle_of(value: object) -> Any:
    holder = _Holder(1)
    holder.value = value
    return np.ndarray(0, np.uint8, holder)


def object_of(handle: Any) -> Any:
    return None if handle is None else handle.base.value
