"""A parser for the text form, by recursive descent over indented lines.

Each op's `syntax` becomes a regular expression, so a new op needs no code here. No text is ever
evaluated: a recipe is read as a `QuotedRecipe`, which prints but cannot be filled.
"""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from . import ops
from .ir import Affine, Node, Op, Operand, Region, Shape, Spec, Value, as_affine, define, with_binds
from .location import Location
from .ops.functions import FUNCTIONS
from .ops.lists import item_type
from .program import Program, Watch
from .quick_dataclass import dataclass
from .recipes import ObjectRecipe
from .text import FLAGS, HOLE, implied_fields
from .types import BOOL, DTYPES, Array, ListOf, Opaque, Scalar, Type, c_order
from .values import as_operand, constant, undefined

_SCALARS = {str(Scalar(dtype)): Scalar(dtype) for dtype in DTYPES}
_NAME = r"%[\w.]+"
_TERM = rf"(?:(?:\d+\*)?{_NAME}|\d+)"
_SUM = rf"-?{_TERM}(?: [-+] {_TERM})*"
_FLOAT = r"-?(?:inf|nan|\d+\.\d+(?:e[-+]\d+)?|\d+e[-+]\d+)"
_OPERAND = rf"(?:{_FLOAT}|{_SUM}|True|False|undefined|\w+\([-+.\w]+\))"
_OPERANDS = rf"{_OPERAND}(?:, {_OPERAND})*"
_LINK = r"(?:\(([^()]+)\)\*)?i(\d+)"
_DEFINITION = re.compile(
    rf"(?P<name>{_NAME}): (?P<list>list\[)?(?P<dtype>\w+)(?:\[(?P<shape>[^\]]*)\])?"
    rf"(?: order(?P<order>\[[^\]]*\]))?(?P<flags>(?: (?:{'|'.join(FLAGS)}))*)(?(list)\])"
)


class ParseError(ValueError):
    """A text is no program. The message names the line."""


@dataclass(frozen=True)
class QuotedRecipe(ObjectRecipe):
    text: str

    def __str__(self) -> str:
        return self.text


def _pattern(op: type[Op]) -> re.Pattern[str]:
    """A hole becomes a group with its name; `{0}` becomes `_0`."""
    parts = HOLE.split(op.syntax.replace("{name}", op.name))
    pattern = re.escape(parts[0])
    for key, prefix, after in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        if not key.isdigit():
            word = "|".join(FUNCTIONS) if op is ops.Map else r"\w+"
            pattern += f"(?P<{key}>{word if key == 'function' else '.*?'})"
        elif prefix is None:
            pattern += f"(?P<_{key}>{_OPERAND})"
        else:
            pattern += f"(?:{re.escape(prefix)}(?P<_{key}>{_OPERANDS}))?"
        pattern += re.escape(after)
    return re.compile(pattern + r'(?: \{(?P<braces>\w+=[-\w=\[\], "]+)\})?')


_EXPORTED = [getattr(ops, name) for name in dir(ops)]
_OPS = {op: _pattern(op) for op in _EXPORTED if hasattr(op, "syntax") and hasattr(op, "name")}


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _items(text: str | None) -> list[str]:
    return text.split(", ") if text else []


def _type(found: re.Match[str]) -> Type:
    if found["dtype"] == "object":
        return Opaque()
    item: Scalar | Array = _SCALARS[found["dtype"]]
    if found["shape"] is not None:
        order = json.loads(found["order"] or "null") or c_order(len(_items(found["shape"])))
        flags: dict[str, Any] = dict(FLAGS[word] for word in found["flags"].split())
        item = replace(Array(item.dtype, tuple(order)), **flags)
    return ListOf(item) if found["list"] else item


