"""Student's and Welch's tests along the first axis. Outside a derivative they are left to SciPy."""

from typing import Any

import numpy as np
from scipy import special, stats

from tostatic.transpiler.registry import decomposition
from ...differentiation import derivative_order
from ...intrinsics import require_equal
from ...python.containers import PolyfillClass
from .descriptive import sample

_SIDES = ("two-sided", "less", "greater")


class TTest(PolyfillClass):
    """A tuple of the statistic and the p-value."""

    real = type(stats.ttest_1samp([0.0, 1.0], 0.0))

    def __init__(self, gap: Any, variance: Any, df: Any, alternative: Any) -> None:
        if alternative not in _SIDES:
            raise NotImplementedError
        self.statistic, self._df, self._alternative = gap / np.sqrt(variance), df, alternative

    @property
    def pvalue(self) -> Any:
        t = self.statistic
        if self._alternative == "two-sided":
            return 2 * special.stdtr(self._df, -np.abs(t))
        return special.stdtr(self._df, t if self._alternative == "less" else -t)

    def __iter__(self) -> Any:
        return iter((self.statistic, self.pvalue))

    def __getitem__(self, key: Any) -> Any:
        return (self.statistic, self.pvalue)[key]


def _summary(a: Any) -> tuple[Any, Any, Any]:
    """The mean, the unbiased variance and the size of a sample."""
    if not derivative_order():
        raise NotImplementedError
    a = sample(a)
    return a.mean(0), a.var(0, ddof=1), np.float64(len(a))


@decomposition(stats.ttest_1samp)
def ttest_1samp(a: Any, popmean: Any, *, alternative: Any = "two-sided") -> TTest:
    mean, variance, n = _summary(a)
    if np.ndim(popmean):
        raise NotImplementedError
    return TTest(mean - popmean, variance / n, n - 1, alternative)


@decomposition(stats.ttest_rel)
def ttest_rel(a: Any, b: Any, *, alternative: Any = "two-sided") -> TTest:
    if np.ndim(a) != np.ndim(b):
        raise NotImplementedError
    a, b = sample(a), sample(b)
    require_equal(len(a), len(b), "the samples")
    return ttest_1samp(a - b, 0.0, alternative=alternative)


@decomposition(stats.ttest_ind)
def ttest_ind(a: Any, b: Any, *, equal_var: Any = True, alternative: Any = "two-sided") -> TTest:
    (first, u, m), (second, v, n) = _summary(a), _summary(b)
    if np.ndim(a) != np.ndim(b):
        raise NotImplementedError
    if equal_var:
        df = m + n - 2
        squares = (u * (m - 1) if m > 1 else 0 * first) + (v * (n - 1) if n > 1 else 0 * second)
        return TTest(first - second, squares / df * (1 / m + 1 / n), df, alternative)
    u, v = u / m, v / n
    return TTest(
        first - second, u + v, (u + v) ** 2 / (u**2 / (m - 1) + v**2 / (n - 1)), alternative
    )
