"""A later process binds a built program from its handle and tables, with no C and no compiler."""

import pickle
import shutil

import numpy as np
import pytest

from native_builds import recording_compiler
from tostatic import to_static
from tostatic.runtime.boundary import Stats
from tostatic.runtime.cpu import libraries
from tostatic.runtime.cpu.artifact import SiteKind
from tostatic.runtime.cpu.build import load
from tostatic.runtime.cpu.emit.program import emit_c
from tostatic.runtime.cpu.executor import OPENED, restore
from tostatic.runtime.loops import schedule


def pick(x, k):
    return x[k] * 2.0


@pytest.fixture
def built():
    artifact = emit_c(schedule(to_static(pick, backend="reference").program(np.ones(9), 1)))
    handle = load(artifact, Stats())[1]
    del OPENED[handle]  # As in a later process.
    return handle, artifact.tables


def test_another_process_needs_no_module_that_compiles(built, python):
    script = f"""
        import pickle, sys, numpy as np
        from tostatic.runtime.boundary import Stats
        from tostatic.runtime.cpu.executor import restore

        sys.modules["subprocess"] = sys.modules["tostatic.runtime.cpu.compiler"] = None
        print(restore(*pickle.loads({pickle.dumps(built)!r}), Stats())(np.arange(9.0), 4))
    """
    assert python(script).communicate(timeout=120)[0] == "8.0\n"


def test_the_action_of_a_check_is_not_looked_at_until_it_fails(built):
    handle, tables = built
    sites = [s._replace(action=None) if s.kind is SiteKind.RAISE else s for s in tables.sites]
    run = restore(handle, tables._replace(sites=sites), Stats())
    assert run(np.arange(9.0), 4) == 8
    sites[:] = tables.sites
    with pytest.raises(IndexError, match="index 9 is out of bounds"):
        run(np.arange(9.0), 9)


def test_a_damaged_or_missing_library_is_not_restored(cold, built):
    for path in cold.glob("*.so"):
        content = path.read_bytes()
        path.unlink()  # Or the copy that this process has mapped would change too.
        path.write_bytes(content[:-1])
    assert restore(*built, Stats()) is None
    for path in cold.glob("*.so"):
        path.unlink()
    assert restore(*built, Stats()) is None


def test_a_library_that_this_process_has_opened_outlives_the_cache(cold, built):
    assert restore(*built, Stats())
    shutil.rmtree(cold)
    assert restore(*built, Stats())(np.arange(9.0), 4) == 8


def test_a_library_is_not_restored_for_another_compiler(built, tmp_path, monkeypatch):
    recording_compiler(tmp_path, monkeypatch, "")
    assert restore(*built, Stats()) is None


def test_a_library_is_not_restored_on_another_processor(built, monkeypatch):
    monkeypatch.setattr(libraries, "processor", lambda: ("other", b""))
    monkeypatch.setattr(libraries, "platform_key", libraries.platform_key.__wrapped__)
    assert restore(*built, Stats()) is None
