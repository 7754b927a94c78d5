"""Writes a recipe as glue, so that a result is built, or a store made, with no Python frame."""

from __future__ import annotations

import numpy as np

from tostatic.program.recipe_code import CompiledCall, Filler
from tostatic.program.recipes import Call, Literal, ObjectRecipe, Pick, Slot, make_list, make_tuple
from .glue import FIRST, SECOND, Assembler, NoGlue, Op

_LETTERS = {np.dtype(np.float64): "d", np.dtype(np.float32): "f", np.dtype(np.int64): "q"}


def filler(recipe: ObjectRecipe, is_alone: bool) -> Filler:
    """A function that does what `recipe.fill` does.

    If the recipe `is_alone`, no other one is filled with the same `made`.
    """
    if is_alone:
        known = [each.identity for each in recipe.walk() if isinstance(each, Call)]
        identities = [each for each in known if each is not None]
        is_alone = len(set(identities)) == len(identities)
    return _filler(recipe, shares_objects=not is_alone)


def _filler(recipe: ObjectRecipe, shares_objects: bool) -> Filler:
    glue = Assembler()

    def operand(part: ObjectRecipe) -> int:
        if type(part) is Literal:
            return glue.constant(part.value)
        if type(part) is Slot:
            if part.dtype is None:
                return glue.item(FIRST, part.index)
            operands = glue.item(FIRST, part.index), glue.constant(part.dtype)
            return glue.compute(Op.SCALAR, *operands, number=ord(_LETTERS.get(part.dtype, " ")))
        if type(part) is Pick:
            fillers = tuple(_filler(each, shares_objects) for each in part.alternatives)
            number = glue.item(FIRST, part.index)
            chosen = glue.compute(Op.ITEM, glue.constant(fillers), number, number=-1)
            return glue.compute(Op.CALL, chosen, FIRST, SECOND)
        if type(part) is not Call or part.kwargs or (shares_objects and part.identity is not None):
            return glue.call(in_python(part), FIRST, SECOND)
        args = [*map(operand, part.args)]
        if part.function is make_tuple:
            return glue.compute(Op.TUPLE, *args)
        if part.function is make_list:
            return glue.call(list, glue.compute(Op.TUPLE, *args))
        return glue.call(part.function, *args)

    try:
        return glue.finish(operand(recipe)).function()
    except (NoGlue, RecursionError):
        return in_python(recipe)


def in_python(recipe: ObjectRecipe) -> Filler:
    """The same for any recipe. A call is compiled to Python when it is first filled."""
    if type(recipe) is not Call:
        return recipe.fill
    compiled = CompiledCall.of(recipe)
    return lambda values, made: compiled.fill(values, made)
