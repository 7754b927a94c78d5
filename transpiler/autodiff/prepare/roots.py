"""Peephole rewrites for roots and magnitudes at zero, where the chain rule gives 0 * inf.

`norm(r) ** 2` is smooth although `norm` is not. So a power of a root is differentiated at zero as
the power of what is under the root. For any other function of a magnitude, the curvature that the
chain rule would lose there is made NaN.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from tostatic.program.derivatives import Algebra, Shadows, Tangents
from tostatic.program.editing import previous
from tostatic.program.ir import Node, Op, Operand, Value
from tostatic.program.ops import Gather, GetElement, Map, Reduce, View
from tostatic.program.ops.exact import routine_row
from tostatic.program.values import dtype_of, known
from ..analysis.activity import Activity
from ..core.algebra import Arithmetic
from ..core.marks import Mark, Surrogate

Model = Callable[[Operand], Operand]

_MAGNITUDES = ("absolute", "fabs", "hypot", "copysign")
_SERIES = {
    "cos": (-1 / 2, 1 / 24, -1 / 720, 1 / 40320),
    "cosh": (1 / 2, 1 / 24, 1 / 720, 1 / 40320),
    "arccos": (-2, 1 / 3, -4 / 45, 1 / 35),
    "arccosh": (2, -1 / 3, 4 / 45, -1 / 35),
}
"""Taylor coefficients from the first power on: of `f(sqrt(x))`, and of `arcf(1 + x) ** 2`."""
_MOVES = (View, Gather, GetElement)
_DEEPEST = 8
"""How many nodes back a pattern is followed."""


def _function(node: Node | None) -> str:
    if node is None or not isinstance(node.op, Map):
        return ""
    function = row.plain if (row := routine_row(node.op.function)) else node.op.function
    return "sqrt" if function == "power" and known(node.operands[1]) == 0.5 else function


def _parts(d: Arithmetic, node: Node) -> list[Operand]:
    """Emit the real numbers of which the node is a magnitude."""
    return [
        d.map(part, operand)
        for operand in (node.operands if _function(node) == "hypot" else node.operands[:1])
        for part in (("real", "imag") if dtype_of(operand).kind == "c" else ("real",))
    ]


def _series(d: Arithmetic, coefficients: Sequence[float], x: Operand) -> Operand:
    found = d.map("multiply", x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        found = d.map("multiply", x, d.map("add", found, coefficient))
    return found


class _Rewriter:
    """Pattern matching along use-def chains, which stops at an array that was written since."""

    def __init__(self, d: Arithmetic, active: Activity) -> None:
        self.d, self.active, self.timeline = d, active, active.timeline

    def is_unchanged(self, operand: Operand, reader: Node) -> bool:
        """Whether the reader finds in the operand what it held when it was made."""
        if not isinstance(operand, Value):
            return True
        home, time = self.timeline.home[reader], self.timeline.start[reader]
        return self.timeline.version(operand, home, time) == self.timeline.born(operand)

    def maker(self, operand: Operand, reader: Node) -> Node | None:
        """The node that defines an active operand, if the reader still sees that node's result."""
        if not isinstance(operand, Value) or operand.node not in self.timeline.home:
            return None
        return operand.node if self.active(operand) and self.is_unchanged(operand, reader) else None

    def after(self, node: Node, build: Callable[[], Operand]) -> Operand:
        self.d.builder.at = node.at
        with self.d.builder.inserting(self.timeline.home[node], node):
            return build()

    def wrap(self, node: Node, mark: Op, build: Callable[[Operand], Sequence[Operand]]) -> None:
        """Turn the node into `mark(plain, *build(plain))`, where `plain` is its old result."""
        home, self.d.builder.at = self.timeline.home[node], node.at
        with self.d.builder.inserting(home, previous(home, node)):
            plain = self.d.one(node.op, *node.operands)
            node.op, node.operands = mark, (plain, *build(plain))


