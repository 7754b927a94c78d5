"""The ctypes mirrors of the structs in `support.c` and its parts, which describe a program."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, c_int, c_uint8, c_void_p, py_object
from typing import TYPE_CHECKING, Any

import numpy as np

from tostatic.program.types import Array, ListOf, Scalar, Type

if TYPE_CHECKING:
    from tostatic.program.host_ops import HostCall

_PYTHON_CLASSES = {np.dtype(cls): cls for cls in (bool, int, float, complex)}


def _ints(*names: str) -> list[tuple[str, Any]]:
    return [(name, c_int) for name in names]


class TypeRow(ctypes.Structure):
    _fields_ = [
        ("dtype", py_object),
        *_ints("kind", "is_list", "itemsize", "ndim", "packing", "writable", "certain"),
        ("order", c_uint8 * 64),
    ]


class ExpectedRow(ctypes.Structure):
    _fields_ = [("classes", py_object * 2), ("lengths", c_int * 64)]


class ResultsRow(ctypes.Structure):
    _fields_ = [
        ("types", POINTER(TypeRow)),
        ("expected", POINTER(ExpectedRow)),
        *_ints("count", "may_be_views", "keeps_layouts"),
    ]


class SiteRow(ctypes.Structure):
    _fields_ = [
        ("handler", py_object),
        ("conform", py_object),
        ("operands", POINTER(TypeRow)),
        ("results", ResultsRow),
        *_ints("kind", "store_slot", "operand_count", "is_plain"),
    ]


class ProgramRow(ctypes.Structure):
    _fields_ = [
        ("entry", c_void_p),
        ("miss", py_object),
        ("deoptimize", py_object),
        ("find_exit", py_object),
        ("promotion", py_object),
        ("inputs", POINTER(TypeRow)),
        ("sites", POINTER(SiteRow)),
        ("routines", POINTER(c_void_p * 2)),
        ("disjoint", POINTER(c_int * 2)),
        *_ints("input_count", "disjoint_count", "store_slots", "threads"),
        ("watched", POINTER(c_int * 2)),
        *_ints("watched_count", "reader"),
    ]


class GlueRow(ctypes.Structure):
    _fields_ = [
        ("code", POINTER(c_int)),
        ("operands", POINTER(c_int)),
        ("constants", POINTER(c_void_p)),
        ("owner", py_object),
        ("miss", py_object),
        *_ints("length", "guarded", "constant_count", "value_count", "result"),
    ]


class DispatcherRow(ctypes.Structure):
    _fields_ = [
        ("entries", GlueRow),
        *[(name, py_object) for name in ("deoptimize", "otherwise", "on_deoptimize")],
    ]


def table(row: Any, rows: Sequence[Any]) -> Any:
    return (row * len(rows))(*rows)


def type_table(types: Sequence[Type]) -> Any:
    return table(TypeRow, [_type_row(type_) for type_ in types])


def results_row(op: HostCall) -> ResultsRow:
    expected = [
        ExpectedRow(_number_classes(type_), tuple(-1 if at is None else at for at in shape))
        for type_, shape in zip(op.results, op.shapes, strict=True)
    ]
    types = type_table(op.results)
    flags = op.views, op.keeps_layouts
    return ResultsRow(types, table(ExpectedRow, expected), len(expected), *flags)


def _number_classes(type_: Type) -> tuple[type | None, ...]:
    """Those whose objects `values.c` can unbox as they are."""
    if not isinstance(type_, Scalar) or type_.dtype == np.complex64:
        return None, None
    return type_.dtype.type, _PYTHON_CLASSES.get(type_.dtype)


def _type_row(type_: Type) -> TypeRow:
    is_list = isinstance(type_, ListOf)
    item = type_.item if isinstance(type_, ListOf) else type_
    if not isinstance(item, Array):
        return TypeRow(None, ord(item.dtype.kind if isinstance(item, Scalar) else "o"), is_list)
    layout = (item.ndim, item.packing, item.writable, item.certain, item.order)
    usual = np.dtype(
        item.dtype.char
    )  # Unlike an unpickled copy, most arrays have this very object.
    dtype = usual if usual == item.dtype else item.dtype
    return TypeRow(dtype, ord("a"), is_list, dtype.itemsize, *layout)
