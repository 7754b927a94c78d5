"""The plugin behind `scripts/numpy-tests` finds a difference that is planted in a decomposition."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SUPPORT = Path(__file__).parents[2] / "support"
TESTS = """
import numpy as np
from numpy.testing import assert_raises

def test_calls():
    a = np.arange(6.0).reshape(2, 3)
    assert np.triu(a)[1, 0] == 0
    np.identity(2)
    np.flipud(a)
    np.fliplr(a)
    a.trace()
    assert_raises(ValueError, np.diag, a[None])
    np.r_[a, a]
"""
PLANTED = """
import numpy as np
from tostatic.transpiler.registry import MEANINGS, Role

def wrong_error(v):
    raise TypeError("planted")

def value(m): return np.tril(m)
def dtype(n): return np.eye(n, dtype=np.float32)
def copy(m): return np.flip(m, 0).copy()
def read_only(m): return np.broadcast_to(np.flip(m, 1), m.shape)
def result_type(a): return np.asarray(np.diagonal(a).sum())
def shape(builder, key): return np.stack(key)

MEANINGS[Role.DECOMPOSITION].update({
    np.triu: value, np.identity: dtype, np.flipud: copy, np.fliplr: read_only,
    np.ndarray.trace: result_type, np.diag: wrong_error, type(np.r_).__getitem__: shape,
})
"""


def run(folder, *options):
    (folder / "test_sample.py").write_text(TESTS)
    (folder / "planted.py").write_text(PLANTED)
    paths = filter(None, [str(SUPPORT), str(folder), os.environ.get("PYTHONPATH")])
    variables = {"PYTHONPATH": os.pathsep.join(paths), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    variables["TOSTATIC_CACHE_DIR"] = str(folder)  # It would not notice what is planted.
    command = [sys.executable, "-P", "-m", "pytest", "-p", "numpy_suite", "--assert=plain"]
    return subprocess.run(
        [*command, *options], cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )


def test_a_run_without_differences_passes(tmp_path):
    finished = run(tmp_path)
    assert finished.returncode == 0, finished.stdout
    assert "9 calls compared\n0 differences" in finished.stdout


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return run(tmp_path_factory.mktemp("planted"), "-p", "planted")


def test_a_run_with_differences_fails_though_its_tests_pass(planted):
    assert planted.returncode == 1
    assert "7 differences" in planted.stdout
    assert "1 passed" in planted.stdout


@pytest.mark.parametrize(
    ("line", "report"),
    [
        (7, "result: array([[0., 0., 0.]"),
        (8, "result: float32(2, 2), NumPy float64(2, 2)"),
        (9, "result shares memory with"),
        (10, "result is writeable"),
        (11, "the type of result: ndarray, NumPy float64"),
        (12, "raised: TypeError('planted'), NumPy ValueError"),
        (13, "result: float64(2, 2, 3), NumPy float64(4, 3)"),
    ],
)
def test_each_kind_of_difference_is_listed_with_its_line(planted, line, report):
    _, _, after = planted.stdout.partition(f"(test_sample.py:{line})\n")
    assert report in after.splitlines()[1]
