"""Symbolic values: what recorded code holds, and what Python's operations do with it.

`protocol` declares the operations, and `dispatch` applies them. Each other class is one kind of
value. To add a kind, subclass `Proxy`, override what it supports, and register where it comes
from: with `wraps` if it is external, and with a `primitive` if recorded code makes it.
"""

from . import constants, dicts, function, hash_index, instance, ranges, tuples  # noqa: F401 (they register)
