"""Calls of code that is not recorded, which become host calls."""

from . import chosen, effects  # noqa: F401 (they fill the registry)
