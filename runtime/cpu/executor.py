"""Binds a compiled program to the handlers that run its sites in Python."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from tostatic.program.recipes import Literal, Made, ObjectRecipe, Slot
from tostatic.program.types import Scalar
from .. import cache
from ..boundary import MISS, Deoptimize, Executable, Stats, fail
from ..forks import NO_FORK
from ..lazy import LazyModule
from .artifact import Site, SiteKind, Tables
from .cores import thread_count
from .libraries import CompilerError, Handle, open_library, setting
from .promotion import Promotion
from .recipe_glue import filler, in_python
from .support import find_support, numpy_api, support_function
from .tables import ProgramRow, ResultsRow, SiteRow, table, type_table

if TYPE_CHECKING:
    from . import host_calls
else:
    host_calls = LazyModule("tostatic.runtime.cpu.host_calls")  # Many programs have none.

_EXITS = (SiteKind.RAISE, SiteKind.EXIT)

OPENED: dict[Handle, tuple[ctypes.PyDLL, Promotion | None]] = {}  # No library is ever unloaded.


def restore(handle: Handle, tables: Tables, stats: Stats) -> Executable | None:
    """A program that this process or an earlier one has built. None if it has to be built again."""
    if not (opened := OPENED.get(handle) or _open(handle)):
        return None
    library, promotion = opened
    try:
        return bind(tables, library.ts_program, stats, promotion)
    except CompilerError:
        return None


def _open(handle: Handle) -> tuple[ctypes.PyDLL, Promotion | None] | None:
    if handle.setting != setting() or not find_support():
        return None
    library, promotion = open_library(cache.find(handle.key)), None
    if not library and handle.baseline and (source := cache.read(handle.baseline)):
        library = open_library(cache.find(handle.baseline))
        promotion = Promotion(library, source) if library else None
    return OPENED.setdefault(handle, (library, promotion)) if library else None


def bind(
    tables: Tables, entry: Any, stats: Stats, promotion: Promotion | None = None
) -> Executable:
    """A built-in function that runs `entry`. The support library must have been built."""
    rows = (SiteRow * len(tables.sites))()
    slots = {site.store_slot for site in tables.sites if site.kind >= SiteKind.STORE_EXTERNAL}
    for number, site in enumerate(tables.sites):
        if site.kind not in _EXITS:
            rows[number] = _site_row(site, stats, has_stores=bool(slots))
    program = ProgramRow(
        entry=ctypes.cast(entry, ctypes.c_void_p),
        miss=MISS,
        deoptimize=Deoptimize,
        inputs=type_table(tables.inputs),
        input_count=len(tables.inputs),
        sites=rows,
        promotion=promotion,
        find_exit=_Exits(tables.sites).__getitem__,
        routines=table(ctypes.c_void_p * 2, [each.address() for each in tables.routines]),
        disjoint=table(ctypes.c_int * 2, tables.disjoint),
        disjoint_count=len(tables.disjoint),
        watched=table(ctypes.c_int * 2, tables.watched),
        watched_count=len(tables.watched),
        reader=-1 if tables.reader is None else tables.reader,
        store_slots=max(slots, default=-1) + 1,
        threads=thread_count(),
    )
    api, ts_bind = numpy_api(), support_function("ts_bind", 2)
    with NO_FORK:  # One thread at a time, as the first to bind sets the library's globals.
        function: Executable = ts_bind(ctypes.byref(program), api, program)
    return function


class _Exits(dict[int, int]):
    """The address of the row of each check or exit, which is made when a call first ends there."""

    def __init__(self, sites: Sequence[Site]) -> None:
        self._sites = sites
        self._rows: dict[int, SiteRow] = {}

    def __missing__(self, number: int) -> int:
        site = self._sites[number]
        handler = partial(_raise, site) if site.kind is SiteKind.RAISE else in_python(_recipe(site))
        self[number] = ctypes.addressof(self._rows.setdefault(number, _row(site, handler)))
        return self[number]


def _site_row(site: Site, stats: Stats, has_stores: bool) -> SiteRow:
    if site.kind is SiteKind.RETURN and not has_stores and _is_plain(site):
        row = _row(site, getattr(site.action, "dtype", None))
        row.is_plain = True
        return row
    if site.kind is SiteKind.RETURN or site.kind >= SiteKind.STORE_EXTERNAL:
        return _row(site, filler(_recipe(site), is_alone=not has_stores))
    return _row(site, *host_calls.handlers(site, stats))


def _is_plain(site: Site) -> bool:
    """Whether the result is None, or the one operand: as it is, or as a float64 or an int64."""
    if isinstance(site.action, Literal):
        return site.action.value is None and not site.operands
    if not isinstance(slot := site.action, Slot) or len(site.operands) != 1:
        return False
    return slot.dtype is None or (
        slot.dtype.char in "dl" and site.operands[0] == Scalar(slot.dtype)
    )


def _row(
    site: Site, handler: object, conform: object = None, results: ResultsRow | None = None
) -> SiteRow:
    numbers = site.kind, site.store_slot, len(site.operands)
    return SiteRow(handler, conform, type_table(site.operands), results or ResultsRow(), *numbers)


def _recipe(site: Site) -> ObjectRecipe:
    assert isinstance(site.action, ObjectRecipe)
    return site.action


def _raise(site: Site, values: Sequence[Any], made: Made) -> None:
    fail(_recipe(site).fill(values, made), site.at, site.may_follow_effect)
