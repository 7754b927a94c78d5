"""`scipy.stats`. Importing this package fills the registry."""

from . import (  # noqa: F401
    bivariate,
    correlation,
    descriptive,
    draws,
    expectation,
    frozen,
    kernel_density,
    multivariate,
    t_tests,
    univariate,
)
