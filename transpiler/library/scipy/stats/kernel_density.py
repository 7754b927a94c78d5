"""The sums of `gaussian_kde`, which SciPy has in Cython. The rest of the class is recorded."""

from typing import Any

import numpy as np
from scipy import special, stats

from tostatic.transpiler.registry import decomposition
from ...arguments import Array
from ...intrinsics import counted, surely


@decomposition(stats.gaussian_kde.evaluate, in_logs=False)
@decomposition(stats.gaussian_kde.logpdf, in_logs=True)
def _evaluate(self: Any, points: Any, /, *, in_logs: bool) -> Array:
    points = np.atleast_2d(points)
    if points.ndim != 2 or np.result_type(self.covariance, points) != np.float64:
        raise NotImplementedError
    if not surely(len(points) == len(self.dataset)):
        if not (surely(len(points) == 1) and surely(points.shape[1] == len(self.dataset))):
            raise NotImplementedError
        points = points.T
    whitening = np.linalg.inv(self.cho_cov)
    data, points, weights = whitening @ self.dataset, whitening @ points, self.weights
    log_height = np.sum(np.log(np.diagonal(whitening) / np.sqrt(2 * np.pi)))
    found = np.empty(points.shape[1])
    for k in counted(0, len(found)):
        exponents = log_height - 0.5 * np.sum(np.square(data - points[:, k, None]), 0)
        if in_logs:
            found[k] = special.logsumexp(exponents, b=weights)
        else:
            found[k] = np.sum(weights * np.exp(exponents))
    return found
