"""Run-time numbers, Python's and NumPy's.

Numbers of different kinds can meet where paths merge, as `0` does with a sum of floats. They are
then *promoted* to their common kind. A run-time flag tells when plain Python would hold another,
so that results, and the dtypes of the arrays that they meet, are still Python's. The flag is one
bit: with several other kinds, or a complex common one, Python is handed the promoted number.
"""

from __future__ import annotations

import enum
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from tostatic.program import integers
from tostatic.program.ir import Affine, Operand, Shape, Spec, as_affine
from tostatic.program.recipes import Call, ObjectRecipe, Pick, Slot, call_method
from tostatic.program.types import BOOL, INT, DType, Scalar
from tostatic.program.values import FALSE, TRUE, constant, dtype_of, known
from tostatic.transpiler.registry import MEANINGS, Role
from ..core.errors import PathDependentType, Unsupported
from ..core.recorder import current
from ..markers import UNBOUND
from . import arithmetic
from .bound import Bound
from .carried import CarriedType, Joiner
from .dispatch import (
    BINARY,
    MIRRORED,
    UNARY,
    binary,
    call,
    compare_unrelated,
    identical,
    refuse_assignment,
    refuse_iteration,
)
from .numbers import HasScalarKind, ScalarKind, is_huge, is_number, is_weak, kind_of, plain_number
from .protocol import DeepCopy, Reconstructor, describe, symbolic
from .proxy import Proxy

_UFUNC_NAMES = """add subtract multiply divide floor_divide remainder power bitwise_and bitwise_or
bitwise_xor left_shift right_shift matmul equal not_equal less less_equal greater greater_equal
negative positive absolute invert"""
UFUNCS: dict[str, np.ufunc] = {
    operator: getattr(np, name)
    for operator, name in zip((*BINARY, *MIRRORED, *UNARY), _UFUNC_NAMES.split(), strict=True)
}


_COMPLEX_OPERATORS = ("add", "sub", "mul", "truediv", "pow", "eq", "ne")


class SymScalar(Proxy, HasScalarKind):
    """If it may have been promoted, `possible_types` are its kinds in plain Python, and
    `was_promoted` tells at run time whether it has another of them than `kind`.
    """

    what = "number"
    shape: Shape = ()
    ndim = 0

    def __init__(
        self,
        operand: Operand,
        weak: bool,
        possible_types: frozenset[ScalarKind] = frozenset(),
        was_promoted: Operand = FALSE,
    ) -> None:
        self.operand, self.possible_types, self.was_promoted = operand, possible_types, was_promoted
        self.dtype, self.weak = self.kind = ScalarKind(dtype_of(operand), weak)

    @property
    def other_kinds(self) -> list[ScalarKind]:
        """What it may be in plain Python when `was_promoted` is true."""
        return [kind for kind in self.possible_types if kind != self.kind]

    @property
    def varies_in_dtype(self) -> bool:
        return any(kind.dtype != self.dtype for kind in self.possible_types)

    def python_types(self) -> set[type]:
        return {kind.cls for kind in self.possible_types or {self.kind}}

    def getitem(self, key: object) -> Any:
        return (
            super().getitem(key) if self.weak else numpy_method(np.ndarray.__getitem__)(self, key)
        )

    def setitem(self, key: object, value: object) -> None:
        refuse_assignment(self)

    def getattr(self, name: str) -> Any:
        if name in ("real", "imag"):
            return self._component(name)
        if not hasattr(self.kind.cls, name):
            return UNBOUND
        if self.weak or not hasattr(np.ndarray, name):
            if not callable(getattr(self.kind.cls, name)):
                raise Unsupported(f"a number's `{name}` is not known while recording")
            return Bound(call_method, (self, name))
        if self.varies_in_dtype and name in ("dtype", "itemsize", "nbytes"):
            raise PathDependentType
        return numpy_attribute(self, self.dtype, (), name)

    def _component(self, name: str) -> Any:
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
        if self.possible_types:
            raise Unsupported("the type of this index depends on the path taken")
        return None

    def specimen(self) -> object:
        return self.kind.cls(1)

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        result = numeric_binary(name, self, other, reflected)
        return compare_unrelated(name, self, other) if result is NotImplemented else result

    def unary(self, name: str) -> Any:
        ufunc = UFUNCS[name]
        if self.weak:
            result = scalar(arithmetic.python_unary(ufunc.__name__, self.operand), True)
        else:
            result = call(ufunc, self)
        return with_possible_types(result, ufunc, [self])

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
        is_fixed = current().sees(self.operand) and not self.other_kinds
        return None if is_fixed else self.general_type()

    def general_type(self) -> CarriedType:
        return NumberType(self.kind, self.possible_types)

    def is_same_value(self, other: SymScalar) -> bool:
        is_plain = not (self.possible_types or other.possible_types)
        return is_plain and (self.operand, self.weak) == (other.operand, other.weak)

    def copy(self, deep: DeepCopy | None) -> SymScalar:
        return self

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        slot = Slot(into.index(self.operand), None if self.weak else self.dtype)
        if len(self.other_kinds) != 1 or self.dtype.kind == "c":
            return slot
        return Pick(into.index(self.was_promoted), (slot, Call(self.other_kinds[0].cls, (slot,))))


