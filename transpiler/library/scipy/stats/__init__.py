"""`scipy.stats`. Importing this package fills the registry."""

from . import correlation, descriptive, draws, frozen, kernel_density, multivariate, univariate  # noqa: F401
