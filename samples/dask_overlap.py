"""Run a compiled stencil over the blocks of a Dask array, with `map_overlap`.

    python samples/dask_overlap.py [--size 2048] [--workers 2]

A halo as deep as the number of steps lets each block take all its steps in one native call.
"""

import argparse

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from tostatic import to_static

STEPS = 8


def diffuse(block):
    u = block.copy()  # Dask's blocks must not be written.
    for _ in range(STEPS):
        around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        u[1:-1, 1:-1] += 0.2 * (around - 4 * u[1:-1, 1:-1])
    return u


def blockwise(field, chunk):
    blocks = da.from_array(field, chunks=chunk)
    return blocks.map_overlap(to_static(diffuse), depth=STEPS, boundary="none", meta=field[:0, :0])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=2048)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    field = np.random.default_rng(0).random((options.size, options.size))
    cluster = LocalCluster(
        n_workers=options.workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )
    with cluster, Client(cluster):
        found = blockwise(field, chunk=max(options.size // 4, STEPS)).compute()
    print("largest difference from NumPy on the whole array:", np.abs(found - diffuse(field)).max())


if __name__ == "__main__":
    main()
