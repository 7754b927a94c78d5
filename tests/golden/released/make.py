"""Wrote the files in this folder: `python make.py` here, with the first release installed.

Do not run it with a later release. The files are evidence of what the first one wrote.
"""

import functools
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import cloudpickle
import numpy as np
import user_code as user

import tostatic
from tostatic.runtime.native import CompilerError

SCRIPT = """
import numpy as np
import tostatic
from tostatic import grad, index_put, to_static

def square(x):
    return (x * x).sum()

def uses_globals(x):
    y = index_put(x, 0, 5.0)
    return grad(square)(y) + tostatic.grad(square)(y) + to_static(square)(y)

def make_local(factor):
    return to_static(lambda x: factor * square(x), full_graph=True)

@tostatic.not_to_static(returns=float)
def largest(x):
    return float(max(x))

@tostatic.custom_vjp
def halve(x):
    return x / 2

halve.defvjp(lambda x: (x / 2, None), lambda saved, cotangent: (3 * cotangent,))
"""
X = np.array([1.0, 2.0, 3.0])


def raised(function, *args):
    try:
        function(*args)
    except Exception as error:
        return error


def portable():
    with tempfile.TemporaryDirectory() as folder:
        tostatic.save(user.energy, Path(folder, "energy.tsp"), X)
        loaded = tostatic.load(Path(folder, "energy.tsp"), backend="reference")
    compile_ = functools.partial(tostatic.to_static, backend="reference")
    energy, custom = compile_(user.energy), tostatic.custom_vjp(user.halve)
    custom.defvjp(user.halve_forward, user.halve_backward)
    return {
        "compiler_error": CompilerError("no compiler"),
        "by_name": user.decorated,
        "by_parts": energy,
        "callable_object": compile_(user.Scaled(2.0)),
        "method": user.Scaled(2.0).compiled,
        "decorator": tostatic.to_static(full_graph=True, backend="reference"),
        "not_to_static": tostatic.not_to_static(user.largest, returns=float),
        "grad": tostatic.grad(energy),
        "grad_of_method": tostatic.grad(user.Scaled(2.0).compiled),
        "grad_with_options": tostatic.grad(compile_(user.with_aux), (0,), has_aux=True, memory=1e6),
        "grad_sparse": tostatic.grad(compile_(user.lookup), sparse=0),
        "value_and_grad": tostatic.value_and_grad(energy),
        "jvp": functools.partial(tostatic.jvp, energy),
        "hvp": functools.partial(tostatic.hvp, energy),
        "vjp": functools.partial(tostatic.vjp, energy),
        "custom_vjp": custom,
        "loaded": loaded,
        "grad_of_loaded": tostatic.grad(loaded),
        "selected_rows": tostatic.SelectedRows(np.array([1]), np.array([4.0]), 3),
        "stats": energy.stats,
        "conversion_error": raised(tostatic.to_static(user.every_construct, full_graph=True), X),
        "fallback_warning": tostatic.FallbackWarning("plain"),
        "file_format_error": tostatic.FileFormatError("damaged"),
        "public_names": {n: getattr(tostatic, n) for n in tostatic.__all__ if n != "hooks"},
    }


def by_value():
    """What cloudpickle sends with its bytecode, so that only this version of Python reads it."""
    import linecache

    linecache.cache["<cell>"] = len(SCRIPT), None, SCRIPT.splitlines(True), "<cell>"
    main = {"__name__": "__main__"}
    exec(compile(SCRIPT, "<cell>", "exec"), main)
    converted = {"__name__": "__main__"}
    exec(compile(Path("converted.py").read_text(), "<converted>", "exec"), converted)
    return {
        "local": main["make_local"](2.0),
        "uses_globals": main["uses_globals"],
        "grad_of_local": tostatic.grad(main["make_local"](2.0)),
        "local_not_to_static": main["largest"],
        "local_custom_vjp": main["halve"],
        "converted_function": converted["energy"],
    }


def write(name, dumps, objects):
    """Each object has a pickle of its own, so that one that fails to load can be named."""
    Path(name).write_bytes(pickle.dumps({key: dumps(each) for key, each in objects.items()}))


convert = "from tostatic.cli import main; main()"
subprocess.run([sys.executable, "-c", convert, "convert", "user_code.py", "-o", "converted.py"])
objects = portable()
error = objects["conversion_error"]
objects["conversion_error"] = type(error)(type(error.at)("user_code.py", 42), *error.args[1:])
write("pickle.pickles", pickle.dumps, objects)
write("cloudpickle.pickles", cloudpickle.dumps, objects)
write(f"{sys.implementation.cache_tag}.pickles", cloudpickle.dumps, by_value())
