"""Runs rewritten functions on symbolic values, with no effect, to record them as programs."""

from . import builtin, copies, maths, queries, reductions, shapes, standard, unbuffered  # noqa: F401  These register primitives.
from .context import current, give_up, primitive
from .manual import NotToStatic
from .outside import Wrapper
from .recorder import Hints
from .recording import Recording, record

__all__ = [
    "Hints",
    "NotToStatic",
    "Recording",
    "Wrapper",
    "current",
    "give_up",
    "primitive",
    "record",
]
