"""Calls that stay calls into Python at run time, with the types of their results."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tostatic.program.host_ops import LibraryCall, PureCall, PythonCall, leaves
from tostatic.program.ir import Operand, Shape
from tostatic.program.ops import HostCall
from tostatic.program.recipes import Call
from tostatic.program.types import DTYPES, Array, Packing, Scalar, c_order, type_of
from tostatic.program.values import array_type, is_array
from tostatic.transpiler.calltime.numbers import kind_of
from tostatic.transpiler.library import intrinsics
from tostatic.transpiler.registry import primitive
from ..core.errors import Unsupported
from ..core.recorder import current
from ..numpy import arrays, contiguity, exact_layouts, views
from ..values.array import SymArray
from ..values.cases import loop_or_none
from ..values.dispatch import integer, items_of
from ..values.function import SymFunction
from ..values.lists import SymList
from ..values.numbers import is_fixed, is_number
from ..values.protocol import Reconstructor, describe
from ..values.scalars import element_kind, for_each_kind, may_be_promoted, scalar
from . import purity
from .probing import probe


def call_pure(
    function: Any, args: Sequence[Any], kwargs: dict[str, Any], shape: Shape | None = None
) -> Any:
    """A call of a function on the allow list. Library code gives the `shape` of its result."""
    op: type[HostCall] = PureCall if shape is None else LibraryCall
    for k, arg in enumerate(args):
        if may_be_promoted(arg):  # The result's type may follow it.
            return for_each_kind(
                lambda one, k=k: call_pure(
                    function, (*args[:k], one, *args[k + 1 :]), kwargs, shape
                ),
                lambda kind: kind,
                [arg],
            )
    if isinstance(function, np.ufunc) and kwargs.get("out", ...) is None:  # As `clip` passes on.
        kwargs = {key: value for key, value in kwargs.items() if key != "out"}
    elementwise = isinstance(function, np.ufunc) and not function.signature and not kwargs
    elementwise = elementwise and all(is_number(arg) or isinstance(arg, SymArray) for arg in args)
    into = Reconstructor(by_value=True)
    call = into.call(function, _as_the_loop_takes(function, args) if elementwise else args, kwargs)
    purity.refuse_effects(call)
    if contiguity.goes_by_layout(args, kwargs):
        for operand in filter(is_array, into.operands):
            contiguity.require_numpys_layout(operand)
    if elementwise:
        shape = views.broadcast_shapes([getattr(arg, "shape", ()) for arg in args])
    op, writes = (
        PythonCall if purity.draws_numbers(function) else op,
        purity.declared_writes(call),
    )
    return emit(call, purity.safe_form(call), into.operands, shape, op, writes=writes)


def _as_the_loop_takes(ufunc: np.ufunc, args: Sequence[Any]) -> Sequence[Any]:
    """The arrays are cast in the program, so that a back end can call the inner loop on them."""
    loop = (
        loop_or_none(ufunc, *map(element_kind, args), out=None) if len(args) == ufunc.nin else None
    )
    if loop is None or not DTYPES.issuperset(loop):
        return args
    return [
        SymArray(arrays.cast(arg.operand, dtype))
        if isinstance(arg, SymArray) and arg.dtype != dtype
        else arg
        for arg, dtype in zip(args, loop)
    ]


def emit(
    call: Call,
    probed: Call,
    operands: list[Operand],
    shape: Shape | None,
    op: Callable[..., HostCall],
    extra: Sequence[Operand] = (),
    writes: Sequence[int] = (),
) -> Any:
    """Record `call`, with results like those of `probed`. It `writes` these of its operands."""
    rec = current()
    result, values, written = probe(probed, operands, writes)
    found, given = list(leaves(result)), [v for v in values if isinstance(v, np.ndarray)]
    if not operands and op in (PureCall, LibraryCall) and all(map(is_fixed, found)):
        return rebuilt(result, iter(found))
    made = [leaf for leaf in found if isinstance(leaf, np.ndarray)]
    shares = any(leaf is v or np.may_share_memory(leaf, v) for leaf in made for v in given)
    op = PureCall if op is LibraryCall and (written or shares) else op
    if written and isinstance(result, np.ndarray) and any(result is value for value in values):
        rec.emit(op(call, writes=written), *operands, *extra)
        return SymArray(next(o for o, value in zip(operands, values) if value is result))
    if shares:
        found = list(leaves(probed.fill([_restored(v, o) for v, o in zip(values, operands)], {})))
    elif any(np.shares_memory(a, b) for a, b in itertools.combinations(made, 2)):
        raise Unsupported(f"{call} returns arrays that share their memory")
    types = tuple(_result_type(leaf, shares, call, operands) for leaf in found)
    operands = [*operands, *extra]
    positions = tuple(range(len(operands), len(operands) + len(shape or ())))
    ranks = [each.ndim if isinstance(each, Array) else 0 for each in types]
    shapes = tuple(
        positions if shape is not None and rank == len(shape) else (None,) * rank for rank in ranks
    )
    results = rec.emit(
        op(call, types, shapes, written, shares, rec.quiet), *operands, *(shape or ())
    )
    for operand, leaf in zip(results, found, strict=True):
        if rec.exact and isinstance(leaf, np.ndarray):
            exact_layouts.OWNS_MEMORY.note(operand, leaf.flags.owndata and not shares)
    return rebuilt(result, map(as_symbolic, results, found))


def _restored(value: Any, operand: Operand) -> Any:
    if is_array(operand):
        value.setflags(write=array_type(operand).writable)
    return value


def _result_type(
    leaf: object, shares: bool, call: Call, given: Sequence[Operand]
) -> Scalar | Array:
    kind = kind_of(leaf)
    if kind is not None:
        return Scalar(kind.dtype)
    if type(leaf) is not np.ndarray or leaf.dtype not in DTYPES:
        raise Unsupported(f"{call} returns {describe(leaf)} that a program cannot hold")
    found = type_of(leaf)
    if shares and not all(array_type(each).is_aligned for each in given if is_array(each)):
        raise Unsupported(f"{call} returns a view of an array that is not aligned")
    if shares:
        return replace(found, packing=Packing.STRIDED, certain=False)
    certain = leaf.flags.c_contiguous or (current().exact and leaf.flags.f_contiguous)
    if leaf.ndim > 1:  # The order often follows that of an operand, which a probe only guesses.
        certain &= min(leaf.shape) > 1 and not any(map(_has_unknown_order, given))
    if current().exact and not certain:  # A copy in another order would be summed otherwise.
        return replace(found, packing=Packing.STRIDED, certain=False)
    order = c_order(leaf.ndim)
    return Array(leaf.dtype, order[::-1] if leaf.flags.fnc else order, certain=certain)


def _has_unknown_order(operand: Operand) -> bool:
    type_ = getattr(operand.type, "item", operand.type)
    return isinstance(type_, Array) and type_.ndim > 1 and not type_.certain


def as_symbolic(operand: Operand, example: object) -> Any:
    return (
        SymArray(operand)
        if is_array(operand)
        else scalar(operand, not isinstance(example, np.generic))
    )


def rebuilt(example: object, results: Iterator[Any]) -> Any:
    if not isinstance(example, tuple | list):
        return None if example is None else next(results)
    items = [rebuilt(item, results) for item in example]
    return SymList(items) if isinstance(example, list) else tuple.__new__(type(example), items)


@primitive(intrinsics.on_host)
def _on_host(function: object, shape: object, *args: object, **kwargs: object) -> Any:
    sizes = None if shape is None else tuple(map(integer, items_of(shape)))
    real = function.real if isinstance(function, SymFunction) else function
    return call_pure(real, args, kwargs, sizes)


def call_for_effect(
    function: Any, args: Sequence[Any], kwargs: dict[str, Any], keeps: bool = False
) -> None:
    """A call whose result is not used. If it `keeps` its arguments, they may no longer change."""
    into = Reconstructor()
    into.keeps = keeps
    call = into.call(function, args, kwargs)
    for container in into.containers if keeps else ():
        container.freeze()
    current().emit(PythonCall(call), *into.operands)
