"""Calls that stay calls into Python: the functions on the allow list, and the known effects.

The type of a pure function's result is found by running it on small stand-ins, and is checked
again at every call.
"""

from __future__ import annotations

import io
import itertools
import logging
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tostatic.program.ir import Affine, Const, Operand, Shape
from tostatic.program.ops import HostCall, Map
from tostatic.program.ops.host import LibraryCall, PureCall, PythonCall, leaves
from tostatic.program.ops.memory import allocate
from tostatic.program.recipes import Call, call_method
from tostatic.program.types import DTYPES, INT, Array, ListOf, Packing, Scalar, c_order, type_of
from tostatic.program.values import array_type, dtype_of, is_array
from ..library import intrinsics
from ..quiet import quietly
from . import (
    access,
    calls,
    containers,
    contiguity,
    export,
    foreign,
    iteration,
    keys,
    mixed,
    objects,
    randomness,
    views,
)
from .context import current, give_up, primitive
from .symbols import Poison, SymArray, describe, is_fixed, is_number, kind_of, scalar

_SMALL = 8


def is_effectful(value: Any) -> bool:
    """Whether all methods of the object are known effects."""
    return isinstance(value, (*randomness.GENERATORS, logging.Logger, io.IOBase))


class _StandIns:
    """One guess at values for the operands: `length` for the sizes that are large or unknown.

    With `alike`, every size that is computed from the data is `length`, whatever its terms.
    """

    def __init__(self, length: int | None, number: int, alike: bool = False) -> None:
        self.length, self.number, self.alike = length, number, alike

    def scalar(self, operand: Operand) -> Any:
        """Computed from the guesses for what it depends on, so that related sizes stay related."""
        if isinstance(operand, Affine):
            size = operand.resolved()
            if self.alike and current().example(size) is None:
                return self.length
            return sum((int(self.scalar(value)) * n for value, n in size.terms), size.constant)
        if isinstance(operand, Const):
            return operand.value
        example, node = current().examples.get(operand), operand.node
        if node is not None and isinstance(node.op, Map):
            return node.op.run(np, *map(self.scalar, node.operands))[0]
        if example is not None:
            large = self.length and operand.type == INT and example > _SMALL
            return self.length if large else example
        if operand.length_of is not None:
            return self.length or _SMALL
        return dtype_of(operand).type(self.number or 0.5)

    def value(self, operand: Operand, writable: bool) -> Any:
        kind = operand.type
        if isinstance(kind, Scalar):
            return kind.dtype.type(self.scalar(operand)).item()
        if isinstance(kind, ListOf):
            return [self._item(kind.item) for _ in range(self.length or 4)]
        array = self._array(array_type(operand), [max(self.scalar(n), 0) for n in operand.shape])
        array.setflags(write=writable)
        return array

    def _item(self, kind: Scalar | Array) -> Any:
        return (
            self._array(kind, [self.length or 4] * kind.ndim)
            if isinstance(kind, Array)
            else kind.dtype.type(self.number).item()
        )

    def _array(self, kind: Array, shape: list[int]) -> Any:
        """Rising along the last axis; of full rank; positive definite if it is square."""
        array = allocate(np, kind, shape)
        ramp = np.arange(shape[-1]) if shape else 0
        total = np.sum(ramp + 1) if self.number == 2 else 16  # Some take only probabilities.
        array[...] = (ramp + 1) / max(total, 1) if kind.dtype.kind in "fc" else ramp * self.number
        if len(shape) > 1 and shape[-1] == shape[-2]:
            array[...] = np.eye(shape[-1]) + (0.125 if kind.dtype.kind in "fc" else 0)
        elif len(shape) > 1 and kind.dtype.kind in "fc" and self.number == 1:
            array += np.eye(*shape[-2:], dtype=kind.dtype) / 32
        return array


