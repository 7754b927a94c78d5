"""The first call of a small transformer's loss and gradient, against JAX's.

    python benchmarks/first_gradient.py [BLOCKS]

Each side runs in a new process with an empty cache, and its time includes its imports.
"""

import functools
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import transformer


def with_tostatic(loss):
    import tostatic

    return tostatic.value_and_grad(loss)


def with_jax(loss):
    import jax

    jax.config.update("jax_enable_x64", True)
    transformer.np = jax.numpy
    compiled = jax.jit(jax.value_and_grad(loss))
    return lambda *args: jax.block_until_ready(compiled(*args))


def timed_calls(differentiate, kind, blocks):
    """The seconds of the first call and of the best later one, and the embedding's gradient."""
    args = transformer.inputs(blocks)
    loss = functools.partial(transformer.loss, attention=transformer.ATTENTION[kind])
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TOSTATIC_CACHE_DIR"] = cache
        times = [time.perf_counter()]
        function = differentiate(loss)
        for _ in range(6):
            _, gradients = function(*args)
            times.append(time.perf_counter())
    first, *later = np.diff(times)
    return first, min(later), np.asarray(gradients["words"])


def in_new_process(*args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(timed_calls, *args).result()


def main(blocks=4):
    print("| Attention | First call (s) | JAX (s) | JAX / ours | Later call (ms) | JAX (ms) |")
    print("|---|---|---|---|---|---|")
    for kind in transformer.ATTENTION:
        first, later, found = in_new_process(with_tostatic, kind, blocks)
        jax_first, jax_later, expected = in_new_process(with_jax, kind, blocks)
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-12)
        figures = first, jax_first, jax_first / first, later * 1e3, jax_later * 1e3
        print(f"| {kind} |", " | ".join(f"{figure:.2f}" for figure in figures), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
