"""Subscripts and attributes of any value that recorded code may hold."""

from __future__ import annotations

import enum
import operator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from tostatic.program import integers
from tostatic.program.ir import Affine, Region
from tostatic.program.ops import Check
from tostatic.program.recipes import call_method, error_name, message
from ..library import DECOMPOSITIONS
from . import (
    arrays,
    calls,
    constants,
    containers,
    control,
    devices,
    indexing,
    iteration,
    keys,
    layouts,
    mixed,
    numbers,
    objects,
    prelude,
    sets,
    shapes,
    subclasses,
)
from .context import current, give_up, is_trusted, primitive
from .state import UNBOUND
from .symbols import (
    PYTHON_TYPES,
    Bound,
    LazyCall,
    SymArray,
    Symbolic,
    SymScalar,
    SymUnion,
    describe,
    integers_of,
    is_number,
    scalar,
)


def get_item(owner: Any, key: Any) -> Any:
    if calls.has_choice((owner, key)):
        return calls.distribute(get_item, (owner, key), {})
    if isinstance(owner, SymArray):
        return indexing.read(owner, key)
    if isinstance(owner, objects.Flat):
        return indexing.read(owner.array, calls.inline(prelude.flat_key, owner.array, key))
    if isinstance(owner, containers.SymList):
        return _slice_of(owner, key) if isinstance(key, slice) else owner.get(key)
    if isinstance(owner, containers.SymDict):
        name = str(key) if constants.is_constant(key) else "the key is not in the dict"
        return control.present(owner.find(key), KeyError, name)
    if isinstance(owner, containers.Instance):
        return objects.call_special(owner, "__getitem__", key)
    if isinstance(owner, iteration.Range):
        items = iteration.indexed(owner)
        if isinstance(key, slice):
            first, step, length = integers_of(keys.span(key, iteration.length_of(owner)))
            return iteration.Range(
                items.item(first), items.item(first + step * length), owner.step * step
            )
        at = keys.position(keys.integer(key), iteration.length_of(owner), "range index {} of {}")
        return items.item(scalar(at, True))
    if isinstance(owner, tuple) and isinstance(key, SymScalar | SymArray):
        text = "tuple index out of range: {} in a tuple of {}"
        return containers.pick(
            owner, keys.position(keys.integer(key), keys.integer(len(owner)), text)
        )
    if isinstance(owner, str) and isinstance(key, SymScalar):
        return _letter(owner, key)
    if (
        isinstance(owner, tuple | str | list | enum.EnumType)
        or owner is np.s_
        or owner is np.index_exp
        or owner is None
    ):
        return constants.fold(operator.getitem, owner, key)
    if isinstance(owner, np.generic) or (isinstance(owner, SymScalar) and not owner.weak):
        return indexing.read(arrays.as_array(owner), key)
    method = getattr(type(owner), "__getitem__", None)
    if isinstance(owner, Symbolic) or method not in DECOMPOSITIONS:
        give_up(f"{describe(owner)} is subscripted")
    return calls.call(method, owner, key)


def _letter(text: str, index: SymScalar) -> Any:
    """One of the letters that occur in the text, by a table of their numbers."""
    problem = "string index out of range: {} in a string of {}"
    at = keys.position(keys.integer(index), Affine(len(text)), problem)
    letters, codes = np.unique(np.array([*map(ord, text)]), return_inverse=True)
    code = indexing.read(SymArray(current().outside.constant_array(codes)), scalar(at, True))
    return SymUnion(keys.integer(code), dict(enumerate(map(chr, letters))))


def _slice_of(owner: containers.SymList, key: slice) -> Any:
    if owner.is_dynamic or any(
        isinstance(end, Symbolic) for end in (key.start, key.stop, key.step)
    ):
        return calls.inline(prelude.sliced, owner, key)
    return containers.SymList(owner.items()[key])


def set_item(owner: Any, key: Any, value: Any) -> None:
    stores = isinstance(owner, containers.Mutable)
    if calls.has_choice((owner, key) if stores else (owner, key, value)):
        calls.distribute(set_item, (owner, key, value), {})
    elif isinstance(owner, SymArray):
        indexing.write(owner, key, value)
    elif isinstance(owner, objects.Flat):
        if is_number(value) and keys.as_index(key) is not None:
            refusal = message(ValueError, "Error setting single item of array.")
            value = scalar(numbers.convert(value, owner.array.dtype, refusal=refusal), False)
        calls.inline(prelude.store_flat, owner.array, key, value)
    elif isinstance(owner, containers.SymList) and not isinstance(key, slice):
        owner.set(key, value)
    elif isinstance(owner, containers.SymList):
        items = list(owner.items())
        constants.fold(operator.setitem, items, key, iteration.items_of(value))
        owner.replace(containers.SymList(items).contents, resized=len(items) != owner.length())
    elif isinstance(owner, containers.SymDict):
        owner.set(owner.key(key), value)
    elif isinstance(owner, containers.Instance):
        objects.call_special(owner, "__setitem__", key, value)
    elif owner is None or isinstance(owner, SymScalar | tuple | str | int | float | np.generic):
        current().raises(TypeError, f"{describe(owner)} does not support item assignment")
    else:
        give_up(f"{describe(owner)} is assigned to by subscript")


