"""What guards and programs ask of a function that `functools.lru_cache` wraps."""

from __future__ import annotations

from typing import Any

from tostatic.program.host_ops import PythonCall


def cache_parameters(cached: Any) -> tuple[int | None, bool]:
    return tuple(cached.cache_parameters().values())


def is_filled(cached: Any) -> bool:
    return bool(cached.cache_info().currsize)


def call_cached(cached: Any, names: tuple[str, ...], *values: object) -> Any:
    count = len(values) - len(names)
    return cached(*values[:count], **dict(zip(names, values[count:])))


def tuple_of(cls: type[tuple[Any, ...]], *items: object) -> tuple[Any, ...]:
    return tuple.__new__(cls, items)


def cache_counts(cached: Any) -> tuple[int, int, int]:
    hits, misses, _, size = cached.cache_info()
    return hits, misses, size


class CountedCall(PythonCall):
    """A pure call that is neither dropped nor moved, because a cache counts it."""
