"""The primitives that make arrays and change their shapes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tostatic.program import integers
from tostatic.program.ir import Affine, Node, Operand, Shape
from tostatic.program.ops import (
    Empty,
    Gather,
    HostCall,
    IndexPut,
    Iota,
    ListGet,
    Reinterpret,
    Reshape,
)
from tostatic.program.recipes import shape_text
from tostatic.program.types import INT, Array, Packing, c_order
from tostatic.program.values import array_type, constant
from tostatic.transpiler.calltime.numbers import kind_of
from tostatic.transpiler.library import intrinsics
from tostatic.transpiler.registry import primitive
from ..core.errors import Declined, Unsupported
from ..core.recorder import current
from ..values import arithmetic
from ..values.array import MAY_BE_SAME_OBJECT, SymArray
from ..values.casts import convert
from ..values.dispatch import integer, is_sequence, items_of, set_item, specialized
from ..values.instance import Instance
from ..values.numbers import is_number
from ..values.scalars import SymScalar, as_symbol, integers_of, scalar
from ..values.union import SymUnion
from . import arrays, contiguity, indexing, views
from .views import ONE

_NEEDS_COPY = "Unable to avoid copy while creating an array as requested."


def axis_of(axis: object, ndim: int) -> int:
    number = specialized(axis, "an axis")
    if not -ndim <= number < ndim:
        text = f"axis {number} is out of bounds for array of dimension {ndim}"
        current().raises(np.exceptions.AxisError, text)
    return number % ndim


def _several(value: object) -> Sequence[Any]:
    """The items of an argument that may be one integer or a sequence of them."""
    several = is_sequence(value) or (isinstance(value, SymArray) and value.ndim)
    return items_of(value) if several else [value]


def axes_of(axes: object, ndim: int) -> list[int]:
    found = [axis_of(axis, ndim) for axis in _several(axes)]
    if len(set(found)) < len(found):
        current().raises(ValueError, "repeated axis")
    return found


def shape_of(value: object) -> Shape:
    rec, shape = current(), tuple(integer(size) for size in _several(value))
    valid = rec.both(*(rec.at_least(size, 0) for size in shape))
    rec.check_with_message(valid, ValueError, "negative dimensions are not allowed")
    return tuple(integers.maximum(rec, size, Affine(0)) for size in shape)


@primitive(np.empty)
def empty(shape: object, dtype: object = float, order: str = "C") -> SymArray:
    sizes = shape_of(shape)
    axes = {"C": None, "F": tuple(reversed(range(len(sizes))))}[(order or "C").upper()]
    return SymArray(arrays.empty(arrays.supported(dtype), sizes, axes))


@primitive(np.empty_like)
def empty_like(
    prototype: object,
    dtype: object = None,
    order: str = "K",
    subok: bool = True,
    shape: object = None,
) -> SymArray:
    given = arrays.as_array(prototype)
    dtype = given.dtype if dtype is None else arrays.supported(dtype)
    sizes = given.shape if shape is None else shape_of(shape)
    if len(sizes) != given.ndim:
        return empty(integers_of(sizes), dtype, "F" if order == "F" else "C")
    type_ = arrays.like(given.operand, dtype, order or "K")
    if shape is not None and (order or "K").upper() in "AK":  # A short axis may become long.
        type_ = replace(type_, certain=_has_plain_layout(given))
    return SymArray(current().one(Empty(type_), *sizes))


@primitive(np.arange)
def arange(stop: object, /) -> SymArray:
    if kind_of(stop) not in ((INT.dtype, True), (INT.dtype, False)):
        raise Declined
    rec, length = current(), integer(stop)
    length = (
        length
        if rec.prove_or_guard_nonnegative(length)
        else integers.maximum(rec, length, Affine(0))
    )
    return SymArray(indexing.note_below(rec.one(Iota(), length), length))


@primitive(np.array)
def array(
    object: object,
    dtype: object = None,
    *,
    copy: object = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: Any = 0,
) -> Any:
    dtype = None if dtype is None else arrays.supported(dtype)
    order, ndmin = (order or "K").upper(), specialized(ndmin, "`ndmin`")
    if copy is False and (is_number(object) or is_sequence(object)):
        current().raises(ValueError, _NEEDS_COPY)
    if isinstance(object, Instance) and copy is not None:
        raise Declined  # NumPy hands `copy` on to `__array__`.
    if dtype is not None and (kind := kind_of(object)) and not kind[1] and is_number(object):
        object = astype(object, dtype)  # A NumPy scalar is cast, where a Python number is checked.
    result = object if isinstance(object, SymArray) else arrays.as_array(object, dtype)
    if isinstance(result, SymUnion):
        if order == "F" or ndmin:
            raise Unsupported("a run-time list is reordered")
        return result
    converts = dtype is not None and dtype != result.dtype
    if converts or (copy and result is object):
        result = _copied(result, dtype, "K" if converts and order == "A" else order, copy)
    elif order in ("C", "F"):
        result = _contiguous(result, order, copy)
    if result.ndim >= ndmin:
        return result
    return SymArray(
        views.arranged(result.operand, [*[None] * (ndmin - result.ndim), *range(result.ndim)])
    )


def _copied(given: SymArray, dtype: Any, order: str, copy: Any) -> SymArray:
    if copy is False:
        current().raises(ValueError, _NEEDS_COPY)
    return SymArray(arrays.copy(given.operand, dtype, order))


def _contiguous(given: SymArray, order: str, copy: object) -> SymArray:
    """The array itself if it is contiguous in the order "C" or "F", else a copy that is."""
    ask = contiguity.known_contiguous if copy is False else contiguity.is_contiguous
    found = ask(given.operand, order)
    if found is not None:
        return given if found else _copied(given, None, order, copy)
    axes = range(given.ndim)[:: 1 if order == "C" else -1]
    turned = views.rearranged(given.operand, axes)
    packed = views.rearranged(_reshape(turned, turned.shape, ravel=True), axes)
    MAY_BE_SAME_OBJECT.note(packed, True, everywhere=True)
    return SymArray(packed)


@primitive(np.asarray, np.asanyarray)
def asarray(a: object, dtype: object = None, order: object = None, *, copy: object = None) -> Any:
    return array(a, dtype, copy=copy, order=order)


@primitive(np.ndarray.astype)
def astype(
    a: Any,
    dtype: Any,
    order: str = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: object = True,
) -> Any:
    dtype = arrays.supported(dtype)
    if not np.can_cast(a.dtype, dtype, casting):
        text = f"Cannot cast array data from {a.dtype} to {dtype} according to the rule '{casting}'"
        current().raises(TypeError, text)
    if not isinstance(a, SymArray):
        return scalar(convert(a, dtype, checked=False), False)
    order = contiguity.any_order(a.operand) if order in ("A", "a") else order
    return array(a, dtype, copy=bool(copy) or None, order=order)


@primitive(np.ndarray.copy)
def copy(a: object, order: str = "C") -> Any:
    return SymArray(arrays.copy(a.operand, order=order)) if isinstance(a, SymArray) else a


@primitive(np.ndarray.view)
def reinterpret(a: object, dtype: object = None) -> SymArray:
    if not isinstance(a, SymArray):
        raise Unsupported("a scalar is viewed as another dtype")
    dtype = a.dtype if dtype is None or dtype is np.ndarray else arrays.supported(dtype)
    if dtype.kind == "b" and a.dtype.kind != "b":
        raise Unsupported(f"{a.dtype} is viewed as bool", "use `astype`")
    if dtype.itemsize == a.dtype.itemsize:
        return SymArray(current().one(Reinterpret(dtype), a.operand))
    return SymArray(views.bitcast(a.operand, dtype, regrouped_length(a, dtype.itemsize)))


def regrouped_length(a: SymArray, itemsize: int) -> Affine:
    """The length of the last axis in a view whose items have another size, with NumPy's errors."""
    rec, own = current(), a.dtype.itemsize
    if not a.ndim:
        text = "Changing the dtype of a 0d array is only supported if the itemsize is unchanged"
        rec.raises(ValueError, text)
    is_row = a.type.packing >= Packing.UNIT and a.type.order[-1] == a.ndim - 1
    if not (a.shape[-1].same(1) or (is_row and contiguity.is_certain(a.operand))):
        contiguity.refuse_unknown_layout()
    if itemsize < own and own % itemsize:
        rec.raises(ValueError, "When changing to a smaller dtype, its size must be a divisor")
    total, size = a.shape[-1] * own, Affine(itemsize)
    if itemsize < own:
        return a.shape[-1] * (own // itemsize)
    text = "When changing to a larger dtype, its size must be a divisor of that of the last axis"
    rec.check_with_message(rec.equal(integers.remainder(rec, total, size), 0), ValueError, text)
    return integers.floor_divide(rec, total, size)


def _component(name: str, a: SymArray, /) -> SymArray:
    """`.real` or `.imag`."""
    if a.dtype.kind == "c":
        dtype = np.finfo(a.dtype).dtype
        return SymArray(
            current().one(Reinterpret(dtype, dtype.itemsize * (name == "imag")), a.operand)
        )
    if name == "real":
        return a
    return SymArray(views.stretched(arrays.boxed(constant(0, a.dtype)), a.shape, read_only=True))


def _set_component(name: str, a: SymArray, value: object, /) -> None:
    if name == "imag" and a.dtype.kind != "c":
        current().raises(TypeError, "array does not have imaginary part to set")
    set_item(_component(name, a), ..., value)


for _name in ("real", "imag"):
    primitive(getattr(np.ndarray, _name))(partial(_component, _name))
    primitive(getattr(np.ndarray, _name).__set__)(partial(_set_component, _name))


@primitive(np.transpose)
def transpose(a: object, axes: object = None) -> Any:
    if isinstance(a, np.generic | SymScalar) and not getattr(a, "weak", False):
        if axes is not None and items_of(axes if is_sequence(axes) else (axes,)):
            current().raises(ValueError, "axes don't match array")
        return a
    given = arrays.as_array(a)
    order = range(given.ndim)[::-1] if axes is None else axes_of(axes, given.ndim)
    if len(order) != given.ndim:
        current().raises(ValueError, "axes don't match array")
    return SymArray(views.arranged(given.operand, order))


def reshaped(operand: Operand, shape: Shape, ravel: bool = False) -> Operand:
    """The array under a shape of the same size."""
    old = [axis for axis, size in enumerate(operand.shape) if not size.same(1)]
    new = [axis for axis, size in enumerate(shape) if not size.same(1)]
    alike = len(old) == len(new) and all(operand.shape[m].same(shape[n]) for m, n in zip(old, new))
    is_packed = array_type(operand).c_contiguous and contiguity.is_certain(operand)
    if alike and (is_packed or not ravel):
        return views.arranged(
            operand, [old[new.index(k)] if k in new else None for k in range(len(shape))]
        )
    return _reshape(operand, shape, ravel)


def _reshape(operand: Operand, shape: Shape, ravel: bool) -> Operand:
    """An unaligned array is reshaped as the bytes of its elements, along one more axis."""
    rec, type_ = current(), array_type(operand)
    if type_.is_aligned:
        return rec.one(Reshape(ravel), operand, *shape)
    size = Affine(type_.dtype.itemsize)
    elements = views.arranged(operand, [*range(type_.ndim), None])
    raw = rec.one(Reshape(ravel), views.bitcast(elements, np.dtype(np.uint8), size), *shape, size)
    return views.arranged(views.bitcast(raw, type_.dtype, ONE), range(len(shape)))


def _handed_on(node: Node) -> list[Operand]:
    yielded = [result for region in node.regions for result in region.results]
    return [*node.operands, *yielded] if node.regions else [*node.effects.keeps]


@primitive(vars(np.ndarray)["shape"].__set__)
def _set_shape(a: SymArray, shape: object) -> None:
    """`a.shape = shape`, for an array object that no variable of the program or of Python holds."""
    rec, old = current(), a.operand
    region = rec.scopes[-1].region
    is_new = any(
        old in node.results and not (node.regions or isinstance(node.op, HostCall | ListGet))
        for node in region.nodes
    )
    held = [o for node in region.walk() for o in _handed_on(node)]
    if not is_new or not a.type.c_contiguous or old in held:
        raise Unsupported("the `shape` of an array that is held elsewhere is set", "use `reshape`")
    a.become(reshape(a, shape))


@primitive(np.reshape, np.ndarray.reshape)
def reshape(a: object, *given: object, order: str = "C", shape: object = None) -> SymArray:
    is_scalar = isinstance(a, np.generic | SymScalar)  # It stays one if the shape is empty.
    if order != "C" or is_scalar or any(isinstance(size, str) for size in given):
        raise Declined
    rec, operand = current(), arrays.as_array(a).operand
    sizes = [integer(size) for size in _several(given[0] if len(given) == 1 else given or shape)]
    unknown = [axis for axis, size in enumerate(sizes) if size.known is not None and size.known < 0]
    if len(unknown) > 1:
        rec.raises(ValueError, "can only specify one unknown dimension")
    others = [size for axis, size in enumerate(sizes) if axis not in unknown]
    for size in others:
        rec.speculate(rec.at_least(size, 0), ValueError, "a run-time size in `reshape` is negative")
    rest, unmatched = list(operand.shape), []  # Equal sizes cancel, which keeps the others exact.
    for size in others:
        match = next((old for old in rest if old.same(size)), None)
        rest.remove(match) if match is not None else unmatched.append(size)
    have, wanted = integers.element_count(rec, rest), Affine(1)
    for size in unmatched:
        wanted = arithmetic.exact("multiply", wanted, size)
    if unknown:
        sizes[unknown[0]] = integers.floor_divide(rec, have, wanted)
        whole = rec.equal(integers.remainder(rec, have, wanted), 0)
        fits = rec.both(whole, *(rec.at_least(size, 1) for size in others))
    else:
        matched = [size for size in others if size not in unmatched]
        fits = rec.either(
            rec.equal(have, wanted), *(integers.equal(rec, size, 0) for size in matched)
        )
    text = f"cannot reshape array of shape {shape_text(operand.shape)} into that shape"
    rec.check_with_message(fits, ValueError, text, *operand.shape)
    return SymArray(
        reshaped(operand, tuple(integers.maximum(rec, size, Affine(0)) for size in sizes))
    )


@primitive(np.ravel, np.ndarray.ravel)
def ravel(a: object, order: str = "C") -> SymArray:
    if order != "C":
        raise Declined
    operand = arrays.as_array(a).operand
    return SymArray(reshaped(operand, (integers.element_count(current(), operand.shape),), True))


@primitive(np.broadcast_to)
def broadcast_to(array: object, shape: object, subok: bool = False) -> SymArray:
    given, sizes = arrays.as_array(array), shape_of(shape)
    views.require_broadcastable(given.shape, sizes, "cannot broadcast shape {} to shape {}")
    return SymArray(views.stretched(given.operand, sizes, read_only=True))


@primitive(np.broadcast_shapes)
def broadcast_shapes(*shapes: object) -> tuple[Any, ...]:
    return integers_of(views.broadcast_shapes([shape_of(shape) for shape in shapes]))


@primitive(np.diagonal)
def diagonal(a: object, offset: object = 0, axis1: object = 0, axis2: object = 1) -> SymArray:
    rec, given, shift = current(), arrays.as_array(a), integer(offset)
    if given.ndim < 2:
        rec.raises(ValueError, "diag requires an array of at least two dimensions")
    rows, columns = axes_of((axis1, axis2), given.ndim)
    starts = [Affine(0)] * given.ndim
    starts[rows], starts[columns] = (integers.maximum(rec, s, Affine(0)) for s in (-shift, shift))
    height, width = (given.shape[axis] - starts[axis] for axis in (rows, columns))
    length = (
        height if rec.prove_or_guard_equal(height, width) else integers.minimum(rec, height, width)
    )
    kept = [axis for axis in range(given.ndim) if axis not in (rows, columns)]
    links = [
        (k, axis, ONE) for k, axis in [*enumerate(kept), (len(kept), rows), (len(kept), columns)]
    ]
    shape = [*(given.shape[axis] for axis in kept), integers.maximum(rec, length, Affine(0))]
    return SymArray(views.view(given.operand, shape, links, starts, read_only=True))


@primitive(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(x: object, window_shape: object, axis: object = None) -> SymArray:
    rec, given, window = current(), arrays.as_array(x), shape_of(window_shape)
    axes = range(given.ndim) if axis is None else [axis_of(k, given.ndim) for k in _several(axis)]
    if len(axes) != len(window):
        rec.raises(ValueError, "window_shape must have one length for each axis")
    shape = list(given.shape)
    for k, length in zip(axes, window, strict=True):
        text = "window shape cannot be larger than input array shape"
        rec.check_with_message(rec.at_least(shape[k], length), ValueError, text)
        shape[k] = integers.maximum(rec, shape[k] - length + 1, Affine(0))
    links = [(k, axis, ONE) for k, axis in enumerate([*range(given.ndim), *axes])]
    return SymArray(views.view(given.operand, [*shape, *window], links, read_only=True))


def _trusted_indices(indices: Any) -> list[Operand]:
    given = [arrays.as_array(index, INT.dtype) for index in indices]
    shape = views.broadcast_shapes([index.shape for index in given])
    return [views.stretched(index.operand, shape) for index in given]


@primitive(intrinsics.take_inside)
def take_inside(a: SymArray, *indices: object) -> Any:
    if not any(getattr(index, "ndim", 0) for index in indices):
        return indexing.read(a, indices)
    return SymArray(current().one(Gather(), a.operand, *_trusted_indices(indices)))


@primitive(intrinsics.put_inside)
def put_inside(a: SymArray, indices: object, value: object, ufunc: np.ufunc | None = None) -> None:
    indexing.require_writable(a)
    operands = _trusted_indices(indices)
    shape = operands[0].shape + a.shape[len(operands) :]
    given = arrays.as_numeric(value)
    text = "shape mismatch: value array of shape {} could not be broadcast to shape {}"
    views.require_broadcastable(getattr(given, "shape", ()), shape, text)
    operand = views.stretched(arrays.operand_as(given, a.dtype), shape)
    if not operands[0].shape:
        operands = [views.arranged(index, [None]) for index in operands]
        operand = views.stretched(operand, (ONE, *shape))
    current().emit(IndexPut(ufunc.__name__ if ufunc else None), a.operand, operand, *operands)


@primitive(intrinsics.known)
def known(n: object) -> int | None:
    return integer(n).known


@primitive(intrinsics.require_equal)
def require_equal(size: object, other: object, what: str) -> None:
    rec, sizes = current(), (integer(size), integer(other))
    rec.check_with_message(
        rec.equal(*sizes), ValueError, f"{what}: the sizes {{}} and {{}} differ", *sizes
    )


@primitive(intrinsics.axis_order)
def axis_order(a: SymArray, exact: bool = False) -> tuple[int, ...]:
    if exact:
        contiguity.require_numpys_layout(a.operand)
    return a.type.order


def _has_plain_layout(a: SymArray) -> bool:
    """Whether its order alone tells NumPy's flags. Gaps and axes of length 1 change them."""
    if a.ndim < 2 or a.type.order == c_order(a.ndim):
        return a.type.certain or a.ndim < 2
    long = all(
        size.known is not None or current().prove_or_guard_nonnegative(size - 2) for size in a.shape
    )
    return a.type.certain and a.type.packing == Packing.DENSE and long


@primitive(intrinsics.empty_after)
def empty_after(models: object, shape: object, dtype: object, order: str = "C") -> SymArray:
    certain = all(map(_has_plain_layout, items_of(models)))
    sizes = shape_of(shape)
    axes = c_order(len(sizes))[:: -1 if order == "F" else 1]
    type_ = Array(arrays.supported(dtype), axes, certain=certain)
    return SymArray(current().one(Empty(type_), *sizes))


@primitive(intrinsics.guarded)
def _guarded(condition: object) -> Any:
    example = current().specialize(as_symbol(condition).operand)
    return condition if example is None else bool(example)


@primitive(intrinsics.host_may_write)
def _host_may_write() -> bool:
    return current().is_ordinary


@primitive(intrinsics.on_device)
def _on_device() -> bool:
    return current().inputs.on_device
