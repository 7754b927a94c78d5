"""The type and shape of a draw. Invented parameters would often be invalid, so these are listed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tostatic.program.ir import Shape
from tostatic.program.quick_tuple import NamedTuple
from tostatic.transpiler.calltime.numbers import PYTHON_TYPES, kind_of
from tostatic.transpiler.library.numpy.draws import vector_of_floats
from ..numpy import shapes, views
from ..values.array import SymArray, without_subclass
from ..values.dispatch import call, inline
from ..values.folding import is_constant
from ..values.numbers import is_number
from ..values.protocol import symbolic

Examples = Mapping[str, Any]  # The parameters before `size`, each with a value that is valid.


def _by_name(table: Mapping[str, Examples]) -> dict[str, Examples]:
    return {name: examples for names, examples in table.items() for name in names.split()}


_REAL_NUMBERS = {int, float, np.int64, np.float64}
_PAIR = (0.5, 0.5)  # The example of a parameter that is a vector, and is not broadcast.
_NUMPYS = _by_name(
    {
        "random random_sample standard_normal standard_exponential standard_cauchy": {},
        "normal laplace gumbel logistic": {"loc": 0.0, "scale": 1.0},
        "exponential rayleigh": {"scale": 1.0},
        "chisquare standard_t": {"df": 1.0},
        "pareto weibull power zipf": {"a": 2.0},
        "geometric logseries": {"p": 0.5},
        "uniform": {"low": 0.0, "high": 1.0},
        "integers randint": {"low": 1, "high": 2},
        "lognormal": {"mean": 0.0, "sigma": 1.0},
        "standard_gamma": {"shape": 1.0},
        "gamma": {"shape": 1.0, "scale": 1.0},
        "beta": {"a": 1.0, "b": 1.0},
        "f": {"dfnum": 1.0, "dfden": 1.0},
        "noncentral_f": {"dfnum": 1.0, "dfden": 1.0, "nonc": 1.0},
        "noncentral_chisquare": {"df": 1.0, "nonc": 1.0},
        "wald": {"mean": 1.0, "scale": 1.0},
        "vonmises": {"mu": 0.0, "kappa": 1.0},
        "triangular": {"left": 0.0, "mode": 0.5, "right": 1.0},
        "poisson": {"lam": 1.0},
        "binomial": {"n": 1, "p": 0.5},
        "negative_binomial": {"n": 1.0, "p": 0.5},
        "hypergeometric": {"ngood": 1, "nbad": 1, "nsample": 1},
        "multinomial": {"n": 1, "pvals": _PAIR},
        "dirichlet": {"alpha": _PAIR},
    }
)
_PYTHONS = _by_name(
    {
        "randrange": {"start": 1, "stop": 2, "step": 1},
        "randint": {"a": 1, "b": 2},
        "getrandbits": {"k": 1},
        "lognormvariate": {"mu": 0, "sigma": 1},
        "expovariate": {"lambd": 1},
        "gammavariate betavariate weibullvariate": {"alpha": 1, "beta": 1},
        "paretovariate": {"alpha": 1},
        "vonmisesvariate": {"mu": 0, "kappa": 1},
        "binomialvariate": {"n": 2, "p": 1},
    }
)


class Model(NamedTuple):
    """Arguments that give a result of the same type as the real ones, and the real shape."""

    args: Sequence[Any]
    kwargs: dict[str, Any]
    shape: Shape | None = None


class _Arguments(dict[str, Any]):
    """Those of a call that have one of these names, by position or by keyword."""

    def __init__(self, names: Sequence[str], args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        named = dict(zip(names, args)) | {key: kwargs[key] for key in names if key in kwargs}
        super().__init__({key: value for key, value in named.items() if value is not None})
        self._names, self._args, self._kwargs = names, args, kwargs

    def replaced(self, new: Examples) -> tuple[list[Any], dict[str, Any]]:
        """The call with other values for those of them that it has."""
        new = {key: value for key, value in new.items() if key in self}
        args = [new.get(key, arg) for key, arg in zip(self._names, self._args)]
        kwargs = {key: new.get(key, arg) for key, arg in self._kwargs.items()}
        return [*args, *self._args[len(args) :]], kwargs


def with_plain_arrays(
    name: str, args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """The arguments of one of NumPy's distributions, with its parameters as it converts them."""
    examples = _NUMPYS.get(name, {})
    given = _Arguments([*examples], args, kwargs)
    return given.replaced(
        {k: _converted(without_subclass(v), examples[k]) for k, v in given.items()}
    )


