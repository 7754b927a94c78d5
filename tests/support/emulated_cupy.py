"""An emulation of CuPy over host memory, which runs the real CUDA source on the CPU.

It has only what the product may rely on, and takes the liberties that CuPy takes: index arrays
wrap, the first of repeated writes wins, scalar results are 0-d arrays, new memory holds garbage,
and nothing converts to NumPy by itself.
"""

import collections
import contextlib
import ctypes
import functools
import math
import operator
import re
import subprocess
import tempfile
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np

import nvrtc

counts = collections.Counter()  # of "launches", "threads", and "waits" for the device
settings = SimpleNamespace(backwards=False, device=0)


class Pointer:
    def __init__(self, memory, ptr):
        self.memory, self.ptr = memory, ptr

    def __add__(self, offset):
        return Pointer(self.memory, self.ptr + offset)


def wrap(value):
    if isinstance(value, (tuple, list)):
        return tuple(map(wrap, value))
    array = object.__new__(ndarray)
    array.host, array.device = np.asarray(value), SimpleNamespace(id=settings.device)
    return array


def unwrap(value):
    if isinstance(value, (tuple, list)):
        return type(value)(map(unwrap, value))
    if isinstance(value, np.ndarray):
        raise TypeError(f"Unsupported type {type(value)}")
    return value.host if isinstance(value, ndarray) else value


def lifted(function):
    def call(*args, **kwargs):
        return wrap(function(*unwrap(args), **{key: unwrap(v) for key, v in kwargs.items()}))

    return call


class ndarray:
    __module__ = "cupy"
    __slots__ = ("device", "host")

    def __init__(self, shape, dtype, memptr, strides=None):
        layout = {
            "shape": tuple(shape),
            "strides": tuple(strides) if strides else None,
            "version": 3,
        }
        layout |= {"typestr": np.dtype(dtype).str, "data": (memptr.ptr, False)}
        self.host = np.asarray(SimpleNamespace(__array_interface__=layout, memory=memptr.memory))
        self.device = SimpleNamespace(id=settings.device)

    def __getattr__(self, name):
        if name not in ("shape", "strides", "dtype", "ndim", "size", "itemsize"):
            raise AttributeError(name)
        return getattr(self.host, name)

    data = property(lambda self: Pointer(self.host, self.host.ctypes.data))
    flags = property(
        lambda self: SimpleNamespace(
            c_contiguous=self.host.flags.c_contiguous, f_contiguous=self.host.flags.f_contiguous
        )
    )
    real = property(lifted(np.real))
    imag = property(lifted(np.imag), lambda self, value: self.imag.__setitem__(..., value))

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        return getattr(getattr(cupy, ufunc.__name__), method)(*args, **kwargs)

    def __array_function__(self, function, types, args, kwargs):
        return lifted(function)(*args, **kwargs)

    def get(self):
        counts["waits"] += 1
        return self.host.copy()

    def item(self):
        return self.get().item()

    def __bool__(self):
        return bool(self.item())

    def __int__(self):
        return int(self.item())

    def __len__(self):
        return len(self.host)

    def __repr__(self):
        return repr(self.get())

    def __str__(self):
        return str(self.get())

    def __format__(self, spec):
        return format(self.get(), spec)

    def ravel(self):
        return self.reshape(-1)

    def __getitem__(self, key):
        key = self.wrapped(key)
        return wrap(self.host[key if any(k is ... for k in key) else (*key, ...)])

    def __setitem__(self, key, value):
        key, value = self.wrapped(key), unwrap(value)
        if key and all(isinstance(k, np.ndarray) and k.ndim == 1 for k in key):
            value = np.broadcast_to(value, self.host[key].shape)[::-1]
            key = tuple(k[::-1] for k in key)
        assert not np.shares_memory(self.host, value), "CuPy does not check for overlap"
        self.host[key] = value

    def wrapped(self, key):
        key = unwrap(key if isinstance(key, tuple) else (key,))
        return tuple(
            k % max(self.shape[axis], 1) if isinstance(k, np.ndarray) else k
            for axis, k in enumerate(key)
        )


for name in "all any astype copy cumsum flatten max min prod reshape sum transpose view".split():
    setattr(ndarray, name, lifted(getattr(np.ndarray, name)))
