"""Differentiation as a function from program to program, by source transformation.

`jvp` and `vjp` take a finished program. The front end differentiates a region of a program that is
still being recorded, and calls the same `isolate`, `emit_jvp` and `emit_vjp` for that.
"""

import copy
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from tostatic.program.editing import Cloner, Editor, ValueMap, move_nodes
from tostatic.program.ir import NoDerivative, Operand, Region, Spec, Value, define, with_binds
from tostatic.program.location import Location
from tostatic.program.ops import Latest
from tostatic.program.program import Program
from tostatic.program.recipes import Call, Slot, make_tuple
from tostatic.program.types import Array, ListOf, c_order
from tostatic.program.values import as_operand, dtype_of, is_array, substitute
from ..errors import ConversionError
from .analysis.origins import trap_derivatives
from .core.algebra import Arithmetic, is_inexact
from .core.context import Context
from .core.marks import strip_marks
from .core.templates import Operands
from .forward import push_forward
from .prepare.isolate import Surroundings, isolate
from .reverse.gradient import pull_back

Seeds = Sequence[Operand | None]  # A user's tangents or cotangents. None means zeros.
_DEFAULT = Context()
BACKWARD = "the backward pass"


def jvp(program: Program, argnums: Sequence[int], context: Context = _DEFAULT) -> Program:
    """A new program that also takes a tangent for each of the inputs at `argnums`.

    It returns `(result, tangents)`, with a tangent for each inexact one of `program.body.results`.
    Like `grad`, it writes to copies of the input arrays. The new inputs are dense and in C order.
    """
    with _copied(program, argnums, context) as (d, new, region, inputs):
        tangents = [_add_input(new, like) for like in inputs]
        _return_also(new, emit_jvp(d, region, inputs, tangents, context))
    return new


def vjp(
    program: Program, argnums: Sequence[int], context: Context = _DEFAULT, memory: int | None = None
) -> Program:
    """A new program that also takes a cotangent for each inexact one of `program.body.results`.

    It returns `(result, gradients)`, with a gradient for each of the inputs at `argnums`, and is
    otherwise like that of `jvp`. Its loops tape about `memory` bytes.
    """
    with _copied(program, argnums, context) as (d, new, region, inputs):
        cotangents = [_add_input(new, like) for like in region.results]
        gradients = emit_vjp(d, region, inputs, cotangents, context, memory=memory)
        _return_also(new, [dense for (dense,) in gradients])
    return new


@contextmanager
def emitting(target: Region, at: Location, depth: int) -> Iterator[Arithmetic]:
    """Append to `target` what the block emits, less the marks that `depth` does not call for."""
    emitted = Region()
    d = Arithmetic(Editor(emitted, at))
    try:
        yield d
    except NoDerivative as missing:
        hint = "keep it off the path to the result, or give it a derivative with `custom_vjp`"
        raise ConversionError(d.builder.at, f"{missing} has no derivative", hint) from None
    finally:
        strip_marks(d, d.builder, emitted, depth)
        move_nodes(target, emitted)


def emit_jvp(
    d: Arithmetic, region: Region, inputs: Operands, tangents: Seeds, context: Context
) -> tuple[Operand, ...]:
    """`push_forward` for a user's tangents, whose shapes it checks."""
    seeds = [d.conformed(t, x, "a tangent") for t, x in zip(tangents, inputs, strict=True)]
    with trapping(d, region, context, "forward mode's tangents") as outputs:
        outputs += push_forward(d.builder, region, inputs, seeds, context)
    return tuple(outputs)


