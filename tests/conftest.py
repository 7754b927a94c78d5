import gc
import sys
from pathlib import Path

import pytest

import emulated_cupy
import tostatic.transpiler.autodiff.frontend.transforms  # noqa: F401 (tests read the registry)
from tostatic.transpiler.persistence import store
from tostatic.transpiler.tiers import translation
from verifying import verify_every_pass

GOLDEN = Path(__file__).parent / "golden"


def pytest_addoption(parser):
    parser.addoption("--update-golden", action="store_true", help="rewrite tests/golden/")


def pytest_configure():
    verify_every_pass()


def pytest_collection_finish():
    """Otherwise a sixth of Python's time goes to searching the tests themselves for garbage."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def kernel_cache(tmp_path_factory):
    """Keep the run out of the user's kernel cache, and the user's cache out of the run."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("kernels")
        patch.setenv("TOSTATIC_CACHE_DIR", str(folder))
        yield folder


@pytest.fixture(autouse=True)
def stored_programs(request, monkeypatch):
    """Many tests watch or patch the compiler, so each records anew unless it is marked `stored`."""
    if not request.node.get_closest_marker("stored"):
        monkeypatch.setattr(store, "versions", lambda key: iter(()))
        monkeypatch.setattr(translation, "keep", lambda *_: None)


@pytest.fixture(params=["reference", "native"])
def backend(request):
    """A test that takes `backend` runs on both."""
    return request.param


@pytest.fixture(params=["emulated", pytest.param("gpu", marks=pytest.mark.gpu)])
def cupy(request):
    """A test that takes `cupy` runs on the emulation, and on a GPU if there is one."""
    if request.param == "emulated":
        return request.getfixturevalue("emulated")
    real = pytest.importorskip("cupy", reason="CuPy is not installed")
    if not real.is_available():
        pytest.skip("there is no CUDA device")
    return real


@pytest.fixture
def emulated(monkeypatch):
    for name, module in emulated_cupy.MODULES.items():
        monkeypatch.setitem(sys.modules, name, module)
    emulated_cupy.counts.clear()
    return emulated_cupy.cupy


@pytest.fixture
def golden(request):
    """`golden(name, text)` gives the committed file's text; --update-golden first stores `text`."""

    def committed(name, text):
        path = GOLDEN / name
        if request.config.getoption("--update-golden"):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8", newline="\n")
        return path.read_text(encoding="utf-8")

    return committed
