"""The unmodified loop nests, compiled by Pythran.

Pythran pins its own dependencies, so it lives in another environment, of the same Python version:
`pip install pythran scipy-openblas64 setuptools` there, and name its `pythran` in $PYTHRAN.
Builds are slow, so they are kept in benchmarks/build/.
"""

import hashlib
import importlib.util
import inspect
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np

from catalogue import LOOP_NESTS

BUILD = Path(__file__).parents[1] / "build"
FLAGS = ["-O3", "-march=native", "-DUSE_XSIMD", "--config", "compiler.blas=scipy-openblas"]


def type_name(value):
    if isinstance(value, np.ndarray):
        order = " order(C)" if value.ndim == 2 else ""  # or it builds for transposed matrices too
        return f"{value.dtype}[{','.join(':' * value.ndim)}]{order}"
    return type(value).__name__


def module_source(sample):
    named = map(sample.run.__globals__.get, sample.run.__code__.co_names)
    functions = [*filter(inspect.isfunction, named), sample.run]
    types = ", ".join(map(type_name, sample.inputs("small")))
    head = f"#pythran export {sample.run.__name__}({types})\nimport numpy as np\n"
    return "\n".join([head, *map(inspect.getsource, functions)])


def variants(name):
    pythran = shutil.which(os.environ.get("PYTHRAN", "pythran"))
    if not pythran:
        raise ModuleNotFoundError("pythran")
    source = module_source(LOOP_NESTS[name])
    digest = hashlib.sha256(repr([source, FLAGS, pythran]).encode()).hexdigest()[:12]
    library = BUILD / f"{name}_{digest}.so"
    if not library.exists():
        BUILD.mkdir(exist_ok=True)
        library.with_suffix(".py").write_text(source, encoding="utf-8")
        command = [pythran, library.with_suffix(".py"), "-o", library, *FLAGS]
        subprocess.run(command, check=True, capture_output=True)
    spec = importlib.util.spec_from_file_location(library.stem, library)
    return [getattr(importlib.util.module_from_spec(spec), name)]