def _probe(
    call: Call, operands: Sequence[Operand], declared: Sequence[int]
) -> tuple[Any, list[Any], tuple[int, ...]]:
    """The result on stand-ins, the stand-ins, and the positions of those that the call writes.

    Only the `declared` ones can be written at first. A call that refuses this is taken to write
    all that it can: some of NumPy's functions do not tell which of their parameters is `out`.
    """
    writable = [k for k, o in enumerate(operands) if is_array(o) and array_type(o).writable]
    declared = [k for k in declared if is_array(operands[k])]
    if not set(declared) <= set(writable):
        give_up(f"{call} is to write a read-only array", "give it a copy")
    fixed = {size.known for o in operands for size in o.shape if size.known}
    fixed |= {n for o in operands for n in map(current().example, o.shape) if n and n < _SMALL}
    guesses: list[tuple[Any, ...]] = [
        (8, 1),
        (8, 0),
        (3, 2),
        (8, 2),
        *((n, 1) for n in fixed),
        (2, 1),
        (None, 1),
        (None, 0),
        (None, 2),
        *((n, 1, True) for n in (8, *fixed)),
    ]
    failure: Exception | None = None
    for guess in guesses:
        for written in (declared, writable):
            try:
                values = [_StandIns(*guess).value(o, k in written) for k, o in enumerate(operands)]
                with quietly():
                    return call.fill(values, {}), values, tuple(written)
            except Exception as error:
                failure = error
    assert failure is not None
    if not operands:
        current().reraise(failure)
    give_up(f"the result type of {call} cannot be found: {failure}", "check its arguments")


def call_pure(
    function: Any, args: Sequence[Any], kwargs: dict[str, Any], shape: Shape | None = None
) -> Any:
    """A call of a function on the allow list. Library code gives the `shape` of its result."""
    op: type[HostCall] = PureCall if shape is None else LibraryCall
    for k, arg in enumerate(args):
        if mixed.is_mixed(arg) and len(arg.other_kinds) == 1:  # The result's type may follow it.
            return mixed.split(
                lambda one, k=k: call_pure(
                    function, (*args[:k], one, *args[k + 1 :]), kwargs, shape
                ),
                lambda kind: kind,
                [arg],
            )
    packer = export.Reconstructor(by_value=True)
    call = packer.call(function, args, kwargs)
    foreign.refuse_effects(call)
    if contiguity.goes_by_layout(args, kwargs):
        for operand in filter(is_array, packer.operands):
            contiguity.require_numpys_layout(operand)
    elementwise = isinstance(function, np.ufunc) and not function.signature and not kwargs
    if elementwise and all(is_number(arg) or isinstance(arg, SymArray) for arg in args):
        shape = views.broadcast_shapes([getattr(arg, "shape", ()) for arg in args])
    op, writes = (
        PythonCall if foreign.draws_numbers(function) else op,
        foreign.declared_writes(call),
    )
    return emit(call, foreign.safe_form(call), packer.operands, shape, op, writes=writes)


def emit(
    call: Call,
    probed: Call,
    operands: list[Operand],
    shape: Shape | None,
    op: type[HostCall],
    extra: Sequence[Operand] = (),
    writes: Sequence[int] = (),
) -> Any:
    """Record `call`, with results like those of `probed`. It `writes` these of its operands."""
    rec = current()
    result, values, written = _probe(probed, operands, writes)
    found, given = list(leaves(result)), [v for v in values if isinstance(v, np.ndarray)]
    if not operands and op is not PythonCall and all(map(is_fixed, found)):
        return rebuilt(result, iter(found))
    arrays = [leaf for leaf in found if isinstance(leaf, np.ndarray)]
    shares = any(leaf is v or np.may_share_memory(leaf, v) for leaf in arrays for v in given)
    op = PureCall if op is LibraryCall and (written or shares) else op
    if written and isinstance(result, np.ndarray) and any(result is value for value in values):
        rec.emit(op(call, writes=written), *operands, *extra)
        return SymArray(next(o for o, value in zip(operands, values) if value is result))
    if shares:
        found = list(leaves(probed.fill([_restored(v, o) for v, o in zip(values, operands)], {})))
    elif any(np.shares_memory(a, b) for a, b in itertools.combinations(arrays, 2)):
        give_up(f"{call} returns arrays that share their memory")
    kinds = tuple(_result_type(leaf, shares, call, operands) for leaf in found)
    operands = [*operands, *extra]
    positions = tuple(range(len(operands), len(operands) + len(shape or ())))
    ranks = [kind.ndim if isinstance(kind, Array) else 0 for kind in kinds]
    shapes = tuple(
        positions if shape is not None and rank == len(shape) else (None,) * rank for rank in ranks
    )
    results = rec.emit(
        op(call, kinds, shapes, written, shares, rec.quiet), *operands, *(shape or ())
    )
    return rebuilt(result, map(as_symbolic, results, found))


