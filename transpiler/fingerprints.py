"""Digests for the keys of the disk cache. Each is the same in every process."""

from __future__ import annotations

import marshal
import os
import sys
import weakref
from _blake2 import blake2b  # `hashlib` would load OpenSSL.
from functools import cache
from types import CodeType

from .probed import without_probes

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_SOURCE_FOLDERS = ("program", "runtime", "transpiler")
_SOURCE_SUFFIXES = (".py", ".c", ".h")

# By `id`, because comparing code objects takes as long as digesting them.
_digests: dict[int, tuple[weakref.ref[CodeType], bytes]] = {}


def of_code(code: CodeType) -> bytes:
    """A digest of all that `code` holds, except for its file's name and its first line's number.

    Columns count, and so do lines relative to the first.
    """
    key = id(code := without_probes(code))
    known = _digests.get(key)
    if known is not None and known[0]() is code:
        return known[1]
    content = (
        (code.co_name, code.co_qualname, code.co_flags),
        (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount),
        (code.co_names, code.co_varnames, code.co_cellvars, code.co_freevars),
        (code.co_code, code.co_linetable, code.co_exceptiontable),
        [_constant(constant, code.co_firstlineno) for constant in code.co_consts],
    )
    digest = _digest(content)
    forget = _digests.pop  # The module's globals may be gone when the last code object goes.
    _digests[key] = weakref.ref(code, lambda _: forget(key, None)), digest
    return digest


def _digest(value: object) -> bytes:
    return blake2b(_serialized(value), digest_size=32).digest()


def _serialized(value: object) -> bytes:
    """Version 2 of `marshal` writes no references, which would depend on reference counts.

    It also sorts the items of a frozenset, whose order depends on the process's hash seed.
    """
    return marshal.dumps(value, 2)  # type: ignore[arg-type]


def _constant(constant: object, first_line: int) -> object:
    if isinstance(constant, CodeType):
        return of_code(constant), constant.co_firstlineno - first_line
    try:
        return _serialized(constant)
    except ValueError:
        # Slices are constants from Python 3.14. Any other object was put there by a tool that
        # edits code. Its value is unknown, so the code matches no other.
        return repr(constant) if type(constant) is slice else os.urandom(16).hex()


@cache
def of_tostatic() -> bytes:
    """A digest of Python's version and options, and of the size and time of tostatic's sources."""
    try:
        sources = [_listing(os.path.join(_PACKAGE, name)) for name in _SOURCE_FOLDERS]
    except OSError:  # The sources cannot be listed, so they match no others.
        return os.urandom(32)
    return _digest((sys.version, sys.flags.optimize, sources))


def _listing(folder: str) -> list[object]:
    """The sources in and below `folder`. Asking through its descriptor is a third quicker."""
    found: list[object] = [folder]
    descriptor = os.open(folder, os.O_RDONLY) if os.stat in os.supports_dir_fd else None
    prefix = folder + os.sep if descriptor is None else ""
    try:
        for name in sorted(os.listdir(folder)):
            if name.endswith(_SOURCE_SUFFIXES) and name[0] != ".":  # Editors leave hidden links.
                status = os.stat(prefix + name, dir_fd=descriptor)
                found += name, status.st_size, status.st_mtime_ns
            elif name.isidentifier() and name != "__pycache__":
                path = os.path.join(folder, name)
                found += _listing(path) if os.path.isdir(path) else []
    finally:
        if descriptor is not None:
            os.close(descriptor)
    return found
