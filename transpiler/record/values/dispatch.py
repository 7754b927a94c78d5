"""Python's operations on whatever recorded code holds: dynamic dispatch to the protocol.

An operation on a union is recorded once for each alternative. That happens here, so that no other
kind of value has to know about unions.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NoReturn

from tostatic.program import integers
from tostatic.program.ir import Affine, Operand
from tostatic.program.types import INT64_RANGE
from tostatic.program.values import FALSE, TRUE
from tostatic.transpiler.calltime.markers import UNBOUND, Marker
from tostatic.transpiler.library.python import prelude
from tostatic.transpiler.library.python.containers import PolyfillClass
from tostatic.transpiler.registry import primitive
from ..core.errors import Unsupported
from ..core.recorder import Thunk, current
from .folding import fold
from .items import Indexed
from .protocol import SymbolicValue, describe, present, symbolic

BINARY = "add sub mul truediv floordiv mod pow and or xor lshift rshift matmul".split()
MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
UNARY = ("neg", "pos", "abs", "invert")
_STAND_INS = SymbolicValue, Marker
_PLAIN_TESTS = frozenset((bool, int, type(None)))


def is_union(value: object) -> bool:
    return isinstance(value, SymbolicValue) and value.is_union


def _first_union(values: Iterable[object]) -> SymbolicValue | None:
    for value in values:
        if isinstance(value, SymbolicValue):
            if value.is_union:
                return value
        elif isinstance(value, tuple) and (found := _first_union(value)) is not None:
            return found
    return None


def holds_union(values: Iterable[object]) -> bool:
    return _first_union(values) is not None


def substituted(value: object, old: object, new: object) -> Any:
    """Nested tuples with one object in the place of another."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [substituted(each, old, new) for each in value])
    return new if value is old else value


