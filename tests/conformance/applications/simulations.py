"""A lattice of spins, a gas and an epidemic, stepped through time."""

import collections
import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from case import case


def ising_inputs():
    rng = np.random.default_rng(3)
    return rng.choice(np.array([-1, 1], np.int8), (6, 6)), 0.45, 3, 7


@case(ising_inputs)
def ising(spins, beta, sweeps, seed):
    rng = np.random.default_rng(seed)
    n = spins.shape[0]
    magnetisation = []
    for sweep in range(sweeps):
        for _ in range(n * n):
            i, j = rng.integers(0, n, size=2)
            around = sum(
                spins[(i + di) % n, (j + dj) % n] for di, dj in ((1, 0), (-1, 0), (0, 1), (0, -1))
            )
            delta = 2 * spins[i, j] * around
            if delta <= 0 or rng.random() < math.exp(-beta * delta):
                spins[i, j] *= -1
        magnetisation.append(abs(spins.mean()))
        if sweep % 2 == 0:
            print("sweep %d: m = %.3f" % (sweep, magnetisation[-1]))
    return np.mean(magnetisation), np.std(magnetisation)


@dataclass
class Gas:
    pos: np.ndarray
    vel: np.ndarray
    box: float = 4.0
    energies: list = field(default_factory=list)

    @property
    def kinetic(self):
        return 0.5 * np.einsum("ij,ij->", self.vel, self.vel)

    def forces(self):
        d = self.pos[:, None] - self.pos
        d -= self.box * np.round(d / self.box)
        r2 = np.sum(d**2, axis=2)
        np.fill_diagonal(r2, np.inf)
        inv6 = r2**-3
        upper = np.triu_indices(len(r2), k=1)
        return (24 * (2 * inv6**2 - inv6) / r2)[..., None] * d, 4 * np.sum(
            inv6[upper] ** 2 - inv6[upper]
        )


def lennard_jones_inputs():
    rng = np.random.default_rng(3)
    lattice = 1.3 * np.indices((3, 3, 3)).reshape(3, -1).T.copy() + 0.1
    return Gas(lattice, rng.normal(0, 0.3, (27, 3))), 0.004, 6


@case(lennard_jones_inputs, exact=False)
def lennard_jones(gas, dt, steps):
    pair, _ = gas.forces()
    for _ in range(steps):
        gas.vel += 0.5 * dt * pair.sum(axis=1)
        gas.pos = (gas.pos + dt * gas.vel) % gas.box
        pair, potential = gas.forces()
        gas.vel += 0.5 * dt * pair.sum(axis=1)
        gas.energies.append(gas.kinetic + potential)
    return gas.kinetic / (1.5 * len(gas.pos))


def seir_rates(t, y, p):
    s, e, i, r = np.split(y, 4)
    force = p.beta * (1 + 0.2 * np.cos(2 * np.pi * t / 365)) * p.contacts.dot(i / (s + e + i + r))
    return np.concatenate(
        [-force * s, force * s - p.sigma * e, p.sigma * e - p.gamma * i, p.gamma * i]
    )


Epidemic = collections.namedtuple("Epidemic", "beta sigma gamma contacts")


def adaptive_seir_inputs():
    rng = np.random.default_rng(3)
    y0 = np.r_[rng.uniform(900, 1000, 5), np.zeros(5), np.ones(5), np.zeros(5)]
    return y0, Epidemic(0.1, 0.25, 0.15, rng.uniform(0.2, 1.5, (5, 5))), 20.0


@case(adaptive_seir_inputs, exact=False)
def adaptive_seir(y0, params, t_end, tol=1e-4):
    f = partial(seir_rates, p=params)
    t, h, y = 0, 1.0, y0
    times, states = [t], [y0]
    while t < t_end:
        h = min(h, t_end - t)
        k1 = f(t, y)
        k2 = f(t + h / 2, y + h / 2 * k1)
        k3 = f(t + 0.75 * h, y + 0.75 * h * k2)
        new = y + h * (2 * k1 + 3 * k2 + 4 * k3) / 9
        error = np.linalg.norm(new - (y + h * k2), np.inf) / max(1.0, np.abs(y).max())
        if error <= tol:
            t, y = t + h, new
            times.append(t)
            states.append(y)
        h *= float(np.clip(0.9 * (tol / (error + 1e-30)) ** (1 / 3), 0.3, 3.0))
    return {"t": np.array(times), "y": np.vstack(states), "steps": len(times) - 1}
