"""Run-time numbers, Python's and NumPy's.

Numbers of different kinds can meet where paths merge, as `0` does with a sum of floats. If one of
the kinds holds them all exactly, the number is *promoted* to it, with a run-time flag for each of
the others. An operation that gives the same in every case is recorded once. Any other is split.
"""

from __future__ import annotations

import enum
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from tostatic.program import integers
from tostatic.program.ir import Affine, Operand, Shape, Spec, as_affine
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import Call, ObjectRecipe, Pick, Slot, call_method
from tostatic.program.types import BOOL, INT, DType, Scalar
from tostatic.program.values import FALSE, TRUE, constant, dtype_of, known, wrapped
from tostatic.transpiler.calltime.markers import UNBOUND
from tostatic.transpiler.calltime.numbers import HasScalarKind, ScalarKind, is_huge, kind_of
from tostatic.transpiler.registry import MEANINGS, Role, primitive
from ..core.errors import PathDependentType, Unsupported
from ..core.facts import Fact
from ..core.recorder import Thunk, current
from . import arithmetic
from .bound import Bound
from .carried import CarriedType, Joiner
from .cases import Case, holder, is_pythons, merged, outcome
from .counts import note_count
from .dispatch import (
    BINARY,
    MIRRORED,
    UNARY,
    binary,
    call,
    compare_unrelated,
    find_attribute,
    get_attribute,
    get_item,
    identical,
    refuse_assignment,
    refuse_iteration,
    unary,
)
from .numbers import is_number, is_weak, plain_number
from .protocol import DeepCopy, Reconstructor, describe, symbolic
from .proxy import Proxy

_UFUNC_NAMES = """add subtract multiply divide floor_divide remainder power bitwise_and bitwise_or
bitwise_xor left_shift right_shift matmul equal not_equal less less_equal greater greater_equal
negative positive absolute invert"""
UFUNCS: dict[str, np.ufunc] = {
    symbol: getattr(np, name)
    for symbol, name in zip((*BINARY, *MIRRORED, *UNARY), _UFUNC_NAMES.split(), strict=True)
}

IS_KIND_TEST = Fact[bool]()  # Of a flag: its branch had better become selects, which vectorise.


