"""The primitive ops. Each class holds all that is known about one op."""

from .control import Check, Guard, If, Loop
from .elementwise import Iota, Map
from .host import Host, Publish, Surprise
from .indexing import Gather, GetElement, IndexPut, Nonzero, SetElement, SetValue
from .lists import ListAppend, ListGet, ListLength, ListPop, ListSet, NewList
from .memory import Empty, Reinterpret, Reshape, View
from .reductions import ArgReduce, Reduce, Scan
from .watch import Latest, VolatileElement

__all__ = [
    "ArgReduce",
    "Check",
    "Empty",
    "Gather",
    "GetElement",
    "Guard",
    "Host",
    "If",
    "IndexPut",
    "Iota",
    "Latest",
    "ListAppend",
    "ListGet",
    "ListLength",
    "ListPop",
    "ListSet",
    "Loop",
    "Map",
    "NewList",
    "Nonzero",
    "Publish",
    "Reduce",
    "Reinterpret",
    "Reshape",
    "Scan",
    "SetElement",
    "SetValue",
    "Surprise",
    "View",
    "VolatileElement",
]
