"""The function that golden/saved/version1.tsp was saved from, and arguments for it."""

import collections
import dataclasses
from pathlib import Path

import numpy as np

VERSION_1 = Path(__file__).parents[1] / "golden" / "saved" / "version1.tsp"
TABLE = np.array([[1.0, 2.0, 4.0], [0.5, 0.25, 0.125]]).T
RATE = 0.1
Summary = collections.namedtuple("Summary", "total peaks")


@dataclasses.dataclass
class Options:
    steps: int = 3
    damping: float = 0.5
    mode: str = "wrap"


def everything(u, pair, options):
    """The source of the version-1 file. It has every op of the format, and must never change."""
    sensors, gains = pair
    peaks = []
    for step in range(options.steps):
        u[1:-1] += RATE * (u[2:] - 2 * u[1:-1] + u[:-2])
        np.add.at(u, sensors, gains["in"] * TABLE[step % 3, 0])
        if options.mode == "wrap" and u[0] < 2:
            u[0] = options.damping * u[sensors].max()
        peaks.append(u.max())
    peaks[-1] = peaks[0] + peaks.pop()
    spectrum = np.fft.rfft(u).real
    total = (u[u > 0.5].cumsum()[-1] + (spectrum * np.arange(len(spectrum))).sum()) / u.argmax()
    return {"summary": Summary(total, peaks), "rows": u.reshape(2, -1), "label": f"{total:.2f}"}


def arguments(n=8, steps=3):
    return np.linspace(0, 1, n), (np.array([1, 2, 2]), {"in": 0.25}), Options(steps)
