"""What `jacobian` means while recording: one derivative, batched over the columns or the rows."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NoReturn

import numpy as np

from tostatic.program import integers, ops
from tostatic.program.ir import Affine, Operand, Shape, Spec
from tostatic.program.recipes import message
from tostatic.program.types import Array, c_order
from tostatic.program.values import array_type, constant, dtype_of, is_array
from tostatic.program.views import base_of
from tostatic.transpiler.library import differentiation
from tostatic.transpiler.library.intrinsics import take_inside
from tostatic.transpiler.record import current
from tostatic.transpiler.record.core.errors import Unsupported
from tostatic.transpiler.record.numpy import arrays
from tostatic.transpiler.record.values.array import SymArray, numeric
from tostatic.transpiler.record.values.bound import Bound
from tostatic.transpiler.record.values.dispatch import call, inline, integer, specialized
from tostatic.transpiler.record.values.instance import Instance
from tostatic.transpiler.record.values.numbers import is_number
from tostatic.transpiler.record.values.scalars import as_symbol
from tostatic.transpiler.registry import primitive
from ..batching.seeds import Sweep, batched_derivative, result_shapes
from ..core.algebra import Arithmetic
from ..core.marks import strip_marks
from ..core.templates import Operands
from ..programs import emit_jvp, emit_vjp
from .library_primitives import without_effects
from .recorded_call import RecordedCall
from .tracing import differentiations, editing, recording_context
from .trees import SYMBOLIC

_FEW_LANES = 32
"""Up to this many, their number is made a constant, so that loops over them are unrolled."""

_REVERSE_COST = 2
"""What a row costs in reverse mode, in columns of forward mode."""


def dense(function: object, argnums: Any, mode: str, args: Any, kwargs: dict[str, Any]) -> Any:
    is_several = isinstance(argnums, tuple)
    numbers = tuple(specialized(k, "`argnums`") for k in (argnums if is_several else [argnums]))
    chosen = tuple(args[k] for k in numbers if -len(args) <= k < len(args))
    _fix_if_few([x.operand for x in SYMBOLIC.leaves(chosen) if isinstance(x, SymArray)])
    recorded_as = "reverse" if mode == "reverse" else "forward"
    recorded = RecordedCall(Bound(_in_floats, (function,)), args, kwargs, numbers, mode=recorded_as)
    inputs, outputs = recorded.inputs, recorded.region.results
    is_reverse = _is_reverse(mode, inputs, outputs)
    if is_reverse:
        _fix_if_few(outputs)
    with editing() as d:
        rows = (_by_rows if is_reverse else _by_columns)(d, recorded)
        rows = [[*map(_finished(d, y), row, inputs)] for y, row in zip(outputs, rows, strict=True)]
    blocks = [recorded.arguments.build(map(numeric, row)) for row in rows]
    return recorded.results.build(each if is_several else each[0] for each in blocks)


@primitive()
def _in_floats(function: object, /, *args: object, **kwargs: object) -> Any:
    """An integer in a result, like the 0 in `[v, 0]`, is a constant that has a row of zeros."""

    def converted(leaf: Any) -> Any:
        if isinstance(leaf, SymArray) and leaf.dtype.kind in "biu":
            return SymArray(arrays.cast(leaf.operand, np.dtype(float)))
        if isinstance(leaf, Instance):
            text = f"a Jacobian needs a result of arrays and numbers, not a `{leaf.cls.__name__}`"
            current().raises(TypeError, text)
        is_integer = is_number(leaf) and as_symbol(leaf).dtype.kind in "biu"
        return call(float, leaf) if is_integer else leaf

    return SYMBOLIC.map(converted, call(function, *args, **kwargs))


def _example_size(operands: Operands) -> int | None:
    """How many elements they have in the call being recorded, if that can be told on entry."""
    shapes = [[current().example(n.resolved()) for n in each.shape] for each in operands]
    is_known = all(n is not None for shape in shapes for n in shape)
    return sum(int(np.prod(shape)) for shape in shapes) if is_known else None


def _fix_if_few(operands: Operands) -> None:
    rec, size = current(), _example_size(operands)
    if size is not None and size <= _FEW_LANES and not rec.options.final:
        for length in (n.resolved() for each in operands for n in each.shape):
            rec.prove_or_guard_equal(length, rec.example(length))


def _is_reverse(mode: str, inputs: Operands, outputs: Operands) -> bool:
    """As in JAX, forward mode needs real arguments, and reverse mode a real result."""
    rec = current()
    has_complex = [any(dtype_of(x).kind == "c" for x in side) for side in (inputs, outputs)]
    if mode == "auto" and not any(has_complex):
        return _has_few_rows(inputs, outputs)
    is_reverse = has_complex[0] if mode == "auto" else mode == "reverse"
    if has_complex[is_reverse]:
        text = "a Jacobian needs real arguments in forward mode, and a real result in reverse mode"
        rec.raises(TypeError, text)
    return is_reverse


def _has_few_rows(inputs: Operands, outputs: Operands) -> bool:
    """A guard keeps the answer true of later calls. Forward mode takes what cannot be told."""
    rec, columns, rows = current(), _example_size(inputs), _example_size(outputs)
    if columns is None or rows is None:
        return rows == 1
    width, height = (
        sum((integers.element_count(rec, [n.resolved() for n in x.shape]) for x in side), Affine(0))
        for side in (inputs, outputs)
    )
    if rec.options.speculate and not rec.options.final:
        rec.specialize(integers.at_least(rec, width, height * _REVERSE_COST + 1))
    return rows * _REVERSE_COST < columns


def _finished(d: Arithmetic, output: Operand) -> Callable[[Operand, Operand], Operand]:
    def finish(block: Operand, argument: Operand) -> Operand:
        """It has the dtype of the result, unless the argument is an array of a wider one."""
        dtype = dtype_of(output)
        if is_array(argument) or dtype_of(argument).kind == "c":
            dtype = np.result_type(dtype, dtype_of(argument))
        block = block if block.shape or not is_array(block) else d.one(ops.GetElement(), block)
        return d.cast(block, dtype)

    return finish


def _by_columns(d: Arithmetic, recorded: RecordedCall) -> list[list[Operand]]:
    """The blocks for each result and each argument, by forward mode."""
    shapes = [each.shape for each in recorded.inputs]
    seeds, starts, lanes = _unit_vectors(d, shapes, recorded.inputs)
    found = batched_derivative(
        d, _sweep(recorded, False), recorded.region, seeds, lanes, are_units=True
    )
    return _blocks(d, found, starts, shapes)


def _by_rows(d: Arithmetic, recorded: RecordedCall) -> list[list[Operand]]:
    """The same by reverse mode."""
    outputs, sweep = recorded.region.results, _sweep(recorded, True)
    if len(outputs) == 1 and not is_array(outputs[0]):
        return [[*sweep(d, [constant(1, dtype_of(outputs[0]))])]]
    shapes = result_shapes(d, recorded.region)
    seeds, starts, lanes = _unit_vectors(d, shapes, outputs)
    found = batched_derivative(d, sweep, recorded.region, seeds, lanes, are_units=True)
    by_argument = _blocks(d, found, starts, shapes)
    return [
        [_rotated(d, each[k], len(shape)) for each in by_argument] for k, shape in enumerate(shapes)
    ]


def _rotated(d: Arithmetic, array: Operand, count: int) -> Operand:
    """A view with the last `count` axes in front. A copy would take longer than most sweeps."""
    ndim = len(array.shape)
    return d.transposed(array, [(axis - count) % ndim for axis in range(ndim)])


def _sweep(recorded: RecordedCall, is_reverse: bool) -> Sweep:
    def emit(d: Arithmetic, seeds: Operands) -> Operands:
        given = recorded.region, recorded.inputs, seeds, recording_context()
        found = [each for (each,) in emit_vjp(d, *given)] if is_reverse else emit_jvp(d, *given)
        strip_marks(d, d.builder, d.builder.region, len(differentiations()))
        return found

    return emit


def _unit_vectors(
    d: Arithmetic, shapes: Sequence[Shape], likes: Operands
) -> tuple[list[Operand], Shape, Affine]:
    """Seeds that give each element a lane; the first lane of each seed; and how many there are."""
    if [len(shape) for shape in shapes] == [1] and not current().options.final:
        current().prove_or_guard_nonnegative(shapes[0][0] - 1)  # Then the seed is square.
    starts = list(accumulate(map(d.count, shapes), initial=Affine(0)))
    lanes, seeds = integers.maximum(d.builder, starts.pop(), Affine(1)), []
    for shape, start, like in zip(shapes, starts, likes, strict=True):
        whole, ndim = (*shape, lanes), len(shape)
        own = d.spread(d.map("add", d.numbered(shape), start), whole, [ndim]) if shape else start
        hits = d.map("equal", d.spread(d.one(ops.Iota(), lanes), whole, range(ndim)), own)
        seeds.append(d.cast(d.in_c_order(hits), dtype_of(like)))
    return seeds, tuple(starts), lanes


def _blocks(
    d: Arithmetic, arrays: Operands, starts: Shape, shapes: Sequence[Shape]
) -> list[list[Operand]]:
    """Cut the lanes of each array into last axes of these `shapes`, in memory of their own."""

    def block(array: Operand, start: Affine, shape: Shape) -> Operand:
        type_, rest = array_type(array), array.shape[:-1]
        flat = (*rest, d.count(shape))
        is_own = sum(base_of(each) is base_of(array) for each in arrays) == 1 and type_.writable
        if len(shapes) == 1 and is_own and type_.c_contiguous and _is_new(array):
            part = d.alias(array, Spec(type_, flat))
        else:
            part = d.window(array, flat, (*[Affine(0)] * len(rest), start))
            part = d.new(Array(type_.dtype, c_order(len(flat))), flat, part)
        return part if len(shape) == 1 else d.one(ops.Reshape(), part, *rest, *shape)

    return [[*map(partial(block, array), starts, shapes)] for array in arrays]


def _is_new(array: Operand) -> bool:
    """Whether it is the result of a computation, and no phi that may hold another's memory."""
    node = getattr(base_of(array), "node", None)
    return node is not None and not node.regions and not node.effects.shares