def emit_vjp(
    d: Arithmetic,
    region: Region,
    inputs: Operands,
    cotangents: Seeds,
    context: Context,
    sparse: Collection[Operand] = (),
    memory: int | None = None,
) -> list[tuple[Operand, ...]]:
    """`pull_back` for a user's cotangents, whose shapes it checks.

    Complex ones follow JAX's convention, which is the conjugate of the one that the rules use.
    """
    with d.builder.appending(region):
        pairs = zip(cotangents, region.results, strict=True)
        seeds = [d.conformed(term, like, "the cotangent") for term, like in pairs]
    seeds = [d.map("conjugate", seed) for seed in seeds]
    with trapping(d, region, context, BACKWARD) as outputs:
        found = pull_back(d.builder, region, inputs, seeds, context, sparse, memory)
        outputs += (values for *_, values in found)
    return [(*rows, d.map("conjugate", values)) for *rows, values in found]


@contextmanager
def trapping(
    d: Arithmetic, primal: Region, context: Context, where: str
) -> Iterator[list[Operand]]:
    """Raise the floating-point errors that spoil the outputs, which the block adds to the list."""
    outputs: list[Operand] = []
    if context.traps_at is None:
        yield outputs
        return
    own = set(primal.walk())
    with d.builder.appending(emitted := Region()):
        yield outputs
    trap_derivatives(d, emitted, own, outputs, context.traps_at, where)
    move_nodes(d.builder.region, emitted)


@contextmanager
def _copied(
    program: Program, argnums: Sequence[int], context: Context
) -> Iterator[tuple[Arithmetic, Program, Region, list[Operand]]]:
    """Begin a new program with the old entry region, and copy the old body to an isolated region.

    The block gets the new program, whose results are the old ones; the region, whose results are
    the inexact ones among those; and the operands to differentiate by.
    """
    chosen = [program.inputs[k] for k in argnums]
    if len(set(chosen)) < len(chosen):
        raise ValueError("`argnums` names an input twice")
    if any(isinstance(value.type, ListOf) or not is_inexact(value) for value in chosen):
        raise TypeError("only an array or a number that is float or complex has a derivative")
    # A `Cloner` would simplify the guards away, by the very facts that they establish.
    new = replace(program, entry=copy.deepcopy(program.entry), body=Region())
    mapped = ValueMap(zip(_values(program.entry), map(as_operand, _values(new.entry)), strict=True))
    with emitting(new.body, Location(), context.depth) as d:
        mapped.update({value: d.distinct(mapped[value]) for value in chosen})
        inputs = [mapped[value] for value in chosen]
        cloner, region = Cloner(d.builder, mapped), Region()
        with d.builder.appending(region):
            for node in program.entry.nodes:  # Arithmetic on float inputs is hoisted to the entry.
                if any(map(is_inexact, node.results)):
                    cloner.node(node)
            region.results = cloner.inline(program.body)
        _refuse_unsupported(d.builder, region)
        outside = Surroundings(new.entry, [new.body, d.builder.region], new.overlapping)
        copies = isolate(d.builder, region, outside)
        new.body.results = region.results
        region.results = tuple(filter(is_inexact, region.results))
        yield d, new, region, [substitute(each, copies) for each in inputs]


def _values(region: Region) -> list[Value]:
    return with_binds([*region.params, *(v for node in region.nodes for v in node.results)])


def _refuse_unsupported(builder: Editor, region: Region) -> None:
    """Refuse what the front end never records into a region that it will differentiate."""
    if any(isinstance(each.type, ListOf) and is_inexact(each) for each in region.results):
        raise NoDerivative("a result that is a list of run-time length")
    for node in region.walk():
        if isinstance(node.op, Latest):
            builder.at = node.at
            raise NoDerivative("a loop that watches a stop flag")


def _add_input(program: Program, like: Operand) -> Operand:
    ndim = len(like.shape)
    type_ = Array(dtype_of(like), c_order(ndim)) if is_array(like) else like.type
    (value,) = define([Spec(type_, (None,) * ndim)], program.entry)
    program.entry.params += (value,)
    return value


def _return_also(program: Program, operands: Operands) -> None:
    numbered = enumerate(operands, len(program.body.results))
    slots = tuple(Slot(k, None if is_array(each) else dtype_of(each)) for k, each in numbered)
    program.body.results += tuple(operands)
    program.result = Call(make_tuple, (program.result, Call(make_tuple, slots)))
