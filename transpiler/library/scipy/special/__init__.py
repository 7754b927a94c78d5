"""`scipy.special`. Importing this package fills the registry."""

from . import elementwise, orthogonal, reductions, wrappers  # noqa: F401
