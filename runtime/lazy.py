"""Modules that are imported when first used, so that a process pays only for what it needs.

Type checkers, and the test of the layers, see such an import if it is written so:

    if TYPE_CHECKING:
        from .. import pipeline
    else:
        pipeline = LazyModule("tostatic.transpiler.pipeline")
"""

import contextvars
import gc
import importlib
import sys
from types import ModuleType
from typing import Any

from . import patches
from .forks import NO_FORK

# Only the compiler as a whole has so many. No recording is under way when that is imported, which
# matters because a recording's garbage has to stay young.
_MANY_OBJECTS = 15_000


class LazyModule(ModuleType):
    """It has the attributes of the module of its name, apart from those like `__file__`.

    Tools that search all of `sys.modules` ask for those, and must not set off an import.
    """

    _module: ModuleType | None = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self._module = self._module or import_module(self.__name__)
        return getattr(self._module, name)


def import_module(name: str) -> ModuleType:
    """Import in an empty context, which hides a recording under way and `np.errstate`.

    An import makes many objects and no garbage, so the collector would only slow it down.
    """
    if name in sys.modules:
        __import__(name)  # It waits if another thread is still at work on the module.
        return sys.modules[name]
    with NO_FORK, patches.lifted():
        was_collecting, young = gc.isenabled(), gc.get_count()[0]
        try:
            gc.disable()
            return contextvars.Context().run(importlib.import_module, name)
        finally:
            if gc.get_count()[0] - young > _MANY_OBJECTS:
                _promote_all()
            patches.note_originals()
            if was_collecting:
                gc.enable()


def _promote_all() -> None:
    """Move every object to the oldest generation, without the two searches on the way there."""
    if not gc.get_freeze_count():  # What the user has frozen must stay so.
        gc.freeze()
        gc.unfreeze()
