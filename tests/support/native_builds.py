"""Small builds and fake compilers, for the tests of the native back end's faults."""

import shlex

import numpy as np

from tostatic import to_static
from tostatic.runtime.cpu.compiler import Build, Unit
from tostatic.runtime.cpu.toolchains import find_compiler

ANSWER = "int answer(void) { return 42; }"


def energy(x):
    return np.exp(x).sum(), np.sin(x) * 2


def native(function):
    return to_static(function, full_graph=True, backend="native")


def answer(source=ANSWER):
    with Build(Unit(source)) as build:
        return build.library().answer()


def fake_compiler(tmp_path, monkeypatch, script):
    path = tmp_path / "fake cc"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o700)
    monkeypatch.setenv("CC", f"'{path}'")


def recording_compiler(tmp_path, monkeypatch, script):
    """A working compiler that first runs `script`. Gives the file that lists its command lines."""
    real, log = shlex.join(find_compiler()), tmp_path / "log"
    fake_compiler(tmp_path, monkeypatch, f'echo "$*" >> \'{log}\'\n{script}\nexec {real} "$@"')
    return log
