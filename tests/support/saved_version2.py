"""The function that golden/saved/version2.tsp was saved from, with `exact=True`."""

import math
from pathlib import Path

import numpy as np

VERSION_2 = Path(__file__).parents[1] / "golden" / "saved" / "version2.tsp"


def rounded(x, p):
    waves = np.exp(1j * x) * (x + 2j)
    return np.tanh(x) ** p, abs(waves).sum(), x.sum(0), x.sum(1), math.sin(p), x @ x.T


def arguments(rows=9, columns=20):
    return np.random.default_rng(0).random((rows, columns)), 1.7
