"""Python's operators on symbolic values."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tostatic.program import integers
from tostatic.program.ir import Affine, Operand, Value
from tostatic.program.ops import HostCall, ListGet
from tostatic.program.types import BOOL
from tostatic.program.values import FALSE, TRUE
from ..library.registry import since
from . import (
    access,
    arrays,
    calls,
    constants,
    containers,
    contiguity,
    control,
    iteration,
    keys,
    mixed,
    numbers,
    objects,
    prelude,
    subclasses,
    ufuncs,
    views,
)
from .context import PRIMITIVES, current, give_up
from .state import UNBOUND, Marker
from .symbols import (
    LazyCall,
    Poison,
    SymArray,
    Symbolic,
    SymScalar,
    SymUnion,
    describe,
    is_number,
    kind_of,
    plain_number,
    scalar,
)

BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
    "matmul": np.matmul,
}
COMPARISONS = {
    "eq": (np.equal, "eq"),
    "ne": (np.not_equal, "ne"),
    "lt": (np.less, "gt"),
    "le": (np.less_equal, "ge"),
    "gt": (np.greater, "lt"),
    "ge": (np.greater_equal, "le"),
}
_COMPLEX_OPERATORS = ("add", "sub", "mul", "truediv", "pow", "eq", "ne")
UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}


def truth(value: Any) -> Operand:
    rec = current()
    if isinstance(value, SymUnion):
        return truth(control.split(value, lambda v: as_bool(truth(control.present(v)))))
    if isinstance(value, SymArray):
        count = integers.element_count(rec, value.shape)
        text = "The truth value of an array with {} elements is ambiguous. Use a.any() or a.all()"
        if not since("2.2.0"):  # An empty array was false.
            rec.check_with_message(
                integers.at_least(rec, Affine(1), count), ValueError, text, count
            )
            return truth(calls.call(np.any, value))
        rec.check_with_message(integers.equal(rec, count, 1), ValueError, text, count)
        return numbers.nonzero(views.only_element(value.operand))
    if isinstance(value, SymScalar):
        return numbers.nonzero(value.operand)
    if isinstance(value, containers.Instance):
        hooks = [name for name in ("__bool__", "__len__") if objects.defines(value, name)]
        return truth(objects.call_special(value, hooks[0])) if hooks else TRUE
    if isinstance(
        value, containers.SymList | containers.SymDict | containers.DictView | iteration.Range
    ):
        return truth(calls.call(len, value))
    if isinstance(value, objects.Function) or (
        isinstance(value, objects.SymOpaque) and value.always_true
    ):
        return TRUE
    if isinstance(value, Symbolic | Marker):
        give_up(f"the truth of {describe(value)} is tested")
    return TRUE if value else FALSE


def as_bool(test: Operand) -> Any:
    return scalar(test, True)


def is_python_bool(value: Any) -> bool:
    return kind_of(value) == (BOOL.dtype, True)


def _is_weak(value: Any) -> bool:
    return bool((kind_of(value) or (None, False))[1])


def binary(name: str, a: Any, b: Any) -> Any:
    """`a + b` and the like, by the name that the `operator` module gives them."""
    if isinstance(a, SymUnion) or isinstance(b, SymUnion):
        return calls.distribute(lambda a, b: binary(name, a, b), (a, b), {})
    a, b = _as_operand(a, b, name), _as_operand(b, a, name)
    ufunc: np.ufunc = BINARY[name] if name in BINARY else COMPARISONS[name][0]
    if kind_of(a) == (np.dtype(complex), True) and kind_of(b) == (np.dtype(float), False):
        b = calls.call(float, b) if name in _COMPLEX_OPERATORS else b  # It is a `float` to Python.
    if _is_weak(a) and _is_weak(b) and (isinstance(a, SymScalar) or isinstance(b, SymScalar)):
        return ufuncs.with_origins(numbers.python_binary(ufunc.__name__, a, b), ufunc, (a, b))
    if name == "mod" and isinstance(a, str | LazyCall):
        return constants.deferred(operator.mod, a, b)
    if isinstance(a, containers.Instance) or isinstance(b, containers.Instance):
        return _special_binary(name, a, b)
    if isinstance(b, tuple) and is_number(a) and subclasses.own_attribute(type(b), f"__r{name}__"):
        if not _is_weak(a):
            give_up(f"`{name}` is applied to {describe(a)} and {describe(b)}")
        return calls.call(access.get_attribute(b, f"__r{name}__"), a)
    if not any(map(_is_symbolic, (a, b))):
        return constants.fold(getattr(operator, f"__{name}__"), a, b)
    strong = [isinstance(v, SymArray) or (is_number(v) and not _is_weak(v)) for v in (a, b)]
    repeats = name == "mul" and not any(isinstance(v, SymArray) for v in (a, b))
    if any(strong) and all(
        is_number(v) or isinstance(v, SymArray) or (arrays.is_sequence(v) and not repeats)
        for v in (a, b)
    ):
        if name == "pow" and isinstance(a, SymArray) and a.dtype == BOOL.dtype:
            give_up("a bool array is raised to a power", "convert it with `astype` first")
        result = calls.call(ufunc, a, b)
        return (
            ufuncs.with_origins(result, ufunc, (a, b)) if is_number(a) and is_number(b) else result
        )
    return _other_binary(name, a, b)


def _as_operand(value: Any, other: Any, name: str) -> Any:
    if not isinstance(value, enum.Enum) or not isinstance(other, SymScalar | SymArray):
        return containers.wrapped(value)
    methods = (f"__{name}__", f"__r{name}__", *(f"__{each}__" for each in COMPARISONS))
    as_int = all(getattr(type(value), m, None) is getattr(int, m, None) for m in methods)
    return plain_number(value, strong=not other.weak) if as_int else value


def _is_symbolic(value: Any) -> bool:
    return isinstance(value, Symbolic | Marker) or (
        isinstance(value, tuple) and any(map(_is_symbolic, value))
    )


def _special_binary(name: str, a: Any, b: Any) -> Any:
    classes = [value.cls for value in (a, b) if isinstance(value, containers.Instance)]
    if isinstance(a, SymArray) and name in BINARY and objects.defines(b, "__array_ufunc__"):
        return calls.call(BINARY[name], a, b)
    if isinstance(a, SymArray) or (len(set(classes)) == 2 and issubclass(classes[1], classes[0])):
        give_up(f"`{name}` is applied to {describe(a)} and {describe(b)}")
    mirrored = COMPARISONS[name][1] if name in COMPARISONS else f"r{name}"
    for owner, other, method in ((a, b, f"__{name}__"), (b, a, f"__{mirrored}__")):
        if isinstance(owner, containers.Instance) and objects.defines(owner, method):
            result = objects.call_special(owner, method, other)
            if result is not NotImplemented:
                return result
    if name == "ne":
        return as_bool(current().negate(truth(binary("eq", a, b))))
    return (
        identical(a, b) if name == "eq" else give_up(f"no method gives `{name}` of these objects")
    )


def _other_binary(name: str, a: Any, b: Any) -> Any:
    sequences = (tuple, containers.SymList)
    if name == "mul" and isinstance(b, (*sequences, str)):
        a, b = b, a
    if name == "mul" and isinstance(a, tuple):
        return a * keys.pinned(b, "the number of repeats")
    if name == "add" and isinstance(a, tuple) and isinstance(b, tuple):
        return a + b
    if name in ("add", "mul") and isinstance(a, str | LazyCall):
        return constants.deferred(getattr(operator, name), a, b)
    alike = isinstance(a, sequences) and isinstance(
        b, tuple if isinstance(a, tuple) else containers.SymList
    )
    if isinstance(a, containers.SymList) and (name == "mul" or (name == "add" and alike)):
        return calls.inline(prelude.repeated if name == "mul" else prelude.concatenated, a, b)
    if name == "or" and isinstance(a, containers.SymDict) and isinstance(b, containers.SymDict):
        return calls.inline(prelude.united, a, b)
    if name in ("eq", "ne") and alike:
        same = truth(calls.inline(prelude.equal_items, a, b))
        return as_bool(same if name == "eq" else current().negate(same))
    if name in COMPARISONS and alike:
        return calls.inline(prelude.in_order, a, b, getattr(operator, name))
    plain = (SymScalar, objects.Function, containers.SymDict, *sequences)
    for one, other in ((a, b), (b, a)):
        unrelated = (
            other is None or other is ... or isinstance(other, str | type) or callable(other)
        )
        if name in ("eq", "ne") and isinstance(one, plain) and unrelated:
            return bool(identical(one, other)) == (name == "eq")
        if name in ("eq", "ne") and isinstance(one, tuple) and _is_weak(other):
            return name == "ne"
        if name not in ("eq", "ne") and (other is None) and isinstance(one, SymScalar | SymArray):
            current().raises(TypeError, f"unsupported operand type for `{name}`: 'NoneType'")
    give_up(f"`{name}` is applied to {describe(a)} and {describe(b)}")


def in_place(name: str, a: Any, b: Any) -> Any:
    if isinstance(a, SymUnion) or isinstance(b, SymUnion):
        return calls.distribute(lambda a, b: in_place(name, a, b), (a, b), {})
    if isinstance(a, SymArray):
        return calls.call(BINARY[name], a, b, out=a)
    if isinstance(a, containers.SymList):
        if name != "add":
            give_up(f"a list is changed by `{name}`")
        calls.call(list.extend, a, b)
        return a
    if isinstance(a, containers.SymDict) and name == "or":
        calls.call(dict.update, a, b)
        return a
    if isinstance(a, containers.Instance) and objects.defines(a, f"__i{name}__"):
        return objects.call_special(a, f"__i{name}__", b)
    return binary(name, a, b)


def unary(name: str, value: Any) -> Any:
    if isinstance(value, SymUnion):
        return control.split(value, lambda alternative: unary(name, alternative))
    if isinstance(value, containers.Instance):
        return objects.call_special(value, f"__{name}__")
    if not isinstance(value, Symbolic):
        return constants.fold(getattr(operator, name), value)
    if isinstance(value, SymScalar) and value.weak:
        return ufuncs.with_origins(
            numbers.python_unary(UNARY[name].__name__, value), UNARY[name], [value]
        )
    if not isinstance(value, SymScalar | SymArray):
        give_up(f"`{name}` is applied to {describe(value)}")
    return ufuncs.with_origins(calls.call(UNARY[name], value), UNARY[name], [value])


def identical(a: Any, b: Any) -> Any:
    """`a is b`."""
    rec = current()
    if isinstance(a, SymUnion) or isinstance(b, SymUnion):
        choice, other = (a, b) if isinstance(a, SymUnion) else (b, a)
        tests = (
            rec.both(integers.equal(rec, choice.tag, k), truth(identical(alternative, other)))
            for k, alternative in choice.alternatives.items()
        )
        return as_bool(rec.either(*tests))
    if a is b:
        return True
    for value in (a, b):
        if type(value) is Poison:
            give_up(value.problem, value.hint)
    if isinstance(a, SymArray) and isinstance(b, SymArray):
        return _same_array(a.operand, b.operand)
    if is_number(a) and is_number(b) and (isinstance(a, SymScalar) or isinstance(b, SymScalar)):
        if mixed.is_mixed(a) or mixed.is_mixed(b):
            return mixed.split(identical, lambda *kinds: kinds, (a, b))
        kinds = [kind_of(value) for value in (a, b)]
        if kinds[0] == kinds[1] == (BOOL.dtype, True):
            return binary("eq", a, b)
        if kinds[0] == kinds[1]:
            give_up("`is` compares two numbers", "use `==`")
    if _may_be_one(a, b):
        give_up("which objects are the same is not known here", "compare positions or contents")
    if all(getattr(value, "source", None) for value in (a, b) if isinstance(value, Symbolic)):
        rec.outside.identities_matter |= isinstance(a, Symbolic) and isinstance(b, Symbolic)
    return False


def _may_be_one(a: Any, b: Any) -> bool:
    """Whether two stand-ins may be for one object, which has been taken apart on its way here."""
    if objects.class_of(a) is not objects.class_of(b):
        return False
    if isinstance(a, containers.Mutable):
        return (a.is_copy or b.is_copy) and not (a.source or b.source)
    return isinstance(a, tuple | slice | iteration.Range | LazyCall)


def _same_array(a: Operand, b: Operand) -> bool:
    assert isinstance(a, Value) and isinstance(b, Value)
    newer = max(a, b, key=lambda value: value.serial)
    if a is b or (
        newer.node is not None
        and not newer.node.regions
        and not isinstance(newer.node.op, ListGet | HostCall)
        and not contiguity.is_undecided(newer)
    ):
        return a is b
    if a.region is b.region is current().entry:
        return current().outside.same_input(a, b)
    give_up("whether two arrays are one object depends on the path taken")


def contains(container: Any, item: Any) -> Any:
    if isinstance(container, SymUnion) or isinstance(item, SymUnion):
        return calls.distribute(contains, (container, item), {})
    if isinstance(container, containers.SymDict):
        missing = identical(container.find(item), UNBOUND)
        return as_bool(current().negate(truth(missing)))
    if isinstance(container, containers.Instance):
        return as_bool(truth(objects.call_special(container, "__contains__", item)))
    if isinstance(container, SymArray):
        return as_bool(ufuncs.any_true(arrays.as_array(binary("eq", container, item)).operand))
    if not _is_symbolic(container) and not _is_symbolic(item):
        return constants.fold(operator.contains, container, item)
    return calls.inline(prelude.contains, container, item)


def _pinned_truth(value: Any) -> bool:
    found = current().specialize(truth(value))
    if found is None:
        give_up("Python needs the truth of a run-time value here", "test it in an `if` statement")
    return bool(found)


def _iterate(value: Any) -> Iterator[Any]:
    return iter(iteration.items_of(value))


def _install() -> None:
    """Give every symbolic value Python's protocols, and let `operator` reach them too."""
    methods: dict[str, Callable[..., Any]] = {
        "__bool__": _pinned_truth,
        "__index__": lambda value: keys.pinned(value, "this integer"),
        "__iter__": _iterate,
        "__getitem__": lambda value, key: access.get_item(value, key),
        "__setitem__": lambda value, key, item: access.set_item(value, key, item),
        "keys": lambda value: calls.call(access.get_attribute(value, "keys")),  # For `**mapping`.
    }
    for name in (*BINARY, *COMPARISONS):
        methods[f"__{name}__"] = lambda a, b, name=name: binary(name, a, b)
    for name in BINARY:
        methods[f"__r{name}__"] = lambda a, b, name=name: binary(name, b, a)
        methods[f"__i{name}__"] = lambda a, b, name=name: in_place(name, a, b)
    for name in UNARY:
        methods[f"__{name}__"] = lambda value, name=name: unary(name, value)
    for name, method in methods.items():
        setattr(Symbolic, name, method)
        if hasattr(operator, name):
            PRIMITIVES[getattr(operator, name)] = method
    PRIMITIVES[abs] = methods["__abs__"]


_install()
