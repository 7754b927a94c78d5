"""Calls of functions that the user has marked `not_to_static`."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from types import MethodType
from typing import Any

import numpy as np

from ...program.ir import Program
from ...program.ops import Host
from ...program.ops.host import leaves
from ...program.templates import Call, make_tuple
from ...program.types import Array, Packing, Scalar, is_cupy
from . import arrays, export, host, objects
from .context import current, primitive
from .entry import WATCH
from .symbols import SymArray, Unusable


class NotToStatic:
    """A function that stays Python. Outside a recording it is the function itself."""

    def __init__(self, function: Callable[..., Any], returns: Any) -> None:
        functools.update_wrapper(self, function)
        self.function, self.example = function, _example(returns)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)


def _example(returns: Any) -> Any:
    if is_cupy(returns):
        return np.empty((0,) * returns.ndim, returns.dtype)
    if isinstance(returns, tuple | list):
        return type(returns)(map(_example, returns))
    if any(returns is cls for cls in (bool, int, float, complex)):
        return returns()
    if isinstance(returns, np.dtype) or (
        isinstance(returns, type) and issubclass(returns, np.generic)
    ):
        return np.dtype(returns).type(0)
    if (
        returns is None
        or returns is ...
        or isinstance(returns, np.ndarray | np.generic | int | float | complex)
    ):
        return returns
    raise TypeError(
        f"`returns` takes None, a number's type, an example, or a tuple; not {returns!r}"
    )


def _contents(value: Any) -> Iterator[Any]:
    """Everything in nested containers, to tell by identity whether a call has changed them."""
    yield value
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _contents(item)


def _watched_call(
    watch: Callable[[], Any], copies: Any, function: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """The program has read the outside state at entry, and holds its own containers by value."""

    def state() -> list[Any]:
        return [
            *watch(),
            *(item for copy in copies for item in _contents(getattr(copy, "__dict__", copy))),
        ]

    before = state()
    result = function(*args, **kwargs)
    after = state()
    if len(before) != len(after) or any(map(operator.is_not, before, after)):
        raise RuntimeError(
            f"`{function.__name__}` is marked not_to_static and has rebound a value, or changed a "
            "container, that the compiled function uses; return the new value instead"
        )
    return result


@primitive()
def call_manually(marked: objects.Foreign, /, *args: Any, **kwargs: Any) -> Any:
    rec, packer, example = current(), export.Packer(), marked.real.example
    call = packer.call(_watched_call, (marked, *args), kwargs)
    copies = Call(make_tuple, tuple(map(packer.pack, list(packer.containers))))
    watch = packer.slot(rec.outside.as_input(WATCH))
    call = replace(call, args=(watch, copies, *call.args))
    examples = [] if example is ... else list(leaves(example))
    kinds = tuple(_kind(leaf) for leaf in examples)
    shapes = tuple((None,) * np.ndim(leaf) for leaf in examples)
    stored = [box.held for table in rec.outside.places.tables for box in table.boxes.values()]
    reachable = [value.operand for value in stored if isinstance(value, SymArray)]
    results = rec.emit(
        Host(call, kinds, shapes, views=True, outside=True), *packer.operands, *reachable
    )
    rec.note_write(None)
    if example is ...:
        hint = "say what it gives, as in `not_to_static(fn, returns=float)`"
        return Unusable("the result of a `not_to_static` function is used", hint)
    return host.rebuilt(example, map(host.as_symbolic, results, examples))


def _kind(example: Any) -> Scalar | Array:
    dtype = arrays.supported(np.asarray(example).dtype)
    if isinstance(example, np.ndarray):
        return Array(dtype, tuple(range(example.ndim)), Packing.STRIDED, certain=False)
    return Scalar(dtype)


def expose_outside_arrays(program: Program) -> None:
    """A marked function may touch any outside array, also one that is first met after its call."""
    inputs = [value for value in program.inputs if isinstance(value.type, Array)]
    for node in program.body.walk():
        if isinstance(node.op, Host) and node.op.call.function is _watched_call:
            node.operands += tuple(inputs)
            arrays = [
                k
                for k, o in enumerate(node.operands)
                if isinstance(o.type, Array) and o.type.writable
            ]
            node.op = replace(node.op, writes=tuple(arrays))
