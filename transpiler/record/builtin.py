"""The builtins, `math`, and the questions about types, where the recorder answers them itself."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from ...program.types import FLOAT, INT, DType
from ...program.values import Operand, Size
from . import (
    access,
    calls,
    containers,
    control,
    devices,
    host,
    iteration,
    keys,
    mixed,
    numbers,
    objects,
    operators,
    prelude,
    shapes,
    views,
)
from .context import PRIMITIVES, current, give_up, primitive
from .state import UNBOUND
from .symbols import (
    PYTHON_TYPES,
    Bound,
    Choice,
    Deferred,
    SymArray,
    Symbolic,
    SymScalar,
    as_symbol,
    describe,
    is_number,
    kind_of,
    scalar,
)

_COMPLEX = np.dtype(complex)


def _types(value: Any) -> set[type]:
    """The classes that the value may have in plain Python."""
    if isinstance(value, SymScalar):
        kinds = value.origins or {(value.dtype, value.weak)}
        return {PYTHON_TYPES[dtype.kind] if weak else dtype.type for dtype, weak in kinds}
    if isinstance(value, objects.Foreign | objects.Function):
        return {type(value.real)}
    if isinstance(value, containers.Instance):
        return {value.cls}
    if isinstance(value, SymArray):
        return {(np if current().in_library() else devices.array_module(value)).ndarray}
    stand_ins = {
        containers.SymList: list,
        containers.SymDict: dict,
        iteration.Range: range,
        containers.ConstantSet: set,
        containers.DictView: Iterable,
    }
    if isinstance(value, iteration.OneShot):
        return {Iterator}
    if isinstance(value, Deferred):
        return {value.args[0] if isinstance(value.args[0], type) else str}
    if type(value) not in stand_ins and isinstance(value, Symbolic | Bound):
        give_up(f"the type of {describe(value)} is asked for")
    return {stand_ins.get(type(value), type(value))}


def _agreed(answers: set[Any]) -> Any:
    if len(answers) > 1:
        give_up(mixed.PROBLEM, mixed.HINT)
    return answers.pop()


@primitive(type)
def _type(value: Any, /) -> Any:
    return _agreed(_types(value))


@primitive(isinstance)
def _isinstance(value: Any, classes: Any, /) -> Any:
    return _agreed({issubclass(cls, classes) for cls in _types(value)})


@primitive(callable)
def _callable(value: Any, /) -> bool:
    return isinstance(value, Bound) or any("__call__" in dir(cls) for cls in _types(value))


@primitive(len)
def _len(value: Any, /) -> Any:
    if isinstance(value, containers.Instance):
        return objects.call_special(value, "__len__")
    if isinstance(value, SymScalar) or (isinstance(value, SymArray) and not value.ndim):
        current().raises(TypeError, "len() of unsized object")
    if isinstance(value, iteration.OneShot):
        give_up("an iterator has no length")
    return (
        scalar(iteration.length_of(value), True)
        if isinstance(value, Symbolic)
        else calls.fold(len, value)
    )


def _number(value: Any) -> SymScalar:
    """The argument of `float` and its like. Declines constants, which Python converts itself."""
    if isinstance(value, SymArray) and not value.ndim:
        return SymScalar(views.only_element(value.operand), False)
    if isinstance(value, SymScalar):
        return value
    if isinstance(value, Symbolic):
        give_up(f"{describe(value)} is converted to a number", "take an element of it")
    raise NotImplementedError


def _real(value: Any) -> Operand:
    number = as_symbol(value) if is_number(value) else _number(value)
    if number.dtype.kind == "c":
        give_up("a complex number is used as a float", "take its `.real`")
    return current().cast(number.operand, FLOAT.dtype)


@primitive(bool, operator.truth)
def _bool(value: Any = False, /) -> Any:
    return operators.as_bool(operators.truth(value))


@primitive(int, math.trunc)
def _int(value: Any, /) -> Any:
    return (
        scalar(numbers.to_int(_number(value)), True)
        if isinstance(value, Symbolic)
        else calls.fold(int, value)
    )


@primitive(float)
def _float(value: Any, /) -> Any:
    return scalar(_real(_number(value)), True)


@primitive(complex)
def _complex(real: Any, imag: Any = None, /) -> Any:
    rec = current()
    if imag is None:
        return scalar(rec.cast(_number(real).operand, _COMPLEX), True)
    return scalar(rec.scalar("complex", _COMPLEX, _real(real), _real(imag)), True)


def _rounding(function: str) -> Callable[..., Any]:
    def rounded(value: Any, /) -> Any:
        number = _number(value)
        if number.dtype.kind == "f":
            number = SymScalar(current().scalar(function, FLOAT.dtype, _real(number)), True)
        return scalar(numbers.to_int(number), True)

    return rounded


PRIMITIVES.update({math.floor: _rounding("floor"), math.ceil: _rounding("ceil")})


@primitive(round)
def _round(number: Any, ndigits: Any = None) -> Any:
    if ndigits is None and isinstance(number, Symbolic):
        return _rounding("rint")(number)
    return host.call_pure(round, (number, ndigits), {})


def _scalar_type(dtype: DType) -> Callable[..., Any]:
    def convert(value: Any = 0, /) -> Any:
        if is_number(value):
            return scalar(numbers.convert(value, dtype, checked=False), False)
        array = shapes.array(value, dtype)
        return array if array.ndim else access.get_item(array, ())

    return convert


PRIMITIVES.update({dtype.type: _scalar_type(dtype) for dtype in map(np.dtype, "?bhilqBHILQefdFD")})


def _extreme(pick: Callable[[Size, Size], Size]) -> Callable[..., Any]:
    def of_ints(first: Any, second: Any, /, *more: Any) -> Any:
        """On Python ints the result keeps its bounds; the prelude has the general form."""
        values = (first, second, *more)
        if any(kind_of(value) != (INT.dtype, True) for value in values):
            raise NotImplementedError
        sizes = [keys.integer(as_symbol(value)) for value in values]
        return scalar(reduce(pick, sizes), True)

    return of_ints


PRIMITIVES.update({min: _extreme(keys.least), max: _extreme(keys.greatest)})


def _math(function: Callable[..., float], name: str) -> Callable[..., Any]:
    def checked(*args: Any) -> Any:
        """`math` raises where the result is NaN or infinite, and no argument is as bad."""
        if calls.is_constant(args) or len(args) != getattr(np, name).nin:
            raise NotImplementedError
        rec, operands = current(), [_real(arg) for arg in args]
        if name.startswith("is"):
            return scalar(numbers.test(name, *operands), True)
        result = rec.scalar(name, FLOAT.dtype, *operands)
        nan, infinite = (
            rec.either(*(numbers.test(t, o) for o in operands)) for t in ("isnan", "isinf")
        )
        holds = rec.either(
            numbers.test("isfinite", result), nan, rec.both(infinite, numbers.test("isinf", result))
        )
        if name not in _TOTAL:
            numbers.require_like(holds, function, *(SymScalar(o, True) for o in operands))
        return scalar(result, True)

    return checked


_TOTAL = ("fabs", "tanh", "arctan", "arctan2", "copysign", "hypot", "cbrt", "deg2rad", "rad2deg")
_MATH = {
    name: name
    for name in [
        "sqrt",
        "exp",
        "exp2",
        "expm1",
        "log",
        "log2",
        "log10",
        "log1p",
        "sin",
        "cos",
        "tan",
        "sinh",
        "cosh",
        "tanh",
        "cbrt",
        "fabs",
        "fmod",
        "hypot",
        "copysign",
        "isnan",
        "isinf",
        "isfinite",
    ]
}
_MATH |= {
    f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
}
_MATH |= {"pow": "power", "radians": "deg2rad", "degrees": "rad2deg"}
PRIMITIVES.update(
    {getattr(math, own): _math(getattr(math, own), name) for own, name in _MATH.items()}
)


@primitive(prelude.constant_order)
def _constant_order(ranks: containers.SymList) -> Any:
    if ranks.is_dynamic or not calls.is_constant(ranks.items()):
        return None
    return tuple(calls.fold(sorted, range(ranks.length()), key=ranks.items().__getitem__))


@primitive(np.random.seed)
def _seed(seed: Any = None) -> None:
    host.call_for_effect(np.random.seed, (seed,), {})


@primitive(prelude.expect_no_nan)
def _expect_no_nan(found: Any) -> None:
    rec = current()
    rec.assume(rec.negate(operators.truth(found)), ValueError, "NaN is sorted or sought in a list")


@primitive(pow)
def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    return (
        operators.binary("pow", base, exp)
        if mod is None
        else host.call_pure(pow, (base, exp, mod), {})
    )


@primitive(operator.is_)
def _is(a: Any, b: Any, /) -> Any:
    return operators.identical(a, b)


@primitive(operator.index)
def _index(value: Any, /) -> int:
    return keys.pinned(value, "this integer")


@primitive(slice)
def _slice(*ends: Any) -> slice:
    return slice(*ends)


@primitive(slice.indices)
def _indices(key: slice, length: Any, /) -> Any:
    if not calls.is_constant((key, length)):
        return host.call_pure(slice.indices, (key, length), {})
    return key.indices(length)


def _about_types(function: Callable[..., Any]) -> Callable[..., Any]:
    def answer(*args: Any, **kwargs: Any) -> Any:
        """NumPy's own answer, on stand-ins of the same types."""
        outcomes = {
            repr(calls.fold(function, *map(_stand_in, settled), **kwargs))
            for settled in itertools.product(*map(_each_kind, args))
        }
        if len(outcomes) > 1:
            give_up(mixed.PROBLEM, mixed.HINT)
        return calls.fold(function, *map(_stand_in, args), **kwargs)

    return answer


