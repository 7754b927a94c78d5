"""Converting files and folders, in their own encodings, without ever leaving half a file."""

import difflib
import io
import os
import re
import sys
import tokenize
from dataclasses import dataclass
from pathlib import Path

from tostatic.transpiler.atomic import write_whole
from .convert import convert_source

STANDARD_STREAM = Path("-")


def refuse_null_bytes(content: bytes, filename: str) -> None:
    """Python refuses them too, but does not say where they are."""
    if b"\0" in content:
        before = content.partition(b"\0")[0].decode("utf-8-sig", "replace")
        lines = re.split(r"\r\n|\r|\n", before)
        position = (filename, len(lines), len(lines[-1]) + 1, None)
        raise SyntaxError("source code cannot contain null bytes", position)


def _converted(name: str, before: bytes) -> bytes:
    """Raises a `SyntaxError` with a file, line and column if Python would refuse the bytes."""
    refuse_null_bytes(before, name)
    try:
        encoding, _ = tokenize.detect_encoding(iter(before.splitlines(True)).__next__)
        converted = convert_source(before.decode(encoding), name)
    except UnicodeDecodeError as error:
        lines = (error.object[: error.start] + b"?").splitlines()
        problem = f"not valid {error.encoding}; declare the file's encoding"
        raise SyntaxError(problem, (name, len(lines), len(lines[-1]), None)) from None
    except SyntaxError as error:
        position = name, error.lineno or 1, error.offset or 1, None
        raise SyntaxError(error.msg, position) from None
    except (ValueError, LookupError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "too complex for Python", (name, 1, 1, None)) from None
    # Printing turns an escape in a string into its character, which the encoding may lack.
    return converted.encode(encoding, "backslashreplace")


@dataclass(frozen=True)
class Conversion:
    """The bytes of one source file, and of its converted form."""

    name: str
    before: bytes
    after: bytes

    @property
    def changed(self) -> bool:
        return self.before != self.after

    def diff(self) -> bytes:
        name = os.fsencode(self.name)
        old, new = io.BytesIO(self.before).readlines(), io.BytesIO(self.after).readlines()
        lines = difflib.diff_bytes(difflib.unified_diff, old, new, name, name)
        unended = b"\n\\ No newline at end of file\n"
        return b"".join(line if line.endswith(b"\n") else line + unended for line in lines)


@dataclass(frozen=True)
class Job:
    """One file to convert, or to copy so that a converted package keeps its data."""

    source: Path
    target: Path | None
    is_python: bool = True

    def run(self) -> Conversion:
        from_stdin = self.source == STANDARD_STREAM
        content = sys.stdin.buffer.read() if from_stdin else self.source.read_bytes()
        name = "<stdin>" if from_stdin else str(self.source)
        result = Conversion(name, content, _converted(name, content) if self.is_python else content)
        if self.target and (result.changed or self.target.resolve() != self.source.resolve()):
            write_whole(self.target, result.after, self.source if self.source.is_file() else None)
        return result


def plan(source: Path, output: Path | None) -> list[Job]:
    """The jobs for a file or a folder.

    Hidden folders, caches, virtual environments and the output folder itself are passed over.
    """
    if source == STANDARD_STREAM or not source.is_dir():
        is_folder = output is not None and source != STANDARD_STREAM and output.is_dir()
        return [Job(source, output / source.name if output and is_folder else output)]
    paths: list[Path] = []
    for parent, folders, names in os.walk(source):
        folders[:] = sorted(name for name in folders if _is_wanted(Path(parent, name), output))
        paths += [Path(parent, name) for name in sorted(names)]
    return [
        Job(path, output and output / path.relative_to(source), path.suffix == ".py")
        for path in paths
        if path.is_file() and (output or path.suffix == ".py")
    ]


def describe(error: SyntaxError | OSError, job: Job) -> str:
    if isinstance(error, SyntaxError):
        return f"{error.filename}:{error.lineno}:{error.offset}: {error.msg}"
    return f"{error.filename or job.target}: {error.strerror}"


def _is_wanted(folder: Path, output: Path | None) -> bool:
    if folder.name.startswith(".") or folder.name == "__pycache__":
        return False
    is_output = output is not None and folder.resolve() == output.resolve()
    return not is_output and not (folder / "pyvenv.cfg").exists()
