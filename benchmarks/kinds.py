"""Each kind of loop against NumPy and JAX, and against the most that the machine can do."""

import os

import numpy as np

from catalogue import KINDS
from harness import Contest, compiled
from measure import best_seconds
from peers.c_workloads import build, to_c

LANES = 96  # As in limits.c.

# From the arguments: the bytes that one sweep for each time step loads and stores, and the
# floating-point operations. A program that tiles its time steps can seem to exceed the bandwidth.
WORK = {
    "diffuse": lambda u, steps: (2 * u.nbytes * steps, 5 * u.size * steps),
    "fdtd": lambda ex, ey, hz, steps: (6 * hz.nbytes * steps, 11 * hz.size * steps),
    "limited_diffusion": lambda field, rate: (2 * field.nbytes, 18 * field.size),
    "scalar_product": lambda c, a, b: (4 * c.nbytes, 2 * c.size * len(b)),
    "count_bits": lambda counts, words: (2 * words.nbytes, None),
    "normal_product": lambda a, x: (a.nbytes, 4 * a.size),
    "small_products": lambda a, b: (3 * a.nbytes, 2 * a.size * b.shape[-1]),
    "softmax": lambda x: (2 * x.nbytes, None),
    "layer_norm": lambda x, gain: (2 * x.nbytes, 6 * x.size),
    "deposit": lambda grid, x: (x.nbytes, 4 * x.size),
    "stream": lambda f, steps: (2 * f.nbytes * steps, None),
}
LIMITS = {"update of 512 kB": 2**16, "update of 8 MB": 2**20, "update of 256 MB": 2**25}
LIMITS["multiply and add"] = None


def kind(name, size):
    sample = KINDS[name]
    contest = Contest(sample.run, sample.inputs(size))
    speed_up = contest.speed_up(compiled(sample.run))
    (traffic, operations), nanoseconds = WORK[name](*contest.args), contest.seconds / speed_up * 1e9
    return {
        "NumPy (ms)": contest.seconds * 1e3,
        "tostatic (x)": speed_up,
        "JAX port (x)": contest.peer("jax_kinds", name),
        "GB/s": traffic / nanoseconds,
        "GFLOP/s": operations and operations / nanoseconds,
    }


def limit(name, size):
    library, scale = build("limits.c"), 2**27 if size == "full" else 2**20
    if length := LIMITS[name]:
        x, rounds = np.zeros(length), max(scale // length, 1)
        seconds = best_seconds(lambda: library.update(*map(to_c, (x, length, rounds))), ())
        return {"GB/s": 2 * x.nbytes * rounds / seconds / 1e9}
    x, rounds = np.ones((os.cpu_count(), LANES)), scale // LANES
    seconds = best_seconds(lambda: library.compute(*map(to_c, (x, len(x), rounds))), ())
    return {"GFLOP/s": 2 * x.size * rounds / seconds / 1e9}
