"""Compiled libraries and rewritten code on disk. A cache that cannot be used only costs time.

Each entry is one file, renamed into place, that ends with a checksum of the rest. A dynamic loader
ignores those extra bytes.
"""

from __future__ import annotations

import contextlib
import os
from _blake2 import blake2b  # `hashlib` would first load OpenSSL.
from typing import TYPE_CHECKING

from .lazy import LazyModule

if TYPE_CHECKING:
    import pathlib
else:
    pathlib = LazyModule("pathlib")  # It is slow to import, and reading the cache needs none.

MAX_BYTES = 128 << 20
BYTECODE = "pyc"  # The suffix of our own modules, which are none of the user's entries.
_SLACK = 1 / 256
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


def _folder() -> str:
    if not (root := os.environ.get("TOSTATIC_CACHE_DIR")):
        caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        root = os.path.join(caches, "tostatic")
    return os.path.join("" if os.path.isabs(root) else os.getcwd(), root, f"kernels-{_user()}")


def folder() -> pathlib.Path:
    """Where libraries are kept. It has a level of its own so that it can be closed to others."""
    return pathlib.Path(_folder())


def _private(name: str) -> str:
    """The path of an entry, in a folder that only this user can write to."""
    path = _folder()
    try:
        status = os.stat(path)
    except FileNotFoundError:
        os.makedirs(path, mode=0o700, exist_ok=True)
        status = os.stat(path)
    if status.st_uid != _user() or status.st_mode & 0o022:
        raise PermissionError(f"others can write to {path}")
    return path + os.sep + name


def _content(path: str) -> bytes:
    with open(path, "rb", 0) as file:
        return file.readall()


def _verified(name: str) -> bytes | None:
    """The content of an entry, if it is whole. That counts as a use of the entry."""
    with contextlib.suppress(OSError):
        stored = _content(path := _private(name))
        content, checksum = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
        if _checksum(content) == checksum:
            with contextlib.suppress(OSError):
                os.utime(path)
            return content
    return None


def _save(name: str, content: bytes) -> str:
    path = _private(name)
    partial = f"{path}.{os.urandom(8).hex()}.part"
    try:
        with open(partial, "xb") as file:
            file.write(content + _checksum(content))
        os.replace(partial, path)
    except BaseException:
        pathlib.Path(partial).unlink(missing_ok=True)
        raise
    return path


def find(key: str) -> str | None:
    """The library for `key`, if it is whole: loading a damaged one could crash the process."""
    return None if library(key) is None else os.path.join(_folder(), f"{key}.so")


def library(key: str) -> bytes | None:
    """What `store` has stored, if it is whole."""
    return _verified(f"{key}.so")


def store(key: str, content: bytes) -> pathlib.Path | None:
    with contextlib.suppress(OSError):
        _private("")  # Nothing is removed from a folder that is not ours alone.
        # Reading a large folder is slow, so it is done about once for each `_SLACK` of the limit.
        if int.from_bytes(os.urandom(4)) % MAX_BYTES * _SLACK < len(content):
            _evict(MAX_BYTES - len(content) - _CHECKSUM_BYTES)
        return pathlib.Path(_save(f"{key}.so", content))
    return None


def read(key: str, suffix: str = "code") -> bytes | None:
    """What `write` has stored, if it is whole."""
    return _verified(f"{key}.{suffix}")


def write(key: str, content: bytes, suffix: str = "code") -> None:
    """Store something small. Room for it is made when the next library is stored."""
    with contextlib.suppress(OSError):
        _save(f"{key}.{suffix}", content)


def append(key: str, record: bytes) -> None:
    """Add to an entry that grows. It takes one write, so processes can append at the same time."""
    framed = len(record).to_bytes(_LENGTH_BYTES) + record + _checksum(record)
    with contextlib.suppress(OSError), open(_private(f"{key}.code"), "ab", 0) as file:
        file.write(framed)


def records(key: str) -> list[bytes]:
    """What `append` has stored. A damaged entry is removed, to start afresh."""
    found = []
    with contextlib.suppress(OSError):
        path = _private(f"{key}.code")
        stored, position = _content(path), 0
        while position < len(stored):
            start = position + _LENGTH_BYTES
            end = start + int.from_bytes(stored[position:start])
            record, position = stored[start:end], end + _CHECKSUM_BYTES
            if _checksum(record) != stored[end:position]:
                os.unlink(path)
                return []
            found.append(record)
        os.utime(path)
    return found


def entries(suffixes: tuple[str, ...] = _SUFFIXES) -> list[tuple[pathlib.Path, os.stat_result]]:
    """What is stored, and what killed processes have left half written; the least recent first."""
    found = []
    for path in (path for suffix in suffixes for path in folder().glob(f"*.{suffix}")):
        with contextlib.suppress(FileNotFoundError):
            found.append((path, path.stat()))
    return sorted(found, key=lambda entry: entry[1].st_mtime)


def _evict(limit: int) -> None:
    found = entries((*_SUFFIXES, BYTECODE))
    total = sum(status.st_size for _, status in found)
    for path, status in found:
        if total <= limit:
            break
        path.unlink(missing_ok=True)
        total -= status.st_size


def clear() -> None:
    _evict(-1)