def _each_kind(value: Any) -> list[Any]:
    kinds = value.origins if mixed.is_mixed(value) else ()
    return [PYTHON_TYPES[d.kind](1) if weak else d.type(1) for d, weak in kinds] or [value]


def _stand_in(value: Any) -> Any:
    if isinstance(value, SymScalar):
        return PYTHON_TYPES[value.dtype.kind](1) if value.weak else value.dtype.type(1)
    if isinstance(value, SymArray):
        return np.ones((1,) * value.ndim, value.dtype)
    if isinstance(value, containers.SymList | tuple):
        items = (
            value
            if isinstance(value, tuple)
            else [value.sample()]
            if value.is_dynamic
            else value.items()
        )
        return (tuple if isinstance(value, tuple) else list)(map(_stand_in, items))
    if isinstance(value, iteration.Range):
        return [0]
    return (
        give_up(f"NumPy is asked about {describe(value)}") if isinstance(value, Symbolic) else value
    )


for _name in [
    "result_type",
    "can_cast",
    "issubdtype",
    "isdtype",
    "promote_types",
    "dtype",
    "finfo",
    "iinfo",
    "isscalar",
    "ndim",
    "iscomplexobj",
    "isrealobj",
    "iterable",
    "common_type",
]:
    PRIMITIVES[getattr(np, _name)] = _about_types(getattr(np, _name))


