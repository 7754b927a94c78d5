"""The ctypes mirrors of the structs in `support.c` and `values.c`, which describe a program."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, c_int, c_uint8, c_void_p, py_object
from typing import Any

from tostatic.program.types import Array, ListOf, Scalar, Type


def _ints(*names: str) -> list[tuple[str, Any]]:
    return [(name, c_int) for name in names]


class TypeRow(ctypes.Structure):
    _fields_ = [
        ("dtype", py_object),
        *_ints("kind", "is_list", "itemsize", "ndim", "packing", "writable", "certain"),
        ("order", c_uint8 * 64),
    ]


class SiteRow(ctypes.Structure):
    _fields_ = [
        ("handler", py_object),
        ("operands", POINTER(TypeRow)),
        ("results", POINTER(TypeRow)),
        *_ints("kind", "store_slot", "operand_count", "result_count"),
    ]


class ProgramRow(ctypes.Structure):
    _fields_ = [
        ("entry", c_void_p),
        ("miss", py_object),
        ("deoptimize", py_object),
        ("inputs", POINTER(TypeRow)),
        ("sites", POINTER(SiteRow)),
        ("routines", POINTER(c_void_p * 2)),
        ("disjoint", POINTER(c_int * 2)),
        *_ints("input_count", "disjoint_count", "store_slots", "threads"),
        ("watched", POINTER(c_int * 2)),
        *_ints("watched_count", "reader"),
    ]


def table(row: Any, rows: Sequence[Any]) -> Any:
    return (row * len(rows))(*rows)


def type_table(types: Sequence[Type]) -> Any:
    return table(TypeRow, [_type_row(type_) for type_ in types])


def _type_row(type_: Type) -> TypeRow:
    is_list = isinstance(type_, ListOf)
    item = type_.item if isinstance(type_, ListOf) else type_
    if not isinstance(item, Array):
        return TypeRow(None, ord(item.dtype.kind if isinstance(item, Scalar) else "o"), is_list)
    layout = (item.ndim, item.packing, item.writable, item.certain, item.order)
    return TypeRow(item.dtype, ord("a"), is_list, item.dtype.itemsize, *layout)
