"""Plans for the functions of `scipy.linalg` that loops use. Most call LAPACK by pointer.

Each planner takes the dtype of the solution, and then has the signature of its function. One that
may overwrite an argument is never planned.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tostatic.program.types import DType
from tostatic.program.values import dtype_of
from ..routines import LapackRoutine
from .inner_loops import Plan
from .plan_arguments import as_number, dtype_of_array, require

_TRANSPOSES = {"N": 0, "T": 1}
_PREFIXES = {"d": "d", "D": "z"}
_HALF_BANDED = ("pbsv", "pbtrs", "ptsv")
_STRUCTURES: dict[Any, str] = {
    **dict.fromkeys((None, "gen", "general"), "TS_GENERAL"),
    **dict.fromkeys(("sym", "symmetric"), "TS_SYMMETRIC"),
    **dict.fromkeys(("her", "hermitian"), "TS_HERMITIAN"),
    **dict.fromkeys(("pos", "positive definite"), "TS_DEFINITE"),
}
_SMALL = 64  # For a longer side, the time that SciPy spends in Python no longer counts.


def _system(name: str, dtype: DType, matrix: Any, b: Any, *pivots: Any, **options: Any) -> Plan:
    """The `options` are the fields of a `ts_system`. All but the band's width are flags."""
    require(dtype.char in "dD" and dtype_of_array(matrix) == dtype_of_array(b) == dtype)
    require(len(matrix.shape) == 2 and len(b.shape) <= 2)
    require(all(dtype_of_array(each) == np.intc and len(each.shape) == 1 for each in pivots))
    numbers = {key: as_number(option).operand for key, option in options.items()}
    require(all(dtype_of(each).kind in "bi" for each in numbers.values()))
    fields = [f"ts_{name}", "{0}", str(dtype.itemsize), f".has_pivots = {len(pivots)}"]
    fields += [f".{key} = {key}" for key in numbers]
    flags = [f"({key} | 1) == 1" for key in numbers if key not in ("below", "above")]
    band = ["below >= 0 && above >= 0 && k - 1 - below == above"]
    square = ["k == m"] * (name not in _HALF_BANDED)
    return Plan(
        (LapackRoutine(_PREFIXES[dtype.char] + name),),
        "(k,m),(m,n?)" + ",(m)" * len(pivots) + "->(m,n?)",
        (matrix, b, *pivots),
        work="99. + 1. * k * m * n",
        loop="(ts_routine){{ts_solve_system, &(ts_system){{" + ", ".join(fields) + "}}}}",
        numbers=numbers,
        domain=" && ".join(flags + (band if "below" in numbers else square)),
        failure="TS_SETS_INVALID",
    )


def _pair(argument: Any) -> tuple[Any, Any]:
    require(type(argument) is tuple and len(argument) == 2)
    return argument[0], argument[1]


def _solve_triangular(
    dtype: DType,
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: Any = False,
    unit_diagonal: Any = False,
    *,
    check_finite: Any = True,
) -> Plan:
    trans = _TRANSPOSES.get(trans) if isinstance(trans, str) else trans
    options = {"trans": trans, "lower": lower, "unit_diagonal": unit_diagonal}
    return _system("trtrs", dtype, a, b, check_finite=check_finite, **options)


def _cho_solve(dtype: DType, c_and_lower: Any, b: Any, *, check_finite: Any = True) -> Plan:
    factor, lower = _pair(c_and_lower)
    return _system("potrs", dtype, factor, b, lower=lower, check_finite=check_finite)


def _solve_factored(
    dtype: DType, lu_and_piv: Any, b: Any, trans: Any = 0, *, check_finite: Any = True
) -> Plan:
    factors, pivots = _pair(lu_and_piv)
    return _system("getrs", dtype, factors, b, pivots, trans=trans, check_finite=check_finite)


