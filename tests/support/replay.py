"""Process replay: what the compiler makes of every kept program, to hold a refactoring against.

`save` stores each program's recorded text, optimised text, C and CUDA. `check` makes them again
and prints the differences. Nothing is compiled or run, so the whole corpus takes about a minute.
"""

import argparse
import difflib
import functools
import hashlib
import multiprocessing
import re
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import test_other_fields
import test_python
import test_regressions

import tostatic
from corpus import CONFORMANCE, LOSSES, SAMPLES
from lowered_calls import EXACT, ROUNDED
from numpy_calls import arguments, as_functions
from tostatic.runtime.cpu import c_source
from tostatic.runtime.cuda import cuda_source
from tostatic.transpiler.passes import optimize
from tostatic.transpiler.record import Hints, record

PROGRAMS = {}  # By name: a function, and what makes its arguments.


def total(function, *args):
    """A scalar to differentiate, whatever `function` returns."""
    result = function(*args)
    return sum(np.sum(each) for each in (result if isinstance(result, tuple) else (result,)))


def along(function, argnums, *args):
    tangents = [arg if k in argnums else None for k, arg in enumerate(args)]
    return tostatic.jvp(function, args, tangents)


def add(name, function, calls, grad=()):
    for number, make in enumerate(calls):
        PROGRAMS[f"{name}.{number}"] = function, make
    if grad:
        gradient = tostatic.grad(functools.partial(total, function), grad).__wrapped__
        PROGRAMS[f"{name}.grad"] = gradient, calls[0]
        PROGRAMS[f"{name}.jvp"] = functools.partial(along, function, grad), calls[0]


def collect(folder):
    for case in CONFORMANCE + test_regressions.CASES:
        add(f"case.{case.function.__name__}", case.function, case.calls, case.grad)
    for case in SAMPLES + LOSSES:
        name = case.function.__module__.rpartition(".")[2]
        add(f"sample.{name}.{case.function.__name__}", case.function, case.calls, case.grad)
    for each in test_python.PROGRAMS:
        add(f"case.{each.id}", *each.values)
    for name in test_other_fields.PROGRAMS:
        inputs = getattr(test_other_fields, f"{name}_inputs")
        make = lambda inputs=inputs: inputs(np.random.default_rng(3))
        add(f"case.{name}", getattr(test_other_fields, name), [make])
    for row, function in as_functions(EXACT + ROUNDED, folder).items():
        name = re.sub(r"\W+", "_", row)[:30] + hashlib.sha256(row.encode()).hexdigest()[:6]
        add(f"library.{name}", function, [functools.partial(arguments, row, "float64")])


def stages(function, args):
    recording = record(function, args, {}, Hints())
    if recording.failure:
        yield "refused", recording.failure.problem
        return
    yield "recorded", str(recording.program)
    program = optimize(recording.program)
    yield "optimised", str(program)
    yield "c", c_source(program)
    yield "cuda", cuda_source(program).rpartition("#endif")[2]  # Without the fixed header.


def text_of(name):
    function, make = PROGRAMS[name]
    with warnings.catch_warnings(action="ignore"):
        text = "".join(f"== {stage}\n{text}\n" for stage, text in stages(function, make()))
    return name, re.sub(r" at 0x[0-9a-f]+", "", text)


def main():
    parser = argparse.ArgumentParser(prog="scripts/replay", description=__doc__)
    parser.add_argument("action", choices=["save", "check"])
    parser.add_argument("folder", type=Path, help="where the snapshot is kept")
    parser.add_argument("--only", default="", help="a regular expression for the programs' names")
    parser.add_argument("--every", type=int, default=1, help="take every n-th program")
    parser.add_argument("--jobs", type=int, default=None, help="processes; default: one a core")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    changed = []
    with tempfile.TemporaryDirectory() as scratch:
        collect(Path(scratch))
        names = [name for name in sorted(PROGRAMS) if re.search(options.only, name)]
        names = names[:: options.every]
        with multiprocessing.get_context("fork").Pool(options.jobs) as pool:
            for name, text in pool.imap(text_of, names, chunksize=4):
                path = options.folder / f"{name}.txt"
                if options.action == "save":
                    path.write_text(text, encoding="utf-8")
                elif text != (old := path.read_text(encoding="utf-8") if path.exists() else ""):
                    changed.append(name)
                    lines = old.splitlines(True), text.splitlines(True)
                    sys.stdout.writelines(difflib.unified_diff(*lines, name, name, n=1))
    print(f"{len(names)} programs, {len(changed)} changed", *changed, sep="\n", file=sys.stderr)
    return bool(changed)


if __name__ == "__main__":
    sys.exit(main())
