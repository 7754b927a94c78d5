"""Process replay: what the compiler makes of every kept program, to hold a refactoring against.

`save` stores each program's recorded text, optimised text, C and CUDA. `check` makes them again
and prints the differences. Nothing is compiled or run, so the whole corpus takes a minute or two.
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

import program_check
import tostatic
from corpus import CONFORMANCE, LOSSES, SAMPLES
from library_calls import EXACT, ROUNDED
from numpy_calls import arguments, as_functions
from other_calls import OTHER
from tostatic.runtime.cpu.build import c_source
from tostatic.runtime.cuda import cuda_source
from tostatic.transpiler.passes import optimize
from tostatic.transpiler.record import record

PROGRAMS = {}  # By name: a function, and what makes its arguments.
GENERATED = {"programs": 20, "chains": 30, "program-gradients": 3, "chain-gradients": 8}  # Seeds.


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
    for case in CONFORMANCE:
        add(f"case.{case.function.__name__}", case.function, case.calls, case.grad)
    for case in SAMPLES + LOSSES:
        add(f"sample.{case}", case.function, case.calls, case.grad)
    for row, function in as_functions(EXACT + ROUNDED + OTHER, folder).items():
        name = re.sub(r"\W+", "_", row)[:30] + hashlib.sha256(row.encode()).hexdigest()[:6]
        add(f"library.{name}", function, [functools.partial(arguments, row, "float64")])
    for kind, count in GENERATED.items():
        for seed in range(count):
            program = program_check.KINDS[kind](seed)
            function = program_check.loaded(program.source())
            make = functools.partial(program_check.arguments, function, program, 0)
            add(f"{kind}.{seed}", function, [make], program.varied if program.smooth else ())


def stages(function, args):
    recording = record(function, args, {})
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


def texts(names, options):
    with multiprocessing.get_context("fork").Pool(options.jobs) as pool:
        yield from pool.imap(text_of, names, chunksize=4)


def selected(names, options):
    return [name for name in sorted(names) if re.search(options.only, name)]


def check(options):
    """Prints the differences from the snapshot, and returns the exit status.

    A program that the snapshot lacks is only counted. One that has left the corpus is a failure.
    """
    saved = {path.stem: path for path in options.folder.glob("*.txt")}
    names = selected(saved.keys() & PROGRAMS.keys(), options)[:: options.every]
    new = selected(PROGRAMS.keys() - saved.keys(), options)
    gone = selected(saved.keys() - PROGRAMS.keys(), options)
    changed = []
    for name, text in texts(names, options):
        if text != (old := saved[name].read_text(encoding="utf-8")):
            changed.append(name)
            lines = old.splitlines(True), text.splitlines(True)
            sys.stdout.writelines(difflib.unified_diff(*lines, name, name, n=1))
    counts = f"{len(names)} programs, {len(changed)} changed, {len(gone)} gone, {len(new)} new"
    print(counts, *changed, *(f"{name} is gone" for name in gone), sep="\n", file=sys.stderr)
    if not names:
        print(f"{options.folder} holds no program to compare with", file=sys.stderr)
    return int(bool(changed or gone or not names))


def main():
    parser = argparse.ArgumentParser(prog="scripts/replay", description=__doc__)
    parser.add_argument("action", choices=["save", "check"])
    parser.add_argument("folder", type=Path, help="where the snapshot is kept")
    parser.add_argument("--only", default="", help="a regular expression for the programs' names")
    parser.add_argument("--every", type=int, default=1, help="take every n-th program")
    parser.add_argument("--jobs", type=int, default=None, help="processes; default: one a core")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        collect(Path(scratch))
        if options.action == "check":
            return check(options)
        options.folder.mkdir(parents=True, exist_ok=True)
        for name, text in texts(selected(PROGRAMS, options)[:: options.every], options):
            (options.folder / f"{name}.txt").write_text(text, encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