def _solve_banded(dtype: DType, l_and_u: Any, ab: Any, b: Any, *, check_finite: Any = True) -> Plan:
    below, above = _pair(l_and_u)
    options = {"below": below, "above": above, "check_finite": check_finite}
    tridiagonal, general = (_system(name, dtype, ab, b, **options) for name in ("gtsv", "gbsv"))
    return _either("below == 1 && above == 1", tridiagonal, general)


def _either(test: str, special: Plan, general: Plan) -> Plan:
    loop = f"({test} ? {special.loop} : {general.loop.replace('{0}', '{1}')})"
    return replace(general, routines=special.routines + general.routines, loop=loop)


def _solveh_banded(dtype: DType, ab: Any, b: Any, *, lower: Any, check_finite: Any) -> Plan:
    options = {"lower": lower, "check_finite": check_finite}
    tridiagonal, general = (_system(name, dtype, ab, b, **options) for name in ("ptsv", "pbsv"))
    plan = _either("k == 2", tridiagonal, general) if dtype.kind == "f" else general
    return replace(plan, domain=f"{plan.domain} && m > 1")


def _cho_solve_banded(dtype: DType, cb_and_lower: Any, b: Any, *, check_finite: Any = True) -> Plan:
    factor, lower = _pair(cb_and_lower)
    return _system("pbtrs", dtype, factor, b, lower=lower, check_finite=check_finite)


def _dense(loop: str, signature: str, dtype: DType, *arrays: Any, **fields: object) -> Plan:
    """The `fields` are those of a `ts_dense`. Whatever is not finite is left to SciPy."""
    require(dtype.char in "dD" and all(dtype_of_array(each) == dtype for each in arrays))
    require(type(fields.get("lower", False)) is bool)
    names = ("potrf", "getrf", "gecon", "getrs")
    values = [str(dtype.itemsize), *(f"{{{k}}}" for k in range(len(names)))]
    values += [f".{key} = {int(v) if isinstance(v, int) else v}" for key, v in fields.items()]
    return Plan(
        tuple(LapackRoutine(_PREFIXES[dtype.char] + name) for name in names),
        signature,
        arrays,
        work="999. + 1. * m * m * m",
        loop="(ts_routine){{" + loop + ", &(ts_dense){{" + ", ".join(values) + "}}}}",
        domain=f"m <= {_SMALL}",
        failure="TS_SETS_INVALID",
    )


def _solve(
    dtype: DType, a: Any, b: Any, lower: Any, *, assume_a: Any, transposed: Any, check_finite: Any
) -> Plan:
    require(transposed is False and isinstance(assume_a, str | None) and assume_a in _STRUCTURES)
    fields = {"structure": _STRUCTURES[assume_a], "lower": lower, "inputs": 2}
    plan = _dense("ts_solve_dense", "(m,m),(m,n?)->(m,n?)", dtype, a, b, **fields)
    return replace(plan, domain=f"{plan.domain} && n <= {4 * _SMALL}")


def _inv(dtype: DType, a: Any, *, check_finite: Any = True) -> Plan:
    return _dense("ts_solve_dense", "(m,m)->(m,m)", dtype, a, inputs=1)


def _cholesky(dtype: DType, a: Any, lower: Any, results: int) -> Plan:
    signature = "(m,m)->(m,m)" + ",()" * (results - 1)
    fields = {"structure": "TS_DEFINITE", "lower": lower, "results": results}
    plan = _dense("ts_factor_dense", signature, dtype, a, **fields)
    return replace(plan, further_results=(np.dtype(bool),) * (results - 1))


def _factor_lu(dtype: DType, a: Any, *, check_finite: Any = True) -> Plan:
    plan = _dense("ts_factor_dense", "(m,m)->(m,m),(m)", dtype, a, results=2)
    return replace(plan, further_results=(np.dtype(np.intc),))