def entries(
    function: Any, argnum: Any, by_rows: Any, plan: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """The stored entries of a sparse Jacobian, by a `plan` that `sparsity.py` has made."""
    seeds, shape, places, weights = plan
    product = _compressed(function, argnum, by_rows, seeds, shape, args, kwargs)
    return inline(_decompressed, product, places, weights)


def _decompressed(product: Any, places: Any, weights: Any) -> Any:
    """Pick each entry from the lane of its colour, and test the pattern by the last lane.

    That lane's seed is arbitrary, so the weighted entries only cancel it if none is missing.
    """
    terms = product * weights
    missing, sizes = np.abs(terms.sum(1)), np.abs(terms).sum(1)
    typical = np.where(np.isfinite(sizes), sizes, 0).sum() / max(len(sizes), 1)
    if np.any(missing > np.sqrt(np.finfo(product.dtype).eps) * (sizes + typical)):
        raise ValueError("the Jacobian has a nonzero entry where `sparsity` has none")
    return take_inside(product.ravel(), places)


def _compressed(
    function: object, argnum: Any, by_rows: Any, seeds: SymArray, shape: Any, args: Any, kwargs: Any
) -> Any:
    """The Jacobian, of that `shape`, or with `by_rows` its transpose, times `seeds`."""
    rec, mode = current(), "reverse" if specialized(by_rows, "`mode`") else "forward"
    number, flat = specialized(argnum, "`argnums`"), Bound(_flattened, (function,))
    recorded = RecordedCall(flat, args, kwargs, number, mode=mode)
    if not isinstance(args[number], SymArray):
        rec.raises(TypeError, "with `sparsity`, the argument must be an array")
    is_reverse = _is_reverse(mode, recorded.inputs, recorded.region.results)
    ((x,), (y,)), lanes = (recorded.inputs, recorded.region.results), seeds.operand.shape[1]
    if (rec.example(lanes) or 0) <= _FEW_LANES and not rec.options.final:
        rec.prove_or_guard_equal(lanes, rec.example(lanes))
    with editing() as d:
        sizes = [*map(integer, shape)]
        found = *result_shapes(d, recorded.region)[0], d.count(x.shape)
        fits = d.builder.both(*map(partial(integers.equal, d.builder), sizes, found))
        text = "`sparsity` has the shape ({}, {}), but the Jacobian has ({}, {})"
        d.builder.check(fits, message(ValueError, text, 4), *sizes, *found)
        seed = d.one(ops.Reshape(), seeds.operand, *(found[:1] if is_reverse else x.shape), lanes)
        seed = d.cast(seed, dtype_of(y if is_reverse else x))
        sweep = _sweep(recorded, is_reverse)
        (product,) = batched_derivative(d, sweep, recorded.region, [seed], lanes)
        height = d.count(product.shape[:-1])
        return SymArray(d.one(ops.Reshape(), d.in_c_order(product), height, lanes))


@primitive()
def _flattened(function: object, /, *args: object, **kwargs: object) -> Any:
    return call(np.ravel, _in_floats(function, *args, **kwargs))


def refuse_pattern() -> NoReturn:
    problem = "a Jacobian with `sparsity` is made inside a compiled function"
    raise Unsupported(problem, "make it outside, so that its columns are coloured once")


@primitive(differentiation.jacobian_of)
def _jacobian_of(function: object, x: object) -> Any:
    return without_effects(Bound(_forward, (function, x)))


@primitive()
def _forward(function: object, x: object) -> Any:
    return call(np.asarray, dense(function, 0, "forward", (x,), {}))
