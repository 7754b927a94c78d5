"""The hash and the equality of keys that depend on the data. Only text needs a branch.

Equal keys have equal hashes whatever their types, as `2`, `2.0` and `np.int8(2)` do in Python. A
hash is the same in every process, so that compiled programs can be cached.
"""

from __future__ import annotations

import dataclasses
import enum
from types import FunctionType
from typing import Any

import numpy as np

from tostatic.program import integers
from tostatic.program.ir import Operand
from tostatic.program.types import FLOAT, INT
from tostatic.program.values import FALSE, TRUE, constant, dtype_of
from tostatic.transpiler.calltime.markers import UNBOUND, UNSET
from tostatic.transpiler.calltime.origins import is_generated
from tostatic.transpiler.calltime.text import WORD
from ..core.errors import Unsupported
from ..core.recorder import current
from . import arithmetic
from .characters import hash_of_constant
from .dispatch import binary, call, truth
from .emitting import when
from .folding import is_constant
from .heap import heap
from .instance import Instance
from .mutable import Mutable
from .numbers import is_fixed, is_number, plain_number
from .protocol import describe, symbolic
from .proxy import Proxy
from .scalars import as_symbol
from .text import LazyCall, characters_of, compare, evaluated, is_text
from .union import SymUnion

_MULTIPLIER = constant(0x9E3779B97F4A7C15, WORD)  # 2**64 over the golden ratio.


def _mixed(state: Operand, word: Operand) -> Operand:
    rec = current()
    product = rec.scalar(
        "multiply", WORD, rec.scalar("bitwise_xor", WORD, state, word), _MULTIPLIER
    )
    high = rec.scalar("right_shift", WORD, product, constant(32, WORD))
    return rec.scalar("bitwise_xor", WORD, product, high)


def hash_of(key: object) -> Operand:
    return _mixed(constant(0, WORD), _word(key, TRUE))


def require_hashable(key: Any, is_meant: Operand = TRUE) -> None:
    """Unless it `is_meant`, the key is an idle alternative of a union."""
    rec = current()
    if isinstance(key, SymUnion):
        for tag, alternative in key.alternatives.items():
            require_hashable(alternative, rec.both(is_meant, integers.equal(rec, key.tag, tag)))
    elif isinstance(key, tuple):
        for part in key:
            require_hashable(part, is_meant)
    elif is_number(key) and (dtype := dtype_of(number := as_symbol(key).operand)).kind in "fu":
        is_plain = arithmetic.in_range(number, INT.dtype) if dtype == WORD else TRUE
        if dtype.kind == "f":  # Python finds NaN by identity alone.
            is_plain = rec.negate(arithmetic.test("isnan", number))
        holds = rec.either(is_plain, rec.negate(is_meant))
        rec.speculate(holds, ValueError, "a key is NaN, or leaves 63 bits")
    elif is_meant == TRUE and (fields := _compared_fields(key)) is not None:
        require_hashable(fields, is_meant)
    elif _is_unhashable(key):
        text = f"unhashable type: '{symbolic(key).python_types().pop().__name__}'"
        rec.check_with_message(rec.negate(is_meant), TypeError, text)


def _is_unhashable(key: object) -> bool:
    is_container = isinstance(key, Mutable) or symbolic(key).is_array
    return is_container and all(cls.__hash__ is None for cls in symbolic(key).python_types())


def _compared_fields(key: object) -> tuple[Any, ...] | None:
    """Of a frozen dataclass whose `__eq__` and `__hash__` have been generated."""
    if not (isinstance(key, Instance) and dataclasses.is_dataclass(key.cls)):
        return None
    if not all(_is_generated(getattr(key.cls, name)) for name in ("__eq__", "__hash__")):
        return None
    return tuple(key.getattr(field.name) for field in dataclasses.fields(key.cls) if field.compare)


def _is_generated(method: object) -> bool:
    return isinstance(method, FunctionType) and is_generated(method.__code__)


def _word(key: Any, is_meant: Operand) -> Operand:
    """A key as one word."""
    rec, key = current(), plain_number(key)
    word: Operand = constant(1, WORD)
    if isinstance(key, SymUnion):
        for tag, alternative in key.alternatives.items():
            test = integers.equal(rec, key.tag, tag)
            word = rec.select(test, _word(alternative, rec.both(is_meant, test)), word)
        return word
    if isinstance(key, tuple):
        for part in key:
            word = _mixed(word, _word(part, is_meant))
        return word
    if is_number(key):
        return _number_word(_exact(key))
    if _is_date(key):
        return _date_word(key, is_meant)
    if isinstance(key, str):
        return hash_of_constant(key)
    if isinstance(key, LazyCall):
        return when(is_meant, lambda: [characters_of(key).hashed()], word)[0]
    if isinstance(key, enum.Enum) and not isinstance(key, float | complex):
        return _word(key.name, is_meant)
    if key is None or key is UNSET or key is UNBOUND or (isinstance(key, type) and is_fixed(key)):
        return word
    if _is_unhashable(key):
        return word
    if _compared_fields(key) is not None:
        return when(is_meant, lambda: [_word(_compared_fields(key), TRUE)], word)[0]
    if isinstance(key, Instance) and not (key.defines("__hash__") or key.defines("__eq__")):
        return rec.cast(heap().address_of(key), WORD)
    raise Unsupported(f"{describe(key)} is used as a key among keys that depend on the data")


