"""Making arrays: from scalars, from nested sequences, and from other arrays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tostatic.program.ir import Affine, Operand, Shape
from tostatic.program.ops import Empty, Map, SetElement, SetValue
from tostatic.program.types import DTYPES, FLOAT, Array, DType, c_order
from tostatic.program.values import array_type, dtype_of, is_array
from . import calls, constants, containers, control, iteration, mixed, numbers, objects, views
from .context import current, give_up
from .contiguity import any_order
from .symbols import SymArray, Symbolic, SymUnion, describe, is_number, plain_number, scalar

_RAGGED = "setting an array element with a sequence: the items differ in shape"
_INLINE_CONSTANTS = 16  # Longer literals become inputs rather than one store for each element.


def supported(dtype: Any) -> DType:
    if isinstance(dtype, Symbolic):
        give_up(f"{describe(dtype)} is used as a dtype")
    found: DType = np.dtype(dtype)
    if found not in DTYPES:
        give_up(f"arrays of dtype {found} are not compiled", "use bool or a numeric dtype")
    return found


def empty(dtype: DType, shape: Sequence[Affine], order: tuple[int, ...] | None = None) -> Operand:
    return current().one(Empty(Array(dtype, order or c_order(len(shape)))), *shape)


def cast(operand: Operand, dtype: DType) -> Operand:
    """An array or a scalar as `dtype`, unchecked; itself if it has that dtype."""
    if dtype_of(operand) == dtype:
        return operand
    return copy(operand, dtype) if is_array(operand) else current().cast(operand, dtype)


def copy(array: Operand, dtype: DType | None = None, order: str = "K") -> Operand:
    dtype = dtype_of(array) if dtype is None else dtype
    if not array.shape:
        return boxed(cast(views.only_element(array), dtype))
    return current().one(Map("cast", like(array, dtype, order)), array)


def like(array: Operand, dtype: DType, order: str) -> Array:
    """The type of a new array that is laid out like `array`, by one of NumPy's order letters."""
    kind, letter = array_type(array), order.upper()
    if letter == "K":
        return Array(dtype, kind.order, certain=kind.certain or kind.ndim < 2)
    letter = any_order(array) if letter == "A" else letter
    return Array(dtype, c_order(kind.ndim)[:: {"C": 1, "F": -1}[letter]])


def boxed(number: Operand) -> Operand:
    """A new 0-d array."""
    array = empty(dtype_of(number), ())
    current().emit(SetElement(), array, number)
    return array


def as_array(value: Any, dtype: DType | None = None) -> Any:
    """`np.asarray`. It gives a `SymUnion` where the type depends on what a sequence holds."""
    if isinstance(value, SymUnion):
        return control.split(value, lambda alternative: as_array(alternative, dtype))
    if isinstance(value, containers.Instance) and objects.defines(value, "__array__"):
        return as_array(objects.call_special(value, "__array__"), dtype)
    if isinstance(value, SymArray):
        return (
            value if dtype is None or dtype == value.dtype else SymArray(copy(value.operand, dtype))
        )
    found, ndim = _discover(value, dtype)
    if_empty = FLOAT.dtype if dtype is None else dtype

    def filled() -> Any:
        other = found if dtype is not None else _unpromoted_dtype(value, found)
        if other == found:
            return _assemble(value, found)
        promoted = _all_promoted(value)
        return control.branch(
            promoted, lambda: _assemble(value, other), lambda: _assemble(value, found)
        )

    is_filled = isinstance(value, containers.SymList) and value.is_filled
    if _is_dynamic(value) and not is_filled and (found, ndim) != (if_empty, 1):
        length = scalar(iteration.length_of(value), True)
        return control.branch(length, filled, lambda: SymArray(empty(if_empty, [Affine(0)])))
    return filled()


def _is_dynamic(value: Any) -> bool:
    return isinstance(value, iteration.Range) or (
        isinstance(value, containers.SymList) and value.is_dynamic
    )


def as_numeric(value: Any) -> Any:
    """An operand of a ufunc: numbers stay numbers, and sequences become arrays."""
    return value if is_number(value) else as_array(value)


def is_sequence(value: Any) -> bool:
    return isinstance(value, tuple | list | containers.SymList | iteration.Range)


