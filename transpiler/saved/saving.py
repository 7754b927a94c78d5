"""Records a function so that it serves as many calls as it can, and writes it to a file."""

import json
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tostatic.program.alias import AliasAnalysis
from tostatic.program.eigenpairs import complex_eig, complex_eigvals
from tostatic.program.ir import Node, Value
from tostatic.program.ops import Check, HostCall, Map
from tostatic.program.program import Program
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import error_name
from tostatic.program.scaled_matmul import scaled_matmul
from tostatic.program.serialize import archive
from tostatic.program.serialize.codec import Unsavable, write_literal, write_type
from tostatic.program.serialize.writer import NodeWriter
from tostatic.program.special import SPECIAL
from tostatic.program.types import INT, INT64_RANGE, Opaque, Packing, Scalar
from tostatic.program.values import FALSE, dtype_of
from ..atomic import write_whole
from ..calltime.break_policy import BreakPolicy, Mode
from ..calltime.generated import Args, Kwargs
from ..calltime.options import Options
from ..calltime.wrappers import location_of
from ..errors import ConversionError
from ..passes.dead_code import eliminate_dead_code
from ..record import Recording, record
from . import arguments, results
from .arguments import InputLabel
from .error_paths import cut_error_paths
from .loading import checked

_HINT = "do that outside the function; bind other objects to it with `functools.partial`"


@dataclass
class Standalone:
    """A program that needs no guards on outside state, and the source of each of its inputs."""

    program: Program
    arguments: dict[str, Any]  # The examples by name, with labels for arrays and numbers.
    sources: list[Any]  # For each input its label, a list of labels, or the outside value itself.
    names: dict[Value, str]
    reads_layouts: bool

    def leaf(self, number: int) -> InputLabel | None:
        source = self.sources[number]
        first = source[0] if type(source) is list and source else source
        return first if isinstance(first, InputLabel) else None


def standalone(
    function: Callable[..., Any],
    args: Args,
    kwargs: Kwargs,
    options: Options,
    can_keep: Callable[[Node], bool],
) -> Standalone:
    """Raises `ConversionError` for what cannot be recorded, and `Unsavable` for the arguments."""
    given = dict(zip(arguments.parameter_names(function, len(args)), args, strict=True)) | kwargs
    marks = {name: arguments.marked(value, name) for name, value in given.items()}
    recording = _record(function, args, kwargs, options)
    cut_error_paths(recording, can_keep)
    eliminate_dead_code(recording.program)
    program, guards = recording.program, recording.guards
    if guards.compares_arrays:
        raise Unsavable("a test of arrays by `is`")
    sources = guards.gather(tuple(marks.values())[: len(args)], {k: marks[k] for k in kwargs})
    found = Standalone(program, marks, sources, {}, guards.reads_layouts)
    for k, value in enumerate(program.inputs):
        leaf = found.leaf(k)
        path = leaf.path if leaf else value.name or f"held{k}"
        found.names[value] = path.rpartition(".")[0] if leaf and leaf is not sources[k] else path
    written = AliasAnalysis(program).written_inputs()
    if any(set(pair) & set(written) for pair in program.overlapping):
        raise Unsavable("a write to one of two arrays that share memory")
    return found


def _record(
    function: Callable[..., Any], args: Args, kwargs: Kwargs, options: Options
) -> Recording:
    policy = BreakPolicy(Mode.RAISE)
    recording = record(function, args, kwargs, replace(options, final=True), policy=policy)
    if recording.failure and not options.specialize_short_axes:
        recording = record(function, args, kwargs, Options(final=True), policy=policy)
    if recording.failure:
        raise recording.failure
    for node in recording.program.body.nodes[-1:]:
        if isinstance(node.op, Check) and node.operands[0] == FALSE:
            problem = f"with these examples the function always raises {error_name(node.op.error)}"
            raise ConversionError(node.at, problem, "give arguments that it accepts")
    return recording


def _can_write(node: Node) -> bool:
    try:
        NodeWriter(node.at, {}).node(node)
    except Unsavable:
        return False
    return True


def save(f: Callable[..., Any], path: str | os.PathLike[str], /, *args: Any, **kwargs: Any) -> None:
    """Write `f`, as recorded for these example arguments, to a file that `load` reads.

    Nothing is run. The file holds the outside arrays and numbers that `f` reads, as they are now.
    What it cannot hold raises a `ConversionError` that names the line.
    """
    at, writer = location_of(f), None
    try:
        found = standalone(f, args, kwargs, Options(specialize_short_axes=False), _can_write)
        writer = NodeWriter(at, found.names)
        document, arrays = _document(found, writer, len(args))
    except Unsavable as error:
        at = writer.at if writer else at
        raise ConversionError(at, f"{error} cannot be saved", _HINT) from None
    text = json.dumps(document, separators=(",", ":"))
    try:
        checked(text, arrays)
    except archive.FileFormatError as error:
        problem = f"a program that would not load ({error}) cannot be saved"
        raise ConversionError(at, problem, _HINT) from None
    write_whole(Path(path), archive.pack(text, arrays, _format_version(found.program)))


def _format_version(program: Program) -> int:
    """The oldest that can hold the program."""
    called = (node.op.call.function for node in program.walk() if isinstance(node.op, HostCall))
    are_ours = (each in (scaled_matmul, complex_eig, complex_eigvals) for each in called)
    mapped = {node.op.function for node in program.walk() if isinstance(node.op, Map)}
    return 2 if program.exact or any(are_ours) or mapped.intersection(SPECIAL) else 1


def _document(found: Standalone, writer: NodeWriter, positional: int) -> tuple[Any, list[Any]]:
    program, start, arrays = found.program, writer.at, list[Any]()
    written = AliasAnalysis(program).written()
    inputs = []
    for k, (value, source) in enumerate(zip(program.inputs, found.sources, strict=True)):
        if value.type == Opaque():
            continue  # The node that uses it is refused, with its line.
        entry = writer.definition(value) | {"type": write_type(value.type)}
        if found.leaf(k):
            if value.type == INT and value.limits != INT64_RANGE:
                entry["range"] = value.limits
        elif isinstance(value.type, Scalar):
            entry["constant"] = write_literal(dtype_of(value).type(source))
        else:
            if value in written and getattr(value.type, "packing", None) != Packing.DENSE:
                raise Unsavable(f"a write to `{found.names[value]}`, an outside view with gaps,")
            entry["held"] = len(arrays)
            arrays.append(np.asarray(source, dtype_of(value)))
        inputs.append(entry)
    nodes = [writer.node(node) for node in (*program.entry.nodes, *program.body.nodes)]
    writer.at = start
    yields = [*map(writer.operand, program.body.results)]
    sources = [s for s, v in zip(found.sources, program.inputs) if v.type != Opaque()]
    document = {
        "name": program.name,
        "arguments": {n: arguments.described(v, sources) for n, v in found.arguments.items()},
        "positional": positional,
        "inputs": inputs,
        "nodes": nodes,
        "yields": yields,
        "result": results.described(program.result),
    }
    flags = {"reads_layouts": found.reads_layouts or program.exact, "exact": program.exact}
    return document | {name: True for name, is_set in flags.items() if is_set}, arrays