class _Parser:
    def __init__(self, text: str) -> None:
        self.lines = [*textwrap.dedent(text).rstrip().split("\n"), ""]
        self.position = 0  # Of the next line. So it is the number of the last one taken.
        self.values: dict[str, Value] = {}

    def take(self, indent: str, pattern: str) -> re.Match[str] | None:
        """Consume the next line that is not blank, if it matches."""
        while self.position < len(self.lines) - 1 and not self.lines[self.position]:
            self.position += 1
        found = re.fullmatch(indent + pattern, self.lines[self.position])
        self.position += bool(found)
        return found

    def expect(self, indent: str, pattern: str, what: str) -> re.Match[str]:
        if found := self.take(indent, pattern):
            return found
        self.position += 1
        raise ParseError(f"{what} is expected")

    def value(self, name: str) -> Value:
        if name not in self.values:
            raise ParseError(f"{name} is not defined")
        return self.values[name]

    def operand(self, text: str) -> Operand:
        if re.fullmatch(_NAME, text):
            return as_operand(self.value(text))
        if re.fullmatch(_SUM, text):
            total = Affine(0)
            for sign, digits, name in re.findall(rf"(-?) ?(?=[\d%])(\d*)\*?({_NAME})?", text):
                total += Affine.of(self.value(name) if name else 1) * int(sign + (digits or "1"))
            return total
        if text in ("True", "False"):
            return constant(text == "True", BOOL.dtype)
        name, _, digits = text.rstrip(")").rpartition("(")
        dtype = _SCALARS[name or "f64"].dtype
        return constant({"f": float, "c": complex}.get(dtype.kind, int)(digits), dtype)

    def operands(self, texts: Sequence[str], phis: Sequence[Value] = ()) -> tuple[Operand, ...]:
        """The last operands flow into `phis`, from which an `undefined` takes its type."""
        return tuple(
            undefined(phis[k].type) if text == "undefined" else self.operand(text)
            for k, text in enumerate(texts, -len(texts))
        )

    def define(self, text: str, region: Region, node: Node | None = None) -> tuple[Value, ...]:
        """Define values from left to right. A new name in a shape is a length that it binds."""
        found = [*_DEFINITION.finditer(text)]
        if ", ".join(each[0] for each in found) != text:
            raise ParseError("a list of `%name: type` is expected")
        values: tuple[Value, ...] = ()
        for each in found:
            axes = [] if each["list"] else _items(each["shape"])
            names = [n for n in dict.fromkeys(axes) if re.fullmatch(_NAME, n)]
            new = [n for n in names if n not in self.values]
            shape = tuple(n if n in new else as_affine(self.operand(n)) for n in axes)
            values += define([Spec(_type(each), shape)], region, node)
            for name, value in zip([each["name"], *new], with_binds(values[-1:]), strict=True):
                if self.values.setdefault(name, value) is not value:
                    raise ParseError(f"{name} is defined twice")
                value.name = name[1:]
        return values

    def window(self, subscripts: str, shape: Shape) -> tuple[object, tuple[Operand, ...]]:
        """The links of a view, and its operands after the base."""
        links, steps, starts = [], [], []
        for base_axis, position in enumerate(_items(subscripts)):
            starts.append(re.sub(rf"(?:^| \+ ){_LINK}", "", position) or "0")
            for step, axis in re.findall(rf"(?:^| ){_LINK}", position):
                links.append((int(axis), base_axis))
                steps.append(step or "1")
        return tuple(links), (*shape, *self.operands(steps + starts))

    def statement(self, node: Node, text: str) -> None:
        """Give a node, whose results are defined, the op and the operands that the text spells."""
        matches = ((op, pattern.fullmatch(text)) for op, pattern in _OPS.items())
        op, holes = next(((op, m.groupdict()) for op, m in matches if m), (None, {}))
        if op is None:
            raise ParseError("no op has this syntax")
        texts = [item for key in sorted(holes) if key[0] == "_" for item in _items(holes[key])]
        if op in (ops.ListAppend, ops.ListSet) and texts[-1] == "undefined":  # An unused item.
            items, *index = self.operands(texts[:-1])
            node.operands = items, *index, undefined(item_type(items))
        else:
            node.operands = self.operands(texts, node.results)
        given = json.loads("{" + re.sub(r"(\w+)=", r'"\1":', holes["braces"] or "") + "}")
        implied = implied_fields(node.results)
        for field in fields(op):
            hole = holes.get(field.name)
            if hole is None:
                given |= {field.name: implied[field.name]} if field.name in implied else {}
            elif field.name == "links":
                given["links"], window = self.window(hole, node.results[0].shape)
                node.operands += window
            elif field.type in ("ObjectRecipe", "Call"):
                given[field.name] = QuotedRecipe(hole)
            else:
                given[field.name] = hole if field.type == "str" else json.loads(hole)
        node.op = op(**{key: _frozen(value) for key, value in given.items()})

    def nodes(self, region: Region, indent: str) -> None:
        keyword = r"(?:yield|else|return|known|overlapping|apart|watch)\b"
        while line := self.take(indent, rf"(?!{keyword}| )(?:(%.*?) = )?(.+)"):
            node = Node(Op(), (), Location(line=self.position))
            node.results = self.define(line[1] or "", region, node)
            self.statement(node, line[2])
            region.nodes.append(node)
            if isinstance(node.op, ops.Loop | ops.If):
                node.regions = (self.region(node, indent + "  "),)
            if isinstance(node.op, ops.If):
                has_else = self.take(indent, "else")
                node.regions += (self.region(node, indent + "  ") if has_else else Region(),)

    def region(self, node: Node, indent: str) -> Region:
        region = Region()
        if isinstance(node.op, ops.Loop):
            region.params = self.define(self.expect(indent, "with (.+)", "`with`")[1], region)
        self.nodes(region, indent)
        if line := self.take(indent, f"yield ({_OPERANDS})"):
            region.results = self.operands(_items(line[1]), node.results)
        return region

    def program(self) -> Program:
        header = self.expect("", r"program (.*?)\((%.*|)\)", "`program`")
        program = Program(header[1], Region(), Region())
        program.entry.params = inputs = self.define(header[2], program.entry)
        if "body" in self.lines:
            self.nodes(program.entry, "  ")
            while line := self.take("  ", f"known ({_NAME}) == ({_SUM})"):
                self.value(line[1]).equal = as_affine(self.operand(line[2]))
            while line := self.take("  ", "(overlapping|apart|watch) (.+)"):
                first, *rest = (inputs.index(self.value(name)) for name in _items(line[2]))
                if line[1] == "watch":
                    program.watch = Watch(first, tuple(rest))
                elif line[1] == "apart":
                    program.apart = frozenset((first, *rest))
                else:
                    program.overlapping |= {(first, other) for other in rest}
            program.exact = bool(self.take("  ", "exact"))
            self.expect("", "body", "`body`")
        self.nodes(program.body, "  ")
        line = self.expect("  ", f"return (.+?)(?: of ({_OPERANDS}))?", "`return`")
        program.result, program.body.results = QuotedRecipe(line[1]), self.operands(_items(line[2]))
        self.expect("", "", "the end")
        return program


def parse(text: str) -> Program:
    """The program that prints as `text`. Whether it is well formed is for `verify` to say."""
    parser = _Parser(text)
    try:
        return parser.program()
    except (ValueError, LookupError, TypeError, OverflowError, AssertionError) as error:
        problem = error if isinstance(error, ParseError) else f"it is malformed ({error!r})"
        raise ParseError(f"line {parser.position}: {problem}") from None
