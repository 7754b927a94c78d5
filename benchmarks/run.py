"""Measure tostatic against NumPy and whichever peers are installed.

Every result is verified before it is timed. Each item runs in a process of its own, with an empty
kernel cache. A column marked (x) is a speed-up over NumPy. The tables and the chart go to OUT.
"""

import argparse
import contextlib
import json
import os
import platform
import re
import sys
import tempfile
from importlib import metadata
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "samples"))

import breaks
import draws
import forward
import gradients
import growth
import report
import statements
from catalogue import LOOP_NESTS, SCRIPTS, WORKLOADS
from harness import failure, isolated

LOSSES = [name for name, sample in WORKLOADS.items() if sample.loss]
SUITES = {  # title, the function that measures an item, and the items
    "workloads": ("Workloads", forward.workload, WORKLOADS),
    "scripts": ("Whole scripts", forward.script, SCRIPTS),
    "gradients": ("Loss and gradient", gradients.loss_and_gradient, LOSSES),
    "loop-nests": ("Loop nests", forward.loop_nest, LOOP_NESTS),
    "writes": ("Single writes, by elements", statements.large_write, statements.LARGE_WRITES),
    "small-writes": (
        "A small write, by array size",
        statements.small_write,
        statements.SMALL_WRITES,
    ),
    "calls": ("Warm call of a tiny function", statements.tiny_call, statements.TINY_CALLS),
    "breaks": ("A graph break in a loop", breaks.graph_break, breaks.BREAKS),
    "draws": ("One random number in a loop", draws.scalar_draw, draws.DRAWS),
    "scaling": ("How gradients scale", gradients.scaling, gradients.SCALING),
    "growth": ("First call, by length of the function", growth.first_call, growth.LENGTHS),
}


def machine():
    processor, versions = platform.machine(), [f"Python {platform.python_version()}"]
    with contextlib.suppress(OSError, TypeError):
        processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    for package in ("numpy", "numba", "jax"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    return f"{processor}, {os.cpu_count()} cores; {', '.join(versions)}"


def measure_item(function, item, size):
    print(f"measuring {item}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TOSTATIC_CACHE_DIR"] = cache
        try:
            return isolated(function, item, size)
        except Exception as error:
            return {"error": failure(error)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", nargs="+", default=list(SUITES), choices=SUITES)
    parser.add_argument("-k", default="", metavar="REGEX", help="only the items that match")
    parser.add_argument("--size", default="full", choices=["small", "full"])
    parser.add_argument("--out", default=HERE / "results", type=Path)
    options = parser.parse_args()

    results, pages = {}, [f"# Benchmarks, {options.size} size\n\n{machine()}\n"]
    for title, function, items in map(SUITES.get, options.suite):
        if chosen := [item for item in items if re.search(options.k, item)]:
            results[title] = {item: measure_item(function, item, options.size) for item in chosen}
            pages.append(report.table(title, results[title]))
            print(pages[-1], flush=True)
    if not results:
        parser.error(f"no item matches {options.k!r}")

    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "results.md").write_text("\n".join(pages), encoding="utf-8")
    (options.out / "results.json").write_text(json.dumps(results, indent=1), encoding="utf-8")
    try:
        report.chart(results, options.out / "chart.png")
    except ModuleNotFoundError:
        print("The chart needs matplotlib.", file=sys.stderr)
    print(f"Written to {options.out}", file=sys.stderr)
    return any("error" in row for rows in results.values() for row in rows.values())


if __name__ == "__main__":
    sys.exit(main())
