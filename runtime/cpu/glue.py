"""Glue: straight-line code on Python objects, which the support library runs with no Python frame.

A warm call's guards, and the recipes of its result and its stores, are written in it. Glue is a
function of two parameters. Each instruction does what one Python expression does, through the same
routines of CPython, so the two agree on any object. `csrc/glue.c` is the interpreter.
"""

from __future__ import annotations

import ctypes
import gc
import sys
from collections.abc import Callable, Sequence
from enum import IntEnum
from types import MappingProxyType
from typing import Any

from tostatic.program.quick_tuple import NamedTuple
from ..boundary import MISS, Deoptimize
from .support import support_function
from .tables import DispatcherRow, GlueRow, table

FIRST, SECOND = 0, 1  # The operands that stand for the parameters.
_MOST_OPERANDS = 8192  # In all. It bounds the interpreter's use of the C stack.
_FIELDS = 4  # Of an instruction: its op, its number, how many operands it has, and where they are.

_dispatchers: list[DispatcherRow] = []  # The support library refers to them for ever.


class Op(IntEnum):
    """An instruction has a number `n`, and operands `a, b, ...`."""

    ITEM = 0  # `a[b]`. It is quicker for a tuple if `n` is `b`; else `n` is negative.
    GET = 1  # `a.get(b, c)`, where `d` is "get"
    ATTRIBUTE = 2  # `getattr(a, b)`
    FIELD = 3  # `object.__getattribute__(a, b)`, or `c` for an `AttributeError` or a `ValueError`
    CALL = 4  # `a(b, ...)`
    METHOD = 5  # `getattr(b, a)(c, ...)`
    CALL_IF_TYPE = 6  # `c(a) if type(a) is b else a`
    TUPLE = 7  # `(a, ...)`
    SCALAR = 8  # `b.type(a)`. It is quicker if `n` is the dtype's letter in the module `struct`.
    # The rest are tests. They have no value, and the function gives `MISS` if one fails.
    HAS_TYPE = 9  # `type(a) is b`
    IS = 10  # `(a is b) == n`
    TRUTH = 11  # `bool(a) == n`
    EQUALS = 12  # `a == b`
    BETWEEN = (
        13  # `b <= a <= c`. Unless `n` is 0, that is known of the ints in `range(-2**n, 2**n)`.
    )
    HAS_LENGTH = 14  # `len(a) == n`
    DISTINCT = 15  # `len({id(a), id(b), ...}) == n`


class NoGlue(Exception):
    """Python has to do this work."""


class Glue(NamedTuple):
    """Plain data, which pickles if its constants do."""

    code: tuple[int, ...]
    operands: tuple[int, ...]
    constants: tuple[object, ...]
    lookups: tuple[int, ...]  # The constants that only serve to look something up.
    guarded: int  # In so many first instructions, an `Exception` gives `MISS`.
    value_count: int
    result: int

    def function(self, *given: object) -> Callable[[Any, Any], Any]:
        """`given` replace the first constants. The support library must have been loaded."""
        row = self.row(given)
        linked: Callable[[Any, Any], Any] = support_function("ts_link", 1)(ctypes.byref(row), row)
        return linked

    def row(self, given: Sequence[object] = ()) -> GlueRow:
        constants = [*given, *self.constants[len(given) :]]
        for position in self.lookups:
            constants[position] = _quickest(constants[position])
        code = table(ctypes.c_int, self.code), table(ctypes.c_int, self.operands)
        counts = len(self.code) // _FIELDS, self.guarded, len(constants), self.value_count
        # An array of `py_object` would refuse a constant that is itself an object of `ctypes`.
        addresses = table(ctypes.c_void_p, [*map(id, reversed(constants))])
        return GlueRow(*code, addresses, constants, MISS, *counts, self.result)


def _quickest(value: object) -> object:
    """For a name, the interned one. For a view of a class's dict, the dict."""
    if type(value) is MappingProxyType:
        return gc.get_referents(value)[0]
    return sys.intern(value) if type(value) is str else value


class Assembler:
    """Writes glue. An operand is an integer, which stands for a value or for a constant."""

    def __init__(self) -> None:
        self._code: list[int] = []
        self._operands: list[int] = []
        self._constants: list[object] = []
        self._lookups: list[int] = []
        self._guarded, self._value_count = 0, SECOND + 1

    def constant(self, value: object) -> int:
        self._constants.append(value)
        return -len(self._constants)

    def lookup(self, value: object) -> int:
        """A constant whose identity does not matter: a key, a name, or the `vars` of a class."""
        self._lookups.append(len(self._constants))
        return self.constant(value)

    def compute(self, op: Op, *operands: int, number: int = 0) -> int:
        self._write(op, operands, number)
        self._value_count += 1
        return self._value_count - 1

    def test(self, op: Op, *operands: int, number: int = 0) -> None:
        self._write(op, operands, number)

    def call(self, function: object, *operands: int) -> int:
        return self.compute(Op.CALL, self.constant(function), *operands)

    def item(self, owner: int, key: object) -> int:
        position = key if type(key) is int and key >= 0 else -1
        return self.compute(Op.ITEM, owner, self.constant(key), number=position)

    def attribute(self, owner: int, name: object) -> int:
        return self.compute(Op.ATTRIBUTE, owner, self.lookup(name))

    def end_guards(self) -> None:
        self._guarded = len(self._code) // _FIELDS

    def finish(self, result: int) -> Glue:
        parts = (
            tuple(self._code),
            tuple(self._operands),
            tuple(self._constants),
            tuple(self._lookups),
        )
        return Glue(*parts, self._guarded, self._value_count, result)

    def _write(self, op: Op, operands: Sequence[int], number: int) -> None:
        if len(self._operands) + len(operands) > _MOST_OPERANDS or number >= 2**31:
            raise NoGlue
        self._code += op.value, int(number), len(operands), len(self._operands)
        self._operands += operands


def dispatch_method(
    cls: type, entries: Glue, otherwise: Callable[..., Any], on_deoptimize: Callable[..., Any]
) -> Any:
    """A `__call__` for `cls`, in C. A process can have only one.

    `entries` gives a list for `self`. Each item is called with `(args, kwargs)`, until one does not
    give `MISS`. The handlers take `self, args, kwargs` and one more: `otherwise` what `entries`
    gave, which may be `MISS`; `on_deoptimize` the `Deoptimize` that an item has raised.
    """
    row = DispatcherRow(entries.row(), Deoptimize, otherwise, on_deoptimize)
    _dispatchers.append(row)
    return support_function("ts_dispatch_method", 1)(ctypes.byref(row), cls)
