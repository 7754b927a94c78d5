"""Library code for `scipy.ndimage`."""

from . import filters, measurements, resampling  # noqa: F401 (they fill the registry)
