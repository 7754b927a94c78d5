"""How the first call grows with the length of a function."""

import runpy
import tempfile
import time
from pathlib import Path

import numpy as np

from harness import compiled
from measure import timed_call, verify

LENGTHS = {"100 statements": 100, "300 statements": 300, "1,000 statements": 1000}
STATEMENTS = (
    "x[1:-1] += {c} * (y[2:] - y[:-2])",
    "y[{k} % 7] = x[{k} % 5] * {c}",
    "y[:] = np.tanh(x * {c} + y)",
    "x[x > 1 + {c}] = {c}",
    "total += x.sum() * {c}",
)


def long_function(count, folder):
    lines = [STATEMENTS[k % 5].format(k=k, c=(k + 1) / (4 * count)) for k in range(count)]
    body = "\n    ".join(["total = 0.0", *lines, "return total"])
    path = Path(folder) / "long.py"
    path.write_text(f"import numpy as np\n\ndef run(x, y):\n    {body}\n", encoding="utf-8")
    return runpy.run_path(str(path))["run"]


def first_call(item, size):
    args = np.linspace(0, 1, 100), np.linspace(1, 0, 100)
    with tempfile.TemporaryDirectory() as folder:
        plain = long_function(LENGTHS[item], folder)
        start = time.perf_counter()
        compiled(plain).program(*args)
        recording = time.perf_counter() - start
        seconds, got = timed_call(compiled(plain), args)
    verify(got, timed_call(plain, args)[1])
    return {"rewrite and record (ms)": recording * 1e3, "record and compile (ms)": seconds * 1e3}