def delete_item(owner: Any, key: Any) -> None:
    if isinstance(owner, containers.SymDict | containers.SymList) and not isinstance(key, slice):
        calls.call(get_attribute(owner, "pop"), key)
    elif isinstance(owner, containers.SymList):
        calls.inline(prelude.delete_slice, owner, key)
    elif isinstance(owner, containers.Instance):
        objects.call_special(owner, "__delitem__", key)
    else:
        give_up(f"an item of {describe(owner)} is deleted")


def find_attribute(owner: Any, name: str) -> Any:
    """The attribute; `UNBOUND`, or a `SymUnion` with it, if there may be none."""
    outside = current().outside
    if isinstance(owner, SymUnion):
        return control.split(owner, lambda one: find_attribute(control.present(one), name))
    if isinstance(owner, SymArray | SymScalar):
        return _numeric_attribute(owner, name)
    if isinstance(owner, containers.Instance):
        return objects.instance_attribute(owner, name)
    if isinstance(owner, containers.SymList | containers.SymDict | LazyCall):
        cls: Any = {containers.SymList: list, containers.SymDict: dict}.get(type(owner), str)
        return Bound(getattr(cls, name), (owner,)) if hasattr(cls, name) else UNBOUND
    if isinstance(owner, objects.Super):
        instance = owner.instance
        cls = instance if isinstance(instance, type) else objects.class_of(instance)
        found = objects.class_attribute(cls, name, owner.after)
        return objects.bind(found, None if instance is cls else instance, cls)
    if (
        isinstance(owner, objects.SymOpaque)
        and not owner.problem
        and callable(getattr(type(owner.real), name, None))
    ):
        return Bound(call_method, (owner, name))
    if isinstance(owner, objects.Function) and name in ("__name__", "__qualname__", "__doc__"):
        return outside.wrap(getattr(owner.real, name), f"{owner.source}.{name}")
    if isinstance(owner, iteration.Range | slice) and name in ("start", "stop", "step"):
        return getattr(owner, name)
    if isinstance(owner, Symbolic | Bound | FunctionType):
        give_up(f"{describe(owner)} is asked for `{name}`")
    if isinstance(owner, ModuleType) and not is_trusted(owner.__name__):
        found = outside.places.namespace(owner).get(name)
        return give_up(f"the module has no plain attribute `{name}`") if found is UNBOUND else found
    return _constant_attribute(owner, name)


def _constant_attribute(owner: Any, name: str) -> Any:
    outside, cls = current().outside, owner if isinstance(owner, type) else type(owner)
    is_lent = name in prelude.NAMED_TUPLE_METHODS and not subclasses.own_attribute(cls, name)
    if is_lent and isinstance(owner, tuple) and hasattr(owner, name):
        return Bound(outside.wrap_constant(prelude.NAMED_TUPLE_METHODS[name]), (owner,))
    if subclasses.is_users(cls) and not _never_changes(owner, cls, name):
        if owner is cls:
            return objects.attribute_of_class(cls, name)
        return objects.attribute_of_constant(owner, name)
    if isinstance(owner, tuple) and name in getattr(owner, "_fields", ()):
        return getattr(owner, name)
    if isinstance(owner, np.number | np.bool) and callable(getattr(np.ndarray, name, None)):
        return Bound(getattr(np.ndarray, name), (owner,)) if hasattr(owner, name) else UNBOUND
    if isinstance(owner, sets.ConstantSet):
        if not hasattr(frozenset, name):
            owner.refuse_change()
        return Bound(getattr(set, name), (owner,)) if name != "__class__" else set
    found = getattr(owner, name, UNBOUND)
    method = getattr(type(owner), name, None)
    if (
        getattr(found, "__self__", None) is owner
        and callable(method)
        and not isinstance(owner, type)
    ):
        return Bound(outside.wrap_constant(method), (owner,))
    return found if found is UNBOUND else outside.wrap_constant(found)


