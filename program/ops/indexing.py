"""Loads, stores, gathers and scatters. A store reads its operands as if it had copied them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..derivatives import Linear, Shadows, zero
from ..ir import Affine, Effects, Op, Operand, Shape, Spec, Value
from ..loops import Loops
from ..types import BOOL, INT, Array, Scalar, c_order
from ..values import array_type, dtype_of, is_array


def _require_value(value: Operand, target: Operand, ndim: int) -> None:
    assert dtype_of(value) == dtype_of(target) and array_type(target).writable
    assert not is_array(value) or len(value.shape) == ndim


def _picked_shape(array: Operand, indices: Sequence[Operand]) -> Shape:
    """The shape of `array[indices]`."""
    assert 0 < len(indices) <= len(array.shape)
    assert all(array_type(index).dtype == INT.dtype for index in indices)
    assert len({len(index.shape) for index in indices}) == 1
    return indices[0].shape + array.shape[len(indices) :]


def _picked(loops: Loops, indices: Sequence[Operand], at: Shape) -> Shape:
    """The position in the indexed array that belongs to the position `at` of the picked part."""
    ndim = len(indices[0].shape)
    return (*(loops.index(loops.load(index, at[:ndim])) for index in indices), *at[ndim:])


def _snapshot(value: Any) -> Any:
    return value if isinstance(value, int) else value.copy()


def _credit(d: Shadows, value: Operand, flowing: Operand, shape: Shape) -> None:
    """Give a stored value the cotangent of the elements that it went to."""
    if d.active(value):
        d.add(value, flowing if is_array(value) else d.sum(d.spread(flowing, shape)))


def are_distinct(indices: Sequence[Operand]) -> bool:
    """Whether the indices are the positions at which one mask is true."""
    node = indices[0].node if isinstance(indices[0], Value) else None
    return node is not None and isinstance(node.op, Nonzero) and node.results == tuple(indices)


def _winners(d: Shadows, array: Operand, indices: Sequence[Operand]) -> Operand:
    """Which picked elements no later one overwrites: those whose number is there in the end."""
    numbers, last = d.numbered(indices[0].shape), d.empty(array.shape[: len(indices)], INT.dtype)
    d.emit(IndexPut(), last, numbers, *indices)
    won = d.map("equal", d.one(Gather(), last, *indices), numbers)
    shape = _picked_shape(array, indices)
    return d.spread(won, shape, range(len(won.shape), len(shape)))


class GetElement(Linear):
    """`array[i, j, ...]`, with one index for each axis."""

    name = "get_value"
    syntax = "get_value {0}[{1:}]"

    def infer(self, array: Operand, *at: Affine) -> Sequence[Spec]:
        assert len(at) == array_type(array).ndim
        return [Spec(Scalar(dtype_of(array)))]

    def run(self, xp: Any, array: Any, *at: int) -> Sequence[Any]:
        return [array.dtype.type(array[at].item())]

    def lower(self, loops: Loops, array: Operand, *at: Affine) -> None:
        loops.store(loops.results[0], loops.over(()), loops.load(array, at))

    def adjoint(self, d: Shadows, array: Operand, *at: Affine) -> None:
        d.scatter(array, d.cotangent(d.results[0]), *map(d.size, at))


class SetElement(Linear):
    """`array[i, j, ...] = value`, with one index for each axis: a `SetValue` of one element."""

    name = "set_value"
    syntax = "set_value {0}[{2:}], {1}"

    def infer(self, array: Operand, value: Operand, *at: Affine) -> Sequence[Spec]:
        assert len(at) == array_type(array).ndim and not is_array(value)
        _require_value(value, array, 0)
        return []

    def effects(self, array: Operand, value: Operand, *at: Affine) -> Effects:
        return Effects(writes=[array])

    def run(self, xp: Any, array: Any, value: Any, *at: int) -> Sequence[Any]:
        array[at] = value
        return []

    def lower(self, loops: Loops, array: Operand, value: Operand, *at: Affine) -> None:
        loops.store(array, at, loops.load(value, loops.over(())))

    def adjoint(self, d: Shadows, array: Operand, value: Operand, *at: Affine) -> None:
        elements, position = d.elements(array), [*map(d.size, at)]
        d.add(value, d.one(GetElement(), elements, *position))
        d.emit(self, elements, zero(dtype_of(array)), *position)


class SetValue(Linear):
    """`window[...] = value`, where `mask` is true if there is one.

    The value is a scalar or has the window's shape, as the mask has.
    """

    name = "set_value"
    syntax = "set_value {0}, {1}{2: where }"

    def infer(self, window: Operand, value: Operand, *mask: Operand) -> Sequence[Spec]:
        _require_value(value, window, len(window.shape))
        assert all(dtype_of(m) == BOOL.dtype and len(m.shape) == len(window.shape) for m in mask)
        return []

    def effects(self, window: Operand, *sources: Operand) -> Effects:
        return Effects(reads=[source for source in sources if is_array(source)], writes=[window])

    def run(self, xp: Any, window: Any, value: Any, *mask: Any) -> Sequence[Any]:
        window[...] = xp.where(mask[0], value, window) if mask else _snapshot(value)
        return []

    def lower(self, loops: Loops, window: Operand, value: Operand, *mask: Operand) -> None:
        at = loops.over(window.shape)
        element = loops.load(value, at)
        if mask:
            test, old = loops.load(mask[0], at), loops.load(window, at)
            element = loops.apply("where", dtype_of(window), test, element, old)
        loops.store(window, at, element)

    def adjoint(self, d: Shadows, window: Operand, value: Operand, *mask: Operand) -> None:
        flowing = d.take(window, wanted=bool(mask) or d.active(value))
        if mask:
            d.add(window, d.map("where", d.value(mask[0]), 0, flowing))
            flowing = d.map("where", d.value(mask[0]), flowing, 0)
        _credit(d, value, flowing, d.shape(window))


class Gather(Linear):
    """`array[indices]`: int64 arrays of one shape, for the leading axes, none negative."""

    name = "gather"
    syntax = "gather {0}[{1:}]"

    def infer(self, array: Operand, *indices: Operand) -> Sequence[Spec]:
        shape = _picked_shape(array, indices)
        types = [array_type(operand) for operand in indices]
        rest = [axis for axis in array_type(array).order if axis >= len(indices)]
        certain = rest == sorted(rest) and (len(rest) < 2 or array_type(array).certain)
        certain &= all(k.ndim < 2 or (k.certain and k.order == c_order(k.ndim)) for k in types)
        return [Spec(Array(dtype_of(array), c_order(len(shape)), certain=certain), shape)]

    def run(self, xp: Any, array: Any, *indices: Any) -> Sequence[Any]:
        return [xp.array(array[indices], order="C")]

    def lower(self, loops: Loops, array: Operand, *indices: Operand) -> None:
        at = loops.over(_picked_shape(array, indices))
        loops.store(loops.results[0], at, loops.load(array, _picked(loops, indices, at)))

    def adjoint(self, d: Shadows, array: Operand, *indices: Operand) -> None:
        d.scatter(array, d.cotangent(d.results[0]), *map(d.value, indices))


class IndexPut(Linear):
    """`array[indices] = value`, with indices as for `Gather`, one element after another in C order.

    So among repeated indices the last wins. With `combine`, a binary function such as "add", each
    value is combined into its element instead, as by `np.add.at`.
    """

    name = "index_put"
    syntax = "index_put {0}[{2:}], {1}"
    combine: str | None = None

    def infer(self, array: Operand, value: Operand, *indices: Operand) -> Sequence[Spec]:
        _require_value(value, array, len(_picked_shape(array, indices)))
        return []

    def effects(self, array: Operand, *sources: Operand) -> Effects:
        reads = [source for source in sources if is_array(source)]
        return Effects(reads=[*reads, array] if self.combine else reads, writes=[array])

    def run(self, xp: Any, array: Any, value: Any, *indices: Any) -> Sequence[Any]:
        key = tuple(index.flatten() for index in indices)
        values = xp.empty(indices[0].shape + array.shape[len(key) :], array.dtype)
        values[...] = value
        values = values.reshape(key[0].shape + array.shape[len(key) :])
        if self.combine:
            getattr(xp, self.combine).at(array, key, values)
        else:
            array[key] = values
        return []

    def lower(self, loops: Loops, array: Operand, value: Operand, *indices: Operand) -> None:
        at = loops.over(_picked_shape(array, indices))
        loops.scatter(array, _picked(loops, indices, at), loops.load(value, at), self.combine)

    def adjoint(self, d: Shadows, array: Operand, value: Operand, *indices: Operand) -> None:
        """For a plain store, "add" and "subtract". Other combinations are spelt out as loops."""
        if self.combine and not d.active(value):
            return
        elements, at = d.elements(array), [*map(d.value, indices)]
        flowing = d.one(Gather(), elements, *at)
        if self.combine == "subtract":
            flowing = d.map("negative", flowing)
        elif not self.combine:
            d.emit(self, elements, zero(dtype_of(array)), *at)
            if d.active(value) and not are_distinct(indices):
                flowing = d.map("where", _winners(d, elements, at), flowing, 0)
        _credit(d, value, flowing, flowing.shape)


class Nonzero(Op):
    """The positions at which a mask is true, in C order: one int64 array for each of its axes."""

    name = "nonzero"

    def infer(self, mask: Operand) -> Sequence[Spec]:
        assert array_type(mask).dtype == BOOL.dtype and mask.shape
        return [Spec(Array(INT.dtype, (0,)), ("count",))] * len(mask.shape)

    def run(self, xp: Any, mask: Any) -> Sequence[Any]:
        return [positions.copy() for positions in xp.nonzero(mask)]

    def lower(self, loops: Loops, mask: Operand) -> None:
        ((_, count),) = loops.results[0].binds
        at = loops.over(mask.shape)
        one = loops.apply("cast", INT.dtype, loops.load(mask, at))
        loops.store(count, (), loops.reduce("add", at, one, loops.load(Affine(0), ())))
        at = loops.over(mask.shape)
        loops.pack(loops.results, [loops.load(i, at) for i in at], loops.load(mask, at))
