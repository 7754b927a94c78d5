"""Calls in an exact recording: NumPy's own function runs wherever ours might round differently.

Our usual form of the call is still recorded, as a *model*. It gives the shape of the result, and in
code that is differentiated it gives the derivatives.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from tostatic.program.builder import Scope
from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.ir import Region, Shape
from tostatic.program.types import DType
from tostatic.transpiler.calltime.numbers import kind_of
from tostatic.transpiler.library.differentiation import with_derivatives
from tostatic.transpiler.library.exactness import keeps_numpys_bits
from tostatic.transpiler.library.python import prelude
from tostatic.transpiler.registry import MEANINGS, Meaning, Role
from ..control.handlers import handlers
from ..core.errors import Declined, Unreachable, Unsupported
from ..core.recorder import current
from ..core.transaction import Transaction
from ..foreign import host_calls
from ..numpy import alignment, arrays
from ..values.array import SymArray
from ..values.dispatch import inline, is_sequence
from ..values.protocol import symbolic

Record = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]


def forbids(function: Any, meaning: Meaning, arguments: Mapping[str, Any]) -> bool:
    """Whether this meaning of a call is a decomposition that may round differently."""
    if meaning is not MEANINGS[Role.DECOMPOSITION].get(function):
        return False
    dtypes = [dtype for each in arguments.values() for dtype in _dtypes_in(each)]
    return not keeps_numpys_bits(function, dtypes, arguments)


def _dtypes_in(value: object) -> Iterator[DType]:
    if is_sequence(value):
        yield from (d for item in symbolic(value).representatives() for d in _dtypes_in(item))
    elif kind_of(value) or isinstance(value, SymArray) or arrays.is_number_union(value):
        yield from arrays.possible_dtypes(value)


@contextmanager
def inexactly() -> Iterator[None]:
    rec = current()
    was_exact, rec.exact = rec.exact, False
    try:
        yield
    finally:
        rec.exact = was_exact


def call_itself(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], record: Record | None
) -> Any:
    """A host call. `record` records a call in the usual way, if we have one."""
    rec, given = current(), dict(kwargs)
    for array in (each for each in (*args, *kwargs.values()) if isinstance(each, SymArray)):
        alignment.require_original(array.operand)

    if record is None:
        return host_calls.call_pure(function, args, kwargs)

    def model() -> Any:
        with inexactly():
            return record(function, args, given)

    if not rec.recall(DIFFERENTIATING):
        # An optimised `einsum` chooses its layout by the sizes, so it is a foreign call like any.
        is_plain = kwargs.keys().isdisjoint(("out", "optimize")) and not handlers().stack
        shape = _shape_of(model) if is_plain else None
        return host_calls.call_pure(function, args, kwargs, shape)
    out = given.pop("out", None)
    modelled = model()
    if modelled is None:
        raise Unsupported(f"`{function.__name__}` has no exact form that can be differentiated")
    value = host_calls.call_pure(function, args, given, _shape(modelled))
    result = MEANINGS[Role.PRIMITIVE][with_derivatives](value, modelled)
    return result if out is None else inline(prelude.store_result, out, result)


def _shape(result: object) -> Shape | None:
    return result.shape if isinstance(result, SymArray) else () if kind_of(result) else None


def _shape_of(model: Callable[[], Any]) -> Shape | None:
    """The model's nodes are thrown away. The guards that it has made on sizes stay."""
    rec, transaction = current(), Transaction()
    with suppress(Declined, Unsupported, Unreachable):
        with rec.inside(Scope(Region())):
            shape = _shape(model())
        if shape is not None and rec.sees(*shape):
            return shape
    transaction.rollback()
    return None
