"""LU factorisations, which a program holds by a *ticket*: an array with one number in it.

The factors live as long as their ticket does, and within a budget. They are only a cache: a solve
is given the matrix as well, and factorises it again if they are gone.
"""

import functools
import itertools
import os
import warnings
import weakref
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from . import multifrontal
from .memo import recall, remember
from .patterns import DIGEST, FORMAT, FORMATS, STORED, coordinates, packed, unpacked

_MOST_LIVE_BYTES = 1 << 30
_MOST_ENTRIES_TO_FACTORISE, _MOST_FILL = 2_000_000, 40  # In the place of iterations.
_RECENT = 3  # How many of a call's factorisations are compared with each new matrix.
_NUMBERS = itertools.count(int.from_bytes(os.urandom(7), "little"))
_HELD: weakref.WeakValueDictionary[int, "_Held"] = weakref.WeakValueDictionary()


class _Held(bytearray):
    """The memory of a ticket, which keeps a value alive."""

    value: Any
    size = 0
    live_bytes = 0  # No less than the sizes of all.


def _ticket(value: Any, size: int = 0) -> Any:
    held, number = _Held(8), next(_NUMBERS)
    held.value, held.size = value, size
    _Held.live_bytes += size
    if _Held.live_bytes > _MOST_LIVE_BYTES:
        _release_oldest(size)
    _HELD[number] = held
    ticket = np.ndarray(1, np.int64, held)
    ticket[0] = number
    return ticket


def _release_oldest(total: int) -> None:
    for held in reversed([each() for each in _HELD.valuerefs()]):
        if held is not None and held.size:
            if total + held.size > _MOST_LIVE_BYTES * 7 // 8:
                held.value, held.size = None, 0
            total += held.size
    _Held.live_bytes = total


def _value_of(ticket: Any) -> Any:
    number = ticket.item(0)
    found = getattr(_HELD.get(number), "value", None)
    return recall((_Held, number)) if found is None else found


class _SuperLU:
    """SciPy's factors, of the matrix or of its transpose."""

    def __init__(self, factors: Any, is_transposed: bool = False) -> None:
        self.factors, self.is_transposed, self.nbytes = factors, is_transposed, 16 * factors.nnz

    def solve(self, b: Any, transposes: bool) -> Any:
        return self.factors.solve(b, "T" if transposes != self.is_transposed else "N")


class _Singular:
    nbytes = 0

    def solve(self, b: Any, transposes: bool) -> Any:
        return np.full_like(b, np.nan)


class _Deferred:
    """A solver that only derivatives use. It factorises the matrix when it is first needed."""

    def __init__(self, pattern: Any, data: Any, option: Any) -> None:
        self.pattern, self.data, self.option = pattern, data.copy(), option
        self.nbytes = 16 * data.nbytes  # A guess.

    def solve(self, b: Any, transposes: bool) -> Any:
        return self.divide(b, transposes) if b.any() else np.zeros_like(b)

    def divide(self, b: Any, transposes: bool) -> Any:
        raise NotImplementedError


class _Pinned(_Deferred):
    """For a singular matrix: the unknown whose number is the option is 0, and its row is unused."""

    @functools.cached_property
    def factors(self) -> Any:
        rows, columns = (each == self.option for each in coordinates(self.pattern))
        matrix = unpacked(self.pattern, np.where(rows | columns, rows & columns, self.data))
        if not np.any((rows & columns)[: matrix.nnz]):
            matrix = matrix + type(matrix)(([1.0], ([self.option],) * 2), matrix.shape)
            return _factors(packed(matrix), matrix.data, ("spsolve",))
        return _factors(self.pattern, matrix.data, ("spsolve",))

    def divide(self, b: Any, transposes: bool) -> Any:
        return self.factors.solve(b * (np.arange(len(b)) != self.option), transposes)


