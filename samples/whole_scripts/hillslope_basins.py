"""Landscape evolution on a small elevation raster: steepest-descent routing, recursive drainage
areas, stream-power erosion and soil creep, then a recursive fill that labels the drainage basins.
"""

import logging
from collections import Counter

import numpy as np

logger = logging.getLogger("hillslope_basins")
NEIGHBOURS = [
    (di, dj, (di * di + dj * dj) ** 0.5) for di in (-1, 0, 1) for dj in (-1, 0, 1) if di or dj
]


class Raster(np.ndarray):
    def __new__(cls, values, cell=1.0):
        obj = np.array(values, dtype=float).view(cls)
        obj.cell = cell
        return obj

    def __array_finalize__(self, obj):
        self.cell = getattr(obj, "cell", 1.0)

    @property
    def interior(self):
        return self[1:-1, 1:-1]

    def curvature(self):
        return (
            self[2:, 1:-1] + self[:-2, 1:-1] + self[1:-1, 2:] + self[1:-1, :-2] - 4 * self.interior
        ) / self.cell**2

    def steepest(self, i, j):
        best, where = 0.0, None
        for di, dj, distance in NEIGHBOURS:
            slope = (self[i, j] - self[i + di, j + dj]) / (distance * self.cell)
            if slope > best:
                best, where = slope, (i + di, j + dj)
        return best, where


def drain(donors, area, i, j):
    area[i, j] = 1.0 + sum(drain(donors, area, *d) for d in donors[i][j])
    return area[i, j]


def paint(donors, labels, i, j, label):
    labels[i][j] = label
    for a, b in donors[i][j]:
        paint(donors, labels, a, b, label)


def run(heights, cell, n_steps, dt=400.0, uplift=1e-3, erodibility=6e-5, creep=0.05):
    z = Raster(heights, cell)
    rows, cols = z.shape
    relief = []
    for step in range(n_steps):
        donors = [[[] for _ in range(cols)] for _ in range(rows)]
        slope, area, outlets = np.zeros(z.shape), np.zeros(z.shape), []
        for i in range(rows):
            for j in range(cols):
                receiver = None
                if 0 < i < rows - 1 and 0 < j < cols - 1:
                    slope[i, j], receiver = z.steepest(i, j)
                if receiver is None:
                    outlets.append((i, j))
                else:
                    donors[receiver[0]][receiver[1]].append((i, j))
        drained = sum(drain(donors, area, i, j) for i, j in outlets)
        if drained != rows * cols:
            logger.error("step %d: only %d cells reach an outlet", step, drained)
            raise RuntimeError("the flow network has a cycle")
        incision = erodibility * np.sqrt(area) * z.cell * slope
        z[1:-1, 1:-1] += dt * (uplift - incision[1:-1, 1:-1] + creep * z.curvature())
        relief.append(float(z.max() - z.min()))
        logger.debug("step %d: %d outlets, relief %.3g m", step, len(outlets), relief[-1])

    labels = [[-1] * cols for _ in range(rows)]
    for label, (i, j) in enumerate(outlets):
        paint(donors, labels, i, j, label)
    largest = Counter(label for row in labels for label in row).most_common(3)
    for label, cells in largest:
        print(f"basin at {outlets[label]}: {cells} cells")
    return np.asarray(z), labels, relief, largest


def inputs(size):
    n, steps = {"small": (14, 12), "full": (36, 150)}[size]
    rng = np.random.default_rng(21)
    hump = np.sin(np.linspace(0, np.pi, n))
    return 25 * np.outer(hump, hump) + rng.uniform(0, 3, (n, n)), 50.0, steps
