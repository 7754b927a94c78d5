"""Fixtures for tests that need a cache or a process of their own."""

import subprocess
import sys
import textwrap

import pytest

from tostatic.runtime import cache
from tostatic.runtime.cpu.support_build import finish_support


@pytest.fixture(scope="session", autouse=True)
def support(kernel_cache):
    """It is built once for the process, so that must not happen under a test's fake compiler."""
    finish_support()


@pytest.fixture
def cold(tmp_path, monkeypatch):
    """An empty cache, with all that a shell would trip over in its path."""
    monkeypatch.setenv("TOSTATIC_CACHE_DIR", str(tmp_path / 'it\'s a "cache" $(x)'))
    return cache.folder()


@pytest.fixture
def python(tmp_path):
    """Starts a script in a process of its own."""
    started = []

    def start(text, **options):
        path = tmp_path / f"script{len(started)}.py"
        path.write_text(textwrap.dedent(text))
        command = [sys.executable, str(path)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()
