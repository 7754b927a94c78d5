"""Ahead-of-time compilation to a C file. What would need Python is refused, with its line."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tostatic.program.host_ops import PureCall
from tostatic.program.ir import Node, Operand
from tostatic.program.ops import HostCall, StoreExternal
from tostatic.program.ops.exact import is_exact_only
from tostatic.program.recipes import Literal
from tostatic.program.serialize.codec import Unsavable, read_literal
from tostatic.program.types import Array, ListOf, Opaque, Scalar
from tostatic.program.values import constant
from tostatic.runtime.cpu.standalone import Export, Interface
from tostatic.transpiler.atomic import write_whole
from tostatic.transpiler.calltime.numbers import kind_of
from tostatic.transpiler.calltime.options import Options
from tostatic.transpiler.calltime.wrappers import location_of
from tostatic.transpiler.errors import ConversionError
from tostatic.transpiler.passes import optimize
from tostatic.transpiler.saved import results
from tostatic.transpiler.saved.saving import Standalone, standalone
from .targets import BadUsage

_HINT = "do that outside the function, or give small arrays fixed sizes, as in f64[3,3]"


def export(function: Callable[..., Any], args: tuple[Any, ...], stem: Path) -> list[Path]:
    """Write `stem.c` and `stem.h`."""
    stem = stem.with_suffix("") if stem.suffix in (".c", ".h") else stem
    if not re.fullmatch(r"\w[\w.-]*", stem.name, re.ASCII):
        raise BadUsage("The name of the output may hold only ASCII letters, digits and . _ -")
    try:
        found = standalone(function, args, {}, Options(), _needs_no_python)
        for node in found.program.walk():
            if is_exact_only(node.op):
                problem = "this needs NumPy's own rounding, so it cannot be exported"
                raise ConversionError(node.at, problem, "leave out `exact=True`")
            if not _needs_no_python(node):
                what = "this effect"
                if isinstance(node.op, PureCall):
                    what = f"`{Literal(node.op.call.function)}`"
                problem = f"{what} needs Python, so it cannot be exported"
                raise ConversionError(node.at, problem, _HINT)
        interface = _interface(found)
    except Unsavable as error:
        hint = "take and return numbers and contiguous arrays, alone or in tuples"
        raise ConversionError(location_of(function), f"{error} cannot be exported", hint) from None
    written = Export(optimize(found.program), interface, stem.name)
    source, header = Path(f"{stem}.c"), Path(f"{stem}.h")
    for path, text in {source: written.source(header.name), header: written.header()}.items():
        write_whole(path, text.encode())
    return [source, header]


def _needs_no_python(node: Node) -> bool:
    has_objects = any(isinstance(operand.type, Opaque) for operand in node.operands)
    return not (isinstance(node.op, HostCall | StoreExternal) or has_objects)


def _interface(found: Standalone) -> Interface:
    program, parameters, held = found.program, {}, {}
    for k, value in enumerate(program.inputs):
        if isinstance(value.type, ListOf | Opaque):
            raise Unsavable(f"`{found.names[value]}`, which is a long list or an object,")
        if (leaf := found.leaf(k)) is None:
            held[value] = found.sources[k]
        elif isinstance(value.type, Array) and not value.type.c_contiguous:
            raise Unsavable(f"`{found.names[value]}`, which is not in C order,")
        else:
            parameters[value] = leaf.number
    operands = list(program.body.results)
    fields = dict(_fields(results.described(program.result), "value", operands))
    program.body.results = tuple(operands)
    return Interface(found.names, sorted(parameters, key=parameters.__getitem__), held, fields)


def _fields(tree: Any, path: str, operands: list[Operand]) -> Iterator[tuple[str, int]]:
    """The number of each operand that is a field. A constant number is added to the operands."""
    if "slot" in tree and isinstance(operands[tree["slot"]].type, Scalar | Array):
        yield path, tree["slot"]
    elif "constant" in tree:
        number = read_literal(tree["constant"])
        if scalar_kind := kind_of(number):
            operands.append(constant(number, scalar_kind[0]))
            yield path, len(operands) - 1
        elif number is not None:
            raise Unsavable("a result that is no number")
    elif items := tree.get("tuple", tree.get("list")):
        for key, item in zip(tree.get("names", ())[1:] or range(len(items)), items, strict=True):
            yield from _fields(item, f"{path}_{key}", operands)
    elif pairs := tree.get("dict", tree.get("fields")):
        for key, item in pairs:
            yield from _fields(item, f"{path}_{key.get('constant')}", operands)
    else:
        raise Unsavable("a result whose form is known only at run time")