@dataclass(frozen=True)
class NumberType(CarriedType):
    kind: ScalarKind
    possible_types: frozenset[ScalarKind] = frozenset()  # With these, a flag is carried too.

    def specs(self) -> list[Spec]:
        return [Spec(Scalar(self.kind.dtype)), *[Spec(BOOL)] * bool(self.possible_types)]

    def build(self, operands: Iterator[Operand]) -> Any:
        operand = next(operands)
        if not self.possible_types:
            return scalar(operand, self.kind.weak)
        return SymScalar(operand, self.kind.weak, self.possible_types, next(operands))

    def flatten(self, value: object, joiner: Joiner) -> list[Operand]:
        rec, number, dtype = current(), as_symbol(value), self.kind.dtype
        if number.kind == (INT.dtype, True) and dtype.kind in "iu":
            text = f"a Python int does not fit the {dtype} that it is merged with"
            rec.speculate(arithmetic.in_range(number.operand, dtype), OverflowError, text)
        promoted = number.was_promoted if number.kind == self.kind else TRUE
        return [rec.cast(number.operand, dtype), *[promoted] * bool(self.possible_types)]

    def unify(self, other: CarriedType, joiner: Joiner) -> CarriedType | None:
        if not isinstance(other, NumberType):
            return None
        dtype = promoted_dtype(self.kind, other.kind)
        letters = {self.kind.dtype.kind, other.kind.dtype.kind}
        if ("b" in letters and len(letters) > 1) or (letters <= set("iu") and dtype.kind == "f"):
            return None
        kinds = frozenset().union(*(n.possible_types or {n.kind} for n in (self, other)))
        common = ScalarKind(dtype, self.kind.weak and other.kind.weak)
        return NumberType(common, kinds if len(kinds) > 1 else frozenset())


def promoted_dtype(*kinds: ScalarKind) -> DType:
    return np.result_type(*(kind.cls() if kind.weak else kind.dtype for kind in kinds))


def scalar(operand: Operand, weak: bool) -> Any:
    """The operand as recorded code sees it: a real number if it is a constant."""
    value = known(operand)
    if value is None:
        return SymScalar(operand, weak)
    return value.item() if weak else value


def integers_of(sizes: Iterable[Affine]) -> tuple[Any, ...]:
    return tuple(scalar(size, True) for size in sizes)


def as_bool(test: Operand) -> Any:
    return scalar(test, True)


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
    if kind_of(a) == (np.dtype(complex), True) and kind_of(b) == (np.dtype(float), False):
        b = call(float, b) if name in _COMPLEX_OPERATORS else b  # It is a `float` to Python.
    if is_weak(a) and is_weak(b):
        if is_huge(a) or is_huge(b):
            raise Unsupported(arithmetic.TOO_BIG, "use floats or NumPy's integers")
        result = arithmetic.python_binary(
            ufunc.__name__, as_symbol(a).operand, as_symbol(b).operand
        )
        return with_possible_types(scalar(result, True), ufunc, (a, b))
    if other is None and name not in ("eq", "ne"):
        current().raises(TypeError, f"unsupported operand type for `{name}`: 'NoneType'")
    if is_number(other) and is_number(own):
        return with_possible_types(call(ufunc, a, b), ufunc, (a, b))
    given, is_array = symbolic(other), symbolic(own).is_array
    converts = given.is_sequence and (is_array or not (name == "mul" or is_weak(own)))
    if not (is_number(other) or given.is_array or converts):
        return NotImplemented
    if name == "pow" and symbolic(a).is_array and a.dtype == BOOL.dtype:
        raise Unsupported("a bool array is raised to a power", "convert it with `astype` first")
    return call(ufunc, a, b)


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
    return isinstance(value, SymScalar) and bool(value.other_kinds)


