"""Whole programs from fields that the samples do not cover, as their authors would write them."""

import collections
import itertools
import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pytest

from oracle import assert_same


def viterbi(obs, start, trans, emit):
    n_states, steps = trans.shape[0], len(obs)
    score = np.full((steps, n_states), -np.inf)
    back = np.zeros((steps, n_states), dtype=np.intp)
    with np.errstate(divide="ignore"):
        log_t, log_e = np.log(trans), np.log(emit)
    score[0] = np.log(start) + log_e[:, obs[0]]
    for t, symbol in enumerate(obs[1:], start=1):
        candidates = score[t - 1][:, np.newaxis] + log_t
        back[t] = candidates.argmax(0)
        score[t] = candidates.max(0) + log_e[:, symbol]
    path = [int(np.argmax(score[-1]))]
    for t in range(steps - 1, 0, -1):
        path.insert(0, back[t, path[0]])
    return np.array(path), score[-1].max()


def viterbi_inputs(rng):
    return rng.integers(0, 6, 30), *(
        rng.dirichlet(np.ones(n), m) for n, m in [(5, None), (5, 5), (6, 5)]
    )


def smith_waterman(a, b, match=2, mismatch=-1, gap=-2):
    H = np.zeros((len(a) + 1, len(b) + 1), int)
    for i, j in itertools.product(range(1, H.shape[0]), range(1, H.shape[1])):
        diagonal = H[i - 1, j - 1] + (match if a[i - 1] == b[j - 1] else mismatch)
        H[i, j] = max(0, diagonal, H[i - 1, j] + gap, H[i, j - 1] + gap)
    i, j = np.unravel_index(H.argmax(), H.shape)
    best, pairs = H[i, j], []
    while i > 0 and j > 0 and H[i, j] > 0:
        if H[i, j] == H[i - 1, j] + gap:
            i -= 1
        elif H[i, j] == H[i, j - 1] + gap:
            j -= 1
        else:
            i, j = i - 1, j - 1
            pairs.append((i, j))
    return best, pairs[::-1]


def smith_waterman_inputs(rng):
    return rng.integers(0, 4, 25).astype(np.uint8), rng.integers(0, 4, 31).astype(np.uint8)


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


def ising_inputs(rng):
    return rng.choice(np.array([-1, 1], np.int8), (6, 6)), 0.45, 3, 7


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


def lennard_jones(gas, dt, steps):
    pair, _ = gas.forces()
    for _ in range(steps):
        gas.vel += 0.5 * dt * pair.sum(axis=1)
        gas.pos = (gas.pos + dt * gas.vel) % gas.box
        pair, potential = gas.forces()
        gas.vel += 0.5 * dt * pair.sum(axis=1)
        gas.energies.append(gas.kinetic + potential)
    return gas.kinetic / (1.5 * len(gas.pos))


def lennard_jones_inputs(rng):
    lattice = 1.3 * np.indices((3, 3, 3)).reshape(3, -1).T.copy() + 0.1
    return Gas(lattice, rng.normal(0, 0.3, (27, 3))), 0.004, 6


Epidemic = collections.namedtuple("Epidemic", "beta sigma gamma contacts")


def seir_rates(t, y, p):
    s, e, i, r = np.split(y, 4)
    force = p.beta * (1 + 0.2 * np.cos(2 * np.pi * t / 365)) * p.contacts.dot(i / (s + e + i + r))
    return np.concatenate(
        [-force * s, force * s - p.sigma * e, p.sigma * e - p.gamma * i, p.gamma * i]
    )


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


def adaptive_seir_inputs(rng):
    y0 = np.r_[rng.uniform(900, 1000, 5), np.zeros(5), np.ones(5), np.zeros(5)]
    return y0, Epidemic(0.1, 0.25, 0.15, rng.uniform(0.2, 1.5, (5, 5))), 20.0


def value_iteration(grid, productivity, transition, alpha=0.36, beta=0.9, tol=1e-3):
    wealth = np.multiply.outer(productivity, grid**alpha) + 0.9 * grid
    consumption = wealth[:, :, None] - grid
    utility = np.where(consumption > 0, np.log(np.maximum(consumption, 1e-12)), -1e10)
    value = np.zeros_like(wealth)
    for iteration in itertools.count(1):
        total = utility + beta * (transition @ value)[:, None, :]
        value, old = total.max(axis=-1), value
        if np.allclose(value, old, atol=tol, rtol=0):
            break
        assert iteration < 500, f"no convergence after {iteration} iterations"
    return value, grid[total.argmax(axis=-1)], iteration


def value_iteration_inputs(rng):
    return np.linspace(0.5, 6, 20), np.array([0.9, 1.1]), rng.dirichlet([5, 5], 2)


def dijkstra(indptr, indices, weights, source):
    n = indptr.size - 1
    dist = np.full(n, float("inf"))
    previous = -np.ones(n, dtype=int)
    done = np.zeros(n, bool)
    dist[source] = 0
    while not done.all():
        u = np.where(done, np.inf, dist).argmin()
        if done[u] or np.isinf(dist[u]):
            break
        done[u] = True
        edges = slice(indptr[u], indptr[u + 1])
        for v, w in zip(indices[edges], weights[edges]):
            if (through := dist[u] + w) < dist[v]:
                dist[v], previous[v] = through, u
    return dist, previous


