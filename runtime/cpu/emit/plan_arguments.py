"""What a planner is given for the arguments of a call.

That is an operand for each array, a `Number` for each scalar that is known only at run time, and
Python objects for the rest. A planner raises `TypeError` to leave the call to Python, as it does by
itself for a keyword that it lacks.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tostatic.program.ir import Operand
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.recipes import Call, Literal, ObjectRecipe, Slot, make_tuple
from tostatic.program.types import DTYPES, INT64_RANGE, Array, DType, Scalar
from tostatic.program.values import constant, dtype_of

# The dtypes of Python's numbers, with their kinds for `call_builtin`.
OF_PYTHON = {"int64": "i", "float64": "f", "complex128": "c", "bool": "b"}


class Number(NamedTuple):
    operand: Operand
    is_weak: bool  # The function gets a Python number, and not a NumPy scalar.


def require(holds: object) -> None:
    if not holds:
        raise TypeError("this call is left to Python")


def argument(recipe: ObjectRecipe, operands: Sequence[Operand]) -> Any:
    if isinstance(recipe, Literal):
        return recipe.value
    if isinstance(recipe, Call) and recipe.function is make_tuple and not recipe.kwargs:
        return tuple(argument(each, operands) for each in recipe.args)
    if isinstance(recipe, Slot):
        operand = operands[recipe.index]
        if isinstance(operand.type, Array) and operand.type.is_aligned:
            return operand
        if isinstance(operand.type, Scalar):
            if recipe.dtype is None and operand.type.dtype.name in OF_PYTHON:
                return Number(operand, is_weak=True)
            if recipe.dtype is not None and recipe.dtype == operand.type.dtype:
                return Number(operand, is_weak=False)
    raise TypeError("only Python can make this argument")


def dtype_of_array(argument: object) -> DType:
    if not isinstance(argument, Operand):
        raise TypeError("this is no array")
    return dtype_of(argument)


def as_number(argument: Any) -> Number:
    if isinstance(argument, Number):
        return argument
    is_weak = type(argument) in (bool, int, float, complex)
    require(is_weak or (isinstance(argument, np.generic) and argument.dtype in DTYPES))
    require(type(argument) is not int or INT64_RANGE[0] <= argument <= INT64_RANGE[1])
    return Number(constant(argument, np.asarray(argument).dtype), is_weak)
