"""A C compiler that is missing, broken or crashing gives the result or a clear error."""

import os
import shlex
import subprocess

import numpy as np
import pytest

from native_builds import answer, energy, fake_compiler, native, recording_compiler
from tostatic import FallbackWarning, to_static
from tostatic.runtime.cpu import toolchains
from tostatic.runtime.cpu.libraries import CompilerError, NoCompiler
from tostatic.runtime.cpu.toolchains import find_compiler


def test_a_missing_compiler_is_named(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(NoCompiler, match="no-such-compiler"):
        native(energy)(np.ones(9))


def test_a_failing_compiler_is_quoted_and_the_next_build_works(cold, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        fake_compiler(tmp_path, patch, "echo out of cheese; exit 3")
        with pytest.raises(CompilerError, match="status 3:\nout of cheese"):
            answer()
    assert answer() == 42


def test_a_compiler_without_the_tuning_flags_is_used_without_them(cold, tmp_path, monkeypatch):
    real = " ".join(find_compiler())
    fake_compiler(tmp_path, monkeypatch, f'case "$*" in *openmp*) exit 1;; esac; exec {real} "$@"')
    x = np.linspace(0, 1, 100)
    np.testing.assert_allclose(native(energy)(x)[1], energy(x)[1])


@pytest.fixture
def tuned(cold, monkeypatch):
    """`answer(TUNED)` tells whether the best flags were used."""
    tunings = toolchains.Tuning(("-DTUNED",)), toolchains.Tuning()
    monkeypatch.setattr(toolchains, "_tunings", lambda: tunings)


TUNED = """
#ifdef TUNED
int answer(void) { return 42; }
#else
int answer(void) { return 0; }
#endif
"""


@pytest.mark.parametrize("crash", ["kill -KILL $$", "echo internal compiler error; exit 1", "exit"])
def test_one_crash_of_the_compiler_costs_no_speed(crash, tuned, tmp_path, monkeypatch):
    flag = tmp_path / "crashed"
    recording_compiler(tmp_path, monkeypatch, f"[ -e '{flag}' ] || {{ touch '{flag}'; {crash}; }}")
    assert answer(TUNED) == 42 and flag.exists()


def test_a_slower_build_serves_only_while_the_compiler_crashes(tuned, tmp_path, monkeypatch):
    cured = tmp_path / "cured"
    script = f"case \"$*\" in *-DTUNED*) [ -e '{cured}' ] || exit 1;; esac"
    log = recording_compiler(tmp_path, monkeypatch, script)
    assert answer(TUNED) == answer(TUNED) == 0
    assert sum("-DTUNED" not in line for line in log.read_text().splitlines()) == 1
    cured.touch()
    assert answer(TUNED) == 42


def test_flags_that_a_compiler_lacks_are_tried_once(tuned, tmp_path, monkeypatch):
    script = 'case "$*" in *-DTUNED*) echo "cc: error: unknown argument: x"; exit 1;; esac'
    log = recording_compiler(tmp_path, monkeypatch, script)
    assert (answer(TUNED), answer(TUNED), answer()) == (0, 0, 42)
    assert ["-DTUNED" in line for line in log.read_text().splitlines()] == [True, False, False]


def only_on_the_path(tmp_path, monkeypatch, **scripts):
    for name, script in scripts.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o700)
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.mark.parametrize("gcc", ["#!/bin/sh\nexit 1", "#!/bin/sh\nexit 0", "no program"])
def test_a_broken_gcc_gives_way_to_the_next_compiler(gcc, cold, tmp_path, monkeypatch):
    path, real = shlex.quote(os.environ["PATH"]), shlex.join(find_compiler())
    clang = f'#!/bin/sh\nPATH={path} exec {real} "$@"'
    only_on_the_path(tmp_path, monkeypatch, gcc=gcc, clang=clang)
    assert answer() == 42
    monkeypatch.setattr(subprocess, "Popen", None)
    assert answer() == 42


def test_a_broken_gcc_gives_way_to_zig(cold, tmp_path, monkeypatch):
    """A package of that name stands in for zig, whose first build takes very long."""
    path, real = os.environ["PATH"], find_compiler()
    if "ziglang" not in real:
        arguments = f"[*{real!r}, *sys.argv[2:]], {{'PATH': {path!r}}}"
        (tmp_path / "ziglang.py").write_text(f"import os, sys\nos.execve({real[0]!r}, {arguments})")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    only_on_the_path(tmp_path, monkeypatch, gcc="#!/bin/sh\nexit 1")
    assert to_static(lambda x: x[0] + 1)(np.ones(9)) == 2 and list(cold.glob("*.so"))


def test_if_no_compiler_works_auto_warns_and_native_raises(cold, tmp_path, monkeypatch):
    fake_compiler(tmp_path, monkeypatch, "echo out of cheese; exit 3")
    with pytest.warns(FallbackWarning, match="out of cheese"):
        assert to_static(energy)(np.zeros(9))[0] == 9
    with pytest.raises(CompilerError, match="out of cheese"):
        native(energy)(np.zeros(9))
