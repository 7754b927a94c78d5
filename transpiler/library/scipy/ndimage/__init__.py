"""Library code for `scipy.ndimage`."""

from . import filters  # noqa: F401 (it fills the registry)
