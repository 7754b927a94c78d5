"""Steady heat conduction on a triangular mesh: linear finite-element assembly with np.add.at
and a matrix-free preconditioned CG solve. The loss is the thermal compliance used in topology
optimisation."""

import numpy as np


def element_matrices(nodes, tris, conductivity):
    corners = nodes[tris]
    edges = np.roll(corners, -2, axis=1) - np.roll(corners, -1, axis=1)
    area = 0.5 * np.abs(edges[:, 0, 0] * edges[:, 1, 1] - edges[:, 0, 1] * edges[:, 1, 0])
    ke = np.einsum("eid,ejd->eij", edges, edges) * (conductivity / (4 * area))[:, None, None]
    return ke, area


def conjugate_gradient(matvec, b, diag, tol=1e-12, max_iter=2000):
    x = np.zeros_like(b)
    r = b.copy()
    p = r / diag
    rz = r @ p
    stop = tol * np.linalg.norm(b)
    it = 0
    while np.linalg.norm(r) > stop and it < max_iter:
        ap = matvec(p)
        alpha = rz / (p @ ap)
        x += alpha * p
        r -= alpha * ap
        z = r / diag
        rz, rz_old = r @ z, rz
        p = z + (rz / rz_old) * p
        it += 1
    return x


def run(density, nodes, tris, sink, heat=10.0, penalty=3, k_min=0.05):
    ke, area = element_matrices(nodes, tris, k_min + (1 - k_min) * density**penalty)
    n = len(nodes)
    load, diag = np.zeros(n), np.zeros(n)
    np.add.at(load, tris, heat * area[:, None] / 3)
    np.add.at(diag, tris, np.diagonal(ke, axis1=1, axis2=2))
    load[sink] = 0.0

    def stiffness(u):
        out = np.zeros(n)
        np.add.at(out, tris.ravel(), np.einsum("eij,ej->ei", ke, u[tris]).ravel())
        out[sink] = u[sink]
        return out

    temperature = conjugate_gradient(stiffness, load, diag)
    return temperature, load @ temperature


def loss(density, nodes, tris, sink, heat=10.0, penalty=3, k_min=0.05):
    return run(density, nodes, tris, sink, heat, penalty, k_min)[1]


GRAD = (0, 1)


def inputs(size):
    n = {"small": 10, "full": 90}[size]
    rng = np.random.default_rng(11)
    x, y = np.meshgrid(np.linspace(0, 1, n), np.linspace(0, 1, n))
    nodes = np.column_stack([x.ravel(), y.ravel()])
    nodes += rng.uniform(-0.15, 0.15, nodes.shape) / n
    ids = np.arange(n * n).reshape(n, n)
    a, b, c, d = (q.ravel() for q in (ids[:-1, :-1], ids[:-1, 1:], ids[1:, 1:], ids[1:, :-1]))
    tris = np.vstack([np.column_stack([a, b, c]), np.column_stack([a, c, d])])
    return rng.uniform(0.4, 0.9, len(tris)), nodes, tris, ids[:, 0].copy()
