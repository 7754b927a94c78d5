"""Arrays of a user's subclass of `ndarray` that overrides none of NumPy's protocols.

Such an array is a plain one with a class and attributes. NumPy computes on it as on any other, and
calls `__array_finalize__` for each new array of the class. That method is inlined.
"""

from __future__ import annotations

from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from tostatic.program.ir import Affine, Operand, Region
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import Call, Literal, ObjectRecipe
from tostatic.transpiler.calltime import plain_views
from tostatic.transpiler.calltime.markers import UNBOUND
from tostatic.transpiler.registry import primitive
from ..core.errors import Unsupported
from ..core.recorder import current
from ..values import subclasses
from ..values.array import SubclassArray, SymArray
from ..values.bound import Bound
from ..values.carried import Parts
from ..values.classes import bind, class_attribute, refuse_descriptor
from ..values.dispatch import (
    call,
    find_attribute,
    get_item,
    on_each,
    refuse_formatting,
    refuse_identity,
    refuse_iteration,
    set_attribute,
    set_item,
)
from ..values.items import Indexed
from ..values.protocol import DeepCopy, Reconstructor, SymbolicValue
from ..values.scalars import UFUNCS, numeric_binary
from .base import ViewCast, another_view

_HARMLESS = """__new__ __init__ __array_finalize__ __repr__ __str__ __format__ __reduce__
    __reduce_ex__ __setstate__ __module__ __doc__ __dict__ __weakref__ __annotations__ __call__
    __annotate__ __annotate_func__ __annotations_cache__ __firstlineno__ __static_attributes__
    """.split()
_OF_THE_ELEMENTS = "shape ndim size dtype itemsize nbytes strides flags".split()


def _own_members(cls: type) -> list[tuple[str, object]]:
    own = [base for base in cls.__mro__ if base not in (np.ndarray, object)]
    return [member for base in own for member in vars(base).items()]


def is_plain_subclass(cls: object) -> bool:
    """Whether it is a subclass of `ndarray` whose arrays NumPy treats as it does any other."""
    if type(cls) is not type or not issubclass(cls, np.ndarray) or cls is np.ndarray:
        return False
    bases = (base for base in cls.__mro__ if base not in (np.ndarray, object))
    return all(
        subclasses.is_users(base) and "__slots__" not in vars(base) for base in bases
    ) and all(
        name in _HARMLESS
        if name[:2] == name[-2:] == "__"
        else not hasattr(np.ndarray, name) or _replaces_method(name, member)
        for name, member in _own_members(cls)
    )


def _replaces_method(name: str, member: object) -> bool:
    return isinstance(member, FunctionType) and callable(getattr(np.ndarray, name))


def overrides_methods(cls: type) -> bool:
    """Whether it has a method, such as `mean`, that NumPy's functions might call."""
    return any(name[:2] != "__" and hasattr(np.ndarray, name) for name, _ in _own_members(cls))


def _attribute(owner: Any, name: str) -> Any:
    """In Python's order: a property, the object's own attribute, and that of its class."""
    cls = owner.cls
    found = class_attribute(cls, name)
    if name == "__class__" or isinstance(found, property):
        return cls if name == "__class__" else bind(found, owner, cls)
    if name == "__dict__" or (hasattr(np.ndarray, name) and not callable(getattr(cls, name))):
        raise Unsupported(f"{owner.description} is asked for `{name}`")
    refuse_descriptor(found)
    if hasattr(np.ndarray, name) or owner.attributes is None:
        return bind(found, owner, cls)
    return on_each(
        find_attribute(owner.attributes, name),
        lambda own: bind(found, owner, cls) if own.held is UNBOUND else own.held,
    )


def _set_attribute(owner: Any, name: str, value: object) -> None:
    found = class_attribute(owner.cls, name)
    if isinstance(found, property) and found.fset:
        call(current().wrap(found.fset), owner, value)
    elif isinstance(found, property):
        current().raises(AttributeError, f"cannot set the attribute {name!r}")
    elif hasattr(np.ndarray, name) or name[:2] == "__" or owner.attributes is None:
        raise Unsupported(f"{owner.description} has its `{name}` set")
    else:
        refuse_descriptor(found)
        set_attribute(owner.attributes, name, value)


@dataclass(eq=False)
class Header(SymbolicValue):
    """An array's class and attributes without its elements, as `__array_finalize__` gets it."""

    what = "array in `__array_finalize__`"
    cls: type
    attributes: Any = None  # An object that has them. A plain array has none.

    def python_types(self) -> set[type]:
        return {self.cls}

    def getattr(self, name: str) -> Any:
        return _attribute(self, name)

    def setattr(self, name: str, value: object) -> None:
        _set_attribute(self, name, value)

    def identical(self, other: object) -> Any:
        return NotImplemented if other is None else refuse_identity()


PLAIN = Header(np.ndarray)


def finalized(cls: type, parent: Header | None) -> Header:
    """A new array's header. NumPy makes more arrays than a program does, so effects are refused."""
    rec, method = current(), class_attribute(cls, "__array_finalize__")
    nodes = rec.scopes[-1].region.nodes
    first = len(nodes)
    with rec.journal.undone() as changes:
        made = Header(cls, call(SimpleNamespace))
        call(method, made, parent)
    effects = [node.effects for node in Region(nodes=nodes[first:]).walk()]
    if changes or any(each.writes or each.has_side_effects for each in effects):
        raise Unsupported("`__array_finalize__` does more than set the new array's attributes")
    return made


