"""Types, constants, recipes and ops as JSON, and back. Reading trusts nothing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import ops, recipes
from ..ir import Op
from ..quick_tuple import NamedTuple
from ..recipes import Call, Literal, ObjectRecipe, Pick, Rows, Slot
from ..types import DTYPES, Array, DType, ListOf, Packing, Scalar, Type
from .archive import FileFormatError, expect
from .names import UFUNC_METHODS, allows_method, function_named, name_of

MAX_RANK = 32
_DTYPES = {dtype.name: np.dtype(dtype.name) for dtype in DTYPES}
_PACKINGS = {"strided": Packing.STRIDED, "unit": Packing.UNIT, "dense": Packing.DENSE}
_TAKE_FUNCTIONS = (recipes.call_with, recipes.error_of, *UFUNC_METHODS)  # As their first argument.


class Unsavable(Exception):
    """The text names what the format cannot hold."""


class Codec(NamedTuple):
    """How one field of an op becomes JSON, and is read back and validated."""

    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def exactly(cls: type, found: Any) -> Any:
    expect(type(found) is cls, f"it has {found!r:.40} in the place of a `{cls.__name__}`")
    return found


def natural(found: Any, limit: int = 1 << 20) -> int:
    expect(0 <= exactly(int, found) <= limit, f"the number {found} is out of range")
    return int(found)


def label(found: Any) -> str:
    """Text that will be shown in messages."""
    expect(exactly(str, found).isprintable() and len(found) <= 1000, "a name is not printable")
    return str(found)


def only_entry(found: Any) -> tuple[str, Any]:
    ((tag, content),) = found.items()
    return tag, content


def read_dtype(name: str) -> DType:
    expect(name in _DTYPES, f"it has the unknown dtype {name!r:.40}")
    return _DTYPES[name]


def write_type(type_: Type) -> Any:
    if isinstance(type_, Scalar):
        return type_.dtype.name
    if isinstance(type_, ListOf):
        return {"list": write_type(type_.item)}
    if not isinstance(type_, Array):
        raise Unsavable("a Python object")
    if not type_.is_aligned:
        raise Unsavable("an array that is not aligned")
    packing = next(name for name, each in _PACKINGS.items() if each == type_.packing)
    layout = {"order": type_.order, "packing": packing, "certain": type_.certain}
    return {"array": type_.dtype.name, **layout, "writable": type_.writable}


def read_type(found: Any) -> Scalar | Array | ListOf:
    if isinstance(found, str):
        return Scalar(read_dtype(found))
    if "list" in found:
        return ListOf(_read_item_type(found["list"]))
    flags = (exactly(bool, found[name]) for name in ("writable", "certain"))
    order = _read_order(found["order"])
    return Array(read_dtype(found["array"]), order, _PACKINGS[found["packing"]], *flags)


def _read_item_type(found: Any) -> Scalar | Array:
    type_ = read_type(found)
    if isinstance(type_, ListOf):
        raise FileFormatError("it has a list in the place of a number or an array")
    return type_


def _read_order(found: Any) -> tuple[int, ...]:
    order = tuple(natural(axis, MAX_RANK - 1) for axis in found)
    expect(sorted(order) == [*range(len(order))], "an axis order is no permutation")
    return order


def write_literal(value: Any) -> Any:
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float:
        return {"float": value.hex()}
    if type(value) is complex:
        return {"complex": [value.real.hex(), value.imag.hex()]}
    if isinstance(value, np.generic) and value.dtype in DTYPES:
        return {"scalar": [value.dtype.name, write_literal(value.item())]}
    if isinstance(value, np.dtype) and value in DTYPES:
        return {"dtype": value.name}
    if any(value is dtype.type for dtype in _DTYPES.values()):
        return {"scalar_type": np.dtype(value).name}
    if any(value is cls for cls in (bool, int, float, complex)):
        return {"python_type": np.dtype(value).name}
    if type(value) is tuple:
        return {"tuple": [*map(write_literal, value)]}
    raise Unsavable(f"a value of type `{type(value).__name__}`")


_LITERALS: dict[str, Callable[[Any], Any]] = {
    "float": float.fromhex,
    "complex": lambda parts: complex(*map(float.fromhex, parts)),
    "scalar": lambda pair: read_dtype(pair[0]).type(_read_number(pair[1])),
    "dtype": read_dtype,
    "scalar_type": lambda name: read_dtype(name).type,
    "python_type": lambda name: type(read_dtype(name).type(0).item()),
    "tuple": lambda items: tuple(map(read_literal, items)),
}


def read_literal(found: Any) -> Any:
    if found is None or type(found) in (bool, int, str):
        return found
    tag, content = only_entry(found)
    return _LITERALS[tag](content)


def _read_number(found: Any) -> Any:
    number = read_literal(found)
    expect(isinstance(number, int | float | complex), "a number is expected")
    return number


def _write_function(function: Any) -> str:
    name = name_of(function)
    if name is None:
        raise Unsavable(f"a call of `{Literal(function)}`")
    return name


def write_recipe(recipe: ObjectRecipe) -> Any:
    match recipe:
        case Literal(value):
            return {"constant": write_literal(value)}
        case Slot(index, dtype):
            return {"slot": index, "dtype": None if dtype is None else dtype.name}
        case Pick(index, alternatives):
            return {"pick": index, "of": [*map(write_recipe, alternatives)]}
        case Rows(indices, row):
            return {"rows": indices, "row": write_recipe(row)}
    assert isinstance(recipe, Call)
    found: dict[str, Any] = {"call": _write_function(recipe.function)}
    args: tuple[Any, ...] = recipe.args
    if recipe.function in _TAKE_FUNCTIONS:
        found["function"], args = _write_function(args[0].value), args[1:]
    if recipe.function is recipes.call_method and not allows_method(args[1].value):
        raise Unsavable(f"a call of the method `{args[1].value}`")
    keywords = {key: write_recipe(arg) for key, arg in recipe.kwargs}
    return found | {"args": [*map(write_recipe, args)], "keywords": keywords}


def read_recipe(found: Any) -> ObjectRecipe:
    """A function is never a value, so only those that are named here are ever called."""
    if "constant" in found:
        return Literal(read_literal(found["constant"]))
    if "slot" in found:
        dtype = found["dtype"]
        return Slot(natural(found["slot"]), None if dtype is None else read_dtype(dtype))
    if "pick" in found:
        return Pick(natural(found["pick"]), tuple(map(read_recipe, found["of"])))
    if "rows" in found:
        return Rows(tuple(map(natural, found["rows"])), read_recipe(found["row"]))
    return _read_call(found)


def _read_call(found: Any) -> Call:
    function, args = function_named(found["call"]), tuple(map(read_recipe, found["args"]))
    if function in _TAKE_FUNCTIONS:
        args = (Literal(function_named(found["function"])), *args)
    keywords = tuple((key, read_recipe(arg)) for key, arg in found["keywords"].items())
    return Call(function, args, keywords)


def _tuples(item: Codec) -> Codec:
    return Codec(lambda items: [*map(item.write, items)], lambda found: (*map(item.read, found),))


def _optional(item: Codec) -> Codec:
    return Codec(item.write, lambda found: None if found is None else item.read(found))


def _plain(read: Callable[[Any], Any]) -> Codec:
    return Codec(lambda value: value, read)


_FLAG, _NAME = _plain(lambda found: exactly(bool, found)), _plain(label)
_AXIS, _POSITION = _plain(lambda found: natural(found, MAX_RANK)), _plain(natural)
_ORDER, _ITEM = _plain(_read_order), Codec(write_type, _read_item_type)
_REDUCE_FIELDS = {"function": _NAME, "axes": _tuples(_AXIS), "order": _ORDER}
_HOST_FIELDS = {
    "call": Codec(write_recipe, _read_call),
    "results": _tuples(_ITEM),
    "shapes": _tuples(_tuples(_optional(_POSITION))),
    "writes": _tuples(_POSITION),
    **dict.fromkeys(("views", "quiet"), _FLAG),
}

OPS: dict[str, tuple[type[Op], dict[str, Codec]]] = {
    "if": (ops.If, {}),
    "loop": (ops.Loop, {}),
    "guard": (ops.EntryGuard, {}),
    "check": (ops.Check, {"error": Codec(write_recipe, read_recipe)}),
    "map": (ops.Map, {"function": _NAME, "result": _ITEM}),
    "iota": (ops.Iota, {}),
    "empty": (ops.Empty, {"result": _ITEM}),
    "view": (ops.View, {"ndim": _AXIS, "links": _tuples(_tuples(_AXIS)), "read_only": _FLAG}),
    "reshape": (ops.Reshape, {"ravel": _FLAG}),
    "reinterpret": (ops.Reinterpret, {"dtype": Codec(str, read_dtype), "offset": _POSITION}),
    "get_element": (ops.GetElement, {}),
    "set_element": (ops.SetElement, {}),
    "set_value": (ops.SetValue, {}),
    "gather": (ops.Gather, {}),
    "index_put": (ops.IndexPut, {"combine": _optional(_NAME)}),
    "nonzero": (ops.Nonzero, {}),
    "reduce": (ops.Reduce, _REDUCE_FIELDS),
    "ordered_sum": (ops.OrderedSum, {**_REDUCE_FIELDS, "pairwise": _FLAG}),
    "arg_reduce": (ops.ArgReduce, {"function": _NAME}),
    "scan": (ops.Scan, {"function": _NAME, "axis": _AXIS, "order": _ORDER}),
    "new_list": (ops.NewList, {"result": Codec(write_type, read_type)}),
    "list_length": (ops.ListLength, {}),
    "list_append": (ops.ListAppend, {}),
    "list_get": (ops.ListGet, {"fixed": _tuples(_AXIS)}),
    "list_set": (ops.ListSet, {}),
    "list_pop": (ops.ListPop, {}),
    "host": (ops.HostCall, _HOST_FIELDS),
}


def write_op(op: Op) -> dict[str, Any]:
    for name, (cls, fields) in OPS.items():
        if cls in (type(op), ops.HostCall) and isinstance(op, cls):
            found = {"op": name} | {key: c.write(getattr(op, key)) for key, c in fields.items()}
            return found | ({"outside": isinstance(op, ops.PythonCall)} if name == "host" else {})
    if isinstance(op, ops.Bitcast):
        raise Unsavable("a view as a dtype of another size, such as a field of a structured array")
    raise Unsavable("a store to an attribute, a global or a container outside the function")


def read_op(found: Any) -> Op:
    expect(found["op"] in OPS, f"it has the unknown op {found['op']!r:.40}")
    cls, fields = OPS[found["op"]]
    if cls is ops.HostCall:  # The format has one op for all host calls.
        cls = ops.PythonCall if exactly(bool, found["outside"]) else ops.PureCall
    return cls(**{key: codec.read(found[key]) for key, codec in fields.items()})
