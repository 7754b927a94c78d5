"""Library code for `scipy.signal`."""

from . import (  # noqa: F401 (they fill the registry)
    convolution,
    design,
    peaks,
    rates,
    recursive,
    responses,
    spectra,
    system_classes,
    systems,
)
