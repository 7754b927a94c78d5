"""Functions in files: `save` records and writes one, and `load` gives it back compiled."""

from .loading import SavedFunction, load
from .saving import save

__all__ = ["SavedFunction", "load", "save"]
