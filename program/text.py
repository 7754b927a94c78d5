"""The printer of the text form, which `parser.py` reads back, and of guards as Python formulas.

The text holds all that a compiler pass asks of a program. It leaves out source locations, the
bounds of integers, and the live Python objects in recipes. `docs/program-text.md` describes it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

from .ir import Affine, Const, Node, Operand, Region, Value
from .ops import Map, View
from .types import BOOL, FLOAT, Array, ListOf, Packing, Type, c_order

HOLE = re.compile(r"\{(\w+)(?::([^}]*))?\}")  # In `Op.syntax`: a name, and perhaps a prefix.
FLAGS: dict[str, tuple[str, object]] = {  # The words after an array's shape, and what they set.
    "unaligned": ("packing", Packing.UNALIGNED),
    "strided": ("packing", Packing.STRIDED),
    "unit_stride": ("packing", Packing.UNIT),
    "read_only": ("writable", False),
    "uncertain": ("certain", False),
}


def implied_fields(results: Sequence[Value]) -> dict[str, Any]:
    """The fields of an op that only repeat the types of its results, and so are not printed."""
    types = tuple(result.type for result in results)
    first = types[0] if types else None
    order, dtype = getattr(first, "order", ()), getattr(first, "dtype", None)
    return {"results": types, "result": first, "order": order, "ndim": len(order), "dtype": dtype}


def affine_text(terms: Iterable[tuple[str, int]], constant: int) -> str:
    texts = [{1: "", -1: "-"}.get(factor, f"{factor}*") + name for name, factor in terms]
    texts += [str(constant)] if constant or not texts else []
    return " + ".join(texts).replace("+ -", "- ")


def _type(type_: Type, shape: Sequence[str] | None = None) -> str:
    if isinstance(type_, ListOf):
        return f"list[{_type(type_.item)}]"
    if not isinstance(type_, Array):
        return str(type_)
    words = [f"{type_}[{', '.join(shape or '?' * type_.ndim)}]"]
    words += [f"order{list(type_.order)}"] if type_.order != c_order(type_.ndim) else []
    words += [word for word, (field, value) in FLAGS.items() if getattr(type_, field) == value]
    return " ".join(words)


def _json(value: object) -> str:
    import json  # Most programs are never printed.

    return json.dumps(value, default=lambda unknown: type(unknown).__name__)


class Printer:
    """Names each value when it first appears: by its own name if that is free, else by a number."""

    def __init__(self) -> None:
        self.names: dict[Value, tuple[int, str]] = {}  # Each with its rank, which orders sums.
        self.taken = {""}
        self.numbered = 0

    def name(self, value: Value) -> str:
        if value not in self.names:
            name = re.sub(r"[^\w.]+", "_", value.name.rstrip("']"))
            if name in self.taken or name.isdigit():
                name, self.numbered = str(self.numbered), self.numbered + 1
            self.taken.add(name)
            self.names[value] = len(self.names), f"%{name}"
        return self.names[value][1]

    def operand(self, operand: Operand) -> str:
        if isinstance(operand, Value):
            return self.name(operand)
        if isinstance(operand, Affine):
            terms = {value: (self.name(value), factor) for value, factor in operand.terms}
            ranked = sorted(terms, key=self.names.__getitem__)
            return affine_text([terms[value] for value in ranked], operand.constant)
        if operand.value is None:
            return "undefined"
        digits = str(operand.value).strip("()")
        return digits if operand.type in (BOOL, FLOAT) else f"{operand.type}({digits})"

    def operands(self, operands: Iterable[Operand], prefix: str = "") -> str:
        """The operands after a prefix; nothing at all if there are none."""
        text = ", ".join(map(self.operand, operands))
        return text and prefix + text

    def definitions(self, values: Sequence[Value]) -> str:
        texts = []
        for value in values:
            name, bound = self.name(value), dict(value.binds)
            shape = [self.operand(bound.get(axis, n)) for axis, n in enumerate(value.shape)]
            texts.append(f"{name}: {_type(value.type, shape)}")
        return ", ".join(texts)

    def recipe(self, recipe: object) -> str:
        return re.sub(r"\s*\n\s*", " ", str(recipe))

    def _subscripts(self, view: View, operands: Sequence[Operand]) -> str:
        """A view's position in its base, in terms of its own position `i0, i1, ...`."""
        window = view.window([*map(self.operand, operands)])
        positions = [[] if start == "0" else [start] for start in window.starts]
        for (axis, base_axis), step in zip(view.links, window.steps, strict=True):
            positions[base_axis].append(f"i{axis}" if step == "1" else f"({step})*i{axis}")
        return ", ".join(" + ".join(terms) or "0" for terms in positions)

    def statement(self, node: Node) -> str:
        """Fill the holes of the op's syntax. Any field that is still unknown follows in braces."""
        op, implied = node.op, implied_fields(node.results)
        rest = {field.name: field.default for field in fields(op) if field.name not in implied}

        def fill(hole: re.Match[str]) -> str:
            key, prefix = hole.groups()
            if key.isdigit():
                end = int(key) + 1 if prefix is None else None
                return self.operands(node.operands[int(key) : end], prefix or "")
            rest.pop(key, None)
            if isinstance(op, View) and key == "links":
                return self._subscripts(op, node.operands[1:])
            value = getattr(op, key)
            text = _json(value) if isinstance(value, tuple) else self.recipe(value)
            return text.partition("(")[0] if key == "error" else text

        text = HOLE.sub(fill, op.syntax)
        shown = [f"{k}={_json(getattr(op, k))}" for k in rest if getattr(op, k) != rest[k]]
        return f"{text} {{{', '.join(shown)}}}" if shown else text

    def lines(self, region: Region, indent: str = "  ") -> Iterator[str]:
        for node in region.nodes:
            results = f"{self.definitions(node.results)} = " if node.results else ""
            yield indent + results + self.statement(node)
            for number, inner in enumerate(node.regions):
                if inner.params:
                    yield f"{indent}  with {self.definitions(inner.params)}"
                elif number and (inner.nodes or inner.results):
                    yield f"{indent}else"
                yield from self.lines(inner, indent + "  ")
                if inner.results:
                    yield f"{indent}  yield {self.operands(inner.results)}"


