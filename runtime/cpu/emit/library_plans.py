"""Which inner loop stands behind a function of NumPy or SciPy, and how the function would call it.

A planner has the signature of its function. `plan_arguments.py` tells what it is given.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tostatic.program.bounds import limits
from tostatic.program.eigenpairs import complex_eig, complex_eigvals
from tostatic.program.ir import Operand
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.scaled_matmul import scaled_matmul
from tostatic.program.types import DTYPES, INT, DType, Packing
from tostatic.program.values import array_type, dtype_of
from tostatic.runtime.codegen.scalars import c_type, convert
from ..routines import InnerLoop, NarrowBlas, SortRoutine
from .inner_loops import Computed, Plan
from .plan_arguments import Number, as_number, dtype_of_array, require
from .scipy_plans import scipy_planner, scipy_transform
from .sparse_plans import sparse_planner
from .special_plans import for_special

_NORMS = {None: "backward", "backward": "backward", "ortho": "ortho", "forward": "forward"}
_IS_STABLE = {None: False, "quicksort": False, "stable": True, "mergesort": True}
_BOOLS = {False: False, True: True}
_OWN_PRODUCTS = {"d": "ts_multiply", "f": "ts_multiply_floats"}
_SORTED_IN_LANES = ("float64", "float32", "int64", "int32")
_SHORT_ROW = 32  # `TS_SHORT_ROW`
_UNTHREADED = 64  # BLAS keeps such matrices on one thread, so our threads share a stack of them.
_UNCONTENDED = 20  # On smaller products, those threads would mostly wait for a lock in BLAS.
_SMOOTH = 2**11 * 3**6 * 5**4 * 7**2 * 11  # Its divisors have only small prime factors.


@dataclass(frozen=True)
class Planner:
    results: tuple[DType, ...]
    is_exact: bool

    def plan(self, function: object, /, *args: Any, **kwargs: Any) -> Plan:
        if id(function) in _PLANNERS:
            plan = _PLANNERS[id(function)](self, *args, **kwargs)
        elif name := scipy_transform(function):
            require(not self.is_exact)
            plan = self.scipy_fft(*args, **kwargs, name=name)
        elif product := sparse_planner(function):
            plan = product(self.results[0], *args, **kwargs)
        elif solver := scipy_planner(function):
            require(not self.is_exact)  # We may solve the transposed system, to save a copy.
            plan = solver(self.results[0], *args, **kwargs)
            require(self.results[1:] == plan.further_results)
        else:
            require(isinstance(function, np.ufunc) and not kwargs)
            plan = self.ufunc(function, *args)
        require(all(each.address() for each in plan.routines))
        return plan

    def ufunc(self, ufunc: Any, *args: Any) -> Plan:
        require(not ufunc.signature and len(args) == ufunc.nin)
        given = [arg if isinstance(arg, Operand) else as_number(arg) for arg in args]
        kinds = [_kind(each, may_be_weak=ufunc.nin > 1) for each in given]
        dtypes = ufunc.resolve_dtypes((*kinds, *[None] * ufunc.nout))
        require(dtypes[ufunc.nin :] == self.results)
        require(DTYPES.issuperset(dtypes) and np.dtype(np.float16) not in dtypes)
        is_numpys = getattr(np, ufunc.__name__, None) is ufunc and dtypes[0].kind in "fc"
        require(not (is_numpys and self.is_exact))  # Its rounding depends on NumPy's iterator.
        inputs: list[Operand | Computed] = []
        numbers = {}
        for k, (each, dtype) in enumerate(zip(given, dtypes)):
            if isinstance(each, Number):
                own, numbers[f"number{k}"] = dtype_of(each.operand), each.operand
                require(dtype.kind in "fc" or np.can_cast(own, dtype))  # Else it may not fit.
                inputs.append(Computed(dtype, convert(f"number{k}", own, dtype)))
            else:
                require(dtype_of(each) == dtype)
                inputs.append(each)
        plan = Plan((InnerLoop(ufunc, dtypes),), "", tuple(inputs), "40", numbers=numbers)
        if is_numpys:
            return replace(plan, grain="64")
        plan = replace(plan, failure="TS_SETS_PYTHON_ERROR")  # As under `special.errstate`.
        return for_special(ufunc, dtypes, plan, self.is_exact)

    def _gufunc(self, ufunc: np.ufunc, work: str, *arrays: Any) -> Plan:
        loop = InnerLoop(ufunc, (*map(dtype_of_array, arrays), *self.results))
        return Plan((loop,), ufunc.signature or "", arrays, work)

    def matmul(self, a: Any, b: Any, /) -> Plan:
        plan = self._gufunc(np.matmul, "20 + 0.1 * n * k * m", a, b)
        grain = f"(1. * n * k * m >= {_UNCONTENDED**3} && 1. * n * k * m <= {_UNTHREADED**3})"
        if self.is_exact:
            return replace(plan, grain=grain)
        own = _OWN_PRODUCTS.get(self.results[0].char)
        if own is None:
            return replace(plan, grain=grain, apply="ts_apply_product")
        return replace(
            plan,
            routines=(*plan.routines, NarrowBlas()),
            flags={"is_ours": "TS_IS_OURS(n, k, m, {1}.context)"},
            loop=f"*(is_ours ? &{_around(own)} : &{{0}})",
            grain=f"is_ours || {grain}",
            apply="(is_ours ? ts_apply_own_product : ts_apply_product)",
        )

    def scaled_matmul(self, a: Any, b: Any, /) -> Plan:
        """A product that is not finite is left to the function itself."""
        plan, dtype = self.matmul(a, b), self.results[0]
        require(dtype.char in "fdFD")
        loop = _around("ts_multiply_finite", plan.loop)
        lengths = {"real_size": str(np.finfo(dtype).dtype.itemsize)}
        return replace(plan, loop=loop, lengths=lengths, failure="TS_SETS_INVALID")

    def dot(self, a: Any, b: Any, /) -> Plan:
        """It asks BLAS for the same as `matmul`, if its operands have no gaps and no short axes."""
        plan = self.matmul(a, b)
        require(
            all(each.type.packing == Packing.DENSE and each.type.ndim in (1, 2) for each in (a, b))
        )
        require(dtype_of(a) == dtype_of(b) and dtype_of(a).char in "fdFD")
        axes = ["k", *"n" * (a.type.ndim - 1), *"m" * (b.type.ndim - 1)]
        return replace(plan, domain=" && ".join(f"{axis} > 1" for axis in axes))

    def _lapack(self, name: str, *arrays: Any, own: str = "") -> Plan:
        """NumPy computes in double precision only. Our `own` loop takes small real matrices."""
        require(all(dtype_of_array(each).char in "dD" for each in arrays))
        plan = self._gufunc(_private("linalg._umath_linalg", name), "99. + 1. * m * m * m", *arrays)
        if own and not self.is_exact and self.results[0].kind == "f":
            plan = replace(plan, loop=_around(own))
        return replace(plan, failure="TS_SETS_INVALID", grain=f"m > 3 && m <= {_UNTHREADED}")

    def solve(self, a: Any, b: Any) -> Plan:
        if len(getattr(b, "shape", ())) == 1:
            return self._lapack("solve1", a, b, own="ts_solve_vector")
        return self._lapack("solve", a, b, own="ts_solve")

    def inv(self, a: Any) -> Plan:
        return self._lapack("inv", a, own="ts_invert")

    def det(self, a: Any) -> Plan:
        return self._lapack("det", a, own="ts_determinant")

    def slogdet(self, a: Any) -> Plan:
        return self._lapack("slogdet", a)

    def cholesky(self, a: Any, /, *, upper: Any = False) -> Plan:
        if _meaning(upper, _BOOLS):
            return self._lapack("cholesky_up", a)
        return self._lapack("cholesky_lo", a, own="ts_cholesky")

    def eigh(self, a: Any, UPLO: Any = "L", *, name: str) -> Plan:
        return self._lapack(name + _meaning(UPLO, {"L": "_lo", "U": "_up"}), a)

    def eig(self, a: Any, *, name: str) -> Plan:
        """NumPy refuses a matrix that is not finite, before LAPACK could see it."""
        plan, size = self._lapack(name, a), dtype_of_array(a).itemsize
        lengths = {"item_size": str(size), "arguments": str(1 + len(self.results))}
        return replace(plan, loop=_around("ts_finite_dense"), lengths=lengths)

    def svd(self, a: Any, full_matrices: Any = True, compute_uv: Any = True) -> Plan:
        with_vectors = _meaning(full_matrices, {True: "svd_f", False: "svd_s"})
        plan = self._lapack(_meaning(compute_uv, {True: with_vectors, False: "svd"}), a)
        return replace(
            plan,
            lengths={"p": "m < n ? m : n"},
            work="99. + 4. * m * n * p",
            grain=f"m + n <= {2 * _UNTHREADED}",
        )

    def fft(self, a: Any, n: Any = None, axis: Any = -1, norm: Any = None, *, name: str) -> Plan:
        numbers = {} if n is None else {"points": as_number(n).operand}
        require(all(each.type == INT for each in numbers.values()))
        points = "points" if numbers else "(2 * (n - 1))" if name == "irfft" else "n"
        real = np.finfo(self.results[0]).dtype
        divisors = {
            "ortho": f"sqrt{'f' * (real.char == 'f')}({points})",
            "backward" if name.startswith("i") else "forward": f"({c_type(real)}){points}",
        }
        divisor = divisors.get(_meaning(norm, _NORMS))
        variants = ("rfft_n_even", "rfft_n_odd") if name == "rfft" else (name,)
        ufuncs = [_private("fft._pocketfft_umath", each) for each in variants]
        dtypes = (dtype_of_array(a), real, self.results[0])
        # With no divisor NumPy passes a Python int, which may select a loop in double precision.
        require(ufuncs[0].resolve_dtypes((dtypes[0], real if divisor else int, None)) == dtypes)
        return Plan(
            tuple(InnerLoop(each, dtypes) for each in ufuncs),
            "(n),()->(m)",
            (a, Computed(real, f"1 / {divisor or 1}")),
            work="16. * (n + m)",
            loop=f"({points} % 2 ? {{1}} : {{0}})" if name == "rfft" else "{0}",
            axis=_axis(axis, a),
            numbers=numbers,
            lengths={"m": f"{points} / 2 + 1" if name == "rfft" else points},
            domain=f"{points} > 0",
            grain="8",
        )

    def scipy_fft(
        self, x: Any, n: Any, axis: Any, norm: Any, *, workers: Any = None, name: str
    ) -> Plan:
        """SciPy keeps its twiddle factors, which pays for long axes and for large prime factors."""
        require(workers is None or workers in (-1, 1))
        plan, points = self.fft(x, n, axis, norm, name=name), "(n > m ? n : m)"
        is_quick = f"({points} <= 128 || ({points} <= 2048 && {_SMOOTH} % {points} == 0))"
        return replace(plan, domain=f"{plan.domain} && {is_quick}")

    def sort(
        self, a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None, name: str
    ) -> Plan:
        require(kind is None or stable is None)
        is_stable = _meaning(kind, _IS_STABLE) if stable is None else _meaning(stable, _BOOLS)
        routine = SortRoutine(dtype_of_array(a), name == "argsort", is_stable)
        require(self.results == (np.dtype(np.intp) if routine.is_indirect else routine.dtype,))
        axis, loop = _axis(axis, a), f"ts_{name}"
        if name == "sort" and not self.is_exact and _suits_network(a, axis):
            loop += f"_{routine.dtype.name}"
        plan = Plan((routine,), "(n)->(n)", (a,), "16. * n", _around(loop), axis)
        return replace(plan, lengths={"item_size": str(routine.dtype.itemsize)}, grain="1")


_PLANNERS: dict[int, Callable[..., Plan]] = {
    id(np.matmul): Planner.matmul,
    id(scaled_matmul): Planner.scaled_matmul,
    id(complex_eig): partial(Planner.eig, name="eig"),
    id(complex_eigvals): partial(Planner.eig, name="eigvals"),
    id(np.dot): Planner.dot,
    id(np.ndarray.dot): Planner.dot,
    **{
        id(getattr(np.linalg, name)): getattr(Planner, name)
        for name in ("solve", "inv", "det", "slogdet", "cholesky", "svd")
    },
    **{
        id(getattr(module, name)): partial(planner, name=name)
        for planner, module, names in (
            (Planner.eigh, np.linalg, "eigh eigvalsh"),
            (Planner.eig, np.linalg, "eig eigvals"),
            (Planner.fft, np.fft, "fft ifft rfft irfft"),
            (Planner.sort, np, "sort argsort"),
        )
        for name in names.split()
    },
}


def _suits_network(array: Operand, axis: int) -> bool:
    """Whether it may have many short rows. NumPy's own sort is quick on a contiguous one."""
    type_ = array_type(array)
    is_likely = axis != type_.order[-1] or limits(array.shape[axis])[1] <= _SHORT_ROW
    return is_likely and type_.ndim > 1 and type_.dtype.name in _SORTED_IN_LANES


def _private(module: str, name: str) -> np.ufunc:
    """A gufunc that NumPy does not publish, and so may rename."""
    found: np.ufunc | None = getattr(sys.modules.get(f"numpy.{module}"), name, None)
    if found is None:
        raise TypeError(f"this NumPy has no {name}")
    return found


def _around(own: str, inner: str = "{0}") -> str:
    """An inner loop of ours, which has another as its context: by default the library's routine."""
    return "(ts_routine){{" + own + ", (void *)&" + inner + "}}"


def _kind(argument: Operand | Number, may_be_weak: bool) -> Any:
    """What `resolve_dtypes` takes for an argument."""
    if not isinstance(argument, Number):
        return dtype_of(argument)
    dtype = dtype_of(argument.operand)
    is_weak = may_be_weak and argument.is_weak and dtype.kind != "b"
    return type(dtype.type(0).item()) if is_weak else dtype


def _meaning(option: Any, meanings: Mapping[Any, Any]) -> Any:
    require(isinstance(option, str | bool | None) and option in meanings)
    return meanings[option]


def _axis(axis: Any, array: Operand) -> int:
    require(type(axis) is int and -len(array.shape) <= axis < len(array.shape))
    return int(axis) % len(array.shape)
