"""Compiled libraries and rewritten code on disk. A cache that cannot be used only costs time.

Each entry is one file, renamed into place, that ends with a checksum of the rest. A dynamic loader
ignores those extra bytes.
"""

from __future__ import annotations

import contextlib
import os
from _blake2 import (
    blake2b,  # `hashlib` would load OpenSSL, which takes longer than all our hashing.
)
from pathlib import Path

MAX_BYTES = 128 << 20
_CHECKSUM_BYTES, _LENGTH_BYTES = 32, 4
_SUFFIXES = ("so", "code", "part", "sum")  # The first release kept checksums in files of their own.


def _checksum(content: bytes) -> bytes:
    return blake2b(content, digest_size=_CHECKSUM_BYTES).digest()


def key_for(described: object) -> str:
    """A name for an entry, from the `repr` of all that it depends on."""
    return _checksum(repr(described).encode()).hex()[:40]


def _user() -> int:
    """Who owns the files that this process makes."""
    if hasattr(os, "getuid"):
        return os.getuid()
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.fstat(file.fileno()).st_uid


def folder() -> Path:
    """Where libraries are kept. It has a level of its own so that it can be closed to others."""
    chosen = os.environ.get("TOSTATIC_CACHE_DIR")
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(chosen or Path(caches, "tostatic")).absolute() / f"kernels-{_user()}"


def _private_folder() -> Path:
    path = folder()
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = path.stat()
    if status.st_uid != _user() or status.st_mode & 0o022:
        raise PermissionError(f"others can write to {path}")
    return path


def _verified(name: str) -> bytes | None:
    """The content of an entry, if it is whole. That counts as a use of the entry."""
    with contextlib.suppress(OSError):
        path = _private_folder() / name
        stored = path.read_bytes()
        content, checksum = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
        if _checksum(content) == checksum:
            with contextlib.suppress(OSError):
                os.utime(path)
            return content
    return None


def _save(name: str, content: bytes) -> Path:
    path = _private_folder() / name
    partial = path.with_name(f"{os.urandom(12).hex()}.part")
    try:
        with open(partial, "xb") as file:
            file.write(content + _checksum(content))
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)
    return path


def find(key: str) -> Path | None:
    """The library for `key`, if it is whole: loading a damaged one could crash the process."""
    return None if _verified(f"{key}.so") is None else folder() / f"{key}.so"


def store(key: str, library: bytes) -> Path | None:
    with contextlib.suppress(OSError):
        _private_folder()  # Nothing is removed from a folder that is not ours alone.
        _evict(MAX_BYTES - len(library) - _CHECKSUM_BYTES)
        return _save(f"{key}.so", library)
    return None


def read(key: str) -> bytes | None:
    """What `write` has stored, if it is whole."""
    return _verified(f"{key}.code")


def write(key: str, content: bytes) -> None:
    """Store something small. Room for it is made when the next library is stored."""
    with contextlib.suppress(OSError):
        _save(f"{key}.code", content)


def append(key: str, record: bytes) -> None:
    """Add to an entry that grows. It takes one write, so processes can append at the same time."""
    framed = len(record).to_bytes(_LENGTH_BYTES) + record + _checksum(record)
    with contextlib.suppress(OSError), open(_private_folder() / f"{key}.code", "ab", 0) as file:
        file.write(framed)


def records(key: str) -> list[bytes]:
    """What `append` has stored. A damaged entry is removed, to start afresh."""
    found = []
    with contextlib.suppress(OSError):
        path = _private_folder() / f"{key}.code"
        stored, position = path.read_bytes(), 0
        while position < len(stored):
            start = position + _LENGTH_BYTES
            end = start + int.from_bytes(stored[position:start])
            record, position = stored[start:end], end + _CHECKSUM_BYTES
            if _checksum(record) != stored[end:position]:
                path.unlink()
                return []
            found.append(record)
        os.utime(path)
    return found


def entries() -> list[tuple[Path, os.stat_result]]:
    """What is stored, and what killed processes have left half written; the least recent first."""
    found = []
    for path in (path for suffix in _SUFFIXES for path in folder().glob(f"*.{suffix}")):
        with contextlib.suppress(FileNotFoundError):
            found.append((path, path.stat()))
    return sorted(found, key=lambda entry: entry[1].st_mtime)


def _evict(limit: int) -> None:
    found = entries()
    total = sum(status.st_size for _, status in found)
    for path, status in found:
        if total <= limit:
            break
        path.unlink(missing_ok=True)
        total -= status.st_size


def clear() -> None:
    _evict(-1)
