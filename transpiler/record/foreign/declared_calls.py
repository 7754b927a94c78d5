"""What the functions of `library/declared.py` mean while recording."""

from __future__ import annotations

from typing import Any

from tostatic.program.host_ops import PureCall
from tostatic.program.types import Array, c_order
from tostatic.transpiler.library import declared
from tostatic.transpiler.registry import primitive
from ..core.recorder import current
from ..values.array import SymArray
from ..values.dispatch import call, integer
from ..values.function import SymFunction
from ..values.hash_index import before_open_regions
from ..values.protocol import Reconstructor


@primitive(declared.declared_call)
def _declared_call(
    results: tuple[declared.Result, ...], function: Any, /, *args: Any, **kwargs: Any
) -> Any:
    rec, into = current(), Reconstructor(by_value=True)
    recipe = into.call(
        function.real if isinstance(function, SymFunction) else function, args, kwargs
    )
    types = tuple(
        Array(
            each.dtype,
            c_order(len(each.shape))[:: -1 if each.order == "F" else 1],
            writable=each.is_writable,
        )
        for each in results
    )
    shapes = tuple(
        tuple(None if n is None else into.index(integer(n)) for n in each.shape) for each in results
    )
    return tuple(
        map(SymArray, rec.emit(PureCall(recipe, types, shapes, quiet=rec.quiet), *into.operands))
    )


@primitive(declared.must_be_native)
def _must_be_native() -> bool:
    rec = current()
    return rec.exact or rec.options.final or rec.inputs.on_device


@primitive(declared.before_loops)
def _before_loops(make: object) -> Any:
    with before_open_regions():
        return call(make)


@primitive(declared.never_written)
def _never_written(array: SymArray, name: str) -> SymArray:
    current().writes.forbid(array.operand, name)
    return array
