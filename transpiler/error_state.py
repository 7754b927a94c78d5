"""NumPy's settings for floating-point errors, which native code cannot obey."""

import importlib
from collections.abc import Callable

error_state: Callable[[], object]
"""It gives the same object until the settings change."""
try:
    error_state = importlib.import_module("numpy._core.umath")._extobj_contextvar.get
except (ImportError, AttributeError):  # The name is private. Without it, they always seem changed.
    error_state = object
