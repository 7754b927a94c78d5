"""1-D electrostatic particle-in-cell run of Landau damping: quadratic-spline charge deposit,
FFT field solve, gather and leapfrog push. The loss is the time-averaged field energy."""

import numpy as np


def shape_function(x, dx, cells):
    centre = np.rint(x / dx)
    d = x / dx - centre
    index = (centre.astype(np.int64) + np.array([[-1], [0], [1]])) % cells
    weight = np.stack([0.5 * (0.5 - d) ** 2, 0.75 - d**2, 0.5 * (0.5 + d) ** 2])
    return index, weight


def solve_field(rho, dx):
    k = 2 * np.pi * np.fft.rfftfreq(rho.size, d=dx)
    spectrum = np.fft.rfft(rho)
    spectrum[0] = 0
    spectrum[1:] /= 1j * k[1:]
    return np.fft.irfft(spectrum, n=rho.size)


def run(x, v, cells, steps, length=4 * np.pi, dt=0.1):
    dx = length / cells
    charge = length / x.size
    energy = np.empty(steps)
    for n in range(steps):
        index, weight = shape_function(x, dx, cells)
        rho = np.ones(cells)  # ion background
        for idx, w in zip(index, weight):
            np.add.at(rho, idx, -charge * w / dx)
        field = solve_field(rho, dx)
        v -= dt * (field[index] * weight).sum(axis=0)
        x += dt * v
        x[x < 0] += length
        x[x >= length] -= length
        energy[n] = 0.5 * dx * np.dot(field, field)
    return energy, field


def loss(x, v, cells, steps, length=4 * np.pi, dt=0.1):
    energy, _ = run(x.copy(), v.copy(), cells, steps, length, dt)
    return energy.mean()


GRAD = (0, 1)


def inputs(size):
    count, cells, steps = {"small": (600, 16, 20), "full": (150_000, 128, 60)}[size]
    rng = np.random.default_rng(12)
    x = (np.arange(count) + 0.5) * 4 * np.pi / count
    x += 0.3 * np.sin(0.5 * x)
    return x, rng.standard_normal(count), cells, steps