class SymScalar(Proxy, HasScalarKind):
    """`others` has the cases in which plain Python holds another kind, each with its flag."""

    what = "number"
    shape: Shape = ()
    ndim = 0

    def __init__(self, operand: Operand, weak: bool, others: Iterable[tuple[Case, Operand]] = ()):
        self.operand = operand
        self.others = {case: flag for case, flag in others if flag != FALSE} if others else {}
        self.dtype, self.weak = self.kind = ScalarKind(dtype_of(operand), weak)

    @property
    def other_kinds(self) -> list[ScalarKind]:
        return [case.kind for case in self.others]

    @property
    def possible_types(self) -> list[ScalarKind]:
        """All its kinds, if it is promoted."""
        return [self.kind, *self.other_kinds] if self.others else []

    @property
    def varies_in_dtype(self) -> bool:
        return any(kind.dtype != self.dtype for kind in self.other_kinds)

    def cases(self) -> list[Case]:
        own = Case.of(self.operand, self.kind)
        return [own._replace(constant=None), *self.others] if self.others else [own]

    def has_kind(self, kind: ScalarKind) -> Operand:
        rec = current()
        if kind == self.kind:
            return rec.negate(rec.either(*self.others.values()))
        return next((flag for case, flag in self.others.items() if case.kind == kind), FALSE)

    def in_case(self, case: Case) -> Any:
        """The plain number that it is while the flag of that case is true."""
        if case.constant is not None:
            return case.value
        rec, zero = current(), constant(0, self.dtype)
        operand = rec.cast(rec.select(self.others[case], self.operand, zero), case.kind.dtype)
        if case.is_count:  # It is 0 in the other cases, so that this holds everywhere.
            note_count(operand)
        return scalar(operand, case.kind.weak)

    def without(self, case: Case) -> Any:
        others = [(each, flag) for each, flag in self.others.items() if each != case]
        return (
            SymScalar(self.operand, self.weak, others)
            if others
            else scalar(self.operand, self.weak)
        )

    def python_types(self) -> set[type]:
        return {kind.cls for kind in (self.kind, *self.other_kinds)}

    def getitem(self, key: object) -> Any:
        if self.others:
            return for_each_kind(lambda one: get_item(one, key), lambda kind: kind, [self])
        return (
            super().getitem(key) if self.weak else numpy_method(np.ndarray.__getitem__)(self, key)
        )

    def setitem(self, key: object, value: object) -> None:
        refuse_assignment(self)

    def setattr(self, name: str, value: object) -> None:
        if any(hasattr(cls, name) for cls in self.python_types()):
            return super().setattr(name, value)
        current().raises(AttributeError, f"a number has no attribute {name!r}")

    def getattr(self, name: str) -> Any:
        if self.others:
            return self._attribute_by_kind(name)
        if name in ("real", "imag"):
            return self._component(name)
        if not hasattr(self.kind.cls, name):
            return UNBOUND
        if self.weak or not hasattr(np.ndarray, name):
            if not callable(getattr(self.kind.cls, name)):
                raise Unsupported(f"a number's `{name}` is not known while recording")
            return Bound(call_method, (self, name))
        return numpy_attribute(self, self.dtype, (), name)

    def _attribute_by_kind(self, name: str) -> Any:
        if name == "real" and self.dtype.kind not in "bc":
            return self
        if name in ("dtype", "itemsize", "nbytes") and current().frames.in_library:
            raise PathDependentType
        method = Bound(_call_by_kind, (self, name))

        def attribute(one: Any) -> Any:
            if may_be_promoted(one):
                return for_each_kind(attribute, lambda kind: kind, [one])
            is_method = callable(getattr(as_symbol(one).kind.cls, name, None))
            return method if is_method else find_attribute(one, name)

        return attribute(self)

    def _component(self, name: str) -> Any:
        if self.kind == (BOOL.dtype, True):
            return self.unary("pos")._component(name)
        if self.dtype.kind != "c":
            return self if name == "real" else scalar(constant(0, self.dtype), self.weak)
        return scalar(current().scalar(name, np.finfo(self.dtype).dtype, self.operand), self.weak)

    def iterate(self) -> NoReturn:
        refuse_iteration(self)

    def length(self) -> NoReturn:
        current().raises(TypeError, "len() of unsized object")

    def truth(self) -> Operand:
        return arithmetic.nonzero(self.operand)

    def as_index(self) -> Affine | None:
        if self.dtype == np.uint64:
            return arithmetic.to_int(self.operand, self.weak)
        if self.dtype.kind in "iu" or self.kind == (BOOL.dtype, True):
            return as_affine(current().cast(self.operand, INT.dtype))
        whole = [flag for case, flag in self.others.items() if case.kind.dtype.kind in "iu"]
        if self.dtype.kind == "b" and self.others:
            raise Unsupported("the type of this index depends on the path taken")
        if not whole:
            return None
        rec = current()
        rec.speculate(is_whole := rec.either(*whole), TypeError, "a float is used as an integer")
        zero = constant(0, self.dtype)
        return as_affine(rec.cast(rec.select(is_whole, self.operand, zero), INT.dtype))

    def specimen(self) -> object:
        return self.kind.cls(1)

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        result = numeric_binary(name, self, other, reflected)
        return compare_unrelated(name, self, other) if result is NotImplemented else result

    def unary(self, name: str) -> Any:
        if self.others:
            return _on_promoted(name, partial(unary, name), [self])
        if self.weak:
            return scalar(arithmetic.python_unary(UFUNCS[name].__name__, self.operand), True)
        return apply_operator(UFUNCS[name], self)

    def identical(self, other: object) -> Any:
        if not is_number(other):
            return NotImplemented
        if may_be_promoted(self) or may_be_promoted(other):
            return for_each_kind(identical, lambda *kinds: kinds, (self, other))
        if self.kind != kind_of(other):
            return False
        if self.kind != (BOOL.dtype, True):
            raise Unsupported("`is` compares two numbers", "use `==`")
        return binary("eq", self, other)

    def carried_type(self, joiner: Joiner) -> CarriedType | None:
        is_fixed = current().sees(self.operand) and not self.others
        return None if is_fixed else self.general_type()

    def general_type(self) -> CarriedType:
        own, *others = self.cases()
        return NumberType(own.kind, own.constant, own.is_count, tuple(merged(others)))

    def is_same_value(self, other: SymScalar) -> bool:
        is_plain = not (self.others or other.others)
        return is_plain and (self.operand, self.weak) == (other.operand, other.weak)

    def copy(self, deep: DeepCopy | None) -> SymScalar:
        return self

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        slot = Slot(into.index(self.operand), None if self.weak else self.dtype)
        recipe: ObjectRecipe = slot
        for case, flag in self.others.items():
            recipe = Pick(into.index(flag), (recipe, Call(case.kind.cls, (slot,))))
        return recipe


