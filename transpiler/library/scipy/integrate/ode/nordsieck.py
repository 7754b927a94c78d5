"""The constants of the Adams and BDF methods in Nordsieck's form, as LSODA uses them.

Each table is indexed by the family and then by the order.
"""

import numpy as np

from .stepper import literal

ADAMS, BDF = 0, 1
HIGHEST_ADAMS, HIGHEST_BDF = 12, 5
LOWER, SAME, HIGHER = 0, 1, 2

STABLE = (0.0, 0.5, 0.575, 0.55, 0.45, 0.35, 0.25, 0.2, 0.15, 0.1, 0.075, 0.05, 0.025, 0.0)
"""For each order of Adams, the largest stable product of a step and the Lipschitz constant."""


def _tables() -> tuple[object, ...]:
    gains, divisors = np.zeros((2, 14, 13)), np.ones((2, 14, 3))
    reciprocals = np.divide.accumulate(np.r_[1.0, 1:13])  # Of the factorials.
    rising = np.ones(1)  # The coefficients of (x + 1) ... (x + order - 1).
    for order in range(1, 13):
        degrees = np.arange(1, order + 1)
        signed = rising * (-1.0) ** (degrees - 1)
        area, moment = (np.cumsum(signed / (degrees + k))[-1] for k in (0, 1))  # From -1 to 0.
        gains[ADAMS, order, : order + 1] = np.r_[area, rising] * reciprocals[order - 1]
        gains[ADAMS, order, 1 : order + 1] /= degrees
        same = 1 / (reciprocals[order] * moment)
        divisors[ADAMS, order, SAME] = divisors[ADAMS, order - 1, HIGHER] = same
        divisors[ADAMS, order + 1, LOWER] = same * reciprocals[order] / (order + 1)
        rising = np.convolve(rising, [order, 1])
        gains[BDF, order, : order + 1] = rising / rising[1]
        first = gains[BDF, order, 0]
        divisors[BDF, order] = reciprocals[order - 1], (order + 1) / first, (order + 2) / first
    gains[:, :, 1] = 1.0
    return literal(gains), literal(divisors)


# How much of a step's correction goes to each row of the history; and what divides the estimates of
# the error that a lower, the same and a higher order would have made.
GAINS, DIVISORS = _tables()
