"""The symptoms of a floating-point error in the values of a node, such as a NaN that is new.

A symptom may show without an error, which only costs the time of asking NumPy.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from tostatic.program.builder import Builder
from tostatic.program.editing import captures
from tostatic.program.float_errors import Traps
from tostatic.program.ir import Const, Node, Operand
from tostatic.program.masks import Masks
from tostatic.program.ops import Gather, IndexPut, Map, PureCall, Reduce, Scan, View
from tostatic.program.ops.exact import IN_ORDER, routine_row
from tostatic.program.types import FLOAT, Array, Scalar
from tostatic.program.values import FALSE, TRUE, dtype_of
from tostatic.program.views import viewing_node

_NEVER_FAIL = """where real imag complex negative positive conjugate absolute fabs sign copysign
    minimum maximum fmin fmax rint floor ceil trunc heaviside""".split()
_HAVE_POLES = "divide reciprocal log log2 log10 log1p arctanh".split()
_NEVER_UNDERFLOW = "add subtract sqrt cbrt log log2 log10 arccos arccosh remainder fmod".split()
_DIVISIONS = ("floor_divide", "remainder", "fmod", "reciprocal")
_WRAPPING = ("add", "subtract", "multiply", "negative", "absolute")
_IRREGULAR = ("power", "floor_divide", "nextafter")  # Any infinity that they give may be an error.
_LOGARITHMIC_SUMS = ("logaddexp", "logaddexp2")


def is_inexact(operand: Operand) -> bool:
    return isinstance(operand.type, Scalar | Array) and operand.type.dtype.kind in "fc"


def _function_of(node: Node) -> str:
    """The mathematical function of an op that has one, however it is rounded."""
    name: str = getattr(node.op, "function", None) or getattr(node.op, "combine", None) or ""
    row = routine_row(name)
    return row.plain if row else "add" if name == IN_ORDER else name


def may_fail(node: Node) -> bool:
    """Whether the node, or one inside it, computes floats in a way that can be an error."""
    if node.regions:
        return any(may_fail(inner) for region in node.regions for inner in region.nodes)
    if not any(map(is_inexact, (*node.results, *node.effects.writes))):
        return False
    if isinstance(node.op, PureCall):
        return not (node.op.traps or node.op.views)  # With traps it raises by itself.
    if not isinstance(node.op, Map | Reduce | Scan | IndexPut):
        return False
    if (function := _function_of(node)) == "cast":
        source = dtype_of(node.operands[0])
        is_narrowed = not np.can_cast(source, dtype_of(node.results[0]))
        return is_narrowed and (source.kind in "fc" or dtype_of(node.results[0]) == np.float16)
    return bool(function) and function not in _NEVER_FAIL


class Symptoms(Masks):
    """Emits the tests for one set of traps."""

    def __init__(self, builder: Builder, traps: Traps) -> None:
        super().__init__(builder)
        self.traps = traps

    def of_elements(self, node: Node, is_summed: bool = False) -> Operand:
        """A mask for a `Map`. If the result `is_summed`, the sum will show a NaN or an infinity."""
        function, (result,) = _function_of(node), node.results
        if not may_fail(node):
            return self._of_integers(function, node) if dtype_of(result).kind in "iu" else FALSE
        # A literal that is infinite as a float32 may have overflowed on its way there.
        given = [
            each
            for each in filter(is_inexact, node.operands)
            if not (isinstance(each, Const) and dtype_of(each).char in "efF" and each.value)
        ]
        if is_summed and function == "multiply":  # The factors of a matrix product are smaller.
            factors = map(_before_broadcasting, given) if "under" in self.traps else ()
            return self.either(*(self.any(self.is_minute(each)) for each in factors))
        found = [self._new_nan_or_infinity(function, result, given)]
        if function in _LOGARITHMIC_SUMS:
            found.append(self._inside_logarithmic_sum(*node.operands))
        elif "under" in self.traps and function not in _NEVER_UNDERFLOW:
            nonzero = given if function != "nextafter" else []
            found.append(self.both(self._is_tiny(result), *map(self.is_nonzero, nonzero)))
            found += map(self.is_minute, self._factors_inside(function, given))
        return self.either(*found)

    def _factors_inside(self, function: str, given: list[Operand]) -> Iterator[Operand]:
        """Numbers that NumPy's loop multiplies on its way, where that can underflow unseen."""
        for each in given:
            if (dtype := dtype_of(each)).kind == "c":
                yield from (self.map(p, np.finfo(dtype).dtype, each) for p in ("real", "imag"))
            elif dtype == np.float32 and function in ("sin", "cos", "exp"):
                yield each

    def _new_nan_or_infinity(self, function: str, result: Operand, given: list[Operand]) -> Operand:
        if dtype_of(result).kind == "c":  # One part may meet an error while the other is NaN.
            return self.negate(self.is_finite(result))
        was_nan = self.either(*map(self.is_nan, given))
        if function in _IRREGULAR:
            return self.negate(self.either(self.is_finite(result), was_nan))
        found = []
        if "over" in self.traps or ("divide" in self.traps and function in _HAVE_POLES):
            is_lost = self.negate(self.is_finite(result))
            found.append(self.both(is_lost, *map(self.is_finite, given)))
        if "invalid" in self.traps:
            found.append(self.both(self.is_nan(result), self.negate(was_nan)))
        return self.either(*found)

    def _inside_logarithmic_sum(self, a: Operand, b: Operand) -> Operand:
        """NumPy compares the difference, which may be NaN, and takes the exponential of it."""
        gap = self.map("subtract", dtype_of(a), a, b)
        limit = -float(np.log(np.finfo(dtype_of(a)).tiny)) if "under" in self.traps else np.inf
        is_far = self.both(self.negate(self.is_below(gap, limit)), *map(self.is_finite, (a, b)))
        return self.either(is_far, self.is_nan(a), self.is_nan(b))

    def _is_tiny(self, operand: Operand) -> Operand:
        return self.is_below(operand, float(np.finfo(dtype_of(operand)).tiny))

    def _of_integers(self, function: str, node: Node) -> Operand:
        first, last, dtype = node.operands[0], node.operands[-1], dtype_of(node.results[0])
        if function == "cast" and is_inexact(first) and "invalid" in self.traps:
            limit = min(2.0**31 if dtype.itemsize < 8 else 2.0**63, _largest(first))
            is_outside = self.negate(self.is_below(first, limit))
            is_signed = dtype.kind == "i" or dtype_of(first).kind == "c"
            return is_outside if is_signed else self.either(is_outside, self.test("less", first, 0))
        if function not in _DIVISIONS:
            return FALSE
        found = [self.test("equal", last, 0)]
        if function == "floor_divide" and dtype.kind == "i" and "over" in self.traps:
            found.append(self.test("equal", first, int(np.iinfo(dtype).min)))
        return self.either(*found)

    def of_wrapping(self, node: Node) -> Operand:
        """For an operator on NumPy's scalars, where an integer that wraps around is an overflow."""
        function, dtype = _function_of(node), dtype_of(node.results[0])
        if function not in _WRAPPING or dtype.kind not in "iu" or "over" not in self.traps:
            return FALSE
        wide = [self.builder.cast(each, FLOAT.dtype) for each in (*node.operands, *node.results)]
        rough = self.map(function, FLOAT.dtype, *wide[:-1])
        error = self.map("subtract", FLOAT.dtype, rough, wide[-1])
        return self.negate(self.is_below(error, 2.0 ** (8 * dtype.itemsize - 1)))

    def of_whole(self, node: Node, made: Iterable[Operand]) -> Operand:
        """A bool for a reduction, a host call or a loop, of which we see only what it has made."""
        made, found = [*filter(is_inexact, made)], []
        for each in made:
            if self.traps == ("invalid",):
                found.append(self.is_nan(each))
            elif self.traps != ("under",):
                found.append(self.negate(self.is_finite(each)))
        if "under" in self.traps and _function_of(node) == "multiply":
            found += map(self._is_tiny, made)
        elif "under" in self.traps and _function_of(node) != "add":
            given = filter(is_inexact, (*node.operands, *captures(*node.regions)))
            found += map(self.is_minute, (*made, *given))
        return self.either(*map(self.any, found))

    def before_update(self, node: Node) -> Operand:
        """A bool for a node that computes as it writes, as that of `np.add.at` does."""
        if not (isinstance(node.op, IndexPut) and node.op.combine in ("add", "subtract")):
            return TRUE
        array, values, *indices = node.operands
        terms = values, self.builder.one(Gather(), array, *indices)
        are_huge = (self.test("greater", self.magnitude(t), _largest(t) ** 0.5) for t in terms)
        return self.either(*map(self.any, are_huge))


def _before_broadcasting(operand: Operand) -> Operand:
    """Without the axes that only repeat its elements."""
    view = viewing_node(operand)
    if view and isinstance(view.op, View) and len(view.op.links) < len(operand.shape):
        is_whole = len(view.op.links) == len(view.operands[0].shape)
        return _before_broadcasting(view.operands[0]) if is_whole else operand
    return operand


def _largest(operand: Operand) -> float:
    return float(np.finfo(dtype_of(operand)).max)
