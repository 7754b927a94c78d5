"""What an exact program has in the place of the functions and sums that may round differently.

Importing this module adds its rows to `FUNCTIONS`: `numpy_exp` is NumPy's own inner loop of `exp`,
and `libm_exp` is the C library's function, which Python's `math` calls.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, Literal

import numpy as np

from ..ir import Op, Operand, Spec
from ..loops import Loops
from ..quick_dataclass import dataclass
from ..types import DType
from ..values import array_type, constant, dtype_of
from .elementwise import Map
from .functions import FUNCTIONS, FunctionRow
from .reductions import Reduce

IN_ORDER, PAIRWISE = "add_in_order", "add_pairwise"  # The loop IR's names for two orders of a sum.
LANES, LEAF = 8, 128  # A pairwise sum has 8 running totals in each run of at most 128 real numbers.

_CORRECTLY_ROUNDED = {
    "c": """cast where real imag add subtract negative positive conjugate equal not_equal isnan
        isinf isfinite""",
    "f": """complex multiply divide square absolute sign reciprocal sqrt floor_divide remainder fmod
        less less_equal greater greater_equal minimum maximum fmin fmax signbit heaviside ldexp
        deg2rad rad2deg nextafter copysign fabs rint floor ceil trunc""",
}
_OF_LIBM = {
    **{n: n for n in "exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan sinh cosh tanh".split()},
    **{f"arc{n}": f"a{n}" for n in "sin cos tan tan2 sinh cosh tanh".split()},
    "power": "pow",
    "hypot": "hypot",
}
_OF_NUMPY = dict.fromkeys([*_OF_LIBM, "logaddexp", "logaddexp2"], 20)  # Each with its cost.
_OF_NUMPY |= {"sqrt": 20, "divide": 10, "reciprocal": 10, "sign": 10, "absolute": 10}
_OF_NUMPY |= {"multiply": 3, "square": 3}


def is_correctly_rounded(function: str, dtype: DType) -> bool:
    """Whether the usual row of a function gives NumPy's bits, for a first operand of this dtype."""
    kinds = {"c": "c", "f": "cf"}.get(dtype.kind)
    return not kinds or any(function in _CORRECTLY_ROUNDED[kind].split() for kind in kinds)


@dataclass(frozen=True, kw_only=True)
class RoutineRow(FunctionRow):
    """A function that native code calls by pointer, so that no compiler can round it otherwise."""

    plain: str  # The row of the same mathematical function.
    library: Literal["numpy", "libm"]
    routine: str  # Its name in that library.
    has_scalar_exponent: bool = False  # NumPy's loop takes short cuts if that stride is 0.


def routine_row(function: str) -> RoutineRow | None:
    row = FUNCTIONS.get(function)
    return row if isinstance(row, RoutineRow) else None


@cache
def libm_function(name: str, dtype: DType) -> Any:
    """The one that this process has loaded, for float32 or float64."""
    ctype, suffix = (ctypes.c_float, "f") if dtype == np.float32 else (ctypes.c_double, "")
    arity = 2 if name in ("pow", "hypot", "atan2") else 1
    return ctypes.PYFUNCTYPE(ctype, *[ctype] * arity)((name + suffix, ctypes.PyDLL(None)))


def _by_libm(name: str, xp: Any, *operands: Any) -> Any:
    dtype = operands[0].dtype
    return np.vectorize(libm_function(name, dtype), [dtype])(*operands)[()]


def _by_inner_loop(name: str, kept: int, xp: Any, *operands: Any) -> Any:
    """Call a ufunc on dense vectors, as native code does. The last `kept` operands stay scalars."""
    count = len(operands) - kept
    arrays = np.broadcast_arrays(*operands[:count])
    result = getattr(np, name)(*(array.flatten() for array in arrays), *operands[count:])
    return result.reshape(arrays[0].shape)[()]


def _row_like(plain: str, kernel: Any, cost: int, **fields: Any) -> RoutineRow:
    """The C of the plain row is kept only to tell the kinds and the number of the operands."""
    row, kinds = FUNCTIONS[plain], "fc" if fields["library"] == "numpy" else "f"
    c = {kind: text for kind in kinds for key, text in row.c.items() if kind in key}
    return RoutineRow(c, kernel, cost, row.partials, row.wirtinger, plain=plain, **fields)


for _plain, _routine in _OF_LIBM.items():
    FUNCTIONS[f"libm_{_plain}"] = _row_like(
        _plain, partial(_by_libm, _routine), 40, library="libm", routine=_routine, vectorizes=False
    )
for _plain, _cost in _OF_NUMPY.items():
    FUNCTIONS[f"numpy_{_plain}"] = _row_like(
        _plain, partial(_by_inner_loop, _plain, 0), _cost, library="numpy", routine=_plain
    )
FUNCTIONS["numpy_scalar_power"] = _row_like(
    "power",
    partial(_by_inner_loop, "power", 1),
    40,
    library="numpy",
    routine="power",
    has_scalar_exponent=True,
)
FUNCTIONS[IN_ORDER] = FunctionRow(FUNCTIONS["add"].c, lambda xp, a, b: a + b, partials="1, 1")


class OrderedSum(Reduce):
    """A sum in the dtype of its terms, which it takes in the order of the axes in memory.

    It adds them to `initial` one by one, or else adds NumPy's `pairwise` sum of them.
    """

    name = "ordered_sum"
    syntax = "ordered_sum {function} {0} over {axes} from {1}"
    pairwise: bool = False

    def infer(self, array: Operand, initial: Operand) -> Sequence[Spec]:
        assert self.function == "add" and dtype_of(array).char in "fdFD"
        return super().infer(array, initial)

    def lower(self, loops: Loops, array: Operand, initial: Operand) -> None:
        at, dtype = loops.over(array.shape), dtype_of(array)
        reduced = [at[axis] for axis in array_type(array).order if axis in self.axes]
        term, start = loops.load(array, at), loops.load(initial, ())
        lengths = [array.shape[axis].known for axis in self.axes]
        count = math.prod(LANES if n is None else n for n in lengths) * (1 + (dtype.kind == "c"))
        if self.pairwise:
            order = IN_ORDER if None not in lengths and count < LANES else PAIRWISE
            nothing = loops.load(constant(-dtype.type(0), dtype), ())
            total = loops.apply("add", dtype, start, loops.reduce(order, reduced, term, nothing))
        else:
            total = loops.reduce(IN_ORDER, reduced, term, start)
        loops.store(loops.results[0], [i for i in at if i not in reduced], total)


def is_exact_only(op: Op) -> bool:
    """Whether only an exact recording makes this op."""
    return isinstance(op, OrderedSum) or (isinstance(op, Map) and isinstance(op.row, RoutineRow))
