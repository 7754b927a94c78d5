"""The loop nests rewritten for Numba as scalar loops: the same algorithms, with no temporaries."""

import math

import numpy as np
from numba import prange

from .numba_options import by_thread_count, serial, threaded


@serial
def inner(a, b, n):
    total = 0.0
    for k in range(n):
        total += a[k] * b[k]
    return total


@serial
def cholesky(a):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - inner(a[i], a[j], j)) / a[j, j]
        a[i, i] = math.sqrt(a[i, i] - inner(a[i], a[i], i))


@serial
def lu(a):
    for i in range(len(a)):
        for k in range(i):  # by rows, so that the inner loop has unit stride
            a[i, k] /= a[k, k]
            factor, row, pivot_row = a[i, k], a[i, k + 1 :], a[k, k + 1 :]
            for j in range(len(row)):
                row[j] -= factor * pivot_row[j]


@serial
def triangular_solve(lower, b):
    for i in range(len(b)):
        b[i] = (b[i] - inner(lower[i], b, i)) / lower[i, i]


@threaded
def rank_k_update(c, a, alpha, beta):
    for turn in prange(len(c)):
        i = np.int64(turn) // 2  # short and long rows alternate, to balance the threads
        i = len(c) - 1 - i if turn % 2 else i
        for j in range(i + 1):
            c[i, j] = beta * c[i, j] + alpha * inner(a[i], a[j], a.shape[1])


@serial
def gauss_seidel(u, source, sweeps):
    for _ in range(sweeps):
        for i in range(1, len(u) - 1):
            up, row, down, f = u[i - 1], u[i], u[i + 1], source[i]
            left = row[0]
            for j in range(1, len(row) - 1):
                row[j] = left = 0.25 * (up[j] + down[j] + row[j + 1] + f[j]) + 0.25 * left


@serial
def adi(u, r, steps):
    n = len(u)
    gain = np.zeros(n)
    for i in range(1, n - 1):
        gain[i] = r / (1.0 + 2.0 * r - r * gain[i - 1])
    for _ in range(steps):
        for i in range(1, n - 1):
            g, row, up = gain[i], u[i], u[i - 1]
            for j in range(1, n - 1):
                row[j] = g * (row[j] / r + up[j])
        for i in range(n - 2, 0, -1):
            g, row, down = gain[i], u[i], u[i + 1]
            for j in range(1, n - 1):
                row[j] += g * down[j]
        for first in range(1, n - 1, 8):  # eight rows at once hide the recurrence's latency
            rows = u[first : min(first + 8, n - 1)]
            for j in range(1, n - 1):
                for i in range(len(rows)):
                    rows[i, j] = gain[j] * (rows[i, j] / r + rows[i, j - 1])
            for j in range(n - 2, 0, -1):
                for i in range(len(rows)):
                    rows[i, j] += gain[j] * rows[i, j + 1]


@threaded
def heat_3d(a, b, steps):
    for half_step in range(2 * steps):
        new, old = (a, b) if half_step % 2 else (b, a)
        for i in prange(1, old.shape[0] - 1):
            for j in range(1, old.shape[1] - 1):
                out, row = new[i, j], old[i, j]
                up, down, front, back = old[i - 1, j], old[i + 1, j], old[i, j - 1], old[i, j + 1]
                for k in range(len(row) - 2):
                    around = up[k + 1] + down[k + 1] + front[k + 1] + back[k + 1]
                    out[k + 1] = 0.4 * row[k + 1] + 0.1 * (around + row[k] + row[k + 2])


@threaded
def sparse_matvec(y, starts, columns, values, x):
    for i in prange(len(y)):
        total = 0.0
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            total += values[k] * x[np.uint64(columns[k])]
        y[i] = total


@serial
def edit_distance(table, s, t):
    for j in range(len(t) + 1):
        table[0, j] = j
    for i in range(len(s)):
        above, row, letter = table[i], table[i + 1], s[i]
        row[0] = left = i + 1
        for j in range(len(t)):
            row[j + 1] = left = min(min(above[j] + (letter != t[j]), above[j + 1] + 1), left + 1)


@threaded
def convolve_windows(out, image, weights):
    for i in prange(len(out)):
        row = out[i]
        for j in range(len(row)):
            row[j] = 0.0
        for p in range(weights.shape[0]):
            for q in range(weights.shape[1]):
                weight, shifted = weights[p, q], image[np.int64(i) + p, q:]
                for j in range(len(row)):
                    row[j] += weight * shifted[j]


@threaded
def n_body(position, velocity, mass, dt, steps):
    n = len(mass)
    by_axis = np.empty((3, n))
    x, y, z = by_axis[0], by_axis[1], by_axis[2]
    for _ in range(steps):
        for i in range(n):
            x[i], y[i], z[i] = position[i, 0], position[i, 1], position[i, 2]
        for i in prange(n):
            ax = ay = az = 0.0
            for j in range(n):
                dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
                squared = dx * dx + dy * dy + dz * dz + 0.01
                pull = mass[j] / (squared * math.sqrt(squared))
                ax, ay, az = ax + dx * pull, ay + dy * pull, az + dz * pull
            for axis, acceleration in enumerate((ax, ay, az)):
                velocity[i, axis] += dt * acceleration
                position[i, axis] += dt * velocity[i, axis]


@threaded
def escape_time(counts, c, limit):
    for i in prange(c.shape[0]):
        for j in range(c.shape[1]):
            z, count = 0j, 0
            while count < limit and z.real * z.real + z.imag * z.imag <= 4.0:
                z, count = z * z + c[i, j], count + 1
            counts[i, j] += count


@threaded
def crc32(checksums, messages):
    for m in prange(len(messages)):
        crc = 0xFFFFFFFF
        for k in range(messages.shape[1]):
            crc ^= np.int64(messages[m, k])
            for _ in range(8):
                crc = (crc >> 1) ^ (0xEDB88320 & -(crc & 1))
        checksums[m] = crc ^ 0xFFFFFFFF


def variants(name):
    return by_thread_count(globals().get(name))
