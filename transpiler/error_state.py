"""NumPy's settings for floating-point errors. A program is recorded for those that raise."""

import importlib
from collections.abc import Callable

import numpy as np

from tostatic.program.float_errors import KINDS, Traps

error_state: Callable[[], object]
"""It gives the same object until the settings change."""
try:
    error_state = importlib.import_module("numpy._core.umath")._extobj_contextvar.get
except (ImportError, AttributeError):  # The name is private. Without it, they always seem changed.
    error_state = object

MODES = ("ignore", "warn", "raise")  # Compiled code cannot call, print or log.

_latest: tuple[object, Traps | None] = None, None


def current_traps() -> Traps | None:
    """The errors that raise now; or None if one has a mode that is not among the `MODES`."""
    global _latest
    state, traps = _latest
    if (now := error_state()) is not state:
        modes = dict(np.geterr())
        is_supported = all(mode in MODES for mode in modes.values())
        traps = tuple(kind for kind in KINDS if modes[kind] == "raise") if is_supported else None
        _latest = now, traps
    return traps