def _children(value: Any) -> Sequence[Any]:
    """The items of a sequence; for one of run-time length, a single item that stands for all."""
    if isinstance(value, containers.SymList):
        value = [value.sample()] if value.is_dynamic else value.items()
    return [0] if isinstance(value, iteration.Range) else [*map(plain_number, value)]


def _leaves(value: Any, depth: int = 0) -> Iterator[tuple[Any, int]]:
    """The numbers and arrays in nested sequences, each with the rank that it implies."""
    if is_sequence(value):
        children = _children(value)
        if not children:
            yield None, depth + 1
        for child in children:
            yield from _leaves(child, depth + 1)
    elif is_number(value) or isinstance(value, SymArray):
        yield value, depth + getattr(value, "ndim", 0)
    elif isinstance(value, SymUnion):
        give_up("the items of this sequence have no common type", "give them one dtype and rank")
    else:
        give_up(f"{describe(value)} is converted to an array")


def _dtype(leaf: Any) -> DType:
    return leaf.dtype if isinstance(leaf, Symbolic) else np.asarray(leaf).dtype


def _discover(value: Any, dtype: DType | None) -> tuple[DType, int]:
    leaves = list(_leaves(value))
    if len({rank for _, rank in leaves}) > 1:
        current().raises(ValueError, _RAGGED)
    dtypes = {_dtype(leaf) for leaf, _ in leaves if leaf is not None} or {FLOAT.dtype}
    return supported(np.result_type(*dtypes)) if dtype is None else dtype, leaves[0][1]


def _unpromoted_dtype(value: Any, dtype: DType) -> DType:
    """The dtype that NumPy finds if no number in `value` has its merged type."""
    leaves = [leaf for leaf, _ in _leaves(value) if leaf is not None]
    options = [
        {d for d, _ in getattr(leaf, "other_kinds", ())} or {_dtype(leaf)} for leaf in leaves
    ]
    return np.result_type(*set().union(*options)) if options else dtype


def _all_promoted(value: Any) -> Any:
    if mixed.is_mixed(value) and any(dtype != value.dtype for dtype, _ in value.other_kinds):
        return scalar(value.was_promoted, True)
    return calls.call(all, iteration.mapped(_all_promoted, value)) if is_sequence(value) else True


def _shape(value: Any) -> Shape:
    if not is_sequence(value):
        return value.shape if isinstance(value, SymArray) else ()
    children = _children(value)
    if _is_dynamic(value) and not is_number(children[0]):
        children = [iteration.indexed(value).item(0)]
    return (iteration.length_of(value), *(_shape(children[0]) if children else ()))


def _assemble(value: Any, dtype: DType) -> SymArray:
    literal = _literal(value)
    if literal is not None and np.size(np.array(literal, object)) > _INLINE_CONSTANTS:
        return SymArray(
            copy(current().outside.constant_array(constants.fold(np.array, literal, dtype)))
        )
    result = empty(dtype, _shape(value))
    _fill(result, value, ())
    return SymArray(result)


def _literal(value: Any) -> Any:
    """Nested lists of the numbers in `value`, if all are constants."""
    if _is_dynamic(value) or not is_sequence(value):
        return None if isinstance(value, Symbolic) else value
    items = [_literal(child) for child in _children(value)]
    return None if any(item is None for item in items) else items


def _fill(result: Operand, value: Any, at: tuple[Affine, ...]) -> None:
    rec, dtype, rest = current(), dtype_of(result), result.shape[len(at) :]
    if is_number(value):
        rec.emit(SetElement(), result, numbers.convert(value, dtype), *at)
        return
    shape = value.shape if isinstance(value, SymArray) else (iteration.length_of(value),)
    alike = rec.both(*(rec.equal(a, b) for a, b in zip(shape, rest)))
    rec.check_with_message(alike, ValueError, _RAGGED)
    if isinstance(value, SymArray):
        links = [(k, len(at) + k, views.ONE) for k in range(len(rest))]
        window = views.view(result, shape, links, [*at, *[Affine(0)] * len(rest)])
        rec.emit(SetValue(), window, cast(value.operand, dtype))
    elif _is_dynamic(value):
        items = iteration.indexed(value)
        rec.repeat(shape[0], lambda k: _fill(result, items.item(scalar(k, True)), (*at, k)))
    else:
        for k, child in enumerate(_children(value)):
            _fill(result, child, (*at, Affine(k)))
