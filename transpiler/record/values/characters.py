"""The characters of a run-time string: a stretch of a buffer of code points.

A buffer's first element tells how much of it is in use. That part never changes, so slices share
it. A string that ends where that part ends is extended in place, so `+=` takes linear time.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tostatic.program import bounds, integers
from tostatic.program.ir import AXIS_RANGE, Affine, Operand, as_affine
from tostatic.program.ops import Empty, GetElement, SetElement
from tostatic.program.ops.control import FOREVER
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import INT, Array, c_order
from tostatic.program.values import FALSE, TRUE, array_type, constant
from tostatic.transpiler.calltime.text import CODE, WORD, encoded
from ..core.facts import Fact
from ..core.recorder import current
from . import arithmetic
from .array import constant_array
from .emitting import iterated, when

BUFFER = Array(CODE, c_order(1))
_SHORT = 16  # A constant of at most this many characters is written into the code.
_BASE = 0x100000001B3  # Of the polynomial that is a string's hash.
_LONG_CONSTANT = Fact[Operand]()


def _allocated(capacity: Affine, length: Affine) -> Operand:
    buffer = current().one(Empty(BUFFER), capacity + 1)
    _put(buffer, Affine(0), length + 1)
    return buffer


def _put(buffer: Operand, at: Affine, code: Operand) -> None:
    current().emit(SetElement(), buffer, current().cast(code, CODE), at)


def _size(result: Operand) -> Affine:
    """A new result of an op, which is known to be a position or a length."""
    return bounds.learn_between(as_affine(result), *AXIS_RANGE)


class Characters(NamedTuple):
    buffer: Operand
    start: Affine
    length: Affine

    @staticmethod
    def carried(buffer: Operand, start: Operand, length: Operand) -> Characters:
        return Characters(buffer, _size(start), _size(length))

    @staticmethod
    def unknown(length: Affine) -> Characters:
        return Characters(_allocated(length, length), Affine(1), _size(length))

    @staticmethod
    def of_encoded(buffer: Operand) -> Characters:
        return Characters(buffer, Affine(1), _size(buffer.shape[0] - 1))

    @staticmethod
    def of_constant(text: str) -> Characters:
        length, buffer = Affine(len(text)), _LONG_CONSTANT.recall(text)
        if len(text) <= _SHORT:
            buffer = _allocated(length, length)
            for at, letter in enumerate(text, 1):
                _put(buffer, Affine(at), Affine(ord(letter)))
        elif buffer is None:
            _LONG_CONSTANT.note(text, buffer := constant_array(encoded(text)), everywhere=True)
        return Characters(buffer, Affine(1), length)

    @staticmethod
    def one_of(texts: Sequence[str], number: Affine) -> Characters:
        """One of several constants, which is found in a table and not by branches."""
        ends = constant_array(np.cumsum([1, *map(len, texts)], dtype=INT.dtype))
        start, end = (_size(current().one(GetElement(), ends, number + k)) for k in range(2))
        is_even = len({*map(len, texts)}) == 1
        length = Affine(len(texts[0])) if is_even else end - start
        return Characters(constant_array(encoded("".join(texts))), start, length)

    @staticmethod
    def joined(separator: str, count: Affine, piece: Callable[[Affine], Characters]) -> Characters:
        """`piece` is asked twice for each position: to measure the result, and to fill it."""
        rec, between = current(), Characters.of_constant(separator)

        def measure(k: Affine, length: Operand) -> Sequence[Operand]:
            return TRUE, as_affine(length) + piece(k).length + between.length

        def write(k: Affine, at: Operand) -> Sequence[Operand]:
            for part in (piece(k), between):
                part._copy_to(buffer, _size(at))
                at = as_affine(at) + part.length
            return TRUE, at

        room = _size(iterated(count, measure, Affine(0))[0])  # A separator follows the last too.
        length = integers.maximum(rec, room - between.length, Affine(0))
        buffer = _allocated(room, length)
        iterated(count, write, Affine(1))
        return Characters(buffer, Affine(1), length)

    @staticmethod
    def of_integer(number: Affine) -> Characters:
        """Its decimal digits, written from the end of a buffer with room for any int64."""
        rec, room, ten = current(), Affine(20), constant(10, WORD)
        buffer, is_positive = _allocated(room, room), integers.at_least(rec, number, 0)
        bits = rec.cast(number, WORD)

        def write_digit(count: Affine, rest: Operand, _: Operand) -> Sequence[Operand]:
            digit = as_affine(rec.cast(rec.scalar("remainder", WORD, rest, ten), INT.dtype))
            _put(buffer, room - count, digit + ord("0"))
            rest = rec.scalar("floor_divide", WORD, rest, ten)
            return arithmetic.nonzero(rest), rest, count + 1

        magnitude = rec.select(is_positive, bits, rec.scalar("negative", WORD, bits))
        digits = _size(iterated(FOREVER, write_digit, magnitude, Affine(0))[1])
        _put(buffer, room - digits, Affine(ord("-")))
        length = as_affine(rec.select(is_positive, digits, digits + 1))
        return Characters(buffer, room + 1 - length, length)

    def code(self, position: Affine) -> Affine:
        element = current().one(GetElement(), self.buffer, self.start + position)
        return as_affine(current().cast(element, INT.dtype))

    def _copy_to(self, buffer: Operand, at: Affine) -> None:
        current().repeat(self.length, lambda k: _put(buffer, at + k, self.code(k)))

    def _copy(self, capacity: Affine) -> Characters:
        buffer = _allocated(capacity, self.length)
        self._copy_to(buffer, Affine(1))
        return Characters(buffer, Affine(1), self.length)

    def owned(self) -> Characters:
        """The same in a buffer of the type that all run-time strings have."""
        return self if array_type(self.buffer).writable else self._copy(self.length)

    def sliced(self, first: Affine, step: Affine, length: Affine) -> Characters:
        rec = current()
        if step.same(1):
            first = integers.minimum(rec, first, self.length)
            return Characters(self.buffer, self.start + first, length)
        buffer = _allocated(length, length)
        rec.repeat(
            length,
            lambda k: _put(buffer, k + 1, self.code(first + integers.multiply(rec, k, step))),
        )
        return Characters(buffer, Affine(1), length)

    def extended(self, more: Characters) -> Characters:
        rec, own, length = current(), self.owned(), self.length + more.length
        used = as_affine(rec.cast(rec.one(GetElement(), own.buffer, Affine(0)), INT.dtype))
        fits = rec.both(
            integers.equal(rec, used, own.start + own.length),
            integers.at_least(rec, own.buffer.shape[0], own.start + length),
        )
        buffer, start = when(rec.negate(fits), lambda: own._copy(length * 2)[:2], *own[:2])
        result = Characters(buffer, as_affine(start), length)
        more._copy_to(buffer, result.start + own.length)
        _put(buffer, Affine(0), result.start + length)
        return result

    def difference(self, other: Characters) -> Affine:
        """Negative, zero or positive, as this string comes before, equals or follows the other."""
        rec, by_length = current(), self.length - other.length

        def compare(k: Affine, _: Operand) -> Sequence[Operand]:
            gap = self.code(k) - other.code(k)
            is_tie = integers.equal(rec, gap, 0)
            return is_tie, rec.select(is_tie, by_length, gap)

        shared = integers.minimum(rec, self.length, other.length)
        return as_affine(iterated(shared, compare, by_length)[0])

    def equals(self, other: Characters | str) -> Operand:
        rec = current()
        if isinstance(other, str) and len(other) > _SHORT:
            other = Characters.of_constant(other)

        def compare() -> Sequence[Operand]:
            if not isinstance(other, str):
                return [integers.equal(rec, self.difference(other), 0)]
            pairs = ((self.code(Affine(k)), ord(letter)) for k, letter in enumerate(other))
            return [rec.both(*(integers.equal(rec, *pair) for pair in pairs))]

        length = len(other) if isinstance(other, str) else other.length
        return when(integers.equal(rec, self.length, length), compare, FALSE)[0]

    def hashed(self) -> Operand:
        rec = current()

        def step(k: Affine, total: Operand) -> Sequence[Operand]:
            total = rec.scalar("multiply", WORD, total, constant(_BASE, WORD))
            return TRUE, rec.scalar("add", WORD, total, rec.cast(self.code(k), WORD))

        return iterated(self.length, step, constant(1, WORD))[0]


def hash_of_constant(text: str) -> Operand:
    total = 1
    for letter in text:
        total = (total * _BASE + ord(letter)) % 2**64
    return constant(total, WORD)
