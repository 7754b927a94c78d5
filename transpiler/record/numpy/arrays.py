"""Making arrays: from scalars, from nested sequences, and from other arrays elementwise."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from tostatic.program.ir import Affine, Operand, Shape
from tostatic.program.ops import Empty, Map, SetElement, SetValue
from tostatic.program.ops.reductions import Reduce
from tostatic.program.types import DTYPES, FLOAT, Array, DType, c_order
from tostatic.program.values import FALSE, array_type, dtype_of, is_array
from ..core.errors import Unsupported
from ..core.recorder import current
from ..values import arithmetic
from ..values.array import SymArray, constant_array, only_element
from ..values.casts import convert
from ..values.dispatch import branch, call, get_attribute, indexed, integer, is_sequence, length_of
from ..values.folding import fold
from ..values.instance import Instance
from ..values.iterator import mapped
from ..values.lists import SymList
from ..values.numbers import is_number, plain_number
from ..values.protocol import describe, symbolic
from ..values.proxy import Proxy
from ..values.scalars import SymScalar, as_bool, scalar
from ..values.union import SymUnion
from . import views
from .contiguity import any_order

_RAGGED = "setting an array element with a sequence: the items differ in shape"
_INLINE_CONSTANTS = 16  # Longer literals become inputs rather than one store for each element.


def supported(dtype: Any) -> DType:
    if isinstance(dtype, Proxy):
        raise Unsupported(f"{describe(dtype)} is used as a dtype")
    found: DType = np.dtype(dtype)
    if found not in DTYPES:
        raise Unsupported(
            f"arrays of dtype {found} are not compiled", "use bool or a numeric dtype"
        )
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
        return boxed(cast(only_element(array), dtype))
    return current().one(Map("cast", like(array, dtype, order)), array)


def like(array: Operand, dtype: DType, order: str) -> Array:
    """The type of a new array that is laid out like `array`, by one of NumPy's order letters."""
    type_, letter = array_type(array), order.upper()
    if letter == "K":
        return Array(dtype, type_.order, certain=type_.certain or type_.ndim < 2)
    letter = any_order(array) if letter == "A" else letter
    return Array(dtype, c_order(type_.ndim)[:: {"C": 1, "F": -1}[letter]])


def boxed(number: Operand) -> Operand:
    """A new 0-d array."""
    array = empty(dtype_of(number), ())
    current().emit(SetElement(), array, number)
    return array


def as_array(value: object, dtype: DType | None = None) -> Any:
    """`np.asarray`. It gives a `SymUnion` where the type depends on what a sequence holds."""
    if isinstance(value, SymUnion):
        return value.split(lambda alternative: as_array(alternative, dtype))
    if isinstance(value, Instance) and value.defines("__array__"):
        return as_array(value.call_special("__array__"), dtype)
    if isinstance(value, SymArray):
        return (
            value if dtype is None or dtype == value.dtype else SymArray(copy(value.operand, dtype))
        )
    found, ndim = _discover(value, dtype)
    if_empty = FLOAT.dtype if dtype is None else dtype

    certain, uncertain = _dtypes_by_path(value) if dtype is None else ([], [])

    def filled() -> Any:
        return _by_dtype(value, certain, uncertain) if uncertain else _assemble(value, found)

    is_filled = isinstance(value, SymList) and value.is_filled
    if _is_dynamic(value) and not is_filled and (uncertain or (found, ndim) != (if_empty, 1)):
        length = scalar(length_of(value), True)
        return branch(length, filled, lambda: SymArray(empty(if_empty, [Affine(0)])))
    return filled()


def as_numeric(value: object) -> Any:
    """An operand of a ufunc: numbers stay numbers, and sequences become arrays."""
    return value if is_number(value) else as_array(value)


def _is_dynamic(value: object) -> bool:
    return symbolic(value).is_dynamic


def _children(value: object) -> Sequence[Any]:
    return [*map(plain_number, symbolic(value).representatives())]


def _leaves(value: object, depth: int = 0) -> Iterator[tuple[Any, int]]:
    """The numbers and arrays in nested sequences, each with the rank that it implies."""
    if is_sequence(value):
        children = _children(value)
        if not children:
            yield None, depth + 1
        for child in children:
            yield from _leaves(child, depth + 1)
    elif is_number(value) or isinstance(value, SymArray):
        yield value, depth + getattr(value, "ndim", 0)
    elif is_number_union(value):
        yield value, depth
    elif (ndim := _common_rank(value)) is not None:
        yield value, depth + ndim
    elif isinstance(value, SymUnion):
        raise Unsupported(
            "the items of this sequence have no common type", "give them one dtype and rank"
        )
    else:
        raise Unsupported(f"{describe(value)} is converted to an array")


def _common_rank(value: object) -> int | None:
    """That of a union of arrays that differ in dtype alone, as eigenvalues may."""
    held = value.alternatives.values() if isinstance(value, SymUnion) else ()
    ranks = {each.ndim if isinstance(each, SymArray) else None for each in held}
    return ranks.pop() if len(ranks) == 1 else None


def is_number_union(value: object) -> bool:
    return isinstance(value, SymUnion) and all(map(is_number, value.alternatives.values()))


def possible_dtypes(leaf: object) -> set[DType]:
    """Of a number or an array, on all the paths that lead here."""
    if isinstance(leaf, SymUnion):
        return {dtype for each in leaf.alternatives.values() for dtype in possible_dtypes(each)}
    if isinstance(leaf, SymScalar):
        return {leaf.dtype, *(kind.dtype for kind in leaf.other_kinds)}
    return {leaf.dtype if isinstance(leaf, SymArray) else np.asarray(leaf).dtype}


