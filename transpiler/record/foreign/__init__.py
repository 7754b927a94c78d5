"""Calls of code that is not recorded, which become host calls."""

from . import chosen, declared_calls, effects  # noqa: F401 (they fill the registry)
