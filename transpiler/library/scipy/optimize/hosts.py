"""What runs in Python when a program has SciPy's own solver call a compiled function.

A program holds only numbers and arrays. So a result object also comes back whole, as bytes.
"""

import inspect
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import optimize

from tostatic.program.errors import SpeculationFailed

CLASS = "class"
"""A dict with this key stands for an object of that class of SciPy's, such as `Bounds`."""


def _remade(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_remade, value)]
    if isinstance(value, dict) and CLASS in value:
        return getattr(optimize, value[CLASS])(**{k: v for k, v in value.items() if k != CLASS})
    return value


def _curve_fit(model: Any, *args: Any, count: int, jac: Any, **kwargs: Any) -> Any:
    """The compiled callbacks take the parameters as one vector, and know the data."""

    def spread(function: Any) -> Any:
        return lambda xdata, *parameters: function(parameters)

    f, names = spread(model), ("xdata", *(f"p{k}" for k in range(count)))
    if args[2] is None:  # With no `p0`, SciPy counts the parameters.
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        f.__signature__ = inspect.Signature([inspect.Parameter(name, kind) for name in names])
    return optimize.curve_fit(f, *args, jac=spread(jac) if callable(jac) else jac, **kwargs)


def pick(result: Any, path: Sequence[Any]) -> Any:
    for key in path:
        result = result[key]
    return result


def solve(name: str, fields: Sequence[Any], *args: Any, **kwargs: Any) -> tuple[Any, ...]:
    """The pickled result, then its `fields`. Each is a path into it, with a dtype and a rank.

    Where SciPy has None in the place of a number or an array, a NaN stands in.
    """
    solver = _curve_fit if name == "curve_fit" else getattr(optimize, name)
    result = solver(*args, **{key: _remade(each) for key, each in kwargs.items()})
    found = [np.frombuffer(pickle.dumps(result), np.uint8)]
    for path, dtype, ndim in fields:
        try:
            value = pick(result, path)
        except KeyError as error:  # As if all variables are fixed by their bounds.
            raise SpeculationFailed(ValueError(f"the result of `{name}` has no {error}")) from None
        value = np.array(np.nan if value is None else value, dtype, ndmin=ndim)
        found.append(value if ndim else value.item())
    return tuple(found)


def unpickled(data: Any, *path: Any) -> Any:
    """The bytes are those that `solve` has made in this process."""
    return pick(pickle.loads(data), path)