def varies_in_dtype(value: object) -> bool:
    return (is_number(value) or is_number_union(value)) and len(possible_dtypes(value)) > 1


def _discover(value: object, dtype: DType | None) -> tuple[DType, int]:
    leaves = list(_leaves(value))
    if len({rank for _, rank in leaves}) > 1:
        current().raises(ValueError, _RAGGED)
    dtypes = [d for leaf, _ in leaves if leaf is not None for d in possible_dtypes(leaf)]
    found = supported(np.result_type(*{*dtypes} or {FLOAT.dtype})) if dtype is None else dtype
    return found, leaves[0][1]


def _dtypes_by_path(value: object) -> tuple[list[DType], list[DType]]:
    """The dtypes that some item is sure to have, and the others that one may have, widest first."""
    options = [possible_dtypes(leaf) for leaf, _ in _leaves(value) if leaf is not None]
    certain = {dtype for each in options if len(each) == 1 for dtype in each}
    uncertain = {dtype for each in options for dtype in each} - certain
    return [*certain], sorted(uncertain, key=lambda d: ("cfiub".index(d.kind), -d.itemsize))


def _by_dtype(value: object, present: list[DType], uncertain: list[DType]) -> Any:
    """Assemble an array in each dtype that NumPy may find, by testing which the items have."""
    widest = np.result_type(*present, *uncertain)
    if widest == np.result_type(*present or uncertain[-1:]) and (present or len(uncertain) == 1):
        return _assemble(value, widest)
    first, *rest = uncertain
    return branch(
        _has_dtype(first, value),
        lambda: _by_dtype(value, [*present, first], rest),
        lambda: _by_dtype(value, present, rest),
    )


def _has_dtype(dtype: DType, value: Any) -> Any:
    if is_sequence(value):
        return call(any, mapped(partial(_has_dtype, dtype), value))
    if isinstance(value, SymUnion):
        return value.split(partial(_has_dtype, dtype))
    if not varies_in_dtype(value):
        return dtype in possible_dtypes(value)
    tests = [value.has_kind(kind) for kind in value.possible_types if kind.dtype == dtype]
    return as_bool(current().either(*tests))


def _shape(value: object) -> Shape:
    if _common_rank(value):
        return tuple(map(integer, get_attribute(value, "shape")))
    if not is_sequence(value):
        return value.shape if isinstance(value, SymArray) else ()
    children = _children(value)
    if _is_dynamic(value) and not (is_number(children[0]) or is_number_union(children[0])):
        children = [indexed(value).item(0)]
    return (length_of(value), *(_shape(children[0]) if children else ()))


def _assemble(value: object, dtype: DType) -> SymArray:
    literal = _literal(value)
    if literal is not None and np.size(np.array(literal, object)) > _INLINE_CONSTANTS:
        return SymArray(copy(constant_array(fold(np.array, literal, dtype))))
    result = empty(dtype, _shape(value))
    _fill(result, value, ())
    return SymArray(result)


def _literal(value: object) -> Any:
    """Nested lists of the numbers in `value`, if all are constants."""
    if _is_dynamic(value) or not is_sequence(value):
        return None if isinstance(value, Proxy) else value
    items = [_literal(child) for child in _children(value)]
    return None if any(item is None for item in items) else items


def _fill(result: Operand, value: object, at: tuple[Affine, ...]) -> None:
    rec, dtype, rest = current(), dtype_of(result), result.shape[len(at) :]
    if isinstance(value, SymUnion):
        value.split(lambda one: _fill(result, one, at))
        return
    if is_number(value):
        rec.emit(SetElement(), result, convert(value, dtype), *at)
        return
    shape = value.shape if isinstance(value, SymArray) else (length_of(value),)
    alike = rec.both(*(rec.equal(a, b) for a, b in zip(shape, rest)))
    rec.check_with_message(alike, ValueError, _RAGGED)
    if isinstance(value, SymArray):
        links = [(k, len(at) + k, views.ONE) for k in range(len(rest))]
        window = views.view(result, shape, links, [*at, *[Affine(0)] * len(rest)])
        rec.emit(SetValue(), window, cast(value.operand, dtype))
    elif _is_dynamic(value):
        items = indexed(value)
        rec.repeat(shape[0], lambda k: _fill(result, items.item(scalar(k, True)), (*at, k)))
    else:
        for k, child in enumerate(_children(value)):
            _fill(result, child, (*at, Affine(k)))


def elementwise(
    function: str, dtype: DType, *operands: Operand, like: Sequence[SymArray] = ()
) -> Operand:
    """A `Map` of operands that have their loop's dtypes and one shape already."""
    rec = current()
    shaped = [operand for operand in operands if is_array(operand)]
    if shaped:
        type_ = views.result_type(dtype, shaped[0].shape, like or [*map(SymArray, shaped)])
        return rec.one(Map(function, type_), *operands)
    sizes = [operand for operand in operands if isinstance(operand, Affine)]
    result = arithmetic.affine_arithmetic(function, *sizes) if len(sizes) == len(operands) else None
    return result or rec.scalar(function, dtype, *operands)


def any_true(mask: Operand) -> Operand:
    if not is_array(mask):
        return mask
    return current().one(Reduce.of("logical_or", mask, range(len(mask.shape))), mask, FALSE)


def operand_as(value: object, dtype: DType) -> Operand:
    """A number or an array in the dtype of a loop. A 0-d array is read as a scalar."""
    if not isinstance(value, SymArray):
        return convert(value, dtype, checked=False)
    return cast(value.operand if value.ndim else only_element(value.operand), dtype)
