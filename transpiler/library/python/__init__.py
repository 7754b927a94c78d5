"""Polyfills of the builtins and of the standard library."""

from . import containers, hash_tables, mappings, prelude, standard  # noqa: F401 (they fill the registry)