@dataclass(frozen=True)
class NumberType(CarriedType):
    """The number in its own `kind`, and then a flag for each of the `others`."""

    kind: ScalarKind
    constant: Operand | None = None
    is_count: bool = False
    others: tuple[Case, ...] = ()

    def cases(self) -> list[Case]:
        return [Case(self.kind, self.constant, self.is_count), *self.others]

    def specs(self) -> list[Spec]:
        return [Spec(Scalar(self.kind.dtype)), *[Spec(BOOL)] * len(self.others)]

    def build(self, operands: Iterator[Operand]) -> Any:
        operand = next(operands)
        if self.is_count:
            note_count(operand)
        if not self.others:
            return scalar(operand, self.kind.weak)
        return SymScalar(operand, self.kind.weak, [(case, next(operands)) for case in self.others])

    def flatten(self, value: object, joiner: Joiner) -> list[Operand]:
        number = as_symbol(value)
        flags = [number.has_kind(case.kind) for case in self.others]
        return [current().cast(number.operand, self.kind.dtype), *flags]

    def unify(self, other: CarriedType, joiner: Joiner) -> CarriedType | None:
        if not isinstance(other, NumberType):
            return None
        cases = merged([*self.cases(), *other.cases()])
        if (own := holder(cases)) is None:
            return None
        others = tuple(case for case in cases if case is not own)
        return NumberType(own.kind, None if others else own.constant, own.is_count, others)


def scalar(operand: Operand, weak: bool) -> Any:
    """The operand as recorded code sees it: a real number if it is a constant."""
    if weak and isinstance(operand, Affine) and not operand.terms:
        return wrapped(operand.constant)
    value = known(operand)
    if value is None:
        return SymScalar(operand, weak)
    return value.item() if weak else value


def integers_of(sizes: Iterable[Affine]) -> tuple[Any, ...]:
    return tuple([scalar(size, True) for size in sizes])


def as_bool(test: Operand) -> Any:
    return test is TRUE if test is TRUE or test is FALSE else scalar(test, True)


def as_symbol(value: object) -> SymScalar:
    """A number as a `SymScalar`, even if it is a constant."""
    if isinstance(value, SymScalar):
        return value
    kind = kind_of(value)
    if kind is None or is_huge(value):
        raise Unsupported(f"{describe(value)} stands where a number of at most 64 bits is needed")
    return SymScalar(constant(value, kind.dtype), kind.weak)


# Operators and attributes, which numbers share with arrays.


def numeric_binary(name: str, own: Any, other: Any, reflected: bool) -> Any:
    """An operator on a number or an array: Python's for two Python numbers, else NumPy's ufunc."""
    if isinstance(other, enum.Enum) and isinstance(own, Proxy):
        methods = (f"__{name}__", f"__r{name}__", *(f"__{each}__" for each in MIRRORED))
        if all(getattr(type(other), m, None) is getattr(int, m, None) for m in methods):
            other = plain_number(other, strong=not is_weak(own))
    (a, b), ufunc = (other, own) if reflected else (own, other), UFUNCS[name]
    if (first := kind_of(a)) and (second := kind_of(b)):
        if may_be_promoted(a) or may_be_promoted(b):
            return _on_promoted(name, partial(binary, name), [a, b])
        if not (first.weak and is_pythons(ufunc, first, second)):
            return apply_operator(ufunc, a, b)
        b = b if second.weak else call(float, b)
        if is_huge(a) or is_huge(b):
            raise Unsupported(arithmetic.TOO_BIG, "use floats or NumPy's integers")
        result = arithmetic.python_binary(
            ufunc.__name__, as_symbol(a).operand, as_symbol(b).operand
        )
        return scalar(result, True)
    if other is None and name not in ("eq", "ne"):
        current().raises(TypeError, f"unsupported operand type for `{name}`: 'NoneType'")
    given, is_array = symbolic(other), symbolic(own).is_array
    converts = given.is_sequence and (is_array or not (name == "mul" or is_weak(own)))
    if not (given.is_array or is_number(other) or converts):
        return NotImplemented
    if name == "pow" and symbolic(a).is_array and a.dtype == BOOL.dtype:
        raise Unsupported("a bool array is raised to a power", "convert it with `astype` first")
    return apply_operator(ufunc, a, b)


def apply_operator(ufunc: np.ufunc, *values: Any, **out: Any) -> Any:
    """An operator on NumPy's values is its ufunc, but for rounding; see `exact_operators.py`."""
    apply = numpy_method(apply_operator) if current().exact else call
    if not current().errors.traps:
        return apply(ufunc, *values, **out)
    name = next(name for name, each in UFUNCS.items() if each is ufunc)
    itself = getattr(operator, f"__{'i' * bool(out)}{name}__")
    return trapped(itself, values, {}, partial(apply, ufunc, *values, **out))


