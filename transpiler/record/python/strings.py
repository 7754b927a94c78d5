"""The methods of `str`, and the functions of `os.path`, on strings that depend on the data."""

from __future__ import annotations

import os.path
from collections.abc import Callable
from functools import partial
from typing import Any

from tostatic.program import integers
from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.ir import Affine, Operand
from tostatic.program.ops import PureCall
from tostatic.program.recipes import Call, call_with
from tostatic.program.types import BOOL, FLOAT, INT, Array, Scalar, c_order
from tostatic.transpiler.calltime.text import encoded_pieces, part_of_result
from tostatic.transpiler.library.python import strings
from tostatic.transpiler.registry import primitive
from ..core.errors import Declined, Unsupported
from ..core.recorder import current
from ..values.array import SymArray
from ..values.characters import BUFFER, Characters
from ..values.dispatch import inline
from ..values.emitting import when
from ..values.folding import fold, is_constant
from ..values.protocol import Reconstructor
from ..values.scalars import scalar
from ..values.text import LazyCall, characters_of, is_evaluated, is_text, lazy_text, text_of

_GIVE_TEXT = """capitalize casefold expandtabs lower lstrip removeprefix removesuffix replace rstrip
strip swapcase title upper"""
_GIVE_INTEGERS = "count find index rfind rindex"
_GIVE_BOOLS = """isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric
isprintable isspace istitle isupper"""


def _meaning(function: Any, record: Callable[..., Any]) -> None:
    """`record(function, args, kwargs)` is for the calls that cannot be folded."""

    @primitive(function)
    def meaning(*args: object, **kwargs: object) -> Any:
        if not is_constant((*args, *kwargs.values())):
            return record(function, args, kwargs)
        if hasattr(function, "__objclass__"):
            raise Declined  # The methods of constants are all folded in one place.
        if not all(type(arg) is str for arg in (*args, *kwargs.values())):
            raise Unsupported(f"`{function.__name__}` is given something other than strings")
        return fold(function, *args, **kwargs)


def _lazily(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not hasattr(function, "__objclass__") and not all(map(is_text, (*args, *kwargs.values()))):
        raise Unsupported(f"`{function.__name__}` is given something other than strings")
    return lazy_text(call_with, function, args, tuple(kwargs.items()))


def _in_parts(count: int, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if kwargs or not all(map(is_text, args)):
        raise Declined
    return tuple(lazy_text(part_of_result, function, position, *args) for position in range(count))


def _on_host(
    result: Scalar, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Operand:
    into = Reconstructor()
    op = PureCall(into.call(function, args, kwargs), (result,), ((),))
    return current().one(op, *into.operands)


def _number(result: Scalar, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return scalar(_on_host(result, function, args, kwargs), True)


def _affix(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    affixes = args[1] if len(args) == 2 and isinstance(args[1], tuple) else args[1:]
    if len(args) != 2 or kwargs or not all(map(is_text, (args[0], *affixes))):
        return _number(BOOL, function, args, kwargs)
    return inline(strings.has_affix, args[0], affixes, function is str.endswith)


def _split(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    into, types = Reconstructor(), (BUFFER, Array(INT.dtype, c_order(1)))
    call = Call(encoded_pieces, (into.call(function, args, kwargs),))
    buffer, lengths = current().emit(PureCall(call, types, ((None,), (None,))), *into.operands)
    text = text_of(Characters.of_encoded(buffer))
    return inline(strings.pieces, text, SymArray(lengths))


for _names, _record in (
    (_GIVE_TEXT, _lazily),
    (_GIVE_INTEGERS, partial(_number, INT)),
    (_GIVE_BOOLS, partial(_number, BOOL)),
    ("startswith endswith", _affix),
    ("partition rpartition", partial(_in_parts, 3)),
    ("split rsplit splitlines", _split),
):
    for _name in _names.split():
        _meaning(getattr(str, _name), _record)

for _name in ("join", "basename", "dirname"):
    _meaning(getattr(os.path, _name), _lazily)
for _name in ("split", "splitext"):
    _meaning(getattr(os.path, _name), partial(_in_parts, 2))


@primitive(ord)
def _ord(text: object, /) -> Any:
    if not isinstance(text, LazyCall):
        raise Declined
    rec, own = current(), characters_of(text)
    problem = "ord() expected a character, but string of length {} found"
    rec.check_with_message(integers.equal(rec, own.length, 1), TypeError, problem, own.length)
    return scalar(own.code(Affine(0)), True)


def parse_int(text: LazyCall, *base: object) -> Any:
    """`int(text)`. A single digit needs no host call."""
    rec = current()
    if base or not is_evaluated(text) or not (own := characters_of(text)).length.same(1):
        return _number(INT, int, (text, *base), {})
    digit = own.code(Affine(0)) - ord("0")
    is_digit = rec.both(integers.at_least(rec, digit, 0), integers.at_least(rec, Affine(9), digit))
    return scalar(
        when(rec.negate(is_digit), lambda: [_on_host(INT, int, (text,), {})], digit)[0], True
    )


def parse_float(text: LazyCall) -> Any:
    if current().recall(DIFFERENTIATING):
        raise Unsupported("a number that is read from text has no derivative")
    return _number(FLOAT, float, (text,), {})
