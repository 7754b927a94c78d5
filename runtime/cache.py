"""Compiled libraries and rewritten code on disk. A cache that cannot be used only costs time."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

from .forks import NO_FORK

MAX_BYTES = 128 << 20


def _user() -> int:
    """Who owns the files that this process makes."""
    if hasattr(os, "getuid"):
        return os.getuid()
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


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def find(key: str) -> Path | None:
    """The library for `key`, if it is whole: loading a damaged one could crash the process."""
    try:
        path = _private_folder() / f"{key}.so"
        if _digest(path.read_bytes()) != path.with_suffix(".sum").read_bytes():
            return None
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return path


def store(key: str, content: bytes) -> Path | None:
    try:
        path = _private_folder() / f"{key}.so"
        _evict(MAX_BYTES - len(content))
        _write(path, content)
        _write(path.with_suffix(".sum"), _digest(content))
    except OSError:
        return None
    return path


def read(key: str) -> bytes | None:
    """What `write` has stored, if it is whole."""
    with contextlib.suppress(OSError):
        stored = (_private_folder() / f"{key}.code").read_bytes()
        if _digest(stored[32:]) == stored[:32]:
            return stored[32:]
    return None


def write(key: str, content: bytes) -> None:
    """For small contents: room is made when the next library is stored."""
    with contextlib.suppress(OSError):
        _write(_private_folder() / f"{key}.code", _digest(content) + content)


def _write(path: Path, content: bytes) -> None:
    with NO_FORK:  # `tempfile` takes a lock when it is first used.
        descriptor, partial = tempfile.mkstemp(".part", dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)


def entries() -> list[tuple[Path, os.stat_result]]:
    """What is stored, and what killed processes have left half written; the least recent first."""
    found = []
    for path in (path for kind in ("so", "code", "part") for path in folder().glob(f"*.{kind}")):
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
        path.with_suffix(".sum").unlink(missing_ok=True)
        total -= status.st_size


def clear() -> None:
    _evict(-1)
