"""A call of a loaded function replays the file's ops into the recording, as if they were inlined.

So a loaded function is optimised, compiled and differentiated like one that has source.
"""

from __future__ import annotations

import contextlib
import itertools
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from inspect import Parameter, Signature
from typing import Any, NoReturn

import numpy as np

from tostatic.program import integers, ops
from tostatic.program.alias import AliasAnalysis
from tostatic.program.builder import Builder
from tostatic.program.ir import Affine, Operand, Value, as_affine
from tostatic.program.program import Program
from tostatic.program.serialize import codec
from tostatic.program.serialize.archive import FileFormatError, expect
from tostatic.program.serialize.preconditions import Ended, read_only_view
from tostatic.program.serialize.reader import NodeReader
from tostatic.program.types import ListOf, Packing, Scalar, c_order, join
from tostatic.program.values import as_operand
from tostatic.program.verify import verify
from tostatic.program.views import base_of
from tostatic.runtime.boundary import Deoptimize, Stats
from tostatic.runtime.reference import Reference
from ..calltime.generated import Args, Kwargs
from ..calltime.numbers import kind_of
from ..calltime.options import Options
from ..record import current, record
from ..record.core.errors import Unreachable, Unsupported
from ..record.numpy import alignment, arrays, contiguity
from ..record.values.array import SymArray
from ..record.values.lists import SymList
from ..record.values.scalars import as_symbol
from ..registry import primitive
from . import arguments
from .results import Rebuilder
from .summary import Summary

MAX_INPUTS = 1000


class Contents:
    """The parsed document of a file. The constructor validates it, by replaying it once."""

    def __init__(self, text: str) -> None:
        self.document = document = json.loads(text)
        self.name = codec.label(document["name"])
        self.arguments = {codec.label(name): tree for name, tree in document["arguments"].items()}
        self.positional = codec.natural(document["positional"], len(self.arguments))
        self.inputs = document["inputs"]
        self.reads_layouts = codec.exactly(bool, document.get("reads_layouts", False))
        self.exact = codec.exactly(bool, document.get("exact", False))
        expect(len(self.inputs) <= MAX_INPUTS, f"it has more than {MAX_INPUTS} inputs")
        self.types = [codec.read_type(each["type"]) for each in self.inputs]
        self.paths = dict(p for n, tree in self.arguments.items() for p in arguments.paths(tree, n))
        given = {k for k, each in enumerate(self.inputs) if not each.keys() & {"constant", "held"}}
        expect(self.paths.keys() == given, "its arguments and its inputs differ")
        builder = Builder()
        replay = NodeReader(builder, self.name)
        inputs = [builder.add_input(type_, getattr(type_, "ndim", 0)) for type_ in self.types]
        with contextlib.suppress(Ended):
            builder.body.results = self.replay(replay, [*map(as_operand, inputs)])
        program = Program(self.name, builder.entry, builder.body)
        verify(program)
        memory = AliasAnalysis(program)
        written, returned = memory.written(), memory.reach(*builder.body.results)
        self.written = memory.written_inputs()
        self.shared = [k for k, value in enumerate(inputs) if value in written | returned]
        self.steady = {k for k, found in replay.nonzeros.items() if written.isdisjoint(found)}

    @staticmethod
    @lru_cache(maxsize=32)
    def of(text: str) -> Contents:
        return Contents(text)

    def replay(self, replay: NodeReader, inputs: Sequence[Operand]) -> tuple[Operand, ...]:
        given = [
            replay.operand(each["constant"]) if "constant" in each else operand
            for each, operand in zip(self.inputs, inputs, strict=True)
        ]
        replay.define(self.inputs, given)
        for k, each in enumerate(self.inputs):
            if "range" in each:
                low, high = (as_affine(replay.operand([end])) for end in each["range"])
                text = f"{low.constant} <= {self.paths.get(k)} <= {high.constant}"
                replay.require(integers.at_least(replay.builder, as_affine(given[k]), low), text)
                replay.require(integers.at_least(replay.builder, high, as_affine(given[k])), text)
        replay.nodes(self.document["nodes"])
        return tuple(map(replay.operand, self.document["yields"]))

    def signature(self) -> Signature:
        kinds = Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY
        names = enumerate(self.arguments)
        return Signature([Parameter(name, kinds[k >= self.positional]) for k, name in names])


class _GuardingReader(NodeReader):
    """A reader that specialises on this call's sizes under guards, as the recorder does."""

    def at_least(self, a: Affine, b: Affine | int) -> Operand:
        return current().at_least(a, b)

    def settle(self, test: Operand) -> bool | None:
        truth = current().specialize(test)
        return None if truth is None else bool(truth)

    def result(self, contents: Contents, inputs: Sequence[Operand]) -> Any:
        at = self.builder.at
        try:
            return Rebuilder(self, contents.replay(self, inputs))(contents.document["result"])
        except Ended:
            raise Unreachable from None
        finally:
            self.builder.at = at


class _Rehearsal(_GuardingReader):
    """A dry run: it has no arguments to look at, so it assumes that every guard holds."""

    at_least, settle = NodeReader.at_least, NodeReader.settle