def _never_changes(owner: Any, cls: type, name: str) -> bool:
    """The members of an enum, their names and values, and the fields of a named tuple."""
    if issubclass(cls, enum.Enum):
        is_own = owner is not cls and name in ("name", "value", "_name_", "_value_")
        return name in cls.__members__ or (is_own and not subclasses.own_attribute(cls, name))
    is_field = type(getattr(cls, name, None)).__name__ == "_tuplegetter"
    return issubclass(cls, tuple) and (is_field or name == "_fields")


def _numeric_attribute(owner: SymArray | SymScalar, name: str) -> Any:
    if name in ("real", "imag"):
        return shapes.component(owner, name)
    if isinstance(owner, SymScalar):
        cls = PYTHON_TYPES[owner.dtype.kind] if owner.weak else owner.dtype.type
        if not hasattr(cls, name):
            return UNBOUND
        if owner.weak or not hasattr(np.ndarray, name):
            if not callable(getattr(cls, name)):
                give_up(f"a number's `{name}` is not known while recording")
            return Bound(call_method, (owner, name))
    if any(dtype != owner.dtype for dtype, _ in owner.possible_types) and name in (
        "dtype",
        "itemsize",
        "nbytes",
    ):
        give_up(mixed.PROBLEM, mixed.HINT)
    if name in ("dtype", "ndim"):
        return getattr(owner, name)
    if name == "shape":
        return integers_of(owner.shape)
    if name in ("size", "nbytes", "itemsize"):
        count = integers.element_count(current(), () if name == "itemsize" else owner.shape)
        return scalar(count * (1 if name == "size" else owner.dtype.itemsize), True)
    if name in ("strides", "flags") and isinstance(owner, SymArray):
        return getattr(layouts, name)(owner)
    if name == "flat":
        return objects.Flat(arrays.as_array(owner))
    member = getattr(np.ndarray, name, None)
    if callable(member):
        return Bound(member, (owner,))
    if member in DECOMPOSITIONS:
        return calls.call(member, owner)
    if member is None and not hasattr(devices.array_module(owner).ndarray, name):
        return UNBOUND
    give_up(f"an array's `{name}` is not known while recording")


def get_attribute(owner: Any, name: str) -> Any:
    found = find_attribute(owner, name)
    return control.present(found, AttributeError, f"the object has no attribute {name!r}")


@primitive(setattr)
def set_attribute(owner: Any, name: str, value: Any) -> None:
    outside = current().outside
    if isinstance(owner, SymUnion):
        control.split(owner, lambda one: set_attribute(one, name, value))
    elif isinstance(owner, containers.Instance):
        objects.set_instance_attribute(owner, name, value)
    elif isinstance(owner, SymArray) and name == "flat":
        set_item(objects.Flat(owner), slice(None), value)
    elif isinstance(owner, SymArray) and name == "shape":
        shapes.set_shape(owner, value)
    elif isinstance(owner, SymArray) and name in ("real", "imag"):
        if name == "imag" and owner.dtype.kind != "c":
            current().raises(TypeError, "array does not have imaginary part to set")
        set_item(shapes.component(owner, name), ..., value)
    elif (isinstance(owner, ModuleType) and not is_trusted(owner.__name__)) or (
        isinstance(owner, type) and not is_trusted(owner.__module__)
    ):
        if isinstance(owner, type):
            objects.require_plain_store(owner, name)
        outside.places.namespace(owner).set(name, value)
    else:
        give_up(f"{describe(owner)} has its `{name}` set")


def _sought(owner: Any, name: str) -> Any:
    """For `hasattr` and its like, which catch what a property or `__getattr__` raises."""
    nodes = current().scopes[-1].region.nodes
    first = len(nodes)
    try:
        return find_attribute(owner, name)
    finally:
        checks = (n.op for n in Region(nodes=nodes[first:]).walk() if isinstance(n.op, Check))
        if any(error_name(check.error) == "AttributeError" for check in checks):
            give_up("an attribute is looked for in code that may raise `AttributeError`")


@primitive(getattr)
def _getattr(owner: Any, name: str, default: Any = UNBOUND, /) -> Any:
    if default is UNBOUND:
        return get_attribute(owner, name)
    return or_default(_sought(owner, name), default)


def or_default(found: Any, default: Any) -> Any:
    if isinstance(found, SymUnion):
        return control.split(found, lambda one: or_default(one, default))
    return default if found is UNBOUND else found


@primitive(hasattr)
def _hasattr(owner: Any, name: str, /) -> Any:
    if isinstance(owner, SymArray):
        return hasattr(devices.array_module(owner).ndarray, name)
    return calls.call(operator.is_not, _sought(owner, name), UNBOUND)
