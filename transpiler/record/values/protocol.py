"""The protocol of symbolic values: each knows its own operations, as in TorchDynamo.

Recorded code holds a `Proxy` for what is known only at run time, and the real object for a
constant. `symbolic` gives the protocol for both: a constant gets an adaptor of its type.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from tostatic.program.ir import Affine, Operand
from tostatic.program.recipes import Call, ObjectRecipe, Slot
from tostatic.transpiler.calltime.guards.sources import Source
from tostatic.transpiler.calltime.markers import UNBOUND
from ..core.errors import Unsupported
from ..core.recorder import current
from .carried import CarriedType, Joiner, Parts
from .items import Indexed, Producer

_UNBOUND = "cannot access a variable where it is not associated with a value"
F = TypeVar("F", bound=Callable[..., Any])


class SymbolicValue:
    """A kind of value overrides what it supports. Most defaults raise `Unsupported`.

    Arguments and results are what recorded code holds, and so may be any Python object.
    """

    what = "value"  # In messages.
    refusal = Unsupported
    source: Source | None = None  # Where the real object is, if it is external.
    cls: type | None = None  # The class of an object that is none of Python's or NumPy's.
    priority = 0  # Of two operands, the one with the higher priority is asked first.
    is_union = is_array = False
    is_sequence = False  # NumPy makes an array of its items.
    has_identity = True  # If not, it is taken apart and made anew wherever paths merge.
    binds_as_method = False  # When it is found as an attribute of an instance's class.
    stores_unions = False  # An item that is a union is stored as it is.

    @property
    def held(self) -> Any:
        """What recorded code holds."""
        return self

    @property
    def description(self) -> str:
        return f"a run-time {self.what}"

    def python_types(self) -> set[type]:
        """The classes that it may have in plain Python."""
        raise self.refusal(f"the type of {self.description} is asked for")

    # Items, attributes and calls.

    def getitem(self, key: object) -> Any:
        raise self.refusal(f"{self.description} is subscripted")

    def setitem(self, key: object, value: object) -> None:
        raise self.refusal(f"{self.description} is assigned to by subscript")

    def delitem(self, key: object) -> None:
        raise self.refusal(f"an item of {self.description} is deleted")

    def getattr(self, name: str) -> Any:
        """The attribute; `UNBOUND`, or a union with it, if there may be none."""
        raise self.refusal(f"{self.description} is asked for `{name}`")

    def setattr(self, name: str, value: object) -> None:
        raise self.refusal(f"{self.description} has its `{name}` set")

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise self.refusal(f"{self.description} is called")

    # Iteration and conversions.

    def iterate(self) -> Indexed | Producer:
        hint = "loop over a range, an array, a list or a tuple"
        raise self.refusal(f"{self.description} is iterated over", hint)

    def length(self) -> Any:
        """`len`. `NotImplemented` has the builtin count the items."""
        return NotImplemented

    @property
    def is_dynamic(self) -> bool:
        """Whether it is a sequence whose length may be known only at run time."""
        return False

    def representatives(self) -> Sequence[Any]:
        """The items of a sequence; if it is dynamic, one that has the type of them all."""
        raise self.refusal(f"{self.description} is used as a sequence")

    def truth(self) -> Operand:
        raise self.refusal(f"the truth of {self.description} is tested")

    def as_index(self) -> Affine | None:
        """`operator.index`; None where Python raises `TypeError`."""
        raise self.refusal(f"{self.description} is used as an integer")

    def specimen(self) -> object:
        """A real object of the same type, with any contents, for NumPy to be asked about types."""
        raise self.refusal(f"NumPy is asked about {self.description}")

    # Operators, by the names that the `operator` module gives them. `NotImplemented` passes the
    # question on, as in Python: to the other operand, and then to the default in `dispatch`.

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        """`self + other` and the like; `other + self` if `reflected`."""
        return NotImplemented

    def in_place(self, name: str, other: object) -> Any:
        return NotImplemented

    def unary(self, name: str) -> Any:
        raise self.refusal(f"`{name}` is applied to {self.description}")

    def contains(self, item: object) -> Any:
        return NotImplemented

    def identical(self, other: object) -> Any:
        """`self is other`, where recorded code holds two different objects."""
        return NotImplemented

    # Control flow.

    def split(self, use: Callable[[Any], Any]) -> Any:
        """`use` of each value that it may be at run time. Only a union has several."""
        return use(self.held)

    def without_unbound(self, error: type[Exception], text: str) -> Any:
        return self.held

    def parts(self, since: int) -> Parts | None:
        """How to take it apart and rebuild it. None for a leaf, or an object older than `since`."""
        return None

    def carried_type(self, joiner: Joiner) -> CarriedType | None:
        """Its own narrowest carried type. None leaves it to `parts`, or else to be a constant."""
        return None

    def general_type(self) -> CarriedType | None:
        """Its carried type once another value meets it. None if no operand can hold it."""
        return None

    def is_same_value(self, other: Any) -> bool:
        """Whether another object of its class is interchangeable with it."""
        return False

    # Copies, and the way back to Python.

    def snapshot(self) -> Any:
        """What it holds now, safe from later writes, for text that is made afterwards."""
        return self.held

    def copy(self, deep: DeepCopy | None) -> Any:
        """`copy.copy`, or a step of `copy.deepcopy`."""
        raise self.refusal(f"{self.description} is copied")

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        """The recipe from which Python gets the real object at run time."""
        if self.source is None:
            raise self.refusal(f"{self.description} is handed to Python")
        if into.by_value:
            raise self.refusal(f"{self.description} is passed to NumPy")
        return into.external(self.source)


_ADAPTORS: dict[type, Callable[[Any], SymbolicValue]] = {}
WRAPPERS: dict[type, Callable[[Any, Source, str], object]] = {}


def _registering(table: dict[type, Any], classes: tuple[type, ...]) -> Callable[[F], F]:
    def register(make: F) -> F:
        table.update(dict.fromkeys(classes, make))
        return make

    return register


def adapts(*classes: type) -> Callable[[F], F]:
    """Register `adaptor(constant)` for the constants of these classes and their subclasses."""
    return _registering(_ADAPTORS, classes)


def wraps(*classes: type) -> Callable[[F], F]:
    """Register `wrap(real, source, label)` for the external objects of just these classes."""
    return _registering(WRAPPERS, classes)


def symbolic(value: object) -> SymbolicValue:
    if isinstance(value, SymbolicValue):
        return value
    if adaptor := _ADAPTORS.get(type(value)):
        return adaptor(value)
    for cls in type(value).__mro__:
        if cls in _ADAPTORS:
            return _ADAPTORS[cls](value)
    raise AssertionError("`object` has an adaptor")


def describe(value: object) -> str:
    return symbolic(value).description


def present(value: object, error: type[Exception] = UnboundLocalError, text: str = _UNBOUND) -> Any:
    """The value of a variable, an attribute or a key, checked to be there."""
    if value is UNBOUND:
        current().raises(error, text)
    return value.without_unbound(error, text) if isinstance(value, SymbolicValue) else value


class DeepCopy:
    """The memo of one `copy.deepcopy`: what is one object in the original is one in the copy."""

    def __init__(self) -> None:
        self.copies: dict[int, Any] = {}  # By the `id` of the original.
        self.arrays: list[tuple[object, object]] = []  # Originals and copies, searched with `is`.

    def __call__(self, value: object) -> Any:
        return self.copies[id(value)] if id(value) in self.copies else symbolic(value).copy(self)


class Reconstructor:
    """Makes the recipes of values, and collects the operands that fill them.

    With `by_value`, external lists and dicts are rebuilt from what they hold now. `home` is given
    for an external store: its slot, and a callback that emits it again when a container changes.
    If it `is_final`, the program ends with the making of these objects.
    """

    may_emit = True  # Code may be recorded for the sake of a recipe.

    def __init__(
        self,
        by_value: bool = False,
        home: tuple[Hashable, Callable[[], None]] | None = None,
        is_final: bool = False,
    ) -> None:
        self.by_value, self.home, self.is_final = by_value, home, is_final
        self.operands: list[Operand] = []
        self.keeps = home is not None  # Python holds on to the object while the program goes on.
        self.containers: list[Any] = []  # The `Mutable`s of which Python gets copies.

    def index(self, operand: Operand) -> int:
        self.operands.append(operand)
        return len(self.operands) - 1

    def slot(self, operand: Operand) -> Slot:
        return Slot(self.index(operand))

    def external(self, source: Source) -> Slot:
        return self.slot(current().inputs.object_at(source))

    def pack(self, value: object, may_be_unbound: bool = False) -> ObjectRecipe:
        return symbolic(value if may_be_unbound else present(value)).reconstruct(self)

    def call(
        self, function: Callable[..., Any], args: Iterable[object], kwargs: dict[str, Any]
    ) -> Call:
        packed = tuple(self.pack(arg) for arg in args)
        return Call(function, packed, tuple((key, self.pack(arg)) for key, arg in kwargs.items()))
