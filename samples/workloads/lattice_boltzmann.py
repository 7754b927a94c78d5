"""D2Q9 lattice Boltzmann flow through a porous medium, driven by a body force, with bounce-back
on a boolean solid mask. Returns the velocity field and the Darcy permeability."""

import numpy as np

CX = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
CY = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
W = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)
OPPOSITE = [0, 3, 4, 1, 2, 7, 8, 5, 6]


def moments(f):
    rho = f.sum(axis=-1)
    return rho, (f @ CX) / rho, (f @ CY) / rho


def equilibrium(rho, ux, uy):
    feq = np.empty(rho.shape + (9,))
    speed2 = ux**2 + uy**2
    for q, (cx, cy, w) in enumerate(zip(CX, CY, W)):
        cu = cx * ux + cy * uy
        feq[..., q] = w * rho * (1 + 3 * cu + 4.5 * cu**2 - 1.5 * speed2)
    return feq


def run(f, solid, steps, tau=0.8, force=1e-4):
    for _ in range(steps):
        for q in range(1, 9):
            f[:, :, q] = np.roll(f[:, :, q], (CY[q], CX[q]), axis=(0, 1))
        reflected = f[solid][:, OPPOSITE]
        rho, ux, uy = moments(f)
        f -= (f - equilibrium(rho, ux + tau * force / rho, uy)) / tau
        f[solid] = reflected

    rho, ux, uy = moments(f)
    ux[solid] = 0
    uy[solid] = 0
    viscosity = (tau - 0.5) / 3
    permeability = viscosity * ux.mean() * rho[~solid].mean() / force
    return ux, uy, permeability


def inputs(size):
    ny, nx, grains, steps = {"small": (16, 24, 3, 12), "full": (96, 160, 40, 160)}[size]
    rng = np.random.default_rng(3)
    y, x = np.mgrid[:ny, :nx]
    solid = np.zeros((ny, nx), dtype=bool)
    for _ in range(grains):
        solid |= np.hypot(y - rng.uniform(0, ny), x - rng.uniform(0, nx)) < rng.uniform(2, 5)
    solid[[0, -1]] = True
    f = W * (1 + 0.001 * rng.standard_normal((ny, nx, 9)))
    return f, solid, steps
