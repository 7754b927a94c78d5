"""A recipe that the support library fills gives what it gives in Python."""

import ctypes

import numpy as np
import pytest

from tostatic import to_static
from tostatic.program.recipes import Call, Literal, Pick, Rows, Slot, make_list, make_tuple
from tostatic.runtime.cpu.recipe_glue import filler

VALUES = (0.1, -(2**63), 1, True, 1j, [1, 2], float("nan"), 2**64 - 1)
LIST = Call(make_list, (Slot(0),), identity=7)
SCALARS = {0: "fde", 1: "qld", 2: "bBiI?", 3: "?ld", 4: "FD", 6: "fd", 7: "QL"}
RECIPES = [
    *(Literal(None), Slot(5), Call(make_tuple), Call(make_tuple, (LIST, Literal("a"), Slot(1)))),
    *(Slot(index, np.dtype(code)) for index, codes in SCALARS.items() for code in codes),
    *(Pick(index, (Slot(0), Slot(0, np.dtype(float)), Slot(1))) for index in (2, 3)),
    *(Call(dict, (), (("a", Slot(0)),)), Call(max, (Slot(0), Slot(2))), Rows((5,), Slot(0))),
    *(Call(make_list, (Slot(2),) * 10_000), Literal(ctypes.c_int(1))),
]


@pytest.fixture(autouse=True, scope="module")
def support():
    """The first program loads the support library, and tells it of NumPy."""
    to_static(lambda x: -x, backend="native", full_graph=True)(1.0)


@pytest.mark.parametrize("is_alone", [False, True])
def test_the_object_is_the_same(is_alone):
    for recipe in RECIPES:
        made, expected = filler(recipe, is_alone)(VALUES, {}), recipe.fill(VALUES, {})
        assert (type(made), repr(made)) == (type(expected), repr(expected))


def test_a_container_that_occurs_twice_is_made_once():
    first, second = filler(Call(make_tuple, (LIST, Pick(2, (Slot(0), LIST)))), True)(VALUES, {})
    assert first is second
    made = {}
    assert filler(LIST, False)(VALUES, made) is filler(LIST, False)(VALUES, made)


def test_an_error_is_raised():
    with pytest.raises(OverflowError):
        filler(Slot(7, np.dtype(np.int64)), True)(VALUES, {})