def _converted(value: Any, example: Any) -> Any:
    is_sequence = symbolic(value).python_types() <= {list, tuple}
    if example == _PAIR and (is_sequence or isinstance(value, SymArray)):
        return inline(vector_of_floats, value)
    if type(example) is int and symbolic(value).python_types() <= _REAL_NUMBERS:
        return call(int, value)  # NumPy truncates a float, as in `binomial(state[0], p)`.
    if not is_sequence:
        return value
    array = inline(np.asarray, value)  # NumPy truncates the floats of a list, but not an array's.
    return array if np.can_cast(array.dtype, type(example)) else value


def model(is_pythons: bool, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Model:
    if is_pythons:
        return _of_pythons(_PYTHONS.get(name, {}), args, kwargs)
    if name in ("rand", "randn") and args:
        return Model(args, kwargs, shapes.shape_of(tuple(args)))
    if name == "choice":
        return _of_choice(args, kwargs)
    return _of_numpys(_NUMPYS[name], args, kwargs) if name in _NUMPYS else Model(args, kwargs)


def _of_pythons(examples: Examples, args: Sequence[Any], kwargs: dict[str, Any]) -> Model:
    """Python's arithmetic goes by the types of the numbers, so the examples keep those."""
    given = _Arguments([*examples], args, kwargs)
    kinds = {key: kind for key, value in given.items() if (kind := kind_of(value))}
    if len(kinds) < len(given) or is_constant(tuple(given.values())):
        return Model(args, kwargs)
    classes = {k: PYTHON_TYPES[e.dtype.kind] if e.weak else e.dtype.type for k, e in kinds.items()}
    return Model(*given.replaced({key: cls(examples[key]) for key, cls in classes.items()}))


def _of_choice(args: Sequence[Any], kwargs: dict[str, Any]) -> Model:
    given = _Arguments(("a", "size", "replace", "p"), args, kwargs)
    if not is_number(given["a"]):
        return Model(args, kwargs)
    shape = shapes.shape_of(given["size"]) if "size" in given else None
    examples = {"a": 2, "size": (2,) * len(shape or ()), "replace": True, "p": _PAIR}
    return Model(*given.replaced(examples), shape)


def _of_numpys(examples: Examples, args: Sequence[Any], kwargs: dict[str, Any]) -> Model:
    given = _Arguments([*examples, "size"], args, kwargs)
    shape = shapes.shape_of(given["size"]) if "size" in given else None
    parameters = {key: value for key, value in given.items() if key != "size"}
    vectors = [value for key, value in parameters.items() if examples[key] == _PAIR]
    broadcast = [value for key, value in parameters.items() if examples[key] != _PAIR]
    if kwargs.get("out") is not None or is_constant(tuple(parameters.values())):
        return Model(args, kwargs, shape)
    if not all(isinstance(each, SymArray) and each.ndim == 1 for each in vectors):
        return Model(args, kwargs)
    if not all(is_number(each) or isinstance(each, SymArray) for each in broadcast):
        return Model(args, kwargs, None if vectors else shape)
    if shape is None:
        shape = views.broadcast_shapes([each.shape for each in broadcast if not is_number(each)])
    examples = {**examples, "size": (2,) * len(shape)}
    if "size" not in given and shape:  # The first parameter gives the model its axes.
        first = next(iter(parameters))
        examples[first] = _nested(examples[first], len(shape))
    return Model(*given.replaced(examples), (*shape, *(each.shape[0] for each in vectors)))


def _nested(example: Any, depth: int) -> Any:
    return (_nested(example, depth - 1),) * 2 if depth else example
