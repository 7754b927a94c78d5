"""The container: a zip of a manifest, one JSON document, and arrays."""

from __future__ import annotations

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

VERSIONS = (1, 2)  # A file gets the oldest that can hold its program.
MAX_BYTES = 4 << 30
MAX_TEXT_BYTES = 32 << 20
_MANIFEST, _DOCUMENT = "manifest.json", "program.json"


class FileFormatError(ValueError):
    """A file is no saved program, or is damaged, too large, or from a newer release."""


def expect(holds: object, problem: str) -> None:
    if not holds:
        raise FileFormatError(problem)


@contextmanager
def distrusting(prefix: str) -> Iterator[None]:
    """Whatever goes wrong while a file is interpreted is a fault of that file."""
    try:
        yield
    except FileFormatError as error:
        raise FileFormatError(f"{prefix}: {error}") from None
    except Exception as error:
        raise FileFormatError(f"{prefix}: it is damaged ({error!r:.200})") from error


def _array_name(number: int) -> str:
    return f"arrays/{number}.npy"


def pack(text: str, arrays: Sequence[Any], version: int = 1) -> bytes:
    """The same program and arrays always give the same bytes."""
    members = {_DOCUMENT: text.encode()}
    for number, array in enumerate(arrays):
        np.save(stream := io.BytesIO(), array, allow_pickle=False)
        members[_array_name(number)] = stream.getvalue()
    sums = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
    manifest = json.dumps({"format": "tostatic", "version": version, "sha256": sums}, indent=1)
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in {_MANIFEST: manifest.encode(), **members}.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return stream.getvalue()


def unpack(path: str | os.PathLike[str], max_bytes: int = MAX_BYTES) -> tuple[str, list[Any]]:
    with open(path, "rb") as file, distrusting(os.fspath(path)):
        expect(zipfile.is_zipfile(file), "it is not a saved program, or it is cut short")
        archive = zipfile.ZipFile(file)
        expect(_MANIFEST in archive.namelist(), "it is not a saved program")
        total = sum(member.file_size for member in archive.infolist())
        expect(total <= max_bytes, f"it holds {total} bytes, and `max_bytes` is {max_bytes}")
        manifest = json.loads(_read(archive, _MANIFEST, MAX_TEXT_BYTES))
        expect(manifest["format"] == "tostatic", "it is not a saved program")
        expect(
            manifest["version"] in VERSIONS,
            f"it has format version {manifest['version']!r:.20}, and this release of tostatic "
            f"reads versions up to {VERSIONS[-1]}; upgrade tostatic",
        )

        def checked(name: str, limit: int) -> bytes:
            content = _read(archive, name, limit)
            whole = hashlib.sha256(content).hexdigest() == manifest["sha256"][name]
            expect(whole, f"it is damaged: the checksum of {name} is wrong")
            return content

        names = map(_array_name, range(len(manifest["sha256"]) - 1))
        arrays = [np.lib.format.read_array(io.BytesIO(checked(n, max_bytes))) for n in names]
        return checked(_DOCUMENT, MAX_TEXT_BYTES).decode(), arrays


def _read(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    member = archive.getinfo(name)
    expect(member.file_size <= limit, f"{name} is larger than {limit} bytes")
    plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    expect(plain, f"{name} is compressed by a method other than deflate")
    with archive.open(member) as stream:
        return stream.read(member.file_size)
