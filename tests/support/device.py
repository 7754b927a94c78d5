"""Holds a function on CuPy arrays, real or emulated, against the plain one on NumPy arrays."""

import types

import numpy as np
import pytest

import emulated_cupy
import tostatic
from oracle import as_tuple, assert_equal, observe
from state import leaves, outside_state, walk
from tostatic.program.types import is_cupy
from tostatic.runtime.cuda.transfers import Mirror


def replaced(value, change):
    """`value` with `change` applied to its leaves; containers that can be changed stay the same."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [replaced(item, change) for item in value])
    if isinstance(value, (list, dict)):
        for key in range(len(value)) if isinstance(value, list) else value:
            value[key] = replaced(value[key], change)
    elif (changed := change(value)) is not value:
        return changed
    elif hasattr(value, "__dict__") and not isinstance(value, (type, types.ModuleType)):
        if not callable(value):
            replaced(vars(value), change)
    return value


class Visit:
    """Takes arrays to the device and back, keeping which are the same and which overlap."""

    def __init__(self, cupy):
        self.cupy, self.blocks, self.pairs = cupy, [], []
        self.found, self.made = [], None  # What was returned, and its copies.

    def there(self, array):
        if not isinstance(array, np.ndarray):
            return array
        if type(array) is not np.ndarray or not (array.flags.writeable and array.flags.aligned):
            pytest.skip("CuPy has no read-only, unaligned or masked arrays")
        if not array.dtype.isnative or array.dtype.kind not in "biufc":
            pytest.skip("CuPy has only native numeric dtypes")
        for host, device in self.pairs:
            if host is array:
                return device
        whole = array
        while isinstance(getattr(whole, "base", None), np.ndarray) or hasattr(whole.base, "base"):
            whole = whole.base
        block = next((pair for pair in self.blocks if pair[0].base is whole), None)
        if block is None:
            flat = whole.ravel("K").view(np.uint8)
            self.blocks.append(block := (flat, self.cupy.asarray(flat)))
        start = block[1].data + (array.ctypes.data - block[0].ctypes.data if array.size else 0)
        self.pairs.append(
            (array, self.cupy.ndarray(array.shape, array.dtype, start, array.strides))
        )
        return self.pairs[-1][1]

    def back(self, array):
        if not isinstance(array, self.cupy.ndarray):
            return array
        for host, device in self.pairs:
            if device is array:
                return host
        for flat, block in self.blocks if array.size else ():
            if 0 <= (offset := array.data.ptr - block.data.ptr) < flat.size:
                return np.ndarray(array.shape, array.dtype, flat, offset, array.strides)
        returned = any(array is leaf for leaf in self.found)
        self.pairs.append((self.made.on_host(array) if returned else array.get(), array))
        return self.pairs[-1][0]

    def call(self, function, args, outside):
        holders = [held for held in outside.values() if not isinstance(held, np.ndarray)]
        args, _ = replaced((args, holders), self.there)
        if not self.pairs:
            pytest.skip("it is given no array")
        try:
            result = function(*args)
            self.found = found = [leaf for _, leaf in walk(result, "")]
            assert np.ndarray not in map(type, found), "a result is on the host"
            self.made = Mirror(self.cupy, filter(is_cupy, found))
            return replaced(result, self.back)
        finally:
            for flat, block in self.blocks:
                flat[...] = block.get()
            replaced((args, holders), self.back)


def assert_same_on_device(cupy, function, *make_args, backend="native", exact=True):
    """Like `assert_same`. Emulated threads run forwards in the first round, then backwards."""
    compiled = tostatic.to_static(function, full_graph=True, backend=backend)
    calls, orders = make_args * 2, iter([False] * len(make_args) + [True] * len(make_args))

    def on_device(*args):
        emulated_cupy.settings.backwards = next(orders)
        return Visit(cupy).call(compiled, args, outside_state(function))

    got, expected = (observe(callee, function, calls) for callee in (on_device, function))
    for error in got.values():
        if isinstance(error, tostatic.ConversionError) and "the NumPy array" in str(error):
            pytest.skip("it writes or returns a NumPy array that is no argument")
    for seen in (got, expected):
        for path in [path for path in seen if path.endswith("is writeable")]:
            del seen[path]  # CuPy has no read-only arrays.
    assert_equal(got, expected, exact)
    return compiled


def assert_gradients_on_device(cupy, function, *make_args, argnums, backend="native"):
    """Against the gradients on NumPy arrays, which other tests hold to finite differences."""

    def weighted(*args):
        total = 0.0
        for out in as_tuple(function(*args)):
            total += np.sum(np.ravel(out) * np.cos(np.arange(np.size(out))))
        return total

    on_host = tostatic.grad(tostatic.to_static(weighted, backend="reference"), argnums)
    on_device = tostatic.grad(tostatic.to_static(weighted, backend=backend), argnums)
    for make in make_args:
        expected = leaves((on_host(*make()), make()), "gradients, args")
        for emulated_cupy.settings.backwards in (False, True):
            args = make()
            got = Visit(cupy).call(on_device, args, {})
            assert_equal(leaves((got, args), "gradients, args"), expected, exact=False)
