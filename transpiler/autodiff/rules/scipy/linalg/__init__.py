"""The derivatives of `scipy.linalg`."""

from . import bands, eigenvalues, functions, orthogonal, systems

RULES = systems.RULES | bands.RULES | eigenvalues.RULES | orthogonal.RULES | functions.RULES
