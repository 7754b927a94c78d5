"""Library code for `scipy.signal`."""

from . import convolution, design, peaks, rates, recursive, responses, spectra, systems  # noqa: F401 (they fill the registry)
