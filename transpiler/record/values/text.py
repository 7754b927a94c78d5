"""Strings: constants, and text that Python makes from run-time values when it is needed.

Text that is only printed or returned costs nothing before that. Where the program looks into it,
it is *evaluated* to its characters: natively if it is put together from strings and integers, and
else by a host call.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from tostatic.program import integers
from tostatic.program.ir import Affine, Operand
from tostatic.program.ops import PureCall
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.recipes import Call, ObjectRecipe, Pick, call_with, join_text
from tostatic.program.types import Array, ListOf, Scalar
from tostatic.transpiler.calltime.guards.sources import Derived, Known, Source
from tostatic.transpiler.calltime.iterables import SHORT_LOOP
from tostatic.transpiler.calltime.text import decoded, encoded
from tostatic.transpiler.library.python import strings
from tostatic.transpiler.quiet import quietly
from tostatic.transpiler.registry import primitive
from ..core.errors import Unsupported
from ..core.facts import Fact
from ..core.recorder import current
from . import arithmetic, indices, subclasses
from .array import SymArray, constant_array
from .bound import method_of
from .carried import Parts
from .characters import BUFFER, Characters
from .constants import Constant
from .dispatch import MIRRORED, as_index, get_item, holds_proxy, indexed, inline, integer, is_union
from .folding import fold, is_constant
from .items import Indexed
from .numbers import is_weak
from .protocol import DeepCopy, Reconstructor, adapts, describe, symbolic
from .proxy import Proxy
from .scalars import UFUNCS, SymScalar, as_bool, scalar
from .union import SymUnion

_EVALUATED = Fact[Characters]()  # By the text.
_OUT_OF_RANGE = "string index out of range"
_LOADED = Fact[Operand]()  # By the source of an external string that is an input.


class MadeBy(NamedTuple):
    """The key of the parts of a text."""

    function: Callable[..., Any]


class LazyCall(Proxy):
    """The string `function(*args)`. The arguments are snapshots."""

    what = "string"
    has_identity = False

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self.function, self.args = function, args

    def python_types(self) -> set[type]:
        return {self.args[0] if isinstance(self.args[0], type) else str}

    def getattr(self, name: str) -> Any:
        return method_of(str, name, self) if self.python_types() == {str} else super().getattr(name)

    def getitem(self, key: object) -> Any:
        if isinstance(key, slice):
            return _slice_of(self, key)
        if (index := as_index(key)) is None:
            current().raises(TypeError, "string indices must be integers")
        own = characters_of(self)
        return _letter(own, indices.position(index, own.length, _OUT_OF_RANGE))

    def iterate(self) -> Indexed:
        own = characters_of(self)
        return Indexed(own.length, lambda k: _letter(own, integer(k)))

    def characters(self) -> Characters:
        if self.function is decoded:
            buffer, start, length = self.args
            return Characters(buffer.operand, integer(start), integer(length))
        if (found := _EVALUATED.recall(Known(self))) is None:
            _EVALUATED.note(Known(self), found := _natively(self) or _by_python(self))
        return found

    def truth(self) -> Operand:
        return integers.at_least(current(), characters_of(self).length, 1)

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        return _text_binary(name, self, other, reflected)

    def contains(self, item: object) -> Any:
        return inline(strings.contains, self, item)

    def identical(self, other: object) -> Any:
        if is_text(other):
            raise Unsupported("`is` compares two strings", "use `==`")
        return NotImplemented

    def parts(self, since: int) -> Parts:
        made_by = MadeBy(self.function) if self.python_types() == {str} else self.function
        return Parts(made_by, self.args, lambda args: LazyCall(self.function, tuple(args)))

    def copy(self, deep: DeepCopy | None) -> LazyCall:
        return self

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        return into.call(self.function, self.args, {})


@adapts(str)
class _String(Constant):
    def getitem(self, key: object) -> Any:
        """A run-time index gives a union of the letters that occur, by a table of their numbers."""
        if isinstance(key, slice) and not all(map(_is_known, (key.start, key.stop, key.step))):
            return _slice_of(self.value, key)
        if not isinstance(key, SymScalar):
            return fold(operator.getitem, self.value, key)
        at = indices.position(integer(key), Affine(len(self.value)), _OUT_OF_RANGE)
        letters, codes = np.unique(np.array([*map(ord, self.value)]), return_inverse=True)
        if len(letters) > SHORT_LOOP:
            return _letter(characters_of(self.value), at)
        code = get_item(SymArray(constant_array(codes)), scalar(at, True))
        return SymUnion(integer(code), dict(enumerate(map(chr, letters))))

    def iterate(self) -> Indexed:
        if len(self.value) > SHORT_LOOP:
            return Indexed(Affine(len(self.value)), partial(get_item, self.value))
        return indexed(tuple(self.value))

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        is_formatted = name == "mod" or (holds_proxy(other) and name not in MIRRORED)
        return _text_binary(name, self.value, other, reflected) if is_formatted else NotImplemented

    def contains(self, item: object) -> Any:
        if isinstance(item, LazyCall):
            return inline(strings.contains, self.value, item)
        return super().contains(item)


def is_text(value: object) -> bool:
    return isinstance(value, str | LazyCall)


def _is_known(end: object) -> bool:
    return not isinstance(end, SymScalar) or current().example(end.operand) is not None


def _text_binary(name: str, text: object, other: object, reflected: bool) -> Any:
    if name in MIRRORED and is_text(other):
        return as_bool(compare(MIRRORED[name] if reflected else name, text, other))
    if name in ("eq", "ne") and (other is None or is_weak(other) or isinstance(other, tuple)):
        return name == "ne"
    if name == "add" and not reflected and is_evaluated(text) and is_text(other):
        return text_of(characters_of(text).extended(characters_of(other)))
    if name == "mul" or (name in ("add", "mod") and not reflected):
        return lazy_text(getattr(operator, name), text, other)
    return NotImplemented


def compare(name: str, a: Any, b: Any) -> Operand:
    rec, (a, b, name) = current(), (b, a, MIRRORED[name]) if isinstance(a, str) else (a, b, name)
    if name not in ("eq", "ne"):
        difference = characters_of(a).difference(characters_of(b))
        return arithmetic.compare_integers(UFUNCS[name].__name__, difference, Affine(0))
    same = characters_of(a).equals(b if type(b) is str else characters_of(b))
    return same if name == "eq" else rec.negate(same)


# Evaluation.


def text_of(characters: Characters) -> LazyCall:
    buffer, start, length = characters.owned()
    return LazyCall(decoded, (SymArray(buffer), scalar(start, True), scalar(length, True)))


def is_evaluated(text: object) -> bool:
    """Whether the program holds its characters, as it does for those in the heap."""
    return isinstance(text, LazyCall) and getattr(text, "function", decoded) is decoded


@primitive(strings.evaluated)
def evaluated(text: object) -> Any:
    return text if is_evaluated(text) else text_of(characters_of(text))


def _letter(characters: Characters, at: Affine) -> LazyCall:
    return text_of(Characters(characters.buffer, characters.start + at, Affine(1)))


def _slice_of(text: object, key: slice) -> Any:
    if not (is_evaluated(text) or isinstance(text, str)):
        return lazy_text(operator.getitem, text, key)
    own = characters_of(text)
    return text_of(own.sliced(*indices.span(key, own.length)))


def _is_one_of_constants(text: object) -> bool:
    if not isinstance(text, SymUnion):
        return False
    return all(type(each) in (str, np.str_) for each in text.alternatives.values())


def characters_of(text: Any) -> Characters:
    if _is_one_of_constants(text) and not current().inputs.on_device:
        texts = [text.alternatives.get(k, "") for k in range(max(text.alternatives) + 1)]
        return Characters.one_of(texts, text.tag)
    if is_union(text):
        return characters_of(text.split(evaluated))
    if symbolic(text).python_types() != {str} or current().inputs.on_device:
        raise Unsupported(f"the program would look into {describe(text)}")
    return Characters.of_constant(text) if isinstance(text, str) else text.characters()


def _natively(text: LazyCall) -> Characters | None:
    function, args = text.function, text.args
    if function is call_with and not args[2]:
        function, args = args[:2]
    if function is str and len(args) == 1 and (source := _source_of_string(args[0])):
        if (buffer := _LOADED.recall(source)) is None:
            buffer = current().inputs.add(Derived(encoded, (source,)), BUFFER, 1, "text")
            _LOADED.note(source, buffer, everywhere=True)
        return Characters.of_encoded(buffer)
    kinds = [*map(_classes, args)]
    if function in (operator.add, join_text) and all(kind == {str} for kind in kinds):
        return reduce(Characters.extended, map(characters_of, args))
    if function is operator.getitem and kinds == [{str}, {slice}]:
        own = characters_of(args[0])
        return own.sliced(*indices.span(args[1], own.length))
    is_plain = len(args) == 1 or (function is format and type(args[1]) is str and not args[1])
    if function in (str, format) and is_plain and kinds[0] == {str}:
        return characters_of(args[0])
    if function in (str, format) and is_plain and kinds[0] <= {int, np.int64, np.int32}:
        return None if is_union(args[0]) else Characters.of_integer(integer(args[0]))
    return None


def _source_of_string(value: object) -> Source | None:
    own = symbolic(value)
    return own.source if own.cls is str else None


def _classes(value: Any) -> set[type]:
    if isinstance(value, SymUnion):
        return set().union(*map(_classes, value.alternatives.values()))
    is_known = is_constant(value) or isinstance(value, LazyCall | SymScalar | slice)
    return symbolic(value).python_types() if is_known else {object}


def _by_python(text: LazyCall) -> Characters:
    into = Reconstructor()
    op = PureCall(into.call(encoded, (text,), {}), (BUFFER,), ((None,),))
    return Characters.of_encoded(current().one(op, *into.operands))


# Making text.


def lazy_text(function: Callable[..., Any], *args: object) -> Any:
    """A string that is made now if it can be, else at run time from the values as they are now."""
    require_plain_text(args)
    if is_constant(args):
        return fold(function, *args)
    text = LazyCall(function, symbolic(args).snapshot())
    _raise_in_time(text)
    return text


def joined_at_once(separator: object, pieces: Any) -> LazyCall | None:
    """`separator.join` of a run-time list whose characters the program has.

    To copy them takes far less time than to hand each piece to Python. A saved program could not.
    """
    rec = current()
    if type(separator) is not str or rec.options.final or rec.inputs.on_device:
        return None
    (sample,) = pieces.representatives()
    if not (_is_one_of_constants(sample) or is_evaluated(sample) or type(sample) is str):
        return None
    items = indexed(pieces)
    return text_of(
        Characters.joined(
            separator, items.length, lambda k: characters_of(items.item(scalar(k, True)))
        )
    )


def require_plain_text(value: object) -> None:
    """The user's own `__str__` would run too early, or too late."""
    subclasses.require_self_contained(type(value), *subclasses.TEXT_METHODS)
    if isinstance(value, type) and subclasses.is_users(value):  # Its module may have another name.
        current().guards.assumptions.ask(type.__repr__, value)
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
    if _has_run_time_format(text) or not all(_succeeds(call, values) for values in trials):
        rec.emit(PureCall(call), *operands)
        return
    for k, value in enumerate(trials[0]):
        with_nan = [*trials[0][:k], np.nan, *trials[0][k + 1 :]]
        if type(value) is float and not _succeeds(call, with_nan):  # The format is `%d`.
            finite = arithmetic.test("isfinite", operands[k])
            arithmetic.require_like(finite, int, operands[k])


def _has_run_time_format(text: LazyCall) -> bool:
    """No trial can vouch for a format whose characters are the program's."""
    function, args = text.args[:2] if text.function is call_with else (text.function, text.args)
    formats = (
        args[1:] if function is format else args[:1] * (function in (operator.mod, str.format))
    )
    return any(map(is_evaluated, formats))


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
