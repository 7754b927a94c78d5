"""Times whole processes that each run one sample: the interpreter, imports, compilation and work.

A cold run has an empty cache, and a cached run has what the cold one has left. Numba runs a port
by hand from `peers/`, with `cache=True`. Every run must print the plain script's checksums.
"""

import argparse
import importlib.util
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
SAMPLES = HERE.parent / "samples"
WORKLOADS = ["acoustic_wave", "american_option", "gray_scott", "pic_plasma", "soft_dtw"]
LOOP_NESTS = ["gauss_seidel", "edit_distance", "crc32"]

MAIN = """

if __name__ == "__main__":
    function, make_inputs = {function}, {inputs}
    {wrap}
    for _ in range({calls}):
        args = make_inputs({size!r})
        result = function(*args)
    parts = [*args, *(result if type(result) is tuple else [result])]
    print(*(np.abs(each).sum() for each in parts if isinstance(each, np.ndarray | float)))
"""
DECORATED = "from tostatic import to_static; function = to_static(function)"
PORTED = (
    "import numba; from peers import numba_options as options; "
    "options.serial = numba.njit(cache=True, **options.FAST); "
    "options.threaded = numba.njit(cache=True, parallel=True, **options.FAST); "
    "from peers import {module} as ports; function = ports.{port}"
)


def script_for(name, contestant, size, calls):
    """The sample's own file, with a main block."""
    if name in LOOP_NESTS:
        file, function, inputs = SAMPLES / "loop_nests.py", name, f"INPUTS[{name}]"
        ported = PORTED.format(module="numba_loop_nests", port=name)
    else:
        file, function, inputs = SAMPLES / "workloads" / f"{name}.py", "run", "inputs"
        ported = PORTED.format(module="numba_workloads", port=f"PORTS[{name!r}]")
    wrap = {"@to_static": DECORATED, "Numba": ported}.get(contestant, "")
    main = MAIN.format(function=function, inputs=inputs, wrap=wrap, calls=calls, size=size)
    return file.read_text(encoding="utf-8") + main


def timed_process(words, cache):
    """The seconds that it takes, and the checksums in its last line."""
    path = os.pathsep.join(filter(None, [str(HERE), str(SAMPLES), os.environ.get("PYTHONPATH")]))
    settings = {"TOSTATIC_CACHE_DIR": cache, "NUMBA_CACHE_DIR": cache, "PYTHONPATH": path}
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, *words], env=os.environ | settings, text=True)
    return time.perf_counter() - start, [*map(float, output.splitlines()[-1].split())]


def measure(name, contestants, options):
    """The best time of each column."""
    best, expected = {}, None
    for contestant in contestants * options.repeats:
        with tempfile.TemporaryDirectory() as folder:
            script = Path(folder, f"{name}.py")
            script.write_text(script_for(name, contestant, options.size, options.calls), "utf-8")
            words = ["-m", "tostatic", "run", script] if contestant == "run" else [script]
            for state in [""] if contestant == "Python" else [" cold", " cached"]:
                seconds, sums = timed_process(words, folder)
                expected = expected or sums
                pairs = zip(sums, expected, strict=True)
                if not all(math.isclose(*pair, rel_tol=1e-4) for pair in pairs):
                    sys.exit(f"{name}: {contestant} gives {sums}, and Python {expected}")
                best[contestant + state] = min(seconds, best.get(contestant + state, math.inf))
    return best


def print_row(*cells):
    texts = (f"{cell:.2f}" if type(cell) is float else cell for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="only the samples whose names contain this")
    parser.add_argument("--size", choices=["small", "full"], default="full")
    parser.add_argument("--calls", type=int, default=1, help="of the sample, in each process")
    parser.add_argument("--repeats", type=int, default=1, help="of each process; the best counts")
    options = parser.parse_args()
    contestants = ["Python", "@to_static", "run"]
    contestants += ["Numba"] * bool(importlib.util.find_spec("numba"))
    rows = []
    for name in (name for name in WORKLOADS + LOOP_NESTS if options.k in name):
        rows.append(measure(name, contestants, options))
        if len(rows) == 1:
            print_row("Seconds", *rows[0])
            print_row("---", *["--:"] * len(rows[0]))
        print_row(name, *rows[-1].values())
    if len(rows) > 1:
        columns = zip(*(row.values() for row in rows))
        print_row("Geometric mean", *map(statistics.geometric_mean, columns))


if __name__ == "__main__":
    main()