for name in "add sub mul truediv pow eq lt gt".split():
    setattr(ndarray, f"__{name}__", lifted(getattr(operator, name)))
for name in "radd rsub rmul rpow".split():
    setattr(ndarray, f"__{name}__", lifted(getattr(np.ndarray, f"__{name}__")))


class ufunc:
    def __init__(self, original):
        self.original = original

    def __call__(self, *args, **kwargs):
        return lifted(self.original)(*args, **kwargs)

    def accumulate(self, array, axis, dtype):
        assert self.original in (np.add, np.multiply)
        return wrap(self.original.accumulate(array.host, axis, dtype))

    def at(self, array, key, values):
        assert self.original is np.add and array.dtype.char in "iIlLqQefd"
        np.add.at(array.host, array.wrapped(key), values.host)


def empty(shape, dtype=float):
    array = np.empty(shape, dtype)
    array.reshape(-1).view(np.uint8)[...] = 0x7B
    return wrap(array)


def as_strided(array, shape, strides):
    return ndarray(shape, array.dtype, array.data, strides)


class RawModule:
    """NVRTC must accept the text too, and the host compiler's build of it is what runs."""

    def __init__(self, *, code, options):
        self.code, self.options = code, options

    @functools.cached_property
    def library(self):
        code, options = self.code, self.options
        names = re.findall(r"__global__ .*? (kernel\d+)\(", code)
        with tempfile.TemporaryDirectory() as folder:
            source, library = Path(folder, "module.cpp"), Path(folder, "module.so")
            source.write_text(code + "".join(f"EXPORT({name})\n" for name in names))
            header = Path(__file__).with_name("emulated_cuda.h")
            flags = [
                "-std=c++17",
                "-ffp-contract=off",
                "-fPIC",
                "-shared",
                "-nostdlib",
                "-pipe",
                "-w",
            ]
            command = [
                "c++",
                *flags,
                "-include",
                header,
                source,
                "-o",
                library,
                "-lm",
                "-lc",
                "-lgcc",
            ]
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as build:
                nvrtc.compile_for_sm_90(code, options)
                report = build.communicate()[1]
            assert not build.returncode, report
            return ctypes.CDLL(str(library))

    def get_function(self, name):
        run = getattr(self.library, f"run_{name}")

        def launch(grid, block, args):
            assert 0 < grid[0] < 2**31 and 0 < block[0] <= 1024
            assert all(isinstance(arg, (ndarray, np.generic)) for arg in args)
            values = [np.array(a.data.ptr if isinstance(a, ndarray) else a) for a in args]
            spans = np.array([[value.ctypes.data, value.nbytes] for value in values])
            counts.update(launches=1, threads=math.prod(grid + block))
            assert run(*grid, *block, settings.backwards, len(args), spans.ctypes), "bad arguments"

        return launch


def module(name, like=None, **members):
    made = ModuleType(name)
    for key, value in vars(like).items() if like else ():
        if isinstance(value, np.ufunc):
            setattr(made, key, ufunc(value))
        elif not key.startswith("_") and not isinstance(value, ModuleType):
            setattr(
                made,
                key,
                lifted(value) if callable(value) and not isinstance(value, type) else value,
            )
    vars(made).update(members)
    return made


cupy = module(
    "cupy",
    np,
    ndarray=ndarray,
    empty=empty,
    asarray=lambda value: value if isinstance(value, ndarray) else wrap(np.array(value)),
    asnumpy=ndarray.get,
    result_type=lambda *values: np.result_type(*unwrap(values)),
    get_array_module=lambda *values: cupy if ndarray in map(type, values) else np,
    RawModule=RawModule,
    linalg=module("cupy.linalg", np.linalg),
    fft=module("cupy.fft", np.fft),
    lib=SimpleNamespace(stride_tricks=SimpleNamespace(as_strided=as_strided)),
    cuda=SimpleNamespace(Device=contextlib.nullcontext),
)
MODULES = {each.__name__: each for each in (cupy, cupy.linalg, cupy.fft)}
MODULES["cupyx"] = module("cupyx", errstate=lambda linalg: contextlib.nullcontext())
