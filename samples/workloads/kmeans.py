"""Lloyd's k-means from farthest-point seeds, until no point changes cluster.
Clusters that end up too small are dropped, so the number of centres depends on the data."""

import numpy as np


def squared_distances(points, centres):
    return (points**2).sum(1, keepdims=True) - 2 * points @ centres.T + (centres**2).sum(1)


def farthest_point_seeds(points, k):
    chosen = [0]
    nearest = np.linalg.norm(points - points[0], axis=1)
    while len(chosen) < k:
        chosen.append(int(nearest.argmax()))
        np.minimum(nearest, np.linalg.norm(points - points[chosen[-1]], axis=1), out=nearest)
    return points[chosen]


def run(points, k, min_size=5, max_iter=40):
    points = (points - points.mean(axis=0)) / points.std(axis=0)
    centres = farthest_point_seeds(points, k)
    labels = None
    inertia = []
    for _ in range(max_iter):
        d2 = squared_distances(points, centres)
        new_labels = np.argmin(d2, axis=1)
        inertia.append(d2[np.arange(len(points)), new_labels].sum())
        if labels is not None and np.array_equal(labels, new_labels):
            break
        labels = new_labels
        sizes = np.bincount(labels, minlength=len(centres))
        for c in range(len(centres)):
            if sizes[c] > 0:
                centres[c] = points[labels == c].mean(axis=0)
        centres = centres[sizes >= min_size]
    return centres, new_labels, np.array(inertia)


def inputs(size):
    n, dim, k = {"small": (300, 4, 7), "full": (30_000, 12, 24)}[size]
    rng = np.random.default_rng(14)
    means = rng.normal(0, 3, (k - 3, dim))
    points = means[rng.integers(0, k - 3, n)] + rng.standard_normal((n, dim))
    points[[5, 17]] += rng.normal(0, 14, (2, dim))
    return points, k
