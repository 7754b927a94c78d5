"""Measure tostatic on a GPU: workloads against plain CuPy, and `index_put` against torch.

Every result is verified before it is timed. A column marked (x) is a speed-up over the peer.
"""

import argparse
import functools
import inspect
import math
import statistics
import sys
import time
from pathlib import Path
from types import FunctionType, ModuleType

sys.path.append(str(Path(__file__).resolve().parents[1] / "samples"))

import numpy as np

import report
import tostatic
from catalogue import WORKLOADS
from harness import compiled, failure
from measure import verify

STENCILS_AND_MASKS = [
    *("acoustic_wave", "gray_scott", "lattice_boltzmann", "multigrid_poisson", "redblack_sor"),
    *("ccd_stack", "cloud_microphysics", "lens_raytrace", "rainfall_runoff"),
]


def converted(value, convert):
    if isinstance(value, (tuple, list)):
        return [converted(item, convert) for item in value]
    return convert(value) if hasattr(value, "strides") and value.ndim else value


def with_cupy(cupy, function):
    """The function as a CuPy user would port it: `np` is CuPy, and its tables are on the device."""
    names = dict(function.__globals__)
    for name, value in names.items():
        if isinstance(value, ModuleType) and value is np:
            names[name] = cupy
        elif isinstance(value, np.ndarray):
            names[name] = cupy.asarray(value)
        elif inspect.isfunction(value) and value.__globals__ is function.__globals__:
            names[name] = FunctionType(value.__code__, names, name, value.__defaults__)
            names[name].__kwdefaults__ = value.__kwdefaults__
    return names[function.__name__]


def best_seconds(cupy, function, make_args, budget=1.0):
    """The shortest of the calls that start within `budget` seconds, each waited for."""
    best, deadline = math.inf, time.perf_counter() + budget
    while best == math.inf or time.perf_counter() < deadline:
        args = make_args()
        cupy.cuda.runtime.deviceSynchronize()
        start = time.perf_counter()
        function(*args)
        cupy.cuda.runtime.deviceSynchronize()
        best = min(best, time.perf_counter() - start)
    return best


def fetched(cupy, value):
    if isinstance(value, (tuple, list)):
        return [fetched(cupy, item) for item in value]
    return value.get() if isinstance(value, cupy.ndarray) else value


def workload(cupy, name, size):
    sample = WORKLOADS[name]
    args, ours = sample.inputs(size), compiled(sample.run)

    def make_args():
        return converted(args, cupy.asarray)

    expected, given = sample.run(*sample.inputs(size)), make_args()
    start = time.perf_counter()
    got = fetched(cupy, ours(*given))
    row = {"first call (s)": time.perf_counter() - start}
    verify(got, expected)
    seconds = best_seconds(cupy, ours, make_args)
    row["tostatic (ms)"] = seconds * 1e3
    try:
        plain = with_cupy(cupy, sample.run)
        verify(fetched(cupy, plain(*make_args())), expected)
        row["over CuPy (x)"] = best_seconds(cupy, plain, make_args) / seconds
    except Exception as error:
        row["over CuPy (x)"] = f"plain CuPy {failure(error)}"
    return row


def weighted(x, index, values, weights, accumulate):
    return (tostatic.index_put(x, index, values, accumulate) * weights).sum()


def torch_gradients(x, index, values, weights, accumulate):
    x, values = x.detach().requires_grad_(), values.detach().requires_grad_()
    (x.index_put((index,), values, accumulate) * weights).sum().backward()
    return x.grad, values.grad


def torch_forward(x, index, values, weights, accumulate):
    return x.index_put((index,), values, accumulate)


def our_forward(x, index, values, weights, accumulate):
    return tostatic.index_put(x, index, values, accumulate)


def index_put(cupy, count, accumulate):
    """Without `accumulate` no index repeats, as torch leaves the outcome of that undefined."""
    import torch

    rng = np.random.default_rng(0)
    index = rng.integers(0, count, count) if accumulate else rng.permutation(count)
    arrays, row = (rng.random(count), index, rng.random(count), rng.random(count)), {}
    ours = [*map(cupy.asarray, arrays), accumulate]
    theirs = [*(torch.as_tensor(array, device="cuda") for array in arrays), accumulate]
    for label, function, peer in (
        ("forward", compiled(our_forward), torch_forward),
        ("forward and backward", tostatic.grad(compiled(weighted), (0, 2)), torch_gradients),
    ):
        expected = peer(*theirs)
        expected = [t.cpu().numpy() for t in (expected if label != "forward" else [expected])]
        verify(fetched(cupy, function(*ours)), expected)
        seconds = best_seconds(cupy, function, lambda: ours)
        row[f"{label} (ms)"] = seconds * 1e3
        row[f"{label}, over torch (x)"] = best_seconds(cupy, peer, lambda: theirs) / seconds
    return row


def measured(items):
    rows = {}
    for name, measure in items.items():
        print(f"measuring {name}", file=sys.stderr)
        try:
            rows[name] = measure()
        except Exception as error:
            rows[name] = {"error": failure(error)}
    return rows


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=STENCILS_AND_MASKS, help="the workloads")
    parser.add_argument("--size", choices=["small", "full"], default="full")
    options = parser.parse_args(argv)
    try:
        import cupy

        card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())["name"]
    except (ImportError, RuntimeError) as error:
        sys.exit(f"This benchmark needs CuPy and a CUDA device: {error}")
    print(f"# {card.decode()}, CuPy {cupy.__version__}\n")
    workloads = {n: functools.partial(workload, cupy, n, options.size) for n in options.names}
    rows = measured(workloads)
    print(report.table("Stencils and masks", rows), flush=True)
    if ratios := report.figures(rows, "over CuPy (x)").values():
        mean = statistics.geometric_mean(ratios)
        print(f"{mean:.2f}x plain CuPy over the {len(ratios)} that it runs; the target is 3x.\n")
    writes = {
        f"10^{power}{', accumulate' * add}": functools.partial(index_put, cupy, 10**power, add)
        for power in ((4, 6, 7) if options.size == "full" else (3,))
        for add in (False, True)
    }
    print(report.table("index_put", measured(writes)))


if __name__ == "__main__":
    main()
