"""Records `typed_call`. Invented arguments would often fail: a band, say, must be definite."""

from typing import Any

import numpy as np

from tostatic.program.host_ops import LibraryCall, PureCall
from tostatic.program.types import Array, c_order
from tostatic.transpiler.library import typed_calls
from tostatic.transpiler.registry import primitive
from ..core.recorder import current
from ..values.array import SymArray
from ..values.dispatch import integer, items_of
from ..values.protocol import Reconstructor


@primitive(typed_calls.typed_call)
def _typed_call(
    results: Any, function: Any, /, *args: object, order: str = "F", **kwargs: object
) -> Any:
    rec, into = current(), Reconstructor(by_value=True)
    call = into.call(getattr(function, "real", function), args, kwargs)
    operands, types, shapes = [*into.operands], [], []
    for dtype, shape in results:
        positions = []
        for length in items_of(shape):
            positions.append(None if length is None else len(operands))
            operands += [] if length is None else [integer(length)]
        axes = c_order(len(positions))[:: -1 if order == "F" else 1]
        types.append(Array(np.dtype(dtype), axes, certain=len(axes) < 2))
        shapes.append(tuple(positions))
    op = PureCall if any(None in shape for shape in shapes) else LibraryCall
    found = rec.emit(op(call, tuple(types), tuple(shapes), quiet=rec.quiet), *operands)
    return tuple(map(SymArray, found))
