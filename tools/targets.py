"""Finds the function that a command line names, and makes its arguments."""

from __future__ import annotations

import ast
import copy
import functools
import importlib.machinery
import importlib.util
import inspect
import linecache
import math
import re
import sys
import traceback
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tostatic.program.location import Location
from tostatic.program.serialize.archive import FileFormatError
from tostatic.program.types import DTYPES, Scalar
from tostatic.runtime.cpu.libraries import CompilerError
from tostatic.transpiler.api.static import StaticFunction
from tostatic.transpiler.errors import ConversionError
from tostatic.transpiler.saved.arguments import parameter_names
from tostatic.transpiler.saved.loading import load
from .files import refuse_null_bytes

Arrays = dict[str, NDArray[Any]]

FREE_LENGTH = 16  # Of an axis that is written as `:`.
_DTYPES = {name: np.dtype(d.name) for d in DTYPES for name in (str(Scalar(d)), d.name)}
_NUMBERS = {"int": 8, "float": 0.5, "complex": 0.5 + 0.5j, "bool": True}
_TYPE = re.compile(r"(\w+)\s*(?:\[([\d:,\s]*)\]|=(.+))?")


class UserError(Exception):
    """A mistake of the user's. The message starts with the file, and the position in it."""


class BadUsage(Exception):
    """The command line cannot be understood."""


def _position(at: Location) -> str:
    text = linecache.getline(at.file, at.line)
    return f"{at.file}:{at.line}:{len(text) - len(text.lstrip()) + 1}"


@contextmanager
def reporting() -> Iterator[None]:
    """Turn what the user's code or files raise into a `UserError`; let tostatic's bugs through."""
    try:
        yield
    except (UserError, BadUsage, BrokenPipeError):
        raise
    except ConversionError as error:
        raise UserError(f"{_position(error.at)}: {error.details()}") from None
    except (FileFormatError, CompilerError) as error:
        raise UserError(str(error)) from None
    except (Exception, SystemExit) as error:
        if isinstance(error, SyntaxError) and error.filename:
            line, column = max(error.lineno or 1, 1), max(error.offset or 1, 1)
            raise UserError(f"{error.filename}:{line}:{column}: {error.msg}") from None
        frames = [f for f in traceback.extract_tb(error.__traceback__) if _is_users(f.filename)]
        if frames:
            at = Location(frames[-1].filename, frames[-1].lineno or 1)
            raise UserError(f"{_position(at)}: {type(error).__name__}: {error}") from None
        if isinstance(error, OSError):
            raise UserError(f"{error.filename}: {error.strerror}") from None
        raise


def _is_users(file: str) -> bool:
    libraries = (Path(__file__).parents[1], Path(np.__path__[0]).parent, Path(ast.__file__).parent)
    internal = file.startswith(("<frozen", "<string>"))
    return not internal and not any(map(Path(file).is_relative_to, libraries))


def read_arrays(path: Path) -> Arrays:
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as arrays:
                found = dict(arrays)
        except (ValueError, EOFError, MemoryError, zipfile.BadZipFile) as error:
            raise UserError(f"{path}: it is no .npz file of numeric arrays ({error})") from None
    if not all(isinstance(array, np.ndarray) for array in found.values()):
        raise UserError(f"{path}: it is no .npz file of numeric arrays")
    return found


def number_in(array: NDArray[Any]) -> Any:
    """An `.npz` file holds a Python number as a 0-d array."""
    return array.item() if np.asarray(array.item()).dtype == array.dtype else array[()]


def _execute(path: Path) -> ModuleType:
    """Run a file as a module of its own, so not as `__main__`, with its folder on the path."""
    if (folder := str(path.parent.resolve())) not in sys.path:
        sys.path.insert(0, folder)
    loader = importlib.machinery.SourceFileLoader(f"tostatic_target_{path.stem}", str(path))
    spec = importlib.util.spec_from_loader(loader.name, loader)
    assert spec is not None
    sys.modules[loader.name] = module = importlib.util.module_from_spec(spec)
    linecache.checkcache(str(path))
    content = path.read_bytes()
    refuse_null_bytes(content, str(path))
    exec(loader.source_to_code(content, str(path)), vars(module))
    return module


def _member(module: object, name: str, path: Path) -> Any:
    found = functools.reduce(lambda o, part: getattr(o, part, None), name.split("."), module)
    if not callable(found):
        raise UserError(f"{path}:1:1: there is no function `{name}` in it")
    return found


