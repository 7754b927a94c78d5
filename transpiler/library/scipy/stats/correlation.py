"""`pearsonr` and `linregress` of two vectors. SciPy makes a result object that goes to Python."""

import warnings
from typing import Any, ClassVar

import numpy as np
from scipy import special, stats

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, pick
from ...intrinsics import surely
from ...python.containers import PolyfillClass
from .descriptive import centred, sample


class _Correlation(PolyfillClass):
    """A tuple of the `_fields`. Those that take more work are computed when they are read."""

    _fields: ClassVar[tuple[str, ...]]

    def __init__(self, x: Any, y: Any) -> None:
        x, y = sample(x), sample(y)
        if (x.ndim, y.ndim) != (1, 1) or not (surely(len(x) == len(y)) and surely(len(x) > 2)):
            raise NotImplementedError
        self._x, self._y, self._freedom = x.copy(), y.copy(), len(x) - 2.0
        (dx, self._x_variance, _), (dy, self._y_variance, _) = centred(x, 0), centred(y, 0)
        self._covariance = np.mean(dx * dy)
        r = self._covariance / (np.sqrt(self._x_variance) * np.sqrt(self._y_variance))
        self._r = pick(np.abs(r) > 1, np.sign(r), r)

    def __len__(self) -> int:
        return len(self._fields)

    def __iter__(self) -> Any:
        return iter(tuple([getattr(self, name) for name in self._fields]))

    def __getitem__(self, key: Any) -> Any:
        return getattr(self, self._fields[key]) if isinstance(key, int) else tuple(self)[key]

    @property
    def pvalue(self) -> Any:
        half = self._freedom / 2
        return 2 * special.betainc(half, half, (1 - np.abs(self._r)) / 2)


def _is_constant(a: Array) -> Any:
    return np.all(a == a[0])


class Pearson(_Correlation):
    real, _fields = type(stats.pearsonr([0, 1, 3], [0, 1, 2])), ("statistic", "pvalue")

    def __init__(self, x: Any, y: Any) -> None:
        super().__init__(x, y)
        if _is_constant(self._x) or _is_constant(self._y):
            text = "An input array is constant; the correlation coefficient is not defined."
            warnings.warn(text, stats.ConstantInputWarning, stacklevel=1)
            self._r = self._r * np.nan
        self.statistic = self.correlation = self._r

    def realised(self) -> Any:
        with warnings.catch_warnings(action="ignore"):
            return stats.pearsonr(self._x, self._y)


class Regression(_Correlation):
    real = type(stats.linregress([0, 1, 3], [0, 1, 2]))
    _fields = ("slope", "intercept", "rvalue", "pvalue", "stderr")

    def __init__(self, x: Any, y: Any) -> None:
        super().__init__(x, y)
        if _is_constant(self._x):
            raise ValueError("Cannot calculate a linear regression if all x values are identical")
        self.slope, self.rvalue = self._covariance / self._x_variance, self._r
        self.intercept = self._y.mean() - self.slope * self._x.mean()

    @property
    def stderr(self) -> Any:
        return np.sqrt((1 - self._r**2) * self._y_variance / self._x_variance / self._freedom)

    @property
    def intercept_stderr(self) -> Any:
        return self.stderr * np.sqrt(self._x_variance + self._x.mean() ** 2)

    def realised(self) -> Any:
        return stats.linregress(self._x, self._y)


@decomposition(stats.pearsonr, result=Pearson)
@decomposition(stats.linregress, result=Regression)
def _correlate(x: Any, y: Any, *, result: Any) -> Any:
    return result(x, y)