class Powers(_Rewriter):
    """Gives each power of a root a `Surrogate` that is smooth where the root is zero.

    With `twice`, for a derivative that is differentiated again, magnitudes count as roots too.
    """

    def __init__(self, d: Arithmetic, active: Activity, twice: bool) -> None:
        super().__init__(d, active)
        self.magnitudes = _MAGNITUDES if twice else ()

    def rewrite(self) -> bool:
        """Rewrite every match, and say whether there was one."""
        return sum(self._rewrite(node) for node in self.timeline.home if _function(node)) > 0

    def _rewrite(self, node: Node) -> bool:
        d, function, base = self.d, _function(node), node.operands[0]
        if function == "multiply":
            return self._product(node)
        if function == "square":
            return self._smooth(node, base, 2, lambda square: square)
        if function in ("cos", "cosh"):
            return self._smooth(node, base, 2, partial(_series, d, _SERIES[function]))
        if function != "power" or dtype_of(base).kind != "f":
            return False
        exponent = node.operands[1]

        def model(degree: int, power: Operand) -> Operand:
            return d.map("power", power, d.map("divide", exponent, degree))

        degrees = [k for k in (2, 3) if known(exponent) is None or known(exponent) >= k]
        return any(self._smooth(node, base, k, partial(model, k), exponent) for k in degrees)

    def _product(self, node: Node) -> bool:
        """Rewrite a product in which a root occurs twice, as in `0.5 * d * d`."""
        factors = self._factors(node, node, 2)
        for (i, a), (j, b) in itertools.combinations(enumerate(factors), 2):
            if self._are_equal(a, b, node, _DEEPEST):
                others = [each for k, each in enumerate(factors) if k not in (i, j)]
                if self._smooth(node, a, 2, partial(_folded, self.d, "multiply", others)):
                    return True
        return False

    def _factors(self, node: Node, reader: Node, depth: int) -> list[Operand]:
        """Flatten nested multiplications, down to `depth` levels."""
        found: list[Operand] = []
        for operand in node.operands:
            inner = self.maker(operand, reader) if depth else None
            is_product = _function(inner) == "multiply"
            if inner and is_product and all(self.is_unchanged(x, reader) for x in inner.operands):
                found += self._factors(inner, reader, depth - 1)
            else:
                found.append(operand)
        return found

    def _are_equal(self, a: Operand, b: Operand, reader: Node, depth: int) -> bool:
        """Whether two operands are one, or were computed alike, as value numbering would find."""
        if a == b:
            return depth == _DEEPEST or self.is_unchanged(a, reader)
        if not (depth and isinstance(a, Value) and isinstance(b, Value)):
            return False
        first, second = a.node, b.node
        return (
            first in self.timeline.home
            and second in self.timeline.home
            and isinstance(first.op, (Map, Reduce, *_MOVES))
            and first.op == second.op
            and self.is_unchanged(a, reader)
            and self.is_unchanged(b, reader)
            and all(
                self._are_equal(x, y, reader, depth - 1)
                for x, y in zip(first.operands, second.operands, strict=True)
            )
        )

    def _smooth(
        self, node: Node, base: Operand, degree: int, model: Model, exponent: Operand | None = None
    ) -> bool:
        """Where `base` is a root that is zero, differentiate the node as `model(base**degree)`."""
        d, power = self.d, self._raised(base, degree, node, _DEEPEST)
        if power is None:
            return False

        def build(plain: Operand) -> list[Operand]:
            applies = d.map("equal", base, 0)
            if exponent is not None and known(exponent) is None:
                large = d.map("logical_not", d.map("less", exponent, degree))
                applies = d.map("logical_and", applies, large)
            return [d.map("where", applies, model(power), plain)]

        self.wrap(node, Surrogate(), build)
        return True

    def _raised(self, operand: Operand, degree: int, reader: Node, depth: int) -> Operand | None:
        """Emit `operand ** degree` without the root in it. None if it is no multiple of a root.

        The search walks back through moves, signs and factors to the root. The radicand then takes
        the same steps, with each factor raised to the degree.
        """
        node = self.maker(operand, reader) if depth else None
        if node is None or not node.operands:
            return None
        d, function, first = self.d, _function(node), node.operands[0]
        if (function, degree) in (("sqrt", 2), ("cbrt", 3)):
            return self.after(node, lambda: d.copy(first))
        if function in ("arccos", "arccosh") and degree == 2:
            terms = _SERIES[function]
            return self.after(node, lambda: _series(d, terms, d.map("subtract", first, 1)))
        if isinstance(node.op, Surrogate):
            return self._raised(node.operands[1], degree, node, depth)
        if function == "negative":
            power = self._raised(first, degree, node, depth - 1)
            return power and self.after(node, partial(d.map, "multiply", power, (-1) ** degree))
        if function in self.magnitudes and degree == 2:
            return self.after(node, lambda: d.total([d.map("square", x) for x in _parts(d, node)]))
        if isinstance(node.op, _MOVES) or function in ("cast", "positive"):
            moved = self._raised(first, degree, node, depth - 1)
            return moved and self.after(node, lambda: _moved(d, node, moved))
        if function not in ("multiply", "divide"):
            return None
        for k in range(2 if function == "multiply" else 1):
            if (power := self._raised(node.operands[k], degree, node, depth - 1)) is not None:
                factors = [node.operands[1 - k]] * degree
                return self.after(node, partial(_folded, d, function, factors, power))
        return None


