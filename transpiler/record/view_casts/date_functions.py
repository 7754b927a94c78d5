"""NumPy's functions that look at the values of dates, other than the ufuncs."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.errors import Declined
from ..values.dispatch import call, get_item
from ..values.folding import fold
from .date_units import DAYS, NAT, converted, where
from .dates import SymDates, ticks_of
from .encoded import Encoded
from .functions import meaning_of


def _dates(value: object) -> SymDates:
    if not isinstance(value, SymDates):
        raise Declined
    return value


@meaning_of(np.where)
def _where(condition: object, x: object, y: object, /) -> SymDates:
    first, second = _dates(x), _dates(y)
    if first.dtype.kind != second.dtype.kind or isinstance(condition, Encoded):
        raise Declined
    dtype = fold(np.result_type, first.dtype, second.dtype)
    return SymDates(call(np.where, condition, ticks_of(x, dtype), ticks_of(y, dtype)), dtype)


@meaning_of(np.diff)
def _diff(a: object) -> Any:
    if not _dates(a).ndim:
        raise Declined
    return call(np.subtract, get_item(a, (..., slice(1, None))), get_item(a, (..., slice(-1))))


@meaning_of(np.min, np.ndarray.min, function=np.min)
@meaning_of(np.max, np.ndarray.max, function=np.max)
@meaning_of(np.sum, np.ndarray.sum, function=np.sum)
def _reduced(a: object, axis: object = None, *, function: object) -> SymDates:
    given = _dates(a)
    if function is np.sum and given.dtype.kind == "M":
        raise Declined
    has_nat = call(np.any, given.plain == NAT, axis)
    return SymDates.of(where(has_nat, NAT, call(function, given.plain, axis)), given.dtype)


@meaning_of(np.is_busday)
def _is_busday(dates: object) -> Any:
    given = _dates(dates)
    if (
        given.dtype.kind != "M"
        or not np.can_cast(given.dtype, DAYS)
        or not (given.ndim or given.is_element)
    ):
        raise Declined
    days = converted(given.plain, given.dtype, DAYS)
    return (days != NAT) & ((days + 3) % 7 < 5)  # The first day of 1970 was a Thursday.
