"""Classic loop nests in plain NumPy. Each returns nothing and works on its arguments in place."""

import numpy as np


def cholesky(a):
    for i in range(a.shape[0]):
        for j in range(i):
            a[i, j] = (a[i, j] - a[i, :j] @ a[j, :j]) / a[j, j]
        a[i, i] = np.sqrt(a[i, i] - a[i, :i] @ a[i, :i])


def lu(a):
    n = a.shape[0]
    for i in range(n):
        for j in range(i):
            a[i, j] = (a[i, j] - a[i, :j] @ a[:j, j]) / a[j, j]
        for j in range(i, n):
            a[i, j] -= a[i, :i] @ a[:i, j]


def triangular_solve(lower, b):
    for i in range(b.shape[0]):
        b[i] = (b[i] - lower[i, :i] @ b[:i]) / lower[i, i]


def rank_k_update(c, a, alpha, beta):
    for i in range(c.shape[0]):
        c[i, : i + 1] *= beta
        for k in range(a.shape[1]):
            c[i, : i + 1] += alpha * a[i, k] * a[: i + 1, k]


def gauss_seidel(u, source, sweeps):
    for _ in range(sweeps):
        for i in range(1, u.shape[0] - 1):
            known = u[i - 1, 1:-1] + u[i + 1, 1:-1] + u[i, 2:] + source[i, 1:-1]
            for j in range(1, u.shape[1] - 1):
                u[i, j] = 0.25 * (known[j - 1] + u[i, j - 1])


def adi(u, r, steps):
    """Implicit diffusion on a square grid, down the columns and then along the rows."""
    n = u.shape[0]
    gain = np.zeros(n)
    for i in range(1, n - 1):
        gain[i] = r / (1.0 + 2.0 * r - r * gain[i - 1])
    for _ in range(steps):
        for i in range(1, n - 1):
            u[i, 1:-1] = gain[i] * (u[i, 1:-1] / r + u[i - 1, 1:-1])
        for i in range(n - 2, 0, -1):
            u[i, 1:-1] += gain[i] * u[i + 1, 1:-1]
        for j in range(1, n - 1):
            u[1:-1, j] = gain[j] * (u[1:-1, j] / r + u[1:-1, j - 1])
        for j in range(n - 2, 0, -1):
            u[1:-1, j] += gain[j] * u[1:-1, j + 1]


def relax_3d(new, old):
    new[1:-1, 1:-1, 1:-1] = 0.4 * old[1:-1, 1:-1, 1:-1] + 0.1 * (
        old[:-2, 1:-1, 1:-1]
        + old[2:, 1:-1, 1:-1]
        + old[1:-1, :-2, 1:-1]
        + old[1:-1, 2:, 1:-1]
        + old[1:-1, 1:-1, :-2]
        + old[1:-1, 1:-1, 2:]
    )


def heat_3d(a, b, steps):
    for _ in range(steps):
        relax_3d(b, a)
        relax_3d(a, b)


def sparse_matvec(y, starts, columns, values, x):
    for i in range(y.shape[0]):
        low, high = starts[i], starts[i + 1]
        y[i] = values[low:high] @ x[columns[low:high]]


def edit_distance(table, s, t):
    table[:, 0] = np.arange(len(s) + 1)
    table[0, :] = np.arange(len(t) + 1)
    for i in range(1, len(s) + 1):
        for j in range(1, len(t) + 1):
            swap = table[i - 1, j - 1] + (0 if s[i - 1] == t[j - 1] else 1)
            table[i, j] = min(swap, table[i - 1, j] + 1, table[i, j - 1] + 1)


def convolve_windows(out, image, weights):
    h, w = weights.shape
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = np.sum(image[i : i + h, j : j + w] * weights)


def n_body(position, velocity, mass, dt, steps):
    for _ in range(steps):
        gap = position[None, :, :] - position[:, None, :]
        squared = (gap * gap).sum(axis=2) + 0.01
        pull = mass / (squared * np.sqrt(squared))
        velocity += dt * (gap * pull[:, :, None]).sum(axis=1)
        position += dt * velocity


def escape_time(counts, c, limit):
    z = np.zeros_like(c)
    for _ in range(limit):
        inside = z.real * z.real + z.imag * z.imag <= 4.0
        counts[inside] += 1
        z[inside] = z[inside] * z[inside] + c[inside]


def crc32(checksums, messages):
    for m in range(messages.shape[0]):
        crc = 0xFFFFFFFF
        for byte in messages[m]:
            crc ^= int(byte)
            for _ in range(8):
                crc = (crc >> 1) ^ (0xEDB88320 if crc & 1 else 0)
        checksums[m] = crc ^ 0xFFFFFFFF


def dominant(rng, n):
    a = rng.random((n, n))
    return a + a.T + 2 * n * np.eye(n)


def sparse_rows(rng, n):
    starts = np.concatenate([[0], np.cumsum(rng.integers(0, 32, n))])
    stored = starts[-1]
    return np.zeros(n), starts, rng.integers(0, n, stored), rng.random(stored), rng.random(n)


def complex_plane(n):
    return np.linspace(-2.0, 0.6, n) + 1j * np.linspace(-1.2, 1.2, n)[:, None]


def sized(small, full, build):
    return lambda size: build(np.random.default_rng(0), {"small": small, "full": full}[size])


INPUTS = {
    cholesky: sized(13, 500, lambda rng, n: (dominant(rng, n),)),
    lu: sized(13, 350, lambda rng, n: (dominant(rng, n),)),
    triangular_solve: sized(13, 2000, lambda rng, n: (dominant(rng, n), rng.random(n))),
    rank_k_update: sized(
        13, 300, lambda rng, n: (rng.random((n, n)), rng.random((n, n // 2)), 1.5, 0.5)
    ),
    gauss_seidel: sized(13, 250, lambda rng, n: (rng.random((n, n)), rng.random((n, n)), 10)),
    adi: sized(13, 300, lambda rng, n: (rng.random((n, n)), 0.7, 30)),
    heat_3d: sized(9, 64, lambda rng, n: (rng.random((n, n, n)), rng.random((n, n, n)), 25)),
    sparse_matvec: sized(40, 60_000, sparse_rows),
    edit_distance: sized(
        13, 500, lambda rng, n: (np.zeros((n + 1, n + 1), np.int64), *rng.integers(0, 4, (2, n)))
    ),
    convolve_windows: sized(
        9, 220, lambda rng, n: (np.zeros((n, n)), rng.random((n + 6, n + 6)), rng.random((7, 7)))
    ),
    n_body: sized(
        13, 500, lambda rng, n: (*rng.standard_normal((2, n, 3)), rng.random(n) / n, 0.01, 10)
    ),
    escape_time: sized(13, 400, lambda _, n: (np.zeros((n, n), np.int64), complex_plane(n), 60)),
    crc32: sized(
        5, 400, lambda rng, n: (np.zeros(n, np.uint32), rng.integers(0, 256, (n, n + 1), np.uint8))
    ),
}
