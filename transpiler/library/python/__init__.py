"""Polyfills of the builtins and of the standard library."""

from . import containers, prelude, standard  # noqa: F401 (they fill the registry)
