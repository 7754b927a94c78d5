"""Build and call c_workloads.c."""

import ctypes
import os
import shlex
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from . import drivers

FLAGS = ["-O3", "-march=native", "-fopenmp", "-shared", "-fPIC"]


def build(name="c_workloads.c"):
    compiler, source = shlex.split(os.environ.get("CC", "cc")), Path(__file__).with_name(name)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*compiler, *FLAGS, source, "-o", f"{folder}/ports.so"], check=True)
        return ctypes.CDLL(f"{folder}/ports.so")


def to_c(value):
    if isinstance(value, np.ndarray):
        return value.ctypes.data_as(ctypes.c_void_p)
    return ctypes.c_double(value) if isinstance(value, float) else ctypes.c_int64(value)


def propagate(library, threads, *args):
    _, c2, _, wavelet, src, rec, _, _ = args
    library.propagate(*map(to_c, (*args, *c2.shape, len(wavelet), len(src), len(rec), threads)))


def march(library, value, frontier, *args):
    library.march(*map(to_c, (value, frontier, *args, len(value), len(frontier))))


def variants(name):
    if name == "acoustic_wave":
        kernel = partial(propagate, build())
        return [partial(drivers.acoustic_wave, partial(kernel, n)) for n in {1, os.cpu_count()}]
    if name == "american_option":
        return [partial(drivers.american_option, partial(march, build()))]
    return []
