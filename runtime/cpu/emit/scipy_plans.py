"""Plans for the solvers of `scipy.linalg` that time loops use, which call LAPACK by pointer.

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
    return Plan(
        (LapackRoutine({"d": "d", "D": "z"}[dtype.char] + name),),
        "(k,m),(m,n?)" + ",(m)" * len(pivots) + "->(m,n?)",
        (matrix, b, *pivots),
        work="99. + 1. * k * m * n",
        loop="(ts_routine){{ts_solve_system, &(ts_system){{" + ", ".join(fields) + "}}}}",
        numbers=numbers,
        domain=" && ".join(flags + (band if "below" in numbers else ["k == m"])),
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
    loop = f"(below == 1 && above == 1 ? {tridiagonal.loop} : {general.loop.replace('{0}', '{1}')})"
    return replace(general, routines=tridiagonal.routines + general.routines, loop=loop)


_PLANNERS: dict[str, Callable[..., Plan]] = {
    "solve_triangular": _solve_triangular,
    "cho_solve": _cho_solve,
    "lu_solve": _solve_factored,
    "solve_banded": _solve_banded,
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