@primitive()
def _rehearse(text: str) -> None:
    """Build the result once from abstract inputs, to find damage in its description."""
    rec, contents = current(), Contents.of(text)
    inputs = [rec.add_input(type_, getattr(type_, "ndim", 0)) for type_ in contents.types]
    for value in (v for each in inputs for v in (each, *(length for _, length in each.binds))):
        if isinstance(value.type, Scalar):
            rec.examples[value] = value.type.dtype.type(1)
    _Rehearsal(rec, contents.name).result(contents, [*map(as_operand, inputs)])


def validate(text: str) -> Summary:
    contents = Contents.of(text)
    rehearsal = record(partial(_rehearse, text), (), {}, Options(speculate=False))
    if rehearsal.failure:
        raise FileFormatError(f"its result is damaged ({rehearsal.failure.problem})")
    pairs = zip(contents.inputs, contents.types, strict=True)
    held = [(codec.natural(each["held"]), type_) for each, type_ in pairs if "held" in each]
    return Summary(contents.name, contents.exact, contents.signature(), held)


def interpret(function: Callable[..., Any], args: Args, kwargs: Kwargs) -> Any:
    recording = record(function, args, kwargs)
    if recording.failure:
        raise ValueError(recording.failure.problem)
    try:
        return recording.guards.compile(Reference(recording.program, Stats()))(args, kwargs)
    except Deoptimize as failed:
        failed.at.throw(failed.error)


def record_call(text: str, held: tuple[Any, ...], args: Args, kwargs: Kwargs) -> Any:
    rec, contents = current(), Contents.of(text)
    signature = contents.signature()
    try:
        named = signature.bind(*args, **kwargs).arguments
    except TypeError as error:
        rec.raises(TypeError, f"`{contents.name}` was saved as taking {signature}: {error}")
    given = dict(zip((k for k, each in enumerate(contents.inputs) if "held" in each), held))
    for name, tree in contents.arguments.items():
        given.update(arguments.matched(tree, named[name], name, contents.name))
    numbers = range(len(contents.types))
    inputs = [_conformed(contents, k, given[k]) if k in given else Affine(0) for k in numbers]
    _refuse_overlap(contents, inputs)
    return _GuardingReader(rec, contents.name, contents.steady).result(contents, inputs)


def _conformed(contents: Contents, number: int, value: Any) -> Operand:
    """The operand that the caller's value is for an input."""
    rec, type_ = current(), contents.types[number]
    saved = f"`{contents.name}` was saved with {{}} for `{contents.paths.get(number)}`"
    if isinstance(type_, Scalar):
        kind, dtype = kind_of(value), type_.dtype
        if not kind or not np.can_cast(kind.dtype, dtype, "same_kind" if kind.weak else "safe"):
            rec.raises(TypeError, saved.format(f"a number of type {type_.dtype}"))
        return rec.cast(as_symbol(value).operand, type_.dtype)
    if isinstance(type_, ListOf):
        if isinstance(value, SymList):
            value = arrays.as_array(value)
        is_vector = isinstance(value, SymArray) and value.ndim == 1
        if not is_vector or not np.can_cast(value.dtype, type_.item.dtype):
            rec.raises(TypeError, saved.format(f"a list of {type_.item.dtype} numbers"))
        vector = arrays.cast(value.operand, type_.item.dtype)
        items, element = rec.one(ops.NewList(type_)), partial(rec.one, ops.GetElement(), vector)
        rec.repeat(vector.shape[0], lambda k: rec.emit(ops.ListAppend(), items, element(k)))
        return items
    if not isinstance(value, SymArray) or (value.dtype, value.ndim) != (type_.dtype, type_.ndim):
        got = f", not a {value.ndim}-d {value.dtype} one" if isinstance(value, SymArray) else ""
        rec.raises(TypeError, saved.format(f"a {type_.ndim}-d {type_.dtype} array") + got)
    if contents.reads_layouts:
        alignment.require_original(value.operand)
        if join(value.type, type_) != type_:
            _refuse_layout(saved.format("an array of another layout or writability"))
    array = value.operand if type_.writable else read_only_view(rec, value.operand)
    if join(array.type, type_) == type_:
        return array
    if value.type.order != type_.order or number in contents.shared:
        order = "C order" if type_.order == c_order(type_.ndim) else f"the axis order {type_.order}"
        _refuse_layout(saved.format(f"a writable array with no gaps, in {order},"))
    return rec.one(ops.Map("cast", replace(type_, packing=Packing.DENSE)), array)


def _refuse_layout(text: str) -> NoReturn:
    contiguity.guard_exact_layouts()
    current().raises(ValueError, text)


def _refuse_overlap(contents: Contents, inputs: Sequence[Operand]) -> None:
    """The program was recorded for arrays that are apart, and a gradient depends on that."""
    outside = current().inputs.arrays
    given = [(k, each) for k, each in enumerate(inputs) if isinstance(each, Value) and each.shape]
    roots = [(k, base_of(array, possible=True)) for k, array in given]
    for (i, a), (j, b) in itertools.combinations(roots, 2):
        real = a in outside and b in outside and np.may_share_memory(outside[a][1], outside[b][1])
        if (a is b or real) and (i in contents.written or j in contents.written):
            names = " and ".join(f"`{contents.paths.get(k, 'a held array')}`" for k in (i, j))
            problem = f"`{contents.name}` writes to one of {names}, which share memory"
            raise Unsupported(problem, "pass a copy")