primitive(np.ndarray.__array_finalize__)(lambda array, parent=None, /: None)


class SymSubclass(ViewCast, SubclassArray):
    what = "array of a subclass"
    is_array = True
    cls: type
    plain: SymArray
    attributes: Any  # An object that has them; None if there are none, and none can be set.

    def __init__(self, plain: SymArray, cls: type, attributes: Any) -> None:
        self.plain, self.cls, self.attributes = plain, cls, attributes
        self.dtype = plain.dtype

    @property
    def header(self) -> Header:
        return Header(self.cls, self.attributes)

    def derived(self, result: Any) -> Any:
        """A view of it, or a selection from it. An element stays a scalar."""
        return (
            with_header(result, finalized(self.cls, self.header))
            if isinstance(result, SymArray)
            else result
        )

    def python_types(self) -> set[type]:
        return {self.cls}

    def getitem(self, key: object) -> Any:
        return self.note_window(key, self.derived(get_item(self.plain, key)))

    def setitem(self, key: object, value: object) -> None:
        if not self.is_window(key, value):
            set_item(self.plain, key, value)

    def getattr(self, name: str) -> Any:
        if name in _OF_THE_ELEMENTS:
            return self.plain.getattr(name)
        if name == "real" and self.dtype.kind != "c":
            return self
        if name in ("T", "mT") or (name in ("real", "imag") and self.dtype.kind == "c"):
            return self.derived(self.plain.getattr(name))
        return _attribute(self, name)

    def setattr(self, name: str, value: object) -> None:
        _set_attribute(self, name, value)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        method = class_attribute(self.cls, "__call__")
        return (
            super().call(args, kwargs)
            if method is UNBOUND
            else Bound(method, (self,)).call(args, kwargs)
        )

    def iterate(self) -> Indexed:
        return (
            Indexed(self.plain.shape[0], self.getitem)
            if self.plain.ndim
            else refuse_iteration(self)
        )

    def length(self) -> Any:
        return self.plain.length()

    def truth(self) -> Operand:
        return self.plain.truth()

    def as_index(self) -> Affine | None:
        return self.plain.as_index()

    def specimen(self) -> object:
        return self.plain.specimen()

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        return numeric_binary(name, self, other, reflected)

    def in_place(self, name: str, other: object) -> Any:
        return call(UFUNCS[name], self, other, out=self)

    def unary(self, name: str) -> Any:
        return call(UFUNCS[name], self)

    def contains(self, item: object) -> Any:
        return self.plain.contains(item)

    def identical(self, other: object) -> Any:
        is_alike = isinstance(other, SymSubclass) and other.cls is self.cls
        return self.is_same_object(other) if is_alike else NotImplemented

    def parts(self, since: int) -> Parts:
        return Parts(
            self.cls,
            [self.plain, self.attributes],
            lambda held: SymSubclass(held[0], self.cls, held[1]),
        )

    def snapshot(self) -> Any:
        if any(subclasses.own_attribute(self.cls, name) for name in subclasses.TEXT_METHODS):
            refuse_formatting(self)
        return self.derived(self.plain.snapshot())

    def copy(self, deep: DeepCopy | None) -> Any:
        made = self.derived(self.plain.copy(None))
        return deep.copies.setdefault(id(self), made) if deep else made

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        if into.by_value:
            raise Unsupported(f"{self.description} is passed to NumPy", "pass `np.asarray` of it")
        given = into.pack(self.plain), Literal(self.cls), into.pack(self.attributes)
        return Call(plain_views.as_subclass, given)


def with_header(plain: SymArray, header: Header) -> SymSubclass:
    return SymSubclass(plain, header.cls, header.attributes)


def view_as(array: object, cls: type) -> Any:
    """`array.view(cls)`."""
    if not isinstance(array, SymArray | SymSubclass):
        raise Unsupported(f"what is viewed as a `{cls.__name__}` is no plain array")
    plain, parent = (array, PLAIN) if isinstance(array, SymArray) else (array.plain, array.header)
    view = another_view(plain)
    return view if cls is np.ndarray else with_header(view, finalized(cls, parent))


def construct(cls: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    def initialised(made: SymbolicValue) -> Any:
        if not isinstance(made, SymSubclass) or made.cls is not cls:
            raise Unsupported(f"`{cls.__name__}.__new__` gives an object of another class")
        if subclasses.own_attribute(cls, "__init__"):
            call(class_attribute(cls, "__init__"), made, *args, **kwargs)
        return made

    new = bind(class_attribute(cls, "__new__"), None, cls)
    return on_each(call(new, cls, *args, **kwargs), initialised)


@primitive(np.ndarray.__new__)
def _new(cls: type, /, shape: object, dtype: object = float) -> SymSubclass:
    plain = call(np.empty, shape, dtype)
    if not is_plain_subclass(cls) or not isinstance(plain, SymArray):
        raise Unsupported(f"a `{cls.__name__}` is made")
    return with_header(plain, finalized(cls, None))
