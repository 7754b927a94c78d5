"""The Gauss-Kronrod rules of 21 and of 15 points, with QUADPACK's estimate of their error."""

from typing import Any

import numpy as np

from ...intrinsics import counted

EPSILON, TINY, HUGE = (float(getattr(np.finfo(float), name)) for name in ("eps", "tiny", "max"))

# A row has a node in [0, 1], its weight in the Kronrod rule and that in the Gauss rule. The rows
# are in the order in which QUADPACK visits them.
_RULE_21 = (
    (0.0, 0.1494455540029169, 0.0),
    (0.9739065285171717, 0.032558162307964725, 0.06667134430868814),
    (0.8650633666889845, 0.07503967481091996, 0.1494513491505806),
    (0.6794095682990244, 0.10938715880229764, 0.21908636251598204),
    (0.4333953941292472, 0.13470921731147334, 0.26926671930999635),
    (0.14887433898163122, 0.14773910490133849, 0.29552422471475287),
    (0.9956571630258081, 0.011694638867371874, 0.0),
    (0.9301574913557082, 0.054755896574351995, 0.0),
    (0.7808177265864169, 0.0931254545836976, 0.0),
    (0.5627571346686047, 0.12349197626206584, 0.0),
    (0.2943928627014602, 0.14277593857706009, 0.0),
)
_RULE_15 = (
    (0.0, 0.20948214108472782, 0.4179591836734694),
    (0.9914553711208126, 0.022935322010529224, 0.0),
    (0.9491079123427585, 0.06309209262997856, 0.1294849661688697),
    (0.8648644233597691, 0.10479001032225019, 0.0),
    (0.7415311855993945, 0.14065325971552592, 0.27970539148927664),
    (0.5860872354676911, 0.1690047266392679, 0.0),
    (0.4058451513773972, 0.19035057806478542, 0.3818300505051189),
    (0.20778495500789848, 0.20443294007529889, 0.0),
)


def _in_full(rule: tuple[tuple[float, float, float], ...]) -> Any:
    """The three columns for the centre and each pair of nodes, padded with zeros to 21 points."""
    rows = [rule[0], *((side * x, *weights) for x, *weights in rule[1:] for side in (-1, 1))]
    return np.array(rows + [(0.0, 0.0, 0.0)] * (21 - len(rows))).T


RULES = np.array([_in_full(_RULE_21), _in_full(_RULE_15)])
NODES, KRONROD, GAUSS = range(3)


class Span:
    """The range from `a` up to `b`. An infinite one is the image of `0 < t <= 1`.

    That map is `origin + direction * (1 - t) / t`. The whole line is folded onto its upper half.
    """

    def __init__(self, a: Any, b: Any) -> None:
        is_open_below, is_open_above = bool(a == -np.inf), bool(b == np.inf)
        self.is_infinite = is_open_below or is_open_above
        self.is_folded = is_open_below and is_open_above
        self.origin = np.float64(0) if self.is_folded else b if is_open_below else a
        self.direction = 1.0 if is_open_above else -1.0
        self.start = np.float64(0) if self.is_infinite else a
        self.end = np.float64(1) if self.is_infinite else b
        self.evaluations = 30 if self.is_folded else 15 if self.is_infinite else 21

    def cut_at(self, points: Any) -> Any:
        """Its ends, and in order those of the points that lie between them."""
        if points is None:
            return np.array([self.start, self.end])
        ends = [self.start]
        for point in np.sort(np.asarray(points, float).ravel()):
            if ends[-1] < point < self.end:
                ends.append(point)
        ends.append(self.end)
        return np.array(ends)


def _mirrored_slots(node: Any) -> Any:
    """On the whole line, QUADPACK visits each pair of nodes and then its mirror image."""
    above = 0 if node == 0 else 2 * node - 1 + node % 2
    return above, above + (1 if node == 0 else 2)


def estimate(function: Any, span: Span, left: Any, right: Any) -> Any:
    """Give the integral and its error, and the integrals of `abs(f)` and of `abs(f - mean)`."""
    centre, half, rule = 0.5 * (left + right), 0.5 * (right - left), RULES[int(span.is_infinite)]
    t, places, values = centre + half * rule[NODES], np.empty(30), np.zeros(30)
    if not span.is_infinite:
        places[:21] = t
    elif not span.is_folded:
        places[:21] = span.origin + span.direction * (1 - t) / t
    else:
        for k in counted(0, 15):
            above, below = _mirrored_slots(k)
            places[above] = (1 - t[k]) / t[k]
            places[below] = -places[above]
    for k in counted(0, span.evaluations):
        values[k] = function(float(places[k]))
    if span.is_folded:
        for k in counted(0, 15):
            above, below = _mirrored_slots(k)
            values[k] = values[above] + values[below]
        values[15:] = 0
    if span.is_infinite:
        values[:21] = values[:21] / t / t
    kronrod, gauss = rule[KRONROD, 0] * values[0], rule[GAUSS, 0] * values[0]
    magnitude, spread = abs(kronrod), np.float64(0)
    for j in counted(1, 11):
        below, above = values[2 * j - 1], values[2 * j]
        kronrod += rule[KRONROD, 2 * j] * (below + above)
        gauss += rule[GAUSS, 2 * j] * (below + above)
        magnitude += rule[KRONROD, 2 * j] * (abs(below) + abs(above))
    for k in counted(0, 21):
        spread += rule[KRONROD, k] * abs(values[k] - 0.5 * kronrod)
    magnitude, spread, error = magnitude * half, spread * half, abs((kronrod - gauss) * half)
    if spread != 0 and error != 0:
        ratio = 200 * error / spread
        error = spread * np.fmin(1.0, ratio * np.sqrt(ratio))
    if magnitude > TINY / (50 * EPSILON):
        error = np.fmax(50 * EPSILON * magnitude, error)
    return kronrod * half, error, magnitude, spread
