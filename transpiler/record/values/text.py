"""Strings: constants, and text that Python makes from run-time values when it is needed."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tostatic.program.ir import Affine
from tostatic.program.ops import PureCall
from tostatic.program.recipes import Call, ObjectRecipe, Pick
from tostatic.program.types import Array, ListOf, Scalar
from tostatic.transpiler.quiet import quietly
from ..core.errors import Unsupported
from ..core.recorder import current
from . import arithmetic, indices, subclasses
from .array import SymArray, constant_array
from .bound import method_of
from .carried import Parts
from .constants import Constant
from .dispatch import get_item, holds_proxy, indexed, integer
from .folding import fold, is_constant
from .items import SHORT_LOOP, Indexed
from .protocol import DeepCopy, Reconstructor, adapts, symbolic
from .proxy import Proxy
from .scalars import SymScalar, scalar
from .union import SymUnion


class LazyCall(Proxy):
    """`function(*args)`, a string or an exception. The arguments are snapshots."""

    what = "string"
    has_identity = False

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self.function, self.args = function, args

    def python_types(self) -> set[type]:
        return {self.args[0] if isinstance(self.args[0], type) else str}

    def getattr(self, name: str) -> Any:
        return method_of(str, name, self) if self.python_types() == {str} else super().getattr(name)

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        return _text_binary(name, self, other, reflected)

    def parts(self, since: int) -> Parts:
        return Parts(self.function, self.args, lambda args: LazyCall(self.function, tuple(args)))

    def copy(self, deep: DeepCopy | None) -> LazyCall:
        return self

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        return into.call(self.function, self.args, {})


@adapts(str)
class _String(Constant):
    def getitem(self, key: object) -> Any:
        """A run-time index gives a union of the letters that occur, by a table of their numbers."""
        if not isinstance(key, SymScalar):
            return fold(operator.getitem, self.value, key)
        problem = "string index out of range: {} in a string of {}"
        at = indices.position(integer(key), Affine(len(self.value)), problem)
        letters, codes = np.unique(np.array([*map(ord, self.value)]), return_inverse=True)
        code = get_item(SymArray(constant_array(codes)), scalar(at, True))
        return SymUnion(integer(code), dict(enumerate(map(chr, letters))))

    def iterate(self) -> Indexed:
        if len(self.value) > SHORT_LOOP:
            return Indexed(Affine(len(self.value)), partial(get_item, self.value))
        return indexed(tuple(self.value))

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        is_formatted = name == "mod" or holds_proxy(other)
        return _text_binary(name, self.value, other, reflected) if is_formatted else NotImplemented


def is_text(value: object) -> bool:
    return isinstance(value, str | LazyCall)


def _text_binary(name: str, text: object, other: object, reflected: bool) -> Any:
    if name == "mul" or (name in ("add", "mod") and not reflected):
        return lazy_text(getattr(operator, name), text, other)
    return NotImplemented


def lazy_text(function: Callable[..., Any], *args: object) -> Any:
    """A string that is made now if it can be, else at run time from the values as they are now."""
    require_plain_text(args)
    if is_constant(args):
        return fold(function, *args)
    text = LazyCall(function, symbolic(args).snapshot())
    _raise_in_time(text)
    return text


def require_plain_text(value: object) -> None:
    """The user's own `__str__` would run too early, or too late."""
    subclasses.require_self_contained(type(value), *subclasses.TEXT_METHODS)
    for item in value if isinstance(value, tuple | frozenset) else ():
        require_plain_text(item)


def _raise_in_time(text: LazyCall) -> None:
    """The text is made only where it is used, yet an error in making it belongs to this line.

    A format that suits a few odd values of each type suits them all, and costs nothing here.
    """
    rec, into = current(), Reconstructor()
    try:
        call = into.call(text.function, text.args, {})
    except Unsupported:
        return  # The text can never be made, so any use of it ends the recording.
    operands, tags = into.operands, {p.index for p in call.walk() if isinstance(p, Pick)}
    trials = [
        [length % 2 if k in tags else _odd(each.type, length) for k, each in enumerate(operands)]
        for length in range(3)
    ]
    if not all(_succeeds(call, values) for values in trials):
        rec.emit(PureCall(call), *operands)
        return
    for k, value in enumerate(trials[0]):
        with_nan = [*trials[0][:k], np.nan, *trials[0][k + 1 :]]
        if type(value) is float and not _succeeds(call, with_nan):  # The format is `%d`.
            finite = arithmetic.test("isfinite", operands[k])
            arithmetic.require_like(finite, int, operands[k])


def _succeeds(call: Call, values: list[Any]) -> bool:
    try:
        with quietly():
            call.fill(values, {})
    except Exception:
        return False
    return True


def _odd(of_type: object, length: int) -> Any:
    """A value of the type: a list or an array of that length, or else the number `-length`."""
    if isinstance(of_type, ListOf):
        return [_odd(of_type.item, length)] * length
    if isinstance(of_type, Array):
        return np.zeros((length,) * of_type.ndim, of_type.dtype)
    return np.array(-length).astype(of_type.dtype).item() if isinstance(of_type, Scalar) else None