def trapped(function: object, args: Sequence[Any], kwargs: dict[str, Any], record: Thunk) -> Any:
    """`record()`, which records that call, and then its floating-point errors; see `traps.py`."""
    is_trapped = current().errors.active
    return numpy_method(trapped)(function, args, kwargs, record) if is_trapped else record()


def numpy_method(member: object) -> Callable[..., Any]:
    """The recording of a member of `ndarray`, which the `numpy` package has registered."""
    return MEANINGS[Role.PRIMITIVE][member]


def numpy_attribute(owner: Proxy, dtype: DType, shape: Shape, name: str) -> Any:
    """An attribute that `ndarray` has, of an array or a NumPy scalar."""
    if name in ("dtype", "ndim", "itemsize"):
        return {"dtype": dtype, "ndim": len(shape), "itemsize": dtype.itemsize}[name]
    if name == "shape":
        return integers_of(shape)
    if name in ("size", "nbytes"):
        count = integers.element_count(current(), shape)
        return scalar(count * (1 if name == "size" else dtype.itemsize), True)
    member = getattr(np.ndarray, name, None)
    if callable(member):
        return Bound(member, (owner,))
    if any(member in meanings for meanings in MEANINGS.values()):
        return call(member, owner)
    raise Unsupported(f"an array's `{name}` is not known while recording")


# Numbers that may have been promoted.


def may_be_promoted(value: object) -> bool:
    return isinstance(value, SymScalar) and bool(value.others)


def element_kind(value: Any) -> ScalarKind:
    """The kind of a number, or of an array's elements."""
    return kind_of(value) or ScalarKind(value.dtype, False)


def _cases(value: Any) -> list[Case]:
    return [Case(element_kind(value))] if is_huge(value) else as_symbol(value).cases()


def _on_promoted(name: str, operate: Callable[..., Any], values: Sequence[Any]) -> Any:
    """An operator on numbers, of which some are promoted."""
    rec, held = current(), [*map(element_kind, values)]
    _, *combinations = itertools.product(*map(_cases, values))
    outcomes = [outcome(name, UFUNCS[name], cases, held) for cases in combinations]
    if None in outcomes or any(map(is_huge, values)):
        return for_each_kind(operate, lambda *kinds: kinds, values)
    plain = [SymScalar(v.operand, v.weak) if may_be_promoted(v) else v for v in values]
    result, others = as_symbol(operate(*plain)), []
    for case in merged(filter(None, outcomes)):
        if case.kind != result.kind:
            tests = [
                rec.both(*(as_symbol(v).has_kind(each.kind) for v, each in zip(values, cases)))
                for cases, found in zip(combinations, outcomes)
                if found and found.kind == case.kind
            ]
            others.append((case, rec.either(*tests)))
    return SymScalar(result.operand, result.weak, others)


def depends_on_path(outcome: Callable[..., object], values: Sequence[Any]) -> bool:
    """Whether `outcome` of the values' kinds depends on which of them were promoted."""
    if not any(map(may_be_promoted, values)):
        return False
    options = [v.possible_types if may_be_promoted(v) else [element_kind(v)] for v in values]
    return len({outcome(*kinds) for kinds in itertools.product(*options)}) > 1


def for_each_kind(
    use: Callable[..., Any], outcome: Callable[..., Any], values: Sequence[Any]
) -> Any:
    """`use(*values)`, in a branch that splits one case off a promoted number.

    That is a case that changes `outcome` of the kinds, if there is one. `use` may split again.
    """
    rec, kinds = current(), [*map(element_kind, values)]

    def replaced(items: Sequence[Any], position: int, item: object) -> list[Any]:
        return [*items[:position], item, *items[position + 1 :]]

    position, case = min(
        ((k, case) for k, v in enumerate(values) if may_be_promoted(v) for case in v.others),
        key=lambda each: outcome(*replaced(kinds, each[0], each[1].kind)) == outcome(*kinds),
    )
    number = values[position]
    flag = number.others[case]
    if rec.options.speculate and rec.example(flag) is np.False_:
        rec.specialize(flag)  # The usual case: a loop that has changed the kind has run.
        return use(*replaced(values, position, number.without(case)))
    IS_KIND_TEST.note(flag, True)
    return rec.branch_on(
        flag,
        lambda: use(*replaced(values, position, number.in_case(case))),
        lambda: use(*replaced(values, position, number.without(case))),
    )


def _call_by_kind(number: Any, name: str, /, *args: object, **kwargs: object) -> Any:
    def use(one: object) -> Any:
        return call(get_attribute(one, name), *args, **kwargs)

    return for_each_kind(use, lambda kind: kind, [number])


primitive(_call_by_kind)(_call_by_kind)
