"""Plans for the functions of `library/scipy/sparse/host/products.py`, by `csrc/compressed.h`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tostatic.program.types import DType
from .inner_loops import Plan
from .plan_arguments import as_number, dtype_of_array, require

_MODULE = "tostatic.transpiler.library.scipy.sparse.host.products"


def _plan(name: str, signature: str, dtype: DType, arrays: Any, *flags: bool, **more: Any) -> Plan:
    a, b, indices, starts = map(dtype_of_array, arrays)
    require(dtype.char in "dD" and a == b == dtype)
    require(indices == starts and indices.kind == "i" and indices.itemsize >= 4)
    fields = ", ".join(str(int(each)) for each in (dtype.itemsize, indices.itemsize, *flags))
    loop = "(ts_routine){{" + f"ts_compressed_{name}, &(ts_compressed)" + "{{" + fields + "}}}}"
    return Plan((), signature, arrays, "20. + 2. * k * c", loop, failure="TS_SETS_INVALID", **more)


def _product(
    dtype: DType, data: Any, x: Any, indices: Any, starts: Any, height: Any, *flags: bool
) -> Plan:
    more = {"numbers": {"height": as_number(height).operand}, "lengths": {"m": "height"}}
    arrays = data, x, indices, starts
    return _plan("product", "(k),(n,c?),(k),(p)->(m,c?)", dtype, arrays, *flags, **more)


def _sample(dtype: DType, *arrays: Any) -> Plan:
    return _plan("sample", "(m,c?),(n,c?),(k),(p)->(k)", dtype, arrays)


def sparse_planner(function: Any) -> Callable[..., Plan] | None:
    if getattr(function, "__module__", None) != _MODULE:
        return None
    return _product if function.__name__ == "product" else _sample
