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
from types import ModuleType
from typing import Any

from .forks import NO_FORK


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
    with NO_FORK:
        was_collecting = gc.isenabled()
        try:
            gc.disable()
            return contextvars.Context().run(importlib.import_module, name)
        finally:
            if was_collecting:
                gc.enable()
