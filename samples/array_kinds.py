"""One small program for each kind of work that the loop optimiser transforms.

The full sizes exceed a core's own caches, so that the traffic to memory shows.
"""

import numpy as np

from loop_nests import sized


def diffuse(u, steps):
    for _ in range(steps):
        u[1:-1] += 0.2 * (u[:-2] - 2.0 * u[1:-1] + u[2:])


def fdtd(ex, ey, hz, steps):
    for _ in range(steps):
        ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])


def limited_diffusion(field, rate):
    """A chain of stencils: a Laplacian, its limited fluxes, and their divergence."""
    lap = 4.0 * field[1:-1, 1:-1] - (
        field[2:, 1:-1] + field[:-2, 1:-1] + field[1:-1, 2:] + field[1:-1, :-2]
    )
    down = lap[1:, 1:-1] - lap[:-1, 1:-1]
    down = down * (down * (field[2:-1, 2:-2] - field[1:-2, 2:-2]) <= 0)
    right = lap[1:-1, 1:] - lap[1:-1, :-1]
    right = right * (right * (field[2:-2, 2:-1] - field[2:-2, 1:-2]) <= 0)
    return field[2:-2, 2:-2] - rate * (down[1:] - down[:-1] + right[:, 1:] - right[:, :-1])


def scalar_product(c, a, b):
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]


def count_bits(counts, words):
    for i in range(len(words)):
        word, count = int(words[i]), 0
        for _ in range(32):
            count += word & 1
            word >>= 1
        counts[i] = count


def normal_product(a, x):
    return a.T @ (a @ x)


def small_products(a, b):
    return a @ b


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def layer_norm(x, gain):
    centred = x - x.mean(axis=-1, keepdims=True)
    return gain * centred / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + 1e-5)


def deposit(grid, x):
    cell = x.astype(np.int64)
    share = x - cell
    np.add.at(grid, cell, 1.0 - share)
    np.add.at(grid, cell + 1, share)


def stream(f, steps):
    for _ in range(steps):
        for k, shift in enumerate([(0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (-1, -1)]):
            f[k] = np.roll(f[k], shift, axis=(0, 1))


INPUTS = {
    diffuse: sized(13, 6_000_000, lambda rng, n: (rng.random(n), 10)),
    fdtd: sized(13, 1500, lambda rng, n: (*(rng.random((n, n)) for _ in range(3)), 10)),
    limited_diffusion: sized(13, 1500, lambda rng, n: (rng.random((n, n)), 0.01)),
    scalar_product: sized(7, 100, lambda rng, n: tuple(rng.random((n, n)) for _ in range(3))),
    count_bits: sized(
        13, 100_000, lambda rng, n: (np.zeros(n, np.int64), rng.integers(0, 2**32, n))
    ),
    normal_product: sized(13, 3000, lambda rng, n: (rng.random((n, n)), rng.random(n))),
    small_products: sized(13, 20_000, lambda rng, n: tuple(rng.random((2, n, 8, 8)))),
    softmax: sized(13, 2000, lambda rng, n: (rng.random((n, n)),)),
    layer_norm: sized(13, 2000, lambda rng, n: (rng.random((n, n)), rng.random(n))),
    deposit: sized(13, 2_000_000, lambda rng, n: (np.zeros(4097), 4096 * rng.random(n))),
    stream: sized(13, 600, lambda rng, n: (rng.random((6, n, n)), 10)),
}
