"""Fills the registry with the library's meanings.

The package does not do so itself, as a cached program may need no more than one class of it.
"""

from . import numpy  # noqa: F401
from .python import containers, data_classes, hash_tables, mappings, prelude, sorting, standard  # noqa: F401
