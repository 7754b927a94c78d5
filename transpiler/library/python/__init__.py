"""Polyfills of the builtins and of the standard library."""

from . import containers, data_classes, hash_tables, mappings, prelude, sorting, standard  # noqa: F401
