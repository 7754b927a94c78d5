"""External objects of another package that are read as instances of a polyfill class."""

from __future__ import annotations

import sys
from collections.abc import Hashable
from typing import Any

from tostatic.transpiler.calltime.guards.sources import Attribute, Derived, Source
from tostatic.transpiler.calltime.markers import UNBOUND
from tostatic.transpiler.library.python.containers import STAND_INS
from tostatic.transpiler.library.scipy import load_decompositions
from ..core.errors import Unsupported
from ..core.journal import Box
from ..core.recorder import current
from ..values.instance import Instance
from .external_state import RealObject


class _Renamed(RealObject):
    """Each field is one of the real object's attributes, or is computed from it on entry."""

    def __init__(self, real: Any, source: Source, fields: dict[str, Any]) -> None:
        super().__init__(real, source)
        self.fields = fields

    def _keys(self) -> tuple[Any, ...]:
        return tuple(self.fields)

    def _is_kept(self, key: Any) -> bool:
        return isinstance(self.fields.get(key), str) and hasattr(self.real, "__dict__")

    def source_of(self, key: Any) -> Any:
        if (field := self.fields.get(key)) is None:  # Such as the name of a method.
            return super().source_of(key)
        if callable(field):
            return Derived(field, (self.source,))
        return super().source_of(field) if self._is_kept(key) else Attribute(self.source, field)

    def load(self, key: Any) -> object:
        if (field := self.fields.get(key)) is None:
            return UNBOUND
        value = field(self.real) if callable(field) else getattr(self.real, field, UNBOUND)
        return current().wrap(value, self.source_of(key), key.strip("_"))

    def store(self, key: Hashable, box: Box) -> None:
        if not self._is_kept(key):
            problem = f"a `{type(self.real).__name__}` from outside is rebuilt in place"
            raise Unsupported(problem, "change a copy of it")
        RealObject(self.real, self.source).store(self.fields[str(key)], box)


def wrap(real: Any, source: Source) -> Instance | None:
    cls = type(real)
    is_superlu = cls.__name__ == "SuperLU"  # That class does not name its module.
    load_decompositions(getattr(sys.modules.get("scipy.sparse"), "eye", 0) if is_superlu else cls)
    if cls not in STAND_INS:
        return None
    polyfill, fields = STAND_INS[cls]
    return Instance(polyfill, _Renamed(real, source, fields))
