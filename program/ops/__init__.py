"""The primitive ops. Each class holds all that is known about one op."""

from ..host_ops import Draw, HostCall, LibraryCall, PureCall, PythonCall, StoreExternal
from .control import Check, EntryGuard, If, Loop, phis
from .elementwise import Iota, Map
from .exact import OrderedSum
from .indexing import Gather, GetElement, IndexPut, Nonzero, SetElement, SetValue
from .lists import ListAppend, ListCopy, ListGet, ListLength, ListMove, ListPop, ListSet, NewList
from .memory import Bitcast, Empty, Reinterpret, Reshape, View
from .reductions import ArgReduce, Reduce, Scan
from .watch import Latest, VolatileElement
