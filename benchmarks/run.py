"""Measure tostatic against NumPy and whichever peers are installed.

Every result is verified before it is timed. Each item runs in a process of its own, with an empty
kernel cache; the calls of the support table are many, and run in batches. A column marked (x) is a
speed-up over NumPy. The tables and the chart go to OUT.
"""

import argparse
import contextlib
import json
import os
import platform
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path
from unittest import mock

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent / "samples"), str(HERE.parent / "tests" / "support")]

import against
import breaks
import containers
import differential_equations
import draws
import exact
import forward
import gradients
import growth
import kinds
import library_loops
import report
import statements
import support_rows
import transforms
from catalogue import KINDS, LOOP_NESTS, SCRIPTS, WORKLOADS
from harness import failure, isolated, measure_each
from tostatic.runtime.cpu.cores import thread_count

LOSSES = [name for name, sample in WORKLOADS.items() if sample.loss]
SUITES = {  # title, the function that measures an item, and the items
    "workloads": ("Workloads", forward.workload, WORKLOADS),
    "scripts": ("Whole scripts", forward.script, SCRIPTS),
    "exact": ("Workloads with exact=True", exact.workload, WORKLOADS),
    "gradients": ("Loss and gradient", gradients.loss_and_gradient, LOSSES),
    "transforms": ("Transforms", transforms.job, transforms.JOBS),
    "ode": (
        "Differential equations",
        differential_equations.problem,
        differential_equations.PROBLEMS,
    ),
    "loop-nests": ("Loop nests", forward.loop_nest, LOOP_NESTS),
    "kinds": ("Kinds of loops", kinds.kind, KINDS),
    "machine": ("The machine's limits", kinds.limit, kinds.LIMITS),
    "writes": ("Single writes, by elements", statements.large_write, statements.LARGE_WRITES),
    "small-writes": (
        "A small write, by array size",
        statements.small_write,
        statements.SMALL_WRITES,
    ),
    "calls": ("Warm call of a tiny function", statements.tiny_call, statements.TINY_CALLS),
    "breaks": ("A graph break in a loop", breaks.graph_break, breaks.BREAKS),
    "containers": ("Python's own data", containers.program, containers.PROGRAMS),
    "draws": ("One random number", draws.one_draw, draws.DRAWS),
    "libraries": ("One library call in a loop", library_loops.by_pointer, library_loops.STEPPERS),
    "host-calls": (
        "One host call in a loop",
        library_loops.through_python,
        library_loops.HOST_CALLS,
    ),
    "scaling": ("How gradients scale", gradients.scaling, gradients.SCALING),
    "growth": ("First call, by length of the function", growth.first_call, growth.LENGTHS),
    "support": ("The support table", support_rows.row, support_rows.ROWS),
    "variants": ("Its calls, by dtype and layout", support_rows.variant, support_rows.VARIANTS),
}
BATCHED = (support_rows.row, support_rows.variant)
BATCH_LENGTH = 20
ONE_THREAD = dict.fromkeys(["TOSTATIC_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")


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


def measure_batch(function, items, size):
    print(f"measuring {items[0]} to {items[-1]}", file=sys.stderr)
    try:
        return isolated(measure_each, function, items, size)
    except Exception as error:
        return {item: {"error": failure(error)} for item in items}


def measure_suite(function, items, size):
    if function not in BATCHED:
        return {item: measure_item(function, item, size) for item in items}
    # Each batch has one thread and counts processor time, so all cores can work at once.
    batches = [items[i : i + BATCH_LENGTH] for i in range(0, len(items), BATCH_LENGTH)]
    with mock.patch.dict(os.environ, ONE_THREAD), ThreadPoolExecutor(thread_count()) as pool:
        measured = pool.map(lambda batch: measure_batch(function, batch, size), batches)
        return {item: row for rows in measured for item, row in rows.items()}


def compare_item(package, suite, item, size):
    print(f"comparing {item}", file=sys.stderr)
    try:
        return against.compare(package, suite, item, size)
    except Exception as error:
        return {"error": failure(error)}


def tables(options):
    """The title and the rows of each table, as it is measured."""
    commit, size = options.against, options.size
    with against.checked_out(commit) if commit else contextlib.nullcontext() as package:
        for suite in options.suite:
            title, function, items = SUITES[suite]
            if not (chosen := [item for item in items if re.search(options.k, item)]):
                continue
            yield title, measure_suite(function, chosen, size)
            if package and suite in against.SUITES:
                rows = {item: compare_item(package, suite, item, size) for item in chosen}
                yield f"{title}, against {commit}", rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    usual = [name for name in SUITES if name != "variants"]  # Those take several minutes more.
    parser.add_argument("--suite", nargs="+", default=usual, choices=SUITES)
    parser.add_argument("-k", default="", metavar="REGEX", help="only the items that match")
    parser.add_argument("--size", default="full", choices=["small", "full"])
    parser.add_argument("--out", default=HERE / "results", type=Path)
    parser.add_argument(
        "--against",
        metavar="COMMIT",
        help=f"also run that commit beside today's code, in {', '.join(against.SUITES)}",
    )
    options = parser.parse_args()

    results, pages = {}, [f"# Benchmarks, {options.size} size\n\n{machine()}\n"]
    for title, rows in tables(options):
        results[title] = rows
        pages.append(report.table(title, rows))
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
