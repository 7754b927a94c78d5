"""The structure of a saved function's result: from a recipe to JSON, then to symbols."""

from collections import namedtuple
from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

from tostatic.program import recipes
from tostatic.program.ir import Affine, Operand, as_affine
from tostatic.program.ops import ListGet, ListLength
from tostatic.program.recipes import Call, Literal, ObjectRecipe, Pick, Rows, Slot
from tostatic.program.selected_rows import SelectedRows
from tostatic.program.serialize import codec
from tostatic.program.serialize.archive import expect
from tostatic.program.serialize.reader import NodeReader
from tostatic.program.types import BOOL, INT, Array, ListOf, Scalar
from tostatic.program.values import is_array
from ..calltime import makers
from ..calltime.numbers import ScalarKind
from ..record.core.recorder import current
from ..record.values.array import SymArray
from ..record.values.cases import Case
from ..record.values.dicts import SymDict
from ..record.values.dispatch import call, integer
from ..record.values.instance import Instance
from ..record.values.iterator import mapped
from ..record.values.lists import SymList
from ..record.values.scalars import SymScalar, scalar
from ..record.values.text import LazyCall
from ..record.values.union import SymUnion


def described(recipe: ObjectRecipe) -> Any:
    match recipe:
        case Call(recipes.make_tuple, items):
            return {"tuple": [*map(described, items)]}
        case Call(recipes.make_list, items):
            return {"list": [*map(described, items)]}
        case Call(function, (items,)) if function is list:
            return described(items)
        case Call(makers.make_dict, pairs):
            return {"dict": [described(pair)["tuple"] for pair in pairs]}
        case Call(recipes.make_instance, (Literal(cls), fields)):
            name = "tostatic.SelectedRows" if cls is SelectedRows else cls.__name__
            return {"object": name, "fields": described(fields)["dict"]}
        case Call(type() as cls, items) if hasattr(cls, "_fields"):
            names = [cls.__name__, *getattr(cls, "_fields")]  # noqa: B009
            return {"tuple": [*map(described, items)], "names": names}
        case Call(function, (Literal(cls), Call(_, items))) if function is tuple.__new__:
            return described(Call(cls, items))
        case Pick(index, (Slot() as slot, Call(type() as cls, (same,)))) if same is slot:
            return described(slot) | {"promoted": index, "from": codec.write_literal(cls)}
        case Pick(index, (Pick() as rest, Call(type(), (Slot() as slot,)) as last)):
            return {"pick": index, "of": [described(rest), described(Pick(index, (slot, last)))]}
        case Pick(index, alternatives):
            return {"pick": index, "of": [*map(described, alternatives)]}
        case Rows(indices, row):
            return {"rows": indices, "row": described(row)}
    return codec.write_recipe(recipe)


@cache
def _named_tuple(name: str, *fields: str) -> Any:
    return namedtuple(name, fields, rename=True)


class Rebuilder:
    """Builds the symbolic result from its JSON description and the operands that it refers to."""

    def __init__(self, replay: NodeReader, operands: Sequence[Operand]) -> None:
        self.replay, self.operands = replay, operands

    def __call__(self, tree: Any) -> Any:
        if "tuple" in tree:
            cls = _named_tuple(*map(codec.label, tree["names"])) if "names" in tree else tuple
            return tuple.__new__(cls, map(self, tree["tuple"]))
        if "list" in tree:
            return SymList(map(self, tree["list"]))
        if "dict" in tree:
            return SymDict.of((self(key), self(item)) for key, item in tree["dict"])
        if "object" in tree:
            sparse = tree["object"] == "tostatic.SelectedRows"
            instance = Instance(SelectedRows if sparse else SimpleNamespace)
            for name, item in tree["fields"]:
                instance.set(codec.label(self(name)), self(item))
            return instance
        if "pick" in tree:
            tag = self._tag(self._operand(tree["pick"]))
            return SymUnion(tag, dict(enumerate(map(self, tree["of"]))))
        if "rows" in tree:
            return self._rows([*map(self._operand, tree["rows"])], tree["row"])
        if "promoted" in tree:
            return self._promoted(tree)
        return self._rebuilt(codec.read_recipe(tree))

    def _operand(self, index: object) -> Operand:
        return self.operands[codec.natural(index)]

    def _tag(self, operand: Operand) -> Affine:
        """The flag of a promoted number picks too."""
        return as_affine(current().cast(operand, INT.dtype) if operand.type == BOOL else operand)

    def _rebuilt(self, recipe: ObjectRecipe) -> Any:
        if isinstance(recipe, Literal):
            return recipe.value
        if isinstance(recipe, Slot):
            operand = self.operands[recipe.index]
            expect(isinstance(operand.type, Scalar | Array), "a list stands for an array")
            return SymArray(operand) if is_array(operand) else scalar(operand, recipe.dtype is None)
        if isinstance(recipe, Rows):
            raise codec.Unsavable("text that is made from a run-time list")
        if isinstance(recipe, Pick):
            options = dict(enumerate(map(self._rebuilt, recipe.alternatives)))
            return SymUnion(self._tag(self.operands[recipe.index]), options)
        assert isinstance(recipe, Call) and not recipe.kwargs
        return LazyCall(recipe.function, tuple(map(self._rebuilt, recipe.args)))

    def _promoted(self, tree: Any) -> SymScalar:
        """A number that has a narrower type on some paths."""
        number, flag = self._operand(tree["slot"]), self._operand(tree["promoted"])
        expect(isinstance(number.type, Scalar) and flag.type == BOOL, "a result is wrongly typed")
        tag, name = codec.only_entry(tree["from"])
        kind = ScalarKind(codec.read_dtype(name), tag == "python_type")
        return SymScalar(number, tree["dtype"] is None, [(Case(kind), flag)])

    def _rows(self, columns: Sequence[Operand], row: object) -> Any:
        expect(all(isinstance(each.type, ListOf) for each in columns), "a result is wrongly typed")

        def item(index: object) -> Any:
            at = integer(index)
            cells = [self.replay.emit(ListGet(), column, at)[0] for column in columns]
            return Rebuilder(self.replay, cells)(row)

        (length,) = self.replay.emit(ListLength(), columns[0])
        return call(list, mapped(item, call(range, scalar(length, True))))
