"""NumPy's functions of arrays of a subclass: which results get the class, and from which argument.

The values are those for plain arrays. The rest follows no rule, so the function is probed on arrays
that note their parents, and the user's `__array_finalize__` is recorded for each generation.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import Call, Literal, ObjectRecipe
from ..core.errors import Unsupported
from ..foreign import probing, purity
from ..numpy import arrays
from ..values.array import SymArray
from ..values.dispatch import call, on_each
from ..values.iterator import mapped
from ..values.lists import SymList
from ..values.numbers import is_number
from ..values.protocol import Reconstructor, SymbolicValue, symbolic
from .base import another_view, nested
from .subclasses import PLAIN, Header, SymSubclass, finalized, overrides_methods, with_header

REVIEWED = frozenset(
    """accumulate all allclose amax amin any append argmax argmin argsort around array array_equal
    asanyarray asarray ascontiguousarray astype at atleast_1d atleast_2d bincount clip column_stack
    concatenate conj conjugate convolve copy copyto count_nonzero cross cumprod cumsum diag diagonal
    diff digitize dot einsum empty_like expand_dims fft fft2 fftshift fill fill_diagonal flatnonzero
    flatten flip fliplr flipud float32 float64 full full_like gradient histogram hstack ifft ifft2
    imag inner int32 int64 interp inv irfft isclose item max linspace mean median percentile
    quantile min moveaxis nanmax nanmean nanmin nansum nonzero norm ones_like outer pad prod ptp
    ravel real reduce reshape rfft roll round searchsorted shape size solve sort stack std
    sum swapaxes take tolist trace transpose unravel_index var view vstack where
    zeros_like""".split()
)
"""The functions, other than ufuncs, whose results descend alike for all values and sizes."""


class _Spy(np.ndarray):
    parent: object  # None, a plain array, or another spy.
    position: int | None = None  # Among the arguments of the subclass, if it is one of them.

    def __array_finalize__(self, obj: object) -> None:
        self.parent = obj


def _spy(array: Any, position: int) -> _Spy:
    made: _Spy = array.view(_Spy)
    made.position = position
    return made


@dataclass(eq=False)
class _Probed(SymbolicValue):
    plain: SymArray
    position: int

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        return Call(_spy, (into.pack(self.plain), Literal(self.position)))


def _replaced(value: Any, change: Callable[[Any], Any], sampled: bool) -> Any:
    """With each array of a subclass changed. A run-time list may be `sampled` by two items."""
    if isinstance(value, SymSubclass):
        return change(value)
    if not any(isinstance(each, SymSubclass) for each in nested([value])):
        return value
    if isinstance(value, tuple):
        return tuple(_replaced(item, change, sampled) for item in value)
    if not value.is_dynamic or sampled:
        items = [*value.representatives()] * (2 if value.is_dynamic else 1)
        return SymList([_replaced(item, change, sampled) for item in items])
    made = call(list, mapped(lambda item: _replaced(item, change, sampled), value))
    made.is_filled = value.is_filled
    return made


def _arguments(
    args: Any, kwargs: dict[str, Any], change: Callable[[Any], Any], sampled: bool
) -> Any:
    named = {key: _replaced(arg, change, sampled) for key, arg in kwargs.items()}
    return _replaced(args, change, sampled), named


def call_on_subclass(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name, given = function.__name__, list[SymSubclass]()
    plain_args, plain_kwargs = _arguments(args, kwargs, lambda each: each.plain, False)
    if getattr(function, "__module__", None) in ("math", "cmath"):
        return call(function, *plain_args, **plain_kwargs)

    def probed(array: SymSubclass) -> _Probed:
        given.append(array)
        return _Probed(array.plain, len(given) - 1)

    into = Reconstructor(by_value=True)
    recipe = into.call(function, *_arguments(args, kwargs, probed, True))
    cls, is_ufunc = given[0].cls, isinstance(function, np.ufunc)
    is_built_in = not isinstance(inspect.unwrap(function), FunctionType)  # It calls no method.
    if not (is_ufunc or name in REVIEWED) or (overrides_methods(cls) and not is_built_in):
        raise Unsupported(f"`{name}` is given a `{cls.__name__}`", "pass `np.asarray` of it")
    if any(each.cls is not cls for each in given):
        raise Unsupported(f"`{name}` is given arrays of different subclasses")
    result = call(function, *plain_args, **plain_kwargs)
    purity.refuse_effects(recipe)
    example, _, _ = probing.probe(recipe, into.operands, purity.declared_writes(recipe))
    in_lists = any(symbolic(each).is_dynamic for each in nested([*args, *kwargs.values()]))
    return on_each(result, lambda one: _Results(name, given, in_lists).like(example, one.held))


@dataclass
class _Results:
    name: str
    given: list[SymSubclass]
    in_lists: bool  # Some of those are only samples of a run-time list.

    def _refuse(self) -> Any:
        raise Unsupported(f"the class of what `{self.name}` gives is not certain")

    def like(self, example: Any, result: Any) -> Any:
        """The result for plain arrays, with the classes that the probe's has."""
        if isinstance(result, tuple | SymList) and any(
            isinstance(each, np.ndarray) for each in example
        ):
            items = result if isinstance(result, tuple) else result.items()
            if len(items) != len(example):
                self._refuse()
            made = [*map(self.like, example, items)]
            return tuple.__new__(type(result), made) if isinstance(result, tuple) else SymList(made)
        if isinstance(example, _Spy) and is_number(result) and not example.ndim:
            result = arrays.as_array(result)  # A subclass keeps its 0-d results as arrays.
        if not isinstance(result, SymArray):
            return self._refuse() if isinstance(example, np.ndarray) else result
        if not isinstance(example, np.ndarray) or (example.dtype, example.ndim) != (
            result.dtype,
            result.ndim,
        ):
            self._refuse()
        if isinstance(example, _Spy) and example.position is not None:
            same = self.given[example.position]
            return same if same.plain.operand is result.operand else self._refuse()
        if any(each.plain.operand is result.operand for each in self.given):
            result = another_view(result)
        return with_header(result, self._header(example)) if isinstance(example, _Spy) else result

    def _header(self, example: object) -> Any:
        if not isinstance(example, _Spy):
            return None if example is None else PLAIN
        if example.position is not None:
            return self._refuse() if self.in_lists else self.given[example.position].header
        parent: Header | None = self._header(example.parent)
        return finalized(self.given[0].cls, parent)
