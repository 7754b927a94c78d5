"""The derivatives of host calls into `scipy.stats`. Most of it is library code, and needs none."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from ...core.context import Rule, Rules

RULES: dict[Callable[..., Any], Rules] = {
    stats.rankdata: (Rule(lambda t, y, a, *args, **kwargs: np.zeros_like(y)),),
}
