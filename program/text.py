"""The text form of a program, for people and for golden tests."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from .ir import Program, Region
from .ops import Map
from .types import Array, Packing, c_order
from .values import Affine, Const, Operand, Value


class _Printer:
    def __init__(self) -> None:
        self.names: dict[Value, str] = {}
        self.numbered = 0

    def name(self, value: Value) -> str:
        if value not in self.names:
            name = f"%{value.name}"
            if not value.name or name in self.names.values():
                name, self.numbered = f"%{self.numbered}", self.numbered + 1
            self.names[value] = name
        return self.names[value]

    def operand(self, operand: Operand) -> str:
        if isinstance(operand, Const):
            return "undefined" if operand.value is None else str(operand.value)
        if isinstance(operand, Value):
            return self.name(operand)
        terms = [
            {1: "", -1: "-"}.get(factor, f"{factor}*") + self.name(value)
            for value, factor in operand.terms
        ]
        constant = [str(operand.constant)] if operand.constant or not terms else []
        return " + ".join(terms + constant).replace("+ -", "- ")

    def definition(self, value: Value) -> str:
        text, kind = f"{self.name(value)}: {value.type}", value.type
        if not isinstance(kind, Array):
            return text
        bound = {axis: Affine.of(length) for axis, length in value.binds}
        shape = [bound.get(axis, length) for axis, length in enumerate(value.shape)]
        text += f"[{', '.join(map(self.operand, shape))}]"
        if kind.order != c_order(kind.ndim):
            text += f" order{list(kind.order)}"
        return text + (" strided" if kind.packing != Packing.DENSE else "")

    def definitions(self, values: Sequence[Value]) -> str:
        return ", ".join(map(self.definition, values))

    def lines(self, region: Region, indent: str) -> Iterator[str]:
        for node in region.nodes:
            results = f"{self.definitions(node.results)} = " if node.results else ""
            yield indent + results + node.op.show(*map(self.operand, node.operands))
            for number, inner in enumerate(node.regions):
                if inner.params:
                    yield f"{indent}  with {self.definitions(inner.params)}"
                elif number and (inner.nodes or inner.results):
                    yield f"{indent}else"
                yield from self.lines(inner, indent + "  ")
                if inner.results:
                    yield f"{indent}  yield {', '.join(map(self.operand, inner.results))}"


def show_program(program: Program) -> str:
    printer = _Printer()
    lines = [f"program {program.name}({printer.definitions(program.inputs)})"]
    lines += [*printer.lines(program.entry, "  "), *printer.lines(program.body, "  ")]
    results = ", ".join(map(printer.operand, program.body.results))
    lines.append(f"  return {program.result} of {results}".removesuffix(" of "))
    return "\n".join(lines)


_INFIX = {"equal": "==", "not_equal": "!=", "greater_equal": ">=", "less_equal": "<="}
_INFIX |= {"greater": ">", "less": "<", "logical_and": "and", "logical_or": "or"}
_INFIX |= {"multiply": "*", "floor_divide": "//", "remainder": "%"}


class _Formula(_Printer):
    def __init__(self, inputs: Mapping[Value, str]) -> None:
        super().__init__()
        self.steps = 0
        for value, name in inputs.items():
            self.names[value] = name
            self.names.update({length: f"{name}.shape[{axis}]" for axis, length in value.binds})

    def name(self, value: Value) -> str:
        return self.names.get(value) or f"({self.spell(value)})"

    def spell(self, value: Value) -> str:
        self.steps += 1
        if value.node is None or not isinstance(value.node.op, Map) or self.steps > 30:
            return self.names.get(value, "...")
        function, operands = value.node.op.function, value.node.operands
        match operands:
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
