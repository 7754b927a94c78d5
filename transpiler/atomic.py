"""Atomic replacement of a file, so that a failed write leaves the old one whole."""

import shutil
import tempfile
from pathlib import Path


def write_whole(path: Path, content: bytes, like: Path | None = None) -> None:
    """Write beside `path` and rename, with the permissions of `like`."""
    if path.exists() and not path.is_file():  # A device or a pipe must not be renamed over.
        path.write_bytes(content)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".tostatic-") as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(content)
        if like:
            shutil.copymode(like, draft)
        draft.replace(path)
