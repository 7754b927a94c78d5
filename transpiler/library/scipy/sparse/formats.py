"""The polyfill class of each of SciPy's classes, and how a matrix from outside is read as one."""

from typing import Any

from ...python.containers import stands_in
from .classes import CLASSES
from .host.patterns import real_class
from .indexing import Indexed
from .tables import Table

_FORMATS = "csr", "csc", "coo", "dia", "bsr", "lil", "dok"
_UNCERTAIN = "csr bsr", "csc bsr", "coo bsr", "csr coo", "csc coo"  # After `kron`.
_COMPRESSED = {"_data": "data", "_indices": "indices", "_indptr": "indptr"}


def _entries_of(table: Any) -> Any:
    return table.tocoo()


_FIELDS: dict[str, dict[str, Any]] = {
    "csr": _COMPRESSED,
    "csc": _COMPRESSED,
    "bsr": _COMPRESSED,
    "coo": {"_data": "data", "_coords": "coords"},
    "dia": {"_data": "data", "_offsets": "offsets"},
    "lil": {"_outside": _entries_of},
    "dok": {"_outside": _entries_of},
}


def _define(format: str, is_matrix: bool) -> None:
    """The class gets a name in this module, by which a stored program finds it."""
    real, *others = (real_class(each, is_matrix) for each in format.split())
    name = "_or_".join(each.__name__ for each in (real, *others))
    members = {"real": real, "_real": real, "or_real": tuple(others), "__module__": __name__}
    members |= {"_format": format, "_is_matrix": is_matrix}
    cls = type(name, (Table if format in ("lil", "dok") else Indexed,), members)
    CLASSES[format, is_matrix] = globals()[name] = cls
    if not others:
        stands_in(cls, _shape="_shape", **_FIELDS[format])


for _format in _FORMATS + _UNCERTAIN:
    _define(_format, True)
    _define(_format, False)
