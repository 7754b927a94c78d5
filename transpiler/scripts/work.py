"""Estimates the time that Python takes over some statements, from their syntax and their arrays.

The unit is about a microsecond, as in `tiers/costs.py`. Only what a program could do sooner counts,
so work on text does not. None of the user's code is run to find a value.
"""

from __future__ import annotations

import ast
import math
import sys
from collections.abc import Iterable, Mapping
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

_STEP, _NUMBER_OP, _ARRAY_ITEM, _CALL = 0.02, 0.025, 0.09, 0.05
_ARRAY_OP, _NUMPY_CALL, _SLOW_CALL, _ELEMENT = 0.45, 1.0, 5.0, 0.0006
_LOAD_NUMBER, _LOAD_OBJECT = 0.05, 4.0  # For a program to copy one from a container, and back.
_UNKNOWN_LENGTH, _LARGE = 4, 100_000
_TEXT = "text"  # Stands for an unknown string, or for a method of one.
_SLOW = {*"inv solve det cholesky eigh choice roll cross pad interp clip std var unique".split()}
_MAKERS = {*"array zeros ones empty full eye arange linspace".split()}
_SKIPPED = (ast.For, ast.While, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_VIEWS: tuple[type, ...] = type({}.items()), type({}.values())
SEQUENCES = (range, list, tuple, str, dict, set, *_VIEWS)


class _Array(NamedTuple):
    """All that is known of an array. Any other value stands for itself, and None for unknown."""

    shape: tuple[int, ...]


class _NumPy(NamedTuple):
    """Stands for a function of NumPy's, or a method of an array or of a random generator."""

    name: str
    owner: _Array | None = None


def length_of(value: Any) -> int | None:
    """The number of items, if Python's own code can tell it."""
    if type(value) in SEQUENCES:
        try:
            return len(value)
        except OverflowError:
            return None
    value = _abstract(value)
    return value.shape[0] if type(value) is _Array and value.shape else None


def is_large(value: object) -> bool:
    return _size(_abstract(value)) >= _LARGE


def estimate(
    nodes: Iterable[ast.AST], variables: Mapping[str, Any], scope: dict[str, Any]
) -> float:
    """For one run of the nodes. The loops in them and the functions that they call do not count."""
    estimator = _Estimator(variables, scope)
    try:
        for node in nodes:
            estimator.visit(node)
    except RecursionError:
        pass
    return estimator.work and estimator.work + _STEP


def names_read(statement: ast.AST) -> list[ast.expr]:
    """Its names and dotted names, but not those of lists that only grow. Each comes once."""
    nodes = [each for each in ast.walk(statement) if isinstance(each, ast.Name | ast.Attribute)]
    growing = {
        each.value for each in nodes if isinstance(each, ast.Attribute) and each.attr == "append"
    }
    return [
        *{_dotted(each): each for each in nodes if each not in growing and _dotted(each)}.values()
    ]


def cost_of_loading(
    names: Iterable[ast.expr], variables: Mapping[str, Any], scope: dict[str, Any]
) -> float:
    """A program works on copies of the Python containers that these `names_read` refer to."""
    values = map(_Estimator(variables, scope).visit, names)
    return sum(map(_loading, {id(each): each for each in values}.values()))


def _dotted(node: ast.expr) -> str:
    """Such as `self.rows`; empty for any other kind of expression."""
    if isinstance(node, ast.Attribute):
        return (owner := _dotted(node.value)) and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _loading(value: Any, depth: int = 3) -> float:
    """All the items are taken to be like the first."""
    if type(value) not in (list, tuple, dict) or not depth:
        return 0.0
    item = _first_item(value)
    is_number = type(item) in (int, float, bool, complex, _Array) or _is_numpys(
        type(item).__module__
    )
    return len(value) * (_LOAD_NUMBER if is_number else _LOAD_OBJECT + _loading(item, depth - 1))


def _abstract(value: Any) -> Any:
    classes = (getattr(sys.modules.get(name), "ndarray", None) for name in ("numpy", "cupy"))
    return _Array(value.shape) if type(value) in classes else value


def _size(value: object) -> int:
    return math.prod(value.shape) if type(value) is _Array else 0


def _has_text(values: Iterable[object]) -> bool:
    """Whether one is a string, and none is an array."""
    types = {*map(type, values)}
    return str in types and _Array not in types


def _is_numpys(name: object) -> bool:
    return type(name) is str and name.partition(".")[0] in ("numpy", "cupy", "scipy")


class _Estimator(ast.NodeVisitor):
    """Each visit adds to the work, and gives what is known of the node's value."""

    def __init__(self, variables: Mapping[str, Any], scope: dict[str, Any]) -> None:
        self._variables, self._scope = dict(variables), scope
        self.work, self._times = 0.0, 1.0

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, _COMPREHENSIONS):
            return self._comprehension(node)
        return None if isinstance(node, _SKIPPED) else super().visit(node)

    def _add(self, work: float) -> None:
        self.work += work * self._times

    def _operate(self, *operands: object, overhead: float = _ARRAY_OP) -> object:
        if _has_text(operands):
            return _TEXT
        largest = max(operands, key=_size, default=None)
        self._add(overhead + _ELEMENT * _size(largest) if _size(largest) else _NUMBER_OP)
        return largest if type(largest) is _Array else None

    def visit_Constant(self, node: ast.Constant) -> object:
        return node.value

    def visit_JoinedStr(self, node: ast.JoinedStr) -> object:
        return _TEXT

    def visit_Tuple(self, node: ast.Tuple) -> object:
        return tuple(map(self.visit, node.elts))

    def visit_Name(self, node: ast.Name) -> object:
        if node.id in self._variables:
            return _abstract(self._variables[node.id])
        value = self._scope.get(node.id, {"range": range, "len": len}.get(node.id))
        is_function = type(value) is FunctionType
        owner = value.__module__ if is_function else type(value).__module__
        return _NumPy(node.id) if callable(value) and _is_numpys(owner) else _abstract(value)

    def visit_Attribute(self, node: ast.Attribute) -> object:
        owner = self.visit(node.value)
        if type(owner) is _Array:
            parts = {"shape": owner.shape, "size": _size(owner), "T": owner}
            parts |= {"real": owner, "imag": owner}
            return parts.get(node.attr, _NumPy(node.attr, owner))
        if type(owner) is str:
            return _TEXT
        if type(owner) is _NumPy or _is_numpys(type(owner).__module__):
            return _NumPy(node.attr)
        if type(owner) is ModuleType and _is_numpys(vars(owner).get("__name__")):
            return _NumPy(node.attr)
        try:
            return _abstract(object.__getattribute__(owner, "__dict__").get(node.attr))
        except AttributeError:
            return None

    def visit_Subscript(self, node: ast.Subscript) -> object:
        owner, key = self.visit(node.value), node.slice
        parts = key.elts if type(key) is ast.Tuple else [key]
        indices = [*map(self.visit, parts)]
        if type(owner) is not _Array:
            item = owner if type(key) is ast.Slice else _item(owner, indices[0])
            self._add(0.0 if type(item) is str else _NUMBER_OP)
            return item
        if type(indices[0]) is str:  # A field of its records.
            return owner
        if any(map(_size, indices)):
            return self._operate(*indices)
        given = [part for part in parts if getattr(part, "value", 0) not in (None, ...)]
        kept = [n for n, part in zip(owner.shape, given) if type(part) is ast.Slice]
        shape = (*kept, *owner.shape[len(given) :])
        self._add(_ARRAY_ITEM * (2 if shape else 1))
        if shape and type(node.ctx) is ast.Store:
            self._add(_ELEMENT * math.prod(shape))
        return _Array(shape) if shape else None

    def visit_BinOp(self, node: ast.BinOp) -> object:
        left, right = self.visit(node.left), self.visit(node.right)
        result = self._operate(left, right)
        if type(left) is int and type(right) is int:  # It may be the bound of a `range`.
            sums = {ast.Add: left + right, ast.Sub: left - right, ast.Mult: left * right}
            is_power = type(node.op) is ast.Pow and 0 <= right < 40 and abs(left) < 2**20
            return left**right if is_power else sums.get(type(node.op))
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> object:
        return self._operate(self.visit(node.operand))

    def visit_Compare(self, node: ast.Compare) -> object:
        operands = [*map(self.visit, [node.left, *node.comparators])]
        is_arithmetic = not isinstance(node.ops[0], ast.Is | ast.IsNot | ast.In | ast.NotIn)
        return self._operate(*operands) if is_arithmetic else None

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self._operate(self.visit(node.target), self.visit(node.value))

    def visit_Assign(self, node: ast.Assign) -> None:
        """A variable that has a value knows better than its expression, and shows new arrays."""
        value = self.visit(node.value)
        for target in node.targets:
            held = self.visit(target)
            if type(target) is ast.Tuple and type(value) is tuple:
                names = (getattr(each, "id", "") for each in target.elts)
                self._variables = dict(zip(names, value)) | self._variables
            if type(target) is ast.Name and held is None:
                self._variables[target.id] = value
            elif type(target) is ast.Name and value is None and type(node.value) is ast.Call:
                self._add(_ELEMENT * _size(held))

    def visit_Call(self, node: ast.Call) -> object:
        function = self.visit(node.func)
        given = [*map(self.visit, [*node.args, *(each.value for each in node.keywords)])]
        if type(function) is _NumPy:
            self._add(_SLOW_CALL if function.name in _SLOW else _NUMPY_CALL)
            made = _made(given) if function.name in _MAKERS else None
            return self._operate(function.owner, made, *given, overhead=0.0)
        if type(function) is str:
            return _TEXT
        if not _has_text(given):
            self._add(_CALL if type(function) is FunctionType else _NUMBER_OP / 2)
        if function is range and 0 < len(given) < 3 and all(type(each) is int for each in given):
            return range(*given)
        if function is len and given:
            return length_of(given[0])
        arrays = (each for each in given if type(each) is _Array)
        return next(arrays, None) if type(function) is FunctionType else None

    def visit_If(self, node: ast.If) -> None:
        """An arm with no `else` often holds what is done once in many iterations."""
        self.visit(node.test)
        times, self._times = self._times, self._times * (0.5 if node.orelse else 0.25)
        for each in node.body + node.orelse:
            self.visit(each)
        self._times = times

    def _comprehension(self, node: Any) -> None:
        times = self._times
        for clause in node.generators:
            items = self.visit(clause.iter)
            self._times *= length_of(items) or _UNKNOWN_LENGTH
            self._variables[getattr(clause.target, "id", "")] = _first_item(items)
            self._add(_STEP)
            for each in clause.ifs:
                self.visit(each)
        for each in (node.key, node.value) if type(node) is ast.DictComp else (node.elt,):
            self.visit(each)
        self._times = times


def _made(given: list[Any]) -> _Array:
    """A guess at the array that a function such as `np.zeros` gives."""
    first = given[0] if given else None
    shape = first if type(first) is tuple else (first,)
    return _Array(shape if shape and all(type(n) is int and n > 0 for n in shape) else (1,))


def _item(owner: Any, key: object) -> object:
    """The first item stands for one whose key is not known."""
    if type(owner) is dict and type(key) in (int, str) and key in owner:
        return _abstract(owner[key])
    if type(owner) in (list, tuple) and type(key) is int and 0 <= key < len(owner):
        return _abstract(owner[key])
    return _first_item(owner)


def _first_item(owner: Any) -> object:
    if type(owner) is _Array:
        return _Array(owner.shape[1:]) if owner.shape[1:] else None
    if type(owner) not in (list, tuple, dict):
        return _TEXT if type(owner) is str else None
    return _abstract(next(iter(owner.values() if type(owner) is dict else owner), None))
