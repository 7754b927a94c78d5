"""`array.flat`, an iterator that can also be subscripted."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from tostatic.program.recipes import message
from tostatic.transpiler.library.python import prelude
from tostatic.transpiler.registry import primitive
from ..values.array import SymArray
from ..values.casts import convert
from ..values.dispatch import as_index, call, get_item, indexed, inline, integer, set_item
from ..values.items import Indexed
from ..values.iterator import OneShot
from ..values.numbers import is_number
from ..values.scalars import scalar
from . import arrays


class SymFlat(OneShot):
    what = "flat iterator"

    def __init__(self, array: SymArray) -> None:
        super().__init__()
        self.array = array if array.ndim else call(np.reshape, array, 1)

    def python_types(self) -> set[type]:
        return {np.flatiter}

    def getitem(self, key: object) -> Any:
        return self.array.getitem(inline(prelude.flat_key, self.array, key))

    def setitem(self, key: object, value: object) -> None:
        if is_number(value) and as_index(key) is not None:
            refusal = message(ValueError, "Error setting single item of array.")
            value = scalar(convert(value, self.array.dtype, refusal=refusal), False)
        inline(prelude.store_flat, self.array, key, value)

    def length(self) -> Any:
        return self.array.getattr("size")

    def iterate(self) -> Indexed:
        self.consume()
        if self.array.ndim < 2:
            return indexed(self.array)
        return Indexed(integer(self.length()), partial(get_item, self))


primitive(np.ndarray.flat)(lambda a: SymFlat(arrays.as_array(a)))
primitive(vars(np.ndarray)["flat"].__set__)(
    lambda a, value: set_item(SymFlat(a), slice(None), value)
)
