"""A row-sparse table, such as the gradient of an embedding."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class SelectedRows:
    """A table of `height` rows, in which row `rows[k]` is `values[k]` and all others are zero.

    A row may be named several times; it is then the sum of its values. Every method works in
    plain Python and in a compiled function.
    """

    rows: Any
    values: Any
    height: int

    def __post_init__(self) -> None:
        if self.rows.ndim != 1 or self.rows.dtype.kind not in "iu":
            raise TypeError("`rows` must be a vector of integers")
        if self.values.ndim == 0 or len(self.values) != len(self.rows):
            raise ValueError("`values` must have one row for each entry of `rows`")

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.height, *self.values.shape[1:])

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    def to_dense(self) -> Any:
        table = np.zeros_like(self.values, shape=self.shape)
        np.add.at(table, self.rows, self.values)
        return table

    def merged(self) -> SelectedRows:
        """The same table with each row named once, in ascending order."""
        rows, inverse = np.unique(self.rows, return_inverse=True)
        sums = SelectedRows(inverse, self.values, len(rows)).to_dense()
        return SelectedRows(rows, sums, self.height)

    def __mul__(self, factor: Any) -> SelectedRows:
        if np.ndim(factor) != 0:
            raise TypeError("`SelectedRows` can be scaled by a number only; use `to_dense()`")
        return SelectedRows(self.rows, self.values * factor, self.height)

    def __rmul__(self, factor: Any) -> SelectedRows:
        return self.__mul__(factor)

    def __truediv__(self, divisor: Any) -> SelectedRows:
        return self.__mul__(1 / divisor)

    def __neg__(self) -> SelectedRows:
        return self * -1

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, SelectedRows):
            return self.to_dense() + other
        if other.shape != self.shape:
            raise ValueError("`SelectedRows` of different shapes cannot be added")
        rows = np.concatenate([self.rows, other.rows])
        return SelectedRows(rows, np.concatenate([self.values, other.values]), self.height)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise ValueError("`SelectedRows` cannot become an array without a copy")
        return np.asarray(self.to_dense(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        """`table += g` and `table -= g` touch only the rows; `number * g` stays sparse."""
        first, out = inputs[0], kwargs.get("out", (None,))[0]
        if method == "__call__" and first is not self:
            if (ufunc is np.add or ufunc is np.subtract) and out is first and len(kwargs) == 1:
                if first.shape != self.shape:
                    raise ValueError(f"a table of shape {first.shape} meets rows of {self.shape}")
                ufunc.at(first, self.rows, self.values.astype(first.dtype, casting="same_kind"))
                return first
            if ufunc is np.multiply and np.ndim(first) == 0 and not kwargs:
                return self * first
        if isinstance(out, SelectedRows):
            raise TypeError("`SelectedRows` cannot be written")
        dense = [each.to_dense() if isinstance(each, SelectedRows) else each for each in inputs]
        return getattr(ufunc, method)(*dense, **kwargs)