def element_kind(value: Any) -> ScalarKind:
    """The kind of a number, or of an array's elements."""
    return kind_of(value) or ScalarKind(value.dtype, False)


def resolve_loop(
    ufunc: np.ufunc, kinds: Sequence[ScalarKind], out: DType | None, **options: Any
) -> list[DType]:
    """The dtypes of the inner loop that NumPy picks."""
    all_python = all(weak for _, weak in kinds) and ufunc.__name__ in arithmetic.COMPARISONS
    given = [k.cls if k.weak and k.dtype.kind != "b" and not all_python else k.dtype for k in kinds]
    return list(ufunc.resolve_dtypes((*given, out), **options))


def loop_on_one_path(ufunc: np.ufunc, *kinds: ScalarKind) -> tuple[DType, ...]:
    """`resolve_loop` for the kinds that promoted numbers have on one of their paths."""
    try:
        return tuple(resolve_loop(ufunc, kinds, None))
    except TypeError:
        raise PathDependentType from None


def with_possible_types(
    result: object, ufunc: np.ufunc, values: Sequence[object], is_operator: bool = True
) -> Any:
    """Give the result of scalar arithmetic the kinds that it may have in plain Python.

    Each operand was promoted or not. The result counts as promoted for those combinations in which
    NumPy's rules cannot give it its own kind. Only an operator can give a Python number.
    """
    if not any(map(may_be_promoted, values)) or not is_number(result):
        return result

    def cases(value: Any) -> list[tuple[Operand, list[ScalarKind]]]:
        if not may_be_promoted(value):
            return [(TRUE, [element_kind(value)])]
        return [
            (rec.negate(value.was_promoted), [value.kind]),
            (value.was_promoted, value.other_kinds),
        ]

    def outcome(kinds: Sequence[ScalarKind]) -> ScalarKind:
        is_python = is_operator and all(kind.weak for kind in kinds)
        return ScalarKind(loop_on_one_path(ufunc, *kinds)[-1], is_python)

    rec, own = current(), as_symbol(result)
    possible, promoted = {own.kind}, []
    for case in itertools.product(*map(cases, values)):
        found = {*map(outcome, itertools.product(*(kinds for _, kinds in case)))}
        if own.kind not in found:
            possible |= found
            promoted.append(rec.both(*(test for test, _ in case)))
    if not promoted:
        return result
    return SymScalar(own.operand, own.weak, frozenset(possible), rec.either(*promoted))


def depends_on_path(outcome: Callable[..., object], values: Sequence[Any]) -> bool:
    """Whether `outcome` of the values' kinds depends on which of them were promoted."""
    if not any(map(may_be_promoted, values)):
        return False
    options = [v.possible_types if may_be_promoted(v) else [element_kind(v)] for v in values]
    return len({outcome(*kinds) for kinds in itertools.product(*options)}) > 1


def for_each_kind(
    use: Callable[..., Any], outcome: Callable[..., Any], values: Sequence[Any]
) -> Any:
    """`use(*values)`, in a branch on whether the first such number was promoted.

    One of its other kinds stands for them all, so they must agree in `outcome` of the kinds.
    """
    position, number = next((k, v) for k, v in enumerate(values) if may_be_promoted(v))

    def given(as_kind: ScalarKind) -> list[Any]:
        settled = SymScalar(current().cast(number.operand, as_kind.dtype), as_kind.weak)
        return [*values[:position], settled, *values[position + 1 :]]

    others = sorted(
        number.other_kinds, key=lambda other: (other.dtype.kind in "fc", other.dtype.num)
    )
    kinds = [*map(element_kind, values)]
    if len({outcome(*kinds[:position], other, *kinds[position + 1 :]) for other in others}) > 1:
        raise PathDependentType
    return current().branch_on(
        number.was_promoted, lambda: use(*given(others[-1])), lambda: use(*given(number.kind))
    )
