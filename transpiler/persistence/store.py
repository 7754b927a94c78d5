"""The stored versions of one piece of code: this process's in memory, and everyone's on disk.

Processes that add a version at the same time may lose one, which costs only a recording.
"""

from __future__ import annotations

import marshal
from collections.abc import Iterator

import numpy as np

from tostatic.runtime import cache
from .. import fingerprints

MAX_VERSIONS = 16  # Under one key. The oldest make way.
_MAX_KEYS = 512  # In memory.

_in_memory: dict[str, list[bytes]] = {}


def key_for(*described: object) -> str:
    return cache.key_for(("versions", fingerprints.of_tostatic(), np.__version__, described))


def versions(key: str) -> Iterator[bytes]:
    """The oldest first, so that a process takes the same steps as the one that has stored them."""
    own = _in_memory.get(key, [])
    yield from own
    yield from (each for each in _on_disk(key) if each not in own)


def add(key: str, version: bytes) -> None:
    _in_memory[key] = _with(_in_memory.pop(key, []), version)
    for oldest in [*_in_memory][:-_MAX_KEYS]:
        _in_memory.pop(oldest, None)
    cache.write(key, marshal.dumps(_with(_on_disk(key), version)))


def _on_disk(key: str) -> list[bytes]:
    stored = cache.read(key)
    return marshal.loads(stored) if stored else []


def _with(known: list[bytes], version: bytes) -> list[bytes]:
    return [*(each for each in known if each != version), version][-MAX_VERSIONS:]