_INFIX = {"equal": "==", "not_equal": "!=", "greater_equal": ">=", "less_equal": "<="}
_INFIX |= {"greater": ">", "less": "<", "logical_and": "and", "logical_or": "or"}
_INFIX |= {"multiply": "*", "floor_divide": "//", "remainder": "%"}
_MAX_STEPS = 30  # A longer formula is cut short with "...".


class _Formula:
    """Spells a scalar as one expression, by expanding its definition down to the inputs."""

    def __init__(self, inputs: Mapping[Value, str]) -> None:
        self.steps, self.names = 0, dict(inputs)
        for value, name in inputs.items():
            self.names.update({length: f"{name}.shape[{axis}]" for axis, length in value.binds})

    def operand(self, operand: Operand) -> str:
        if isinstance(operand, Affine):
            return affine_text([(self.operand(v), n) for v, n in operand.terms], operand.constant)
        if isinstance(operand, Const):
            return str(operand.value)
        return self.names.get(operand) or f"({self.spell(operand)})"

    def spell(self, value: Value) -> str:
        self.steps += 1
        if value.node is None or not isinstance(value.node.op, Map) or self.steps > _MAX_STEPS:
            return self.names.get(value, "...")
        function, operands = value.node.op.function, value.node.operands
        match operands:  # `a - b >= 0` reads better as `a >= b`.
            case Affine() as a, Affine(known=0) if function in ("equal", "greater_equal"):
                right = Affine(-a.constant, tuple((v, -n) for v, n in a.terms if n < 0))
                operands = (a + right, right)
        texts = [*map(self.operand, operands)]
        if function in _INFIX:
            return f" {_INFIX[function]} ".join(texts)
        return f"not {texts[0]}" if function == "logical_not" else f"{function}({', '.join(texts)})"


def formula(test: Operand, inputs: Mapping[Value, str]) -> str:
    """A guard's test as a user would write it, with these names for the program's inputs."""
    printer = _Formula(inputs)
    return printer.spell(test) if isinstance(test, Value) else printer.operand(test)