class _Iterative(_Deferred):
    """Iterates where factors would be too large, or do not serve. The option says Hermitian."""

    @functools.cached_property
    def factors(self) -> Any:
        is_moderate = self.pattern[STORED] < _MOST_ENTRIES_TO_FACTORISE
        return is_moderate and multifrontal.factorise(self.pattern, self.data, _MOST_FILL)

    def divide(self, b: Any, transposes: bool) -> Any:
        if self.factors:
            return self.factors.solve(b, transposes)
        matrix, eps = unpacked(self.pattern, self.data), float(np.finfo(b.dtype).eps)
        matrix = matrix.T if transposes else matrix
        for method in (linalg.cg if self.option else linalg.bicgstab, linalg.lgmres):
            with np.errstate(all="ignore"):
                x, _ = method(matrix, b, rtol=eps**0.75)
            if np.linalg.norm(matrix @ x - b) <= eps**0.4 * np.linalg.norm(b):
                return x.astype(b.dtype)
        return np.full_like(b, np.nan)


_DEFERRED = {"pinned": _Pinned, "iterative": _Iterative}


def scipy_factors(pattern: Any, data: Any, options: Any, transposes: bool = False) -> Any:
    """`options` are the name of SciPy's function, and its keywords as pairs."""
    matrix, factorise = unpacked(pattern, data.copy()), linalg.splu
    keywords = {key: dict(value) if key == "options" else value for key, value in options[1:]}
    if options[0] == "spilu":
        factorise = linalg.spilu
    return factorise(sparse.csc_array(matrix.T if transposes else matrix), **keywords)


def _factors(pattern: Any, data: Any, options: Any) -> Any:
    name = options[0]
    if name in _DEFERRED:
        return _DEFERRED[name](pattern, data, options[1])
    if name in ("spsolve", "splu") and (own := multifrontal.factorise(pattern, data)):
        return own
    is_transposed = name == "spsolve" and FORMATS[pattern[FORMAT]] == "csr"  # As SciPy does.
    try:
        return _SuperLU(scipy_factors(pattern, data, options, is_transposed), is_transposed)
    except RuntimeError as error:
        if name != "spsolve" or "singular" not in str(error):
            raise
        return _Singular()


def new_history() -> Any:
    """A ticket for the last few factorisations, so that a loop need not repeat one."""
    return _ticket([])


def factorise(pattern: Any, data: Any, options: Any, history: Any) -> Any:
    recent, key = _value_of(history), (pattern.item(DIGEST), data.dtype, options)
    recent = [] if recent is None else recent
    values = data[: pattern.item(STORED)].tobytes()
    found = next((each for each in recent if each[0] == key and each[1] == values), None)
    factors = _factors(pattern, data, options) if found is None else found[2]
    recent[:] = [(key, values, factors), *(each for each in recent if each is not found)][:_RECENT]
    if isinstance(factors, _Singular):
        warnings.warn("Matrix is exactly singular", linalg.MatrixRankWarning, stacklevel=1)
    return _ticket(factors, factors.nbytes if found is None else 0)


def ticket_for(factors: Any) -> Any:
    """Of a `SuperLU` from outside. A pullback may need it later, so the cache holds on to it."""
    if (found := recall((_SuperLU, id(factors)))) is None:
        solver = _SuperLU(factors)
        found = _ticket(solver)
        remember((_SuperLU, id(factors)), found, solver.nbytes)
    return found


def specimen_for(factors: Any) -> Any:
    """An empty array with the dtype of a `SuperLU`, which has no attribute for it."""
    held = ticket_for(factors).base
    if not hasattr(held, "specimen"):
        held.specimen = np.empty(0, factors.solve(np.zeros(factors.shape[0], bool)).dtype)
    return held.specimen


def solve(data: Any, b: Any, pattern: Any, options: Any, ticket: Any, transposes: bool) -> Any:
    """`b` is a vector or has columns, and has the dtype of the factors."""
    if (factors := _value_of(ticket)) is None:
        if pattern is None:
            raise RuntimeError("the `SuperLU` object that this pullback has used is gone")
        factors = _factors(pattern, data, options)
        remember((_Held, ticket.item(0)), factors, factors.nbytes)
    return factors.solve(b, transposes)
