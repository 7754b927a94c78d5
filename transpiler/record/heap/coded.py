"""Values that stay in Python, in a table of the image. The program moves their codes around."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tostatic.program import integers
from tostatic.program.ir import Affine, Operand, Spec, as_affine
from tostatic.program.ops import ListGet
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import Call, ObjectRecipe
from tostatic.program.types import INT, ListOf
from tostatic.program.values import TRUE
from tostatic.transpiler.calltime.heap.image import Image
from tostatic.transpiler.registry import primitive
from ..core.errors import Unsupported
from ..core.facts import Fact
from ..core.recorder import current
from ..foreign import randomness
from ..values.bound import Bound
from ..values.carried import CarriedType, Joiner
from ..values.characters import BUFFER, Characters
from ..values.dispatch import compare_unrelated, refuse_formatting
from ..values.protocol import Reconstructor, symbolic
from ..values.proxy import Proxy
from ..values.scalars import as_bool
from ..values.text import LazyCall
from .storage import storage

_ALL_TEXT = Fact[tuple[Operand, Operand]]()  # The inputs that hold the characters of the strings.


class Coded(Proxy):
    def __init__(self, cls: type, code: Affine) -> None:
        self.real_class, self.code, self.what = cls, code, f"`{cls.__name__}`"

    def python_types(self) -> set[type]:
        return {self.real_class}

    def _is(self, other: object) -> Operand:
        return integers.equal(current(), self.code, storage().code_of(other))

    def identical(self, other: object) -> Any:
        if other is None or self.real_class not in symbolic(other).python_types():
            return False
        return as_bool(self._is(other))

    def getattr(self, name: str) -> Any:
        """Python's own generators are not drawn from, as any one might have a method replaced."""
        is_numpys = self.real_class in (np.random.Generator, np.random.RandomState)
        if not (is_numpys and callable(getattr(self.real_class, name, None))):
            return super().getattr(name)
        return Bound(_draw, (self, name))

    def truth(self) -> Operand:
        has_say = hasattr(self.real_class, "__bool__") or hasattr(self.real_class, "__len__")
        return super().truth() if has_say else TRUE

    def parts(self, since: int) -> Any:
        return None

    def carried_type(self, joiner: Joiner) -> CarriedType | None:
        return None if current().sees(self.code) else self.general_type()

    def general_type(self) -> CarriedType:
        return _CodedType(self.real_class)

    def snapshot(self) -> Any:
        refuse_formatting(self)

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        if into.by_value:
            raise Unsupported(f"{self.description} is passed to NumPy")
        return Call(Image.item, (into.external(storage().image), into.slot(self.code)))


@primitive()
def _draw(generator: Coded, name: str, /, *args: object, **kwargs: object) -> Any:
    table = storage().ask(getattr, "table")
    example = randomness.example_of(generator.real_class)
    listed = randomness.ListedGenerator(example, table, generator.code)
    return randomness.draw(listed, name, args, kwargs)


class CodedText(Coded, LazyCall):
    """One of many strings. Equal ones have the same code."""

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        if name in ("eq", "ne") and (type(other) is str or isinstance(other, CodedText)):
            same = self._is(other)
            return as_bool(same if name == "eq" else current().negate(same))
        if other is None:
            return compare_unrelated(name, self, other)
        return super().binary(name, other, reflected)

    def identical(self, other: object) -> Any:
        if other is not None and symbolic(other).python_types() == {str}:
            raise Unsupported("`is` compares two strings", "use `==`")
        return False

    def truth(self) -> Operand:
        return current().negate(self._is(""))

    def characters(self) -> Characters:
        rec = current()
        if (inputs := _ALL_TEXT.recall(None)) is None:
            buffer = rec.inputs.add(storage().ask(Image.characters), BUFFER, 1, "text")
            inputs = buffer, rec.inputs.add(storage().ask(Image.offsets), ListOf(INT), 0, "offsets")
            _ALL_TEXT.note(None, inputs, everywhere=True)
        start, end = (as_affine(rec.one(ListGet(), inputs[1], self.code + k)) for k in range(2))
        return Characters(inputs[0], start, end - start)

    def snapshot(self) -> CodedText:
        return self


@dataclass(frozen=True)
class _CodedType(CarriedType):
    is_of_heap = True
    cls: type

    def specs(self) -> list[Spec]:
        return [Spec(INT)]

    def build(self, operands: Iterator[Operand]) -> Coded:
        return coded(self.cls, as_affine(next(operands)))

    def flatten(self, value: Coded, joiner: Joiner) -> list[Operand]:
        return [value.code]

    def unify(self, other: CarriedType, joiner: Joiner) -> CarriedType | None:
        return self if self == other else None


def coded(cls: type, code: Affine) -> Coded:
    return (CodedText if cls is str else Coded)(cls, code)
