"""Library code for `scipy.signal`."""

from . import convolution, design, recursive  # noqa: F401 (they fill the registry)