class Quiet:
    """`np.errstate`. Native code emits no floating-point warning; this silences the host calls."""

    def __enter__(self) -> None:
        self.before, current().quiet = current().quiet, True

    def __exit__(self, *error: object) -> None:
        current().quiet = self.before


@primitive(np.errstate)
def _errstate(**modes: Any) -> Quiet:
    if not all(isinstance(mode, str) and mode in ("ignore", "warn") for mode in modes.values()):
        give_up("floating-point errors are to be raised or reported", "test with `np.isfinite`")
    return Quiet()


@primitive(list.append)
def _append(items: containers.SymList, item: Any, /) -> None:
    if isinstance(items, Choice):
        control.split(items, lambda one: _append(one, item))
    else:
        items.append(item)


PRIMITIVES[list.pop] = lambda items, index=-1: items.pop(index)
PRIMITIVES[list.clear] = lambda items: items.replace(containers.SymList().contents)
PRIMITIVES[tuple] = lambda items=(): tuple(iteration.items_of(items))
PRIMITIVES[set] = lambda items=(): containers.ConstantSet(
    map(containers.constant_key, iteration.items_of(items))
)
PRIMITIVES[dict.keys] = lambda table: containers.DictView(table, lambda key, _: key)
PRIMITIVES[dict.values] = lambda table: containers.DictView(table, lambda _, value: value)
PRIMITIVES[dict.items] = lambda table: containers.DictView(table, lambda *pair: pair)


@primitive(dict.get)
def _get(table: containers.SymDict, key: Any, default: Any = None, /) -> Any:
    return access.or_default(table.get(containers.constant_key(key)), default)


@primitive(dict.pop)
def _pop(table: containers.SymDict, key: Any, /, *default: Any) -> Any:
    value = _get(table, key, *default) if default else access.get_item(table, key)
    table.set(containers.constant_key(key), UNBOUND)
    return value
