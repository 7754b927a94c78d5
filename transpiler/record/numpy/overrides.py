"""Objects that take over NumPy's functions, through `__array_ufunc__` and its relatives."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.errors import Unsupported
from ..core.recorder import current
from ..values.array import SymArray
from ..values.dispatch import call, distribute
from ..values.instance import Instance

_PASSED_AS_THEY_ARE = {"casting", "dtype", "order", "out", "subok", "where"}


def _defines(value: object, name: str) -> bool:
    return isinstance(value, Instance) and value.defines(name)


def takes_part(value: object, function_name: str) -> bool:
    """Whether NumPy's function of that name does more with the value than convert it."""
    if not isinstance(value, Instance):
        return False
    own_method = () if function_name.startswith("__") else (function_name,)
    names = ("__array_function__", "__array_wrap__", *own_method)
    return any(_defines(value, name) for name in names)


def ufunc_owners(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Instance]:
    """The arguments of a ufunc that define `__array_ufunc__`."""
    given: tuple[Any, ...] = (*args, *_outputs(kwargs), kwargs.get("where"))
    return [value for value in given if _defines(value, "__array_ufunc__")]


def _outputs(kwargs: dict[str, Any]) -> tuple[Any, ...]:
    out = kwargs.get("out", ())
    return out if isinstance(out, tuple) else (out,)


def call_ufunc(ufunc: np.ufunc, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Record the usual case: one class takes over, and gets the arguments as they were given."""
    first, *others = ufunc_owners(args, kwargs)
    if any(other.cls is not first.cls for other in others):
        raise Unsupported(f"objects of several classes take over `{ufunc.__name__}`")
    outputs = _outputs(kwargs)
    usual = len(args) == ufunc.nin and _PASSED_AS_THEY_ARE.issuperset(kwargs)
    if "out" in kwargs:
        are_arrays = all(isinstance(out, SymArray | Instance) for out in outputs)
        usual = usual and are_arrays and len(outputs) == ufunc.nout
        kwargs = kwargs | {"out": outputs}
    if not usual:
        raise Unsupported(f"an object takes over a rare form of `{ufunc.__name__}`")

    def accepted(result: object) -> Any:
        if result is NotImplemented:
            current().raises(TypeError, "`__array_ufunc__` returned NotImplemented")
        return result

    method = first.getattr("__array_ufunc__")
    if method is None:
        raise Unsupported(f"`{first.cls.__name__}` does not support ufuncs")
    result = call(method, ufunc, "__call__", *args, **kwargs)
    return distribute(accepted, result)
