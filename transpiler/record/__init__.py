"""Records a program by running rewritten functions on symbolic values, with no effect.

Each package imports only those before it:

    core         the recorder, its journal and frames, transactions and decisions
    values       the protocol of symbolic values, and one class for each kind
    numpy        the primitives that emit array ops
    foreign      host calls of code that is not recorded
    view_casts   arrays of records, of dates and of subclasses
    inputs       external objects as inputs, guards and deferred stores
    stop_flags   external variables that may end a running loop
    control      branches and loops
    breaks       statements that are left to Python, and exits
    python       the hooks of rewritten code, calls, and builtins
"""

from ..library import meanings  # noqa: F401 (it fills the registry)
from . import foreign, numpy, python, values  # noqa: F401 (they fill the registries)
from .core.errors import Unsupported
from .core.recorder import current
from .recording import Recording, record

__all__ = [
    "Recording",
    "Unsupported",
    "current",
    "record",
]