@dataclass(frozen=True)
class Target:
    """A function, and a factory that gives equal, fresh arguments for each call of it."""

    name: str
    function: Callable[..., Any]
    _make: Callable[[], tuple[Any, ...]]

    def make_args(self) -> tuple[Any, ...]:
        args = self._make()
        with suppress(ValueError):  # It has no signature.
            signature = inspect.signature(self.function)
            try:
                signature.bind(*args)
            except TypeError as error:
                raise BadUsage(f"--args does not suit {self.name}{signature}: {error}.") from None
        return args

    @staticmethod
    def find(text: str, args: str) -> Target:
        """`text` is `FILE:FUNC`, or a saved program. Each call runs the file anew."""
        file, _, name = text.rpartition(":")
        if zipfile.is_zipfile(text):
            function: Any = load(text)
            return Target(function.__name__, function, _maker(args, function, None, Path(text)))
        if not file or not name:
            raise BadUsage(f"`{text}` is neither FILE:FUNC nor a saved program.")
        module = _execute(Path(file))
        function = _member(module, name, Path(file))
        if type(function) is StaticFunction and not function.exact:
            function = function.__wrapped__
        return Target(name, function, _maker(args, function, module, Path(file)))


def _maker(text: str, function: Any, module: Any, path: Path) -> Callable[[], tuple[Any, ...]]:
    """What makes fresh arguments from `--args`: an .npz file, types, or a function to call."""
    if text.endswith(".npz"):
        arrays = read_arrays(Path(text))
        names = parameter_names(function, len(arrays))
        ordered = [arrays[name] for name in (names if arrays.keys() == {*names} else arrays)]
        values = tuple(array if array.ndim else number_in(array) for array in ordered)
        return functools.partial(copy.deepcopy, values)
    call = re.fullmatch(r"(?:(.+\.py):)?([A-Za-z_][\w.]*)(?:\((.*)\))?", text.strip())
    if not call or call[2] in (*_DTYPES, *_NUMBERS, "None", "True", "False"):
        rng = np.random.default_rng(0)
        parts = re.findall(r"""(?:\[.*?\]|\(.*?\)|".*?"|'.*?'|[^,])+""", text)
        return functools.partial(copy.deepcopy, tuple(_example(p.strip(), rng) for p in parts))
    if not call[1] and module is None:
        raise BadUsage(f"Name the file of `{call[2]}`, as in FILE:{call[2]}.")
    path = Path(call[1] or path)
    build = _member(_execute(path) if call[1] else module, call[2], path)
    given = _literal(f"[{call[3] or ''}]")
    return lambda: built if type(built := build(*given)) is tuple else (built,)


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError):
        problem = f"`{text}` is neither a type, such as f64[:,3] or int, nor a constant."
        raise BadUsage(problem) from None


def _example(text: str, rng: np.random.Generator) -> Any:
    """Floats lie in (0.5, 1.5); integers are valid indices for any axis as long as their last."""
    found = _TYPE.fullmatch(text)
    if not found or found[1] not in _DTYPES | _NUMBERS:
        return _literal(text)
    name, axes, value = found.groups()
    dtype = _DTYPES[name] if name in _DTYPES else np.dtype(name)
    if axes is None:
        default = _NUMBERS["float" if dtype.kind in "fc" else "int"]
        number = default if value is None else _literal(value)
        try:
            return dtype.type(number).item() if name in _NUMBERS else dtype.type(number)
        except (TypeError, ValueError, OverflowError):
            raise BadUsage(f"`{value}` is no `{name}`.") from None
    lengths = [axis.strip() for axis in axes.split(",")] if axes.strip() else []
    if not all(length == ":" or length.isdigit() for length in lengths):
        raise BadUsage(f"Each axis of `{text}` must be `:` or a length.")
    shape = [FREE_LENGTH if length == ":" else int(length) for length in lengths]
    if math.prod(shape) > 2**32 or len(shape) > 32:
        raise BadUsage(f"`{text}` is too large.")
    if dtype.kind in "fc":
        return rng.uniform(0.5, 1.5, shape).astype(dtype)
    bound = 2 if dtype.kind == "b" else min([FREE_LENGTH, *shape[-1:]])
    return rng.integers(0, max(bound, 1), shape).astype(dtype)