def _restored(value: Any, operand: Operand) -> Any:
    if is_array(operand):
        value.setflags(write=array_type(operand).writable)
    return value


def _result_type(leaf: Any, shares: bool, call: Call, given: Sequence[Operand]) -> Scalar | Array:
    kind = kind_of(leaf)
    if kind is not None:
        return Scalar(kind[0])
    if type(leaf) is not np.ndarray or leaf.dtype not in DTYPES:
        give_up(f"{call} returns {describe(leaf)} that a program cannot hold")
    found = type_of(leaf)
    if shares:
        return replace(found, packing=Packing.STRIDED, certain=False)
    certain = leaf.flags.c_contiguous
    if leaf.ndim > 1:  # The order often follows that of an operand, which a stand-in only guesses.
        certain &= min(leaf.shape) > 1 and not any(map(_has_unknown_order, given))
    return Array(leaf.dtype, c_order(leaf.ndim), certain=certain)


def _has_unknown_order(operand: Operand) -> bool:
    kind = getattr(operand.type, "item", operand.type)
    return isinstance(kind, Array) and kind.ndim > 1 and not kind.certain


def as_symbolic(operand: Operand, example: Any) -> Any:
    return (
        SymArray(operand)
        if is_array(operand)
        else scalar(operand, not isinstance(example, np.generic))
    )


def rebuilt(example: Any, results: Iterator[Any]) -> Any:
    if not isinstance(example, tuple | list):
        return None if example is None else next(results)
    items = [rebuilt(item, results) for item in example]
    return (
        containers.SymList(items)
        if isinstance(example, list)
        else tuple.__new__(type(example), items)
    )


@primitive(intrinsics.on_host)
def _on_host(function: Any, shape: Any, *args: Any, **kwargs: Any) -> Any:
    return call_pure(function, args, kwargs, tuple(map(keys.integer, iteration.items_of(shape))))


def call_for_effect(
    function: Any, args: Sequence[Any], kwargs: dict[str, Any], keeps: bool = False
) -> None:
    """A call whose result is not used. If it `keeps` its arguments, they may no longer change."""
    packer = export.Reconstructor()
    call = packer.call(function, args, kwargs)
    for container in packer.containers if keeps else ():
        container.freeze()
    current().emit(PythonCall(call), *packer.operands)


@primitive(print)
def _print(*args: Any, **kwargs: Any) -> None:
    call_for_effect(print, args, kwargs)


for _clock in (time.time, time.perf_counter, time.monotonic, time.process_time):
    primitive(_clock)(partial(emit, Call(_clock), Call(float), [], None, PythonCall))


@primitive(warnings.warn)
def _warn(message: Any, category: Any = UserWarning, stacklevel: Any = 1) -> None:
    at = current().location()
    call_for_effect(warnings.warn_explicit, (message, category, at.file, at.line), {})


@primitive()
def call_by_name(owner: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    return calls.call(access.get_attribute(owner, name), *args, **kwargs)


@primitive(call_method)
def _call_method(owner: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(owner, objects.SymOpaque):
        return call_pure(call_method, (owner, name, *args), kwargs)
    if isinstance(owner.real, randomness.GENERATORS):
        return randomness.draw(owner, name, args, kwargs)
    logs = isinstance(owner.real, logging.Logger) and name in (
        "debug",
        "info",
        "warning",
        "error",
        "log",
    )
    if not logs and not (isinstance(owner.real, io.IOBase) and name in ("write", "flush")):
        give_up(f"the method `{name}` of {describe(owner)} is called")
    call_for_effect(call_method, (owner, name, *args), kwargs)
    return None if name != "write" else Poison("the result of `write` is used", "do not use it")