def _is_date(key: object) -> bool:
    return isinstance(key, Proxy) and key.python_types() == {np.datetime64}


def _date_word(date: object, is_meant: Operand) -> Operand:
    """Equal dates may differ in their unit, but not in their second."""
    rec = current()
    is_equal = rec.either(rec.negate(is_meant), truth(binary("eq", date, date)))
    rec.speculate(is_equal, ValueError, "NaT is a key, and equals not even itself")
    seconds = call(np.ndarray.astype, call(np.ndarray.astype, date, "M8[s]"), WORD)
    return as_symbol(seconds).operand


def _exact(number: object) -> Operand:
    """The number as an int64 or a float64."""
    operand = as_symbol(number).operand
    if dtype_of(operand).kind == "c":
        raise Unsupported("a complex number is used as a key among keys that depend on the data")
    if dtype_of(operand).kind == "f":
        return current().cast(operand, FLOAT.dtype)
    return current().cast(operand, INT.dtype)


def _whole_part(number: Operand) -> Operand:
    """A float cut to an int64; zero if it is beyond their range."""
    rec = current()
    fits = arithmetic.in_range(number, INT.dtype)
    return rec.cast(rec.select(fits, number, constant(0, FLOAT.dtype)), INT.dtype)


def _number_word(number: Operand) -> Operand:
    rec = current()
    if number.type == INT:
        return rec.cast(number, WORD)
    whole = _whole_part(number)
    rest = rec.scalar("subtract", FLOAT.dtype, number, rec.cast(whole, FLOAT.dtype))
    fraction = _whole_part(rec.scalar("multiply", FLOAT.dtype, rest, constant(2**63, FLOAT.dtype)))
    return rec.scalar("bitwise_xor", WORD, rec.cast(whole, WORD), rec.cast(fraction, WORD))


def are_equal(a: Any, b: Any) -> Operand:
    """Whether a dict takes two keys for the same."""
    rec, a, b = current(), plain_number(a), plain_number(b)
    if isinstance(b, SymUnion):
        a, b = b, a
    if isinstance(a, SymUnion):
        return rec.either(*(_is_equal_alternative(a, tag, b) for tag in a.alternatives))
    if is_text(a) and is_text(b) and not is_constant((a, b)):
        return compare("eq", a, b)
    if isinstance(a, tuple) and isinstance(b, tuple):
        return rec.both(*map(are_equal, a, b)) if len(a) == len(b) else FALSE
    if is_number(a) and is_number(b):
        return _equal_numbers(_exact(a), _exact(b))
    if _is_date(a) and _is_date(b):
        return truth(binary("eq", a, b))
    if isinstance(a, Instance) and isinstance(b, Instance) and a.cls is b.cls:
        if (fields := _compared_fields(a)) is not None:
            return are_equal(fields, _compared_fields(b))
        return integers.equal(rec, heap().address_of(a), heap().address_of(b))
    are_constants = all(is_fixed(key) and not is_number(key) for key in (a, b))
    return TRUE if are_constants and a == b else FALSE


def _is_equal_alternative(union: SymUnion, tag: int, other: object) -> Operand:
    """Text and objects are only looked into if they are meant."""
    rec, own = current(), union.alternatives[tag]
    if _holds(own, (LazyCall, Instance)):
        return when(integers.equal(rec, union.tag, tag), lambda: [are_equal(own, other)], FALSE)[0]
    test = are_equal(own, other)
    return test if test == FALSE else rec.both(integers.equal(rec, union.tag, tag), test)


def _holds(key: object, classes: type | tuple[type, ...]) -> bool:
    if isinstance(key, SymUnion | tuple):
        parts = key if isinstance(key, tuple) else key.alternatives.values()
        return any(_holds(part, classes) for part in parts)
    return isinstance(key, classes)


def stored_form(key: Any) -> Any:
    """The key with its run-time text evaluated, which would otherwise happen at each comparison."""
    if not _holds(key, LazyCall):
        return key
    if isinstance(key, tuple):
        return tuple.__new__(type(key), map(stored_form, key))
    return key.split(stored_form) if isinstance(key, SymUnion) else evaluated(key)


def _equal_numbers(a: Operand, b: Operand) -> Operand:
    """An int and a float are compared exactly, and so in both of their types."""
    if a.type == b.type:
        return arithmetic.test("equal", a, b)
    whole, real = (a, b) if a.type == INT else (b, a)
    return current().both(
        arithmetic.test("equal", current().cast(whole, FLOAT.dtype), real),
        arithmetic.test("equal", whole, _whole_part(real)),
    )
