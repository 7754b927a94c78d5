"""Soft dynamic time warping between a template and a list of multivariate series of different
lengths, inside a Sakoe-Chiba band. The loss is the barycentre objective."""

import math

import numpy as np


def softmin(a, b, c, gamma):
    low = min(a, b, c)
    total = sum(math.exp((low - x) / gamma) for x in (a, b, c))
    return low - gamma * math.log(total)


def soft_dtw(x, y, gamma=1.0, band=None):
    n, m = len(x), len(y)
    cost = ((x[:, None, :] - y[None, :, :]) ** 2).sum(-1)
    width = max(n, m) if band is None else max(band, abs(n - m))
    acc = np.full((n + 1, m + 1), np.inf)
    acc[0, 0] = 0.0
    for i in range(1, n + 1):
        for j in range(max(1, i - width), min(m, i + width) + 1):
            acc[i, j] = cost[i - 1, j - 1] + softmin(
                acc[i - 1, j], acc[i, j - 1], acc[i - 1, j - 1], gamma
            )
    return acc[n, m]


def run(template, series, weights, gamma=0.5, band=None):
    distances = np.array([soft_dtw(template, y, gamma=gamma, band=band) / len(y) for y in series])
    return distances, np.average(distances, weights=weights)


def loss(template, series, weights, gamma=0.5, band=None):
    return run(template, series, weights, gamma, band)[1]


GRAD = (0, 2)


def inputs(size):
    n, count, band = {"small": (20, 3, 6), "full": (220, 6, 45)}[size]
    rng = np.random.default_rng(7)

    def gesture(length):
        t = np.linspace(0, 1, length) ** rng.uniform(0.8, 1.25)
        clean = np.stack([np.sin(7 * t), np.cos(11 * t), t], axis=1)
        return clean + 0.2 * rng.standard_normal(clean.shape)

    series = [gesture(n + int(rng.integers(-n // 6, n // 6))) for _ in range(count)]
    return gesture(n), series, rng.uniform(0.5, 1.5, count), 0.5, band
