"""What rewritten code finds among its globals while it is recorded."""

from __future__ import annotations

import builtins
from typing import Any

from tostatic.program import undo
from tostatic.transpiler.calltime.markers import UNBOUND
from tostatic.transpiler.calltime.process import is_imported, is_pythons_built_in
from tostatic.transpiler.calltime.trust import is_trusted
from ..core.errors import Foreign
from ..core.frames import RecordedGlobals
from ..core.recorder import current
from ..values.protocol import present
from .hooks import Hooks
from .library_hooks import LibraryHooks


class Globals(RecordedGlobals):
    """To look a name up in the user's globals makes it an input, or guards it."""

    def __init__(self, real: dict[str, Any]) -> None:
        self.real, self.is_users = real, not is_trusted(real.get("__name__"))
        self["__ts__"] = Hooks if self.is_users else LibraryHooks
        self["__builtins__"] = {"__import__": _import}
        if not self.is_users:  # The user's needs a guard: the next run may import the script.
            self["__name__"] = real.get("__name__")

    def __missing__(self, name: str) -> Any:
        rec = current()
        if not self.is_users:
            return undo.put(
                self, name, rec.wrap(self.real.get(name, getattr(builtins, name, None)))
            )
        found = rec.namespace(self.real).get(name)
        if found is UNBOUND and hasattr(builtins, name):
            return _built_in(name)
        return present(found, NameError, f"name {name!r} is not defined")


def _built_in(name: str) -> Any:
    """Python's own need no guard in a process that has them. What a program has put there does."""
    rec, found = current(), getattr(builtins, name)
    if not is_pythons_built_in(name):
        return rec.namespace(builtins).get(name)
    rec.guards.assumptions.ask(is_pythons_built_in, name)
    return rec.wrap(found)


def _import(name: str, *details: Any) -> Any:
    """Importing runs a module's code, unless that has happened before."""
    if details[-1] or (details[-2] and not is_trusted(name)):
        raise Foreign(
            "names are imported inside the function", "import them at the top of the file"
        )
    if not is_trusted(name) and not current().guards.assumptions.ask(is_imported, name):
        raise Foreign(f"`{name}` is first imported inside the function", "import it at the top")
    return builtins.__import__(name, None, None, details[-2] or ())
