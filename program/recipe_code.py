"""Compiles a recipe to one Python expression, which is many times quicker than walking its tree."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from .quick_dataclass import dataclass
from .recipes import Call, Literal, Made, ObjectRecipe, Pick, Slot, call_method, make_tuple

Filler = Callable[[Sequence[Any], Made], Any]

_DEEPEST = 40  # Python's parser has a limit on nested brackets.


def compile_recipe(recipe: ObjectRecipe) -> Filler:
    """A function that does what `recipe.fill` does. No object is spelt out in its text."""
    scope: dict[str, Any] = {}

    def name(thing: object) -> str:
        scope[f"k{len(scope)}"] = thing
        return f"k{len(scope) - 1}"

    def text(part: ObjectRecipe, depth: int) -> str:
        if type(part) is Literal:
            return name(part.value)
        if type(part) is Slot:
            value = f"values[{part.index}]"
            return value if part.dtype is None else f"{name(part.dtype.type)}({value})"
        if depth < _DEEPEST and type(part) is Pick and len(part.alternatives) == 2:
            first, second = (text(each, depth + 1) for each in part.alternatives)
            return f"({second} if values[{part.index}] else {first})"
        if depth >= _DEEPEST or type(part) is not Call:
            return f"{name(part)}.fill(values, made)"
        made = call(part, [text(each, depth + 1) for each in part.parts()])
        if part.identity is None:
            return made
        key = name(part.identity)
        return f"(made[{key}] if {key} in made else made.setdefault({key}, {made}))"

    def call(part: Call, texts: list[str]) -> str:
        given, count = texts[: len(part.args)], len(part.args)
        if part.function is make_tuple:
            return f"({''.join(f'{each}, ' for each in given)})"
        function = name(part.function)
        if part.function is call_method:
            function, given = f"{name(getattr)}({given[0]}, {given[1]})", given[2:]
        pairs = [f"{name(key)}: {each}" for (key, _), each in zip(part.kwargs, texts[count:])]
        given += ["**{" + ", ".join(pairs) + "}"] * bool(pairs)
        return f"{function}({', '.join(given)})"

    function: Filler = eval(f"lambda values, made: {text(recipe, 0)}", scope)
    return function


@dataclass(frozen=True, eq=False)
class CompiledCall(Call):
    """The same call, which compiles itself when it is first filled."""

    @staticmethod
    def of(call: Call) -> CompiledCall:
        return CompiledCall(call.function, call.args, call.kwargs, call.identity)

    @cached_property
    def fill(self) -> Filler:
        return compile_recipe(Call(self.function, self.args, self.kwargs, self.identity))