def dijkstra_inputs(rng):
    rows, columns = np.nonzero(rng.random((14, 14)) < 0.25)
    return np.searchsorted(rows, np.arange(15)), columns, rng.uniform(1, 9, rows.size), 0


class Layer:
    def __init__(self, n_in, n_out, rng):
        self.w = rng.standard_normal((n_in, n_out)) * np.sqrt(2.0 / n_in)
        self.b = np.zeros(n_out)

    def __call__(self, x):
        self.x = x
        return x @ self.w + self.b

    def backward(self, g, lr):
        down = g @ self.w.T
        self.w -= lr * self.x.T @ g
        self.b -= lr * g.sum(0)
        return down


class Hidden(Layer):
    def __call__(self, x):
        self.z = super().__call__(x)
        return np.maximum(self.z, 0)

    def backward(self, g, lr):
        g[self.z <= 0] = 0
        return super().backward(g, lr)


def train_classifier(layers, x, labels, rng, epochs=2, batch=8, lr=0.1):
    history = {"loss": [], "accuracy": []}
    for _ in range(epochs):
        order = rng.permutation(len(x))
        for first in range(0, len(x), batch):
            chosen = order[first : first + batch]
            out = x[chosen]
            for layer in layers:
                out = layer(out)
            p = np.exp(out - np.logaddexp.reduce(out, axis=1, keepdims=True))
            history["loss"].append(-np.log(p[range(len(p)), labels[chosen]]).mean())
            history["accuracy"].append((p.argmax(1) == labels[chosen]).mean())
            g = (p - np.eye(p.shape[1])[labels[chosen]]) / len(p)
            for layer in reversed(layers):
                g = layer.backward(g, lr)
    return {name: np.round(values, 6) for name, values in history.items()}


def train_classifier_inputs(rng):
    return (
        [Hidden(6, 9, rng), Layer(9, 5, rng)],
        rng.normal(size=(20, 6)),
        rng.integers(0, 5, 20),
        rng,
    )


def spectral_gate(signal, frame=16, quantile=0.4):
    hop, window = frame // 2, np.hanning(frame)
    padded = np.pad(signal, (frame, frame + -len(signal) % hop), mode="reflect")
    starts = range(0, len(padded) - frame + 1, hop)
    spectra = np.array([np.fft.rfft(window * padded[s : s + frame]) for s in starts])
    magnitude, phase = np.abs(spectra), np.angle(spectra)
    floor = np.quantile(magnitude, quantile, axis=0)
    cleaned = np.clip(magnitude - floor, 0.05 * magnitude, None) * np.exp(1j * phase)
    out, weight = np.zeros_like(padded), np.zeros_like(padded)
    for start, spectrum in zip(starts, cleaned):
        out[start : start + frame] += np.fft.irfft(spectrum).real * window
        weight[start : start + frame] += window**2
    np.divide(out, weight, out=out, where=weight > 1e-8)
    return out[frame : frame + len(signal)], 10 * np.log10(np.var(signal) / np.var(out))


def spectral_gate_inputs(rng):
    return (np.sin(0.4 * np.arange(90)) + rng.normal(0, 0.3, 90),)


def simplex(c, A, b):
    m, n = A.shape
    tableau = np.block([[A, np.identity(m), b.reshape(-1, 1)], [-c, np.zeros(m + 1)]])
    basis = list(range(n, n + m))
    while (tableau[-1, :-1] < -1e-12).any():
        column = np.argmin(tableau[-1, :-1])
        ratios = [
            (row[-1] / row[column] if row[column] > 1e-12 else math.inf) for row in tableau[:-1]
        ]
        pivot = min(range(m), key=lambda i: ratios[i])
        if ratios[pivot] == math.inf:
            raise ValueError("the problem is unbounded")
        tableau[pivot] /= tableau[pivot, column]
        others = np.arange(m + 1) != pivot
        tableau[others] -= np.outer(tableau[others, column], tableau[pivot])
        basis[pivot] = int(column)
    x = np.zeros(n + m)
    x[basis] = tableau[:m, -1]
    return x[:n], tableau[-1, -1], sorted(basis)


def simplex_inputs(rng):
    return rng.uniform(1, 3, 7), rng.uniform(0.1, 2, (5, 7)), rng.uniform(5, 9, 5)


PROGRAMS = (
    "viterbi smith_waterman ising lennard_jones adaptive_seir value_iteration dijkstra "
    "train_classifier spectral_gate simplex"
).split()


@pytest.mark.parametrize("name", PROGRAMS)
def test_program_runs_unmodified(name, backend):
    inputs = globals()[f"{name}_inputs"]
    assert_same(
        globals()[name], lambda: inputs(np.random.default_rng(3)), backend=backend, exact=False
    )
