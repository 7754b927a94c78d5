"""`multivariate_normal`: standard normal numbers, times a square root of the covariance."""

from typing import Any

import numpy as np

from ..differentiation import derivative_order
from ..intrinsics import on_host
from .draws import plain_draw


def multivariate_normal(
    generator: Any, mean: Any, cov: Any, size: Any = None, *rest: Any, **named: Any
) -> Any:
    """The products are NumPy's own, on operands in the same layouts, so its bits are kept."""
    centre, spread = np.asarray(mean), np.asarray(cov)
    is_modern = isinstance(generator, np.random.Generator)
    is_real = centre.dtype.kind in "iuf" and spread.dtype.kind in "iuf"
    by_cholesky = is_modern and named == {"method": "cholesky"}
    if rest or (named and not by_cholesky) or not is_real or (centre.ndim, spread.ndim) != (1, 2):
        return plain_draw(generator, "multivariate_normal", mean, cov, size, *rest, **named)
    count = len(centre)
    if spread.shape[0] != spread.shape[1]:
        raise ValueError("cov must be 2 dimensional and square")
    if len(spread) != count:
        raise ValueError("mean and cov must have same length")
    if count == 0:
        raise ValueError("mean and cov cannot be empty")
    lengths = () if size is None else (size,) if isinstance(size, int | np.integer) else size
    standard = generator.standard_normal((*lengths, count))
    rows, spread = standard.reshape(-1, count), spread.astype(np.float64)
    if by_cholesky:
        factor = on_host(np.linalg.cholesky, spread.shape, spread).T
    else:
        u, s, vh = np.linalg.svd(spread)
        if not np.all(abs((vh.T * s) @ vh - spread) < 0.9e-8 * (1 + abs(spread))):
            validate(is_modern, spread)
        factor = (u * np.sqrt(s)).T if is_modern else np.sqrt(s)[:, None] * vh
    multiply = np.matmul if is_modern or derivative_order() else np.dot  # `dot` has no rule.
    product = on_host(multiply, rows.shape, rows, factor)
    return (centre + product).reshape(standard.shape)


def validate(is_modern: bool, cov: Any) -> None:
    """Have NumPy warn, if `cov` is no covariance to it. This is called from the program."""
    scratch = np.random.default_rng(0) if is_modern else np.random.RandomState(0)
    scratch.multivariate_normal(np.zeros(len(cov)), cov)
