"""Runs a program op by op through CuPy. What CuPy lacks or does otherwise, NumPy does on copies."""

from __future__ import annotations

import contextlib
import functools
import importlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tostatic.program.host_ops import PythonCall, leaves
from tostatic.program.ir import Node, Value
from tostatic.program.ops import ArgReduce, HostCall, IndexPut, Map, Reduce, Scan
from tostatic.program.ops.memory import allocate
from tostatic.program.program import Program
from tostatic.program.scaled_matmul import scaled_matmul, scaled_matmul_by
from tostatic.program.types import Array, ListOf, Scalar, Type, describes, is_cupy
from tostatic.program.values import array_type, is_array
from ..boundary import Stats
from ..reference import Reference, Run
from .transfers import Mirror, upload

# CuPy's versions of these round otherwise, or leave shifts and divisions by zero to C.
_NUMPY_ONLY = "floor_divide remainder fmod left_shift right_shift ldexp nextafter".split()
_REDUCING = {"add": "sum", "multiply": "prod", "minimum": "min", "maximum": "max"}
_REDUCING |= {"logical_and": "all", "logical_or": "any"}
_ADDED_AT = "iIlLqQefd"  # The dtypes that `cupy.add.at` takes.
_LIBRARIES = ("numpy.linalg", "numpy.fft")
_ROUTINES = (np.matmul, np.dot, np.einsum, np.tensordot, np.sort, np.argsort, np.searchsorted)


class Stepwise(Reference):
    """NumPy arrays among the inputs are tables, which are copied to the device at each call."""

    def __init__(self, program: Program, stats: Stats) -> None:
        super().__init__(program, stats, importlib.import_module("cupy"))

    def __call__(self, *inputs: Any) -> Any:
        devices = sorted({given.device.id for given in inputs if is_cupy(given)})
        if len(devices) > 1:
            raise ValueError(f"`{self.program.name}` is given arrays on the GPUs {devices}")
        with self.xp.cuda.Device(*devices):
            return super().__call__(*inputs)

    def start(self) -> Run:
        return DeviceRun(self)

    def has_type(self, given: Any, type_: Type) -> bool:
        if isinstance(type_, Array):
            return describes(type_, given) and not any(s % given.itemsize for s in given.strides)
        return super().has_type(given, type_)


class DeviceRun(Run):
    def __init__(self, executor: Reference) -> None:
        super().__init__(executor)
        self.cupy = executor.xp

    def assign(self, targets: Sequence[Value], results: Sequence[Any]) -> None:
        moved = [
            upload(self.cupy, result) if is_array(target) and type(result) is np.ndarray else result
            for target, result in zip(targets, results, strict=True)
        ]
        super().assign(targets, moved)

    def compute(self, node: Node, arguments: Sequence[Any]) -> Sequence[Any]:
        op = node.op
        first: Any = arguments[0] if arguments else None
        if isinstance(op, Reduce) and op.function in _REDUCING and first.size:
            return [self._reduce(op, node.results[0], *arguments)]
        if isinstance(op, IndexPut) and not op.combine:
            return op.run(self.cupy, *self._last_writes(*arguments))
        if (
            isinstance(op, Reduce)
            or (isinstance(op, Map) and op.function in _NUMPY_ONLY)
            or (isinstance(op, ArgReduce) and self.cupy.isnan(first).any())
            or (isinstance(op, Scan) and (op.function != "add" or first.dtype.char in "?e"))
            or (isinstance(op, IndexPut) and op.combine != "add")
            or (isinstance(op, IndexPut) and first.dtype.char not in _ADDED_AT)
        ):
            return self._through_numpy(node, functools.partial(op.run, np), arguments)
        return super().compute(node, arguments)

    def _reduce(self, op: Reduce, result: Value, array: Any, initial: Any) -> Any:
        found = getattr(array, _REDUCING[op.function])(axis=op.axes).astype(array.dtype)
        found = getattr(self.cupy, op.function)(found, array.dtype.type(initial))
        if not is_array(result):
            return found.item()
        laid_out = allocate(self.cupy, array_type(result), found.shape)
        laid_out[...] = found
        return laid_out

    def _last_writes(self, array: Any, value: Any, *indices: Any) -> Sequence[Any]:
        """The operands of an `IndexPut` without the writes that later ones repeat."""
        if not is_cupy(value) or not value.size:
            return array, value, *indices
        flat, rest = indices[0].flatten(), array.shape[len(indices) :]
        for index, length in zip(indices[1:], array.shape[1:], strict=False):
            flat = flat * length + index.flatten()
        kept = indices[0].size - 1 - self.cupy.unique(flat[::-1], return_index=True)[1]
        return array, value.reshape(-1, *rest)[kept], *(index.flatten()[kept] for index in indices)

    def invoke(self, node: Node, op: HostCall, values: Sequence[Any]) -> Sequence[Any]:
        if isinstance(op, PythonCall) and (op.views or not (op.results or op.writes)):
            returned = op.call.fill(values, {})  # The user's own code gets the CuPy arrays.
        elif (returned := self._through_cupy(op, values)) is None:
            returned = self._through_numpy(node, lambda *copies: op.returned(copies), values)
        found = list(leaves(returned)) if op.results else []
        for k, (leaf, type_) in enumerate(zip(found, op.results, strict=False)):
            if isinstance(type_, Scalar) and is_cupy(leaf) and not leaf.ndim:
                found[k] = leaf.get()[()]
        return op.conformed(found, values)

    def _through_cupy(self, op: HostCall, values: Sequence[Any]) -> Any:
        """None unless CuPy gives the recorded dtypes: errors are NumPy's to raise."""
        function = op.call.function
        if function is scaled_matmul:
            return scaled_matmul_by(self.cupy, *values[:2])
        module = "numpy" if function in _ROUTINES else getattr(function, "__module__", None)
        if op.writes or op.views or not (function in _ROUTINES or module in _LIBRARIES):
            return None
        with (
            contextlib.suppress(Exception),
            importlib.import_module("cupyx").errstate(linalg="raise"),
        ):
            library = importlib.import_module(str(module).replace("numpy", "cupy"))
            call = replace(op.call, function=getattr(library, function.__name__))
            found = list(leaves(call.fill(values, {})))
            if [leaf.dtype for leaf in found] == [type_.dtype for type_ in op.results]:
                return found
        return None

    def _through_numpy(
        self, node: Node, function: Callable[..., Any], values: Sequence[Any]
    ) -> list[Any]:
        given = list(zip(node.operands, values, strict=True))
        stored = [value for operand, value in given if isinstance(operand.type, Array | ListOf)]
        mirror = Mirror(self.cupy, filter(is_cupy, leaves(stored)))

        def copied(type_: Type, value: Any) -> Any:
            if isinstance(type_, ListOf):
                return [copied(type_.item, item) for item in value]
            return mirror.on_host(value) if isinstance(type_, Array) and is_cupy(value) else value

        try:
            returned = function(*(copied(operand.type, value) for operand, value in given))
        finally:
            for operand, value in given:
                if operand in node.effects.writes:
                    value[...] = self.cupy.asarray(mirror.on_host(value))
        return [*map(mirror.on_device, leaves(returned))]