def _eigh(
    dtype: DType, a: Any, b: Any, *, driver: Any, lower: Any, eigvals_only: Any, check_finite: Any
) -> Plan:
    own = dtype_of_array(a)
    require(own.char in "dD" and dtype == np.float64 and type(lower) is bool)
    require(b is None and driver is None and eigvals_only is False)
    return Plan(
        (LapackRoutine({"d": "dsyevr", "D": "zheevr"}[own.char]),),
        "(m,m)->(m),(m,m)",
        (a,),
        work="999. + 9. * m * m * m",
        loop="(ts_routine){{ts_eigh_dense, (void *)&{0}}}",
        lengths={"item_size": str(own.itemsize), "triangle": str(1 + lower)},
        domain=f"m <= {_SMALL // 2}",
        failure="TS_SETS_INVALID",
        further_results=(own,),
    )


def _qr(dtype: DType, a: Any, *, lwork: Any, mode: Any, pivoting: Any, check_finite: Any) -> Plan:
    require(dtype.char in "dD" and dtype_of_array(a) == dtype and len(a.shape) == 2)
    require(lwork is None and pivoting is False and mode in ("full", "economic"))
    names = {"d": ("dgeqrf", "dorgqr"), "D": ("zgeqrf", "zungqr")}[dtype.char]
    return Plan(
        tuple(map(LapackRoutine, names)),
        "(m,n)->(m,p),(p,n)",
        (a,),
        work="999. + 4. * m * n * p",
        loop="(ts_routine){{ts_qr_dense, (ts_routine[]){{{0}, {1}}}}}",
        lengths={"p": "m" if mode == "full" else "m < n ? m : n", "item_size": str(dtype.itemsize)},
        domain=f"m <= {16 * _SMALL} && n <= {_SMALL} && p <= {_SMALL}",
        failure="TS_SETS_INVALID",
        further_results=(dtype,),
    )


def _exponential(dtype: DType, *arrays: Any) -> Plan:
    require(dtype.char in "dD" and all(dtype_of_array(each) == dtype for each in arrays))
    parts = dtype.itemsize // 8
    return Plan(
        (),
        ",".join(["(m,m)"] * len(arrays)) + "->(m,m)",
        arrays,
        work=f"999. + {parts**3}. * m * m * m",
        loop="(ts_routine){{ts_expm}}",
        lengths={"inputs": str(len(arrays)), "parts": str(parts)},
        domain=f"{parts} * m <= (TS_MOST_MULTIPLIES > {_SMALL**3} ? {_SMALL} : 24)",
        failure="TS_SETS_INVALID",
        grain="1",
    )


def _expm_frechet(
    dtype: DType, A: Any, E: Any, method: Any, compute_expm: Any, check_finite: Any
) -> Plan:
    require(method is None and compute_expm is False)
    return _exponential(dtype, A, E)


_PLANNERS: dict[str, Callable[..., Plan]] = {
    "solve_triangular": _solve_triangular,
    "cho_solve": _cho_solve,
    "lu_solve": _solve_factored,
    "solve_banded": _solve_banded,
    "solveh_banded": _solveh_banded,
    "cho_solve_banded": _cho_solve_banded,
    "solve": _solve,
    "inv": _inv,
    "cholesky": lambda dtype, a, lower, *, check_finite: _cholesky(dtype, a, lower, 1),
    "cho_factor": lambda dtype, a, lower, *, check_finite: _cholesky(dtype, a, lower, 2),
    "lu_factor": _factor_lu,
    "eigh": _eigh,
    "qr": _qr,
    "expm": lambda dtype, A: _exponential(dtype, A),
    "expm_frechet": _expm_frechet,
}


def scipy_planner(function: object) -> Callable[..., Plan] | None:
    linalg = sys.modules.get("scipy.linalg")
    return next(
        (p for n, p in _PLANNERS.items() if linalg and getattr(linalg, n) is function), None
    )


def scipy_transform(function: object) -> str | None:
    """The name of a function of `scipy.fft` for which NumPy has an inner loop."""
    module, names = sys.modules.get("scipy.fft"), ("fft", "ifft", "rfft", "irfft")
    return next((name for name in names if module and getattr(module, name) is function), None)
