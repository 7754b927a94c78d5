"""Flattens values into named arrays, and runs a saved program from one `.npz` file to another."""

import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from tostatic.program.serialize.codec import read_literal
from tostatic.program.types import Array
from tostatic.transpiler.atomic import write_whole
from tostatic.transpiler.saved import arguments
from tostatic.transpiler.saved.loading import SavedFunction, load
from .targets import Arrays, UserError, number_in, read_arrays

_DEEPEST = 8


def flattened(value: object, path: str, depth: int = 0) -> Arrays:
    """Copies of the arrays, numbers and texts in a value, by paths such as `result.0`."""
    if isinstance(value, np.ndarray | np.generic | int | float | complex | str):
        array = np.array(value)
        return {path: np.array(repr(value)) if array.dtype.hasobject else array}
    if isinstance(value, tuple | list):
        items: dict[Any, Any] = dict(enumerate(value))
    else:
        is_data = arguments.is_record(value)
        items = value if isinstance(value, dict) else arguments.fields_of(value) if is_data else {}
    inner = (flattened(v, f"{path}.{k}", depth + 1) for k, v in items.items() if depth < _DEEPEST)
    return {name: array for found in inner for name, array in found.items()}


def write_arrays(path: Path, arrays: Arrays) -> None:
    """As `np.savez`, whose keywords would clash with some names."""
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    write_whole(path, stream.getvalue())


def run_saved(program: Path, inputs: Path | None, output: Path) -> Arrays:
    """Write the result, and the arguments that the program changes; give what was written."""
    function = load(program)
    contents, given = function.contents, read_arrays(inputs) if inputs else {}
    wanted = [*dict.fromkeys(contents.paths.values())]
    if list(given) == [f"arr_{k}" for k in range(len(wanted))]:
        given = dict(zip(wanted, given.values(), strict=True))
    if missing := [name for name in wanted if name not in given]:
        needs = f"`{contents.name}` takes {', '.join(wanted)}"
        raise UserError(f"{inputs or program}: {', '.join(missing)} must be given; {needs}")
    args = {name: _built(function, tree, name, given) for name, tree in contents.arguments.items()}
    try:
        found = flattened(function(**args), "result")
    except Exception as error:
        raise UserError(f"{program}: {type(error).__name__}: {error}") from None
    written = [contents.paths[k] for k in contents.written if k in contents.paths]
    found |= {name: given[name] for name in written}
    write_arrays(output, found)
    return found


def _built(function: SavedFunction, tree: Any, path: str, given: Arrays) -> Any:
    if "constant" in tree:
        saved = read_literal(tree["constant"])
        return given[path].tolist() if path in given and not given[path].ndim else saved
    if "inputs" in tree:
        if not tree["inputs"]:
            return None
        is_array = isinstance(function.contents.types[tree["inputs"][0]], Array)
        return given[path] if is_array or given[path].ndim else number_in(given[path])
    items = {k: _built(function, item, f"{path}.{k}", given) for k, item in arguments.parts(tree)}
    if "tuple" in tree or "list" in tree:
        return (tuple if "tuple" in tree else list)(items.values())
    return items