def _folded(d: Arithmetic, function: str, factors: Sequence[Operand], first: Operand) -> Operand:
    """Multiply or divide `first` by each of the factors in turn."""
    return reduce(partial(d.map, function), factors, first)


def _moved(d: Arithmetic, node: Node, operand: Operand) -> Operand:
    """Apply a view, a subscript or a cast to another first operand."""
    if isinstance(node.op, Map):
        return d.cast(operand, dtype_of(node.results[0]))
    return d.one(node.op, operand, *node.operands[1:])


class Kink(Mark, eq=False):
    """A magnitude, with two terms that are zero but have a slope where the magnitude is zero.

    The differentiations around `depth` see the first term, whose slope is NaN. The one at `depth`
    sees the second, whose slope is not zero, so that it does not hide that NaN from them.
    """

    name = "kink"
    depth: int

    def values(self, d: Algebra, *operands: Operand) -> Sequence[Operand]:
        return [d.map("add", *operands[:2])]

    def tangent(self, d: Tangents, size: Operand, _: Operand, term: Operand) -> Sequence[Operand]:
        return [d.map("add", d.tangent(size), d.tangent(term))]

    def adjoint(self, d: Shadows, size: Operand, _: Operand, term: Operand) -> None:
        assert isinstance(d, Arithmetic)
        flowing = d.cotangent(d.results[0])
        d.add(size, flowing)
        if isinstance(flowing, Value):  # The first derivative keeps its value.
            d.add(term, d.one(Surrogate(), d.zeros_like(flowing, flowing.shape), flowing))


class Kinks(_Rewriter):
    """Marks the magnitudes in a region whose derivative will be differentiated again."""

    def rewrite(self, depth: int) -> bool:
        """Rewrite every match, and say whether there was one."""
        return sum(self._rewrite(node, Kink(depth)) for node in self.timeline.home) > 0

    def _rewrite(self, node: Node, mark: Kink) -> bool:
        d, function = self.d, _function(node)
        if function not in (*_MAGNITUDES, "sqrt") or not self.active.involves(node):
            return False
        dtype = dtype_of(node.results[0])
        motion = self._motion(node.operands[0], node, _DEEPEST) if function == "sqrt" else None
        if dtype.kind != "f" or (function == "sqrt" and motion is None):
            return False

        def build(size: Operand) -> list[Operand]:
            at_zero = d.map("equal", size, 0)
            if motion is not None:
                return [d.map("where", at_zero, motion, 0)] * 2
            parts = _parts(d, node)
            unknown = _sloping(d, parts, at_zero, np.nan)
            if len(parts) > 1 or dtype.itemsize < 4:
                return [unknown, unknown]
            # One slope cannot cancel, so a negligible one will do, which keeps `abs` flat at zero.
            return [unknown, _sloping(d, parts, at_zero, float(np.finfo(dtype).tiny) ** 0.5)]

        self.wrap(node, mark, build)
        return True

    def _motion(self, operand: Operand, reader: Node, depth: int) -> Operand | None:
        """If `operand` is a sum of squares, emit a zero that has NaN slopes where those are zero.

        The slopes are by the numbers that are squared. The zero is summed and moved as they are.
        """
        node = self.maker(operand, reader) if depth else None
        if node is None or dtype_of(operand).kind != "f":
            return None
        d, function, operands = self.d, _function(node), node.operands
        varied = [each for each in operands if self.active(each)]
        if function in ("square", "power") or (function == "multiply" and len(varied) == 2):
            return self.after(node, lambda: _sloping(d, varied, d.map("equal", operand, 0), np.nan))
        if isinstance(node.op, Surrogate):
            return self._motion(operands[1], node, depth)
        is_sum = isinstance(node.op, Reduce) and node.op.function == "add"
        if is_sum or isinstance(node.op, _MOVES) or function == "cast":
            moved = self._motion(operands[0], node, depth - 1)
            return moved and self.after(node, lambda: _moved(d, node, moved))
        if function not in ("add", "subtract", "multiply", "divide", "where"):
            return None
        terms = [*filter(None, (self._motion(each, node, depth - 1) for each in varied))]
        if not terms:
            return None
        if not operand.shape:
            return self.after(node, lambda: d.total(terms))
        return self.after(node, lambda: d.spread(d.total(terms), operand.shape))


def _sloping(d: Arithmetic, parts: Sequence[Operand], where: Operand, slope: float) -> Operand:
    """Emit a zero that has the given slope by each of the parts that is zero `where` is true."""
    terms = []
    for part in parts:
        holds = d.map("logical_and", where, d.map("equal", part, 0))
        terms.append(d.map("scale", d.map("where", holds, part, 0), slope))
    return d.total(terms)
