"""What the first release wrote keeps working: its pickles, and a file from its `convert`."""

import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tostatic import grad, to_static

RELEASED = Path(__file__).parents[2] / "golden" / "released"


@pytest.mark.parametrize("writer", ["pickle", "cloudpickle", "cpython-311"])
def test_pickles_load_and_run_in_a_new_interpreter(writer):
    """If one cannot find its module, add a row to `MOVED` in transpiler/released.py."""
    if writer.startswith("cpython") and writer != sys.implementation.cache_tag:
        pytest.skip("these pickles hold the bytecode of another version of Python")
    path = RELEASED / f"{writer}.pickles"
    command = [sys.executable, RELEASED / "use.py", path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.split() == list(pickle.loads(path.read_bytes()))


def test_a_converted_file_runs_compiles_and_differentiates(monkeypatch):
    monkeypatch.syspath_prepend(RELEASED)
    import converted

    plain, x = runpy.run_path(str(RELEASED / "user_code.py")), np.array([1.0, 2.0, 3.0])
    assert converted.every_construct(x) == plain["every_construct"](x) == "1.0 3.0"
    compiled = to_static(converted.energy, full_graph=True, backend="reference")
    assert compiled(x) == converted.energy(x) == 14
    np.testing.assert_array_equal(grad(compiled)(x), 2 * x)