def distribute(function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
    """Call `function` for each alternative of every union in the arguments, or in their tuples."""
    values = (*args, *kwargs.values())
    union = _first_union(values)
    if union is None:
        return function(*args, **kwargs)

    def chosen(alternative: object) -> Any:
        given = substituted(values, union, present(alternative))
        return distribute(function, *given[: len(args)], **dict(zip(kwargs, given[len(args) :])))

    return union.split(chosen)


def on_each(value: object, operation: Callable[[SymbolicValue], Any]) -> Any:
    """Apply an operation to a value, or to each of its alternatives if it is a union."""
    own = symbolic(value)
    return (
        own.split(lambda one: on_each(present(one), operation)) if own.is_union else operation(own)
    )


def _takes_unions(container: object) -> bool:
    cls = container.cls if isinstance(container, SymbolicValue) else None
    return cls is not None and issubclass(cls, PolyfillClass)


def get_item(owner: object, key: object) -> Any:
    parts = (key,) if type(owner) is tuple else (owner, key)  # A tuple hands out its unions whole.
    if _takes_unions(owner) or _first_union(parts) is None:
        return symbolic(owner).getitem(key)
    return distribute(lambda owner, key: symbolic(owner).getitem(key), owner, key)


def set_item(owner: object, key: object, value: object) -> None:
    own = symbolic(owner)
    parts = (owner, key) if own.stores_unions else (owner, key, value)
    if _takes_unions(owner) or _first_union(parts) is None:
        own.setitem(key, value)
    else:
        distribute(set_item, owner, key, value)


def find_attribute(owner: object, name: str) -> Any:
    """The attribute; `UNBOUND`, or a union with it, if there may be none."""
    own = symbolic(owner)
    return on_each(own, lambda one: one.getattr(name)) if own.is_union else own.getattr(name)


def get_attribute(owner: object, name: str) -> Any:
    found = find_attribute(owner, name)
    if found is not UNBOUND and not isinstance(found, SymbolicValue):
        return found
    return present(found, AttributeError, f"the object has no attribute {name!r}")


@primitive(setattr)
def set_attribute(owner: object, name: str, value: object) -> None:
    on_each(owner, lambda one: one.setattr(name, value))


def or_default(found: object, default: object) -> Any:
    if is_union(found):
        return symbolic(found).split(lambda one: or_default(one, default))
    return default if found is UNBOUND else found


def call(function: object, /, *args: object, **kwargs: object) -> Any:
    current().count_step()
    own = symbolic(function)
    if own.is_union:
        return on_each(own, lambda one: one.call(args, kwargs))
    return own.call(args, kwargs)


def inline(function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
    """Record one of our own functions that is written like a user's."""
    return call(current().wrap(function), *args, **kwargs)


def truth(value: object) -> Operand:
    if type(value) is bool:
        return TRUE if value else FALSE
    return symbolic(value).truth()


def branch(condition: object, then: Thunk, otherwise: Thunk) -> Any:
    """`then() if condition else otherwise()`."""
    if type(condition) in _PLAIN_TESTS:
        return then() if condition else otherwise()
    return current().branch_on(truth(condition), then, otherwise)


def holds_proxy(*values: object) -> bool:
    """Whether Python cannot apply an operator to the values, as it would look into a proxy."""
    for value in values:
        if isinstance(value, _STAND_INS) or (isinstance(value, tuple) and holds_proxy(*value)):
            return True
    return False


def _ask_both(a: object, b: object, ask: Callable[[SymbolicValue, Any, bool], Any]) -> Any:
    """Double dispatch: the first answer of `ask(operand, other, reflected)`, if there is one."""
    left, right = symbolic(a), symbolic(b)
    turns = [(left, right.held, False), (right, left.held, True)]
    for turn in reversed(turns) if right.priority > left.priority else turns:
        if (result := ask(*turn)) is not NotImplemented:
            return result
    return NotImplemented


def binary(name: str, a: object, b: object) -> Any:
    if type(a) is type(b) in (int, str) and name in MIRRORED:
        return getattr(operator, name)(a, b)
    if is_union(a) or is_union(b):
        union, other = (a, b) if is_union(a) else (b, a)
        result = symbolic(union).binary(name, other, union is not a)
        return distribute(partial(binary, name), a, b) if result is NotImplemented else result
    result = _ask_both(a, b, lambda one, other, reflected: one.binary(name, other, reflected))
    if result is not NotImplemented:
        return result
    if holds_proxy(symbolic(a).held, symbolic(b).held):
        if name in ("lt", "le", "gt", "ge") and all(symbolic(x).what == "dict" for x in (a, b)):
            current().raises(TypeError, "dicts have no order")
        raise Unsupported(f"`{name}` is applied to {describe(a)} and {describe(b)}")
    return fold(getattr(operator, f"__{name}__"), a, b)


def compare_unrelated(name: str, one: object, other: object) -> Any:
    """`==` and `!=` between a built-in value and something that it can never equal."""
    is_unrelated = other is None or other is ... or isinstance(other, str) or callable(other)
    if name in ("eq", "ne") and is_unrelated:
        return bool(identical(one, other)) == (name == "eq")
    return NotImplemented


def in_place(name: str, a: object, b: object) -> Any:
    if is_union(a) or is_union(b):
        return distribute(partial(in_place, name), a, b)
    result = symbolic(a).in_place(name, b)
    return binary(name, a, b) if result is NotImplemented else result


def unary(name: str, value: object) -> Any:
    return on_each(value, lambda one: one.unary(name))


def contains(container: object, item: object) -> Any:
    if is_union(container) or (is_union(item) and not _takes_unions(container)):
        return distribute(contains, container, item)
    result = symbolic(container).contains(item)
    return inline(prelude.contains, container, item) if result is NotImplemented else result


@primitive(operator.is_)
def identical(a: object, b: object, /) -> Any:
    """`a is b`."""
    if a is b and not is_union(a):
        return True
    result = _ask_both(a, b, lambda one, other, _: one.identical(other))
    if result is not NotImplemented:
        return result
    if type(a) is type(b) and not symbolic(a).has_identity:
        refuse_identity()
    if all(isinstance(value, SymbolicValue) and value.source for value in (a, b)):
        current().inputs.identities_matter = True
    return False


def refuse_identity() -> NoReturn:
    raise Unsupported(
        "which objects are the same is not known here", "compare positions or contents"
    )


def as_index(value: object) -> Affine | None:
    """`operator.index(value)`, or None if it is no integer. Huge constants are clamped."""
    if type(value) is int and INT64_RANGE[0] <= value <= INT64_RANGE[1]:
        return Affine(value)
    return symbolic(value).as_index()


def integer(value: object) -> Affine:
    index = as_index(value)
    if index is None:
        current().raises(TypeError, f"{describe(value)} cannot be interpreted as an integer")
    return index


def specialized(value: object, what: str) -> int:
    """An integer that the recording depends on, and so makes a constant."""
    index = value if isinstance(value, Affine) else integer(value)
    number = index.known if index.known is not None else current().specialize(index)
    if number is None:
        raise Unsupported(
            f"{what} depends on the data or on a loop", "make it a constant or an argument"
        )
    return int(number)


def indexed(value: object) -> Indexed:
    """The items by position. Those of a generator are first gathered in a list."""
    items = symbolic(value).iterate()
    return items if isinstance(items, Indexed) else indexed(call(list, items))


def length_of(value: object) -> Affine:
    return integers.maximum(current(), indexed(value).length, Affine(0))


def items_of(value: object) -> Sequence[Any]:
    """All the items, whose number has to be known while recording."""
    if isinstance(value, tuple | list):
        return value
    items = indexed(value)
    return [items.item(k) for k in range(specialized(items.length, "the number of these items"))]


def is_sequence(value: object) -> bool:
    return symbolic(value).is_sequence


def refuse_assignment(value: object) -> NoReturn:
    current().raises(TypeError, f"{describe(value)} does not support item assignment")


def refuse_iteration(value: object) -> NoReturn:
    current().raises(TypeError, f"{describe(value)} is not iterable")


def refuse_formatting(value: object) -> NoReturn:
    raise Unsupported(f"{describe(value)} is formatted", "format its numbers one by one")
