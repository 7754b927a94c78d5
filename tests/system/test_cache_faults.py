"""The disk cache survives damage, a full disk, other users and processes that race or die."""

import os
import signal
import subprocess

import pytest

from native_builds import ANSWER, answer, fake_compiler
from tostatic.runtime import cache
from tostatic.runtime.cpu.toolchains import find_compiler


def test_the_cache_works_without_getuid(cold, monkeypatch):
    monkeypatch.delattr(os, "getuid")
    assert answer() == 42 and cache.folder() == cold and list(cold.glob("*.so"))


def test_a_second_build_runs_no_compiler(cold, monkeypatch):
    assert answer() == 42
    monkeypatch.setattr(subprocess, "Popen", None)
    assert answer() == 42
    assert cold.stat().st_mode & 0o777 == 0o700


BUILD = f"""
    from tostatic.runtime.cpu.compiler import Build, Unit
    with Build(Unit({ANSWER!r})) as build:
        print(build.library().answer())
"""


def test_a_truncated_library_is_built_again(cold, python):
    assert python(BUILD).communicate()[0] == "42\n"
    (library,) = cold.glob("*.so")
    library.write_bytes(library.read_bytes()[:3000])
    assert answer() == 42 and library.stat().st_size > 3000


def test_stored_code_is_used_by_the_next_process_unless_it_is_damaged(cold, python):
    script = """
        import sys, numpy as np, tostatic

        print(tostatic.to_static(lambda x: np.var(x), backend="reference")(np.arange(3.0) * 3))
        print("gast" in sys.modules)
    """
    assert python(script).communicate(timeout=120)[0] == "6.0\nTrue\n"
    assert python(script).communicate(timeout=120)[0] == "6.0\nFalse\n"
    for path in cold.glob("*.code"):
        path.write_bytes(path.read_bytes()[:-9])
    assert python(script).communicate(timeout=120)[0] == "6.0\nTrue\n"


def test_a_cache_that_cannot_be_made_is_done_without(cold):
    cold.parent.write_text("a file is in the way")
    assert answer() == 42


def test_a_full_cache_is_done_without(cold, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert answer() == 42 and not list(cold.iterdir())


def test_a_cache_that_others_can_write_is_not_trusted(cold):
    key = cache.store("key", b"code").stem
    cold.chmod(0o777)
    assert cache.find(key) is None


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b"x" + b[1:]])
def test_libraries_and_code_are_checked_alike(cold, damage):
    cache.store("key", b"content")
    cache.write("key", b"content")
    assert cache.find("key") and cache.read("key") == b"content"
    for path in cold.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert cache.find("key") is None and cache.read("key") is None


def test_the_cache_drops_what_was_used_longest_ago(cold, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 300)
    for age, key in enumerate("ab"):
        os.utime(cache.store(key, bytes(100)), (age, age))
    cache.find("a")
    cache.store("c", bytes(100))
    assert [key for key in "abc" if cache.find(key)] == ["a", "c"]


def test_eight_processes_share_a_cold_cache(cold, python):
    processes = [python(BUILD) for _ in range(8)]
    assert [process.communicate()[0] for process in processes] == ["42\n"] * 8


def test_a_process_killed_while_compiling_leaves_a_cache_that_works(
    cold, python, tmp_path, monkeypatch
):
    real, flag = " ".join(find_compiler()), tmp_path / "killed"
    script = f"[ -e '{flag}' ] && exec {real} \"$@\"; touch '{flag}'; kill -9 $PPID"
    fake_compiler(tmp_path, monkeypatch, script)
    assert python(BUILD, env={**os.environ, "TMPDIR": str(tmp_path)}).wait() == -signal.SIGKILL
    assert answer() == 42
