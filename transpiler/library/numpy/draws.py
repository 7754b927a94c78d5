"""The reparameterisation trick: a draw is arithmetic on a standard one, and so has derivatives.

Each function does the arithmetic that the generator does, so values and streams stay the same.
They are recorded like a user's code, and only where a derivative may be taken.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

NOT_DIFFERENTIATED = ("generator", "size", "shape")
"""The parameters that the standard draw takes as they are."""


def plain_draw(generator: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """The generator's own method, called from the program."""
    return getattr(generator, name)(*args, **kwargs)


def vector_of_floats(weights: Any) -> Any:
    """An array of narrow floats keeps its dtype, which decides how exactly it must sum to 1."""
    if isinstance(weights, np.ndarray) and weights.dtype.kind == "f":
        return np.asarray(weights)
    return as_float64(weights)


def as_float64(parameter: Any) -> Any:
    return np.asarray(parameter).astype(np.float64, casting="safe", copy=False)


def _non_negative(parameter: Any, name: str) -> Any:
    parameter = as_float64(parameter)
    if np.any(np.signbit(parameter) & ~np.isnan(parameter)):
        raise ValueError(f"{name} < 0")
    return parameter


def _size(size: Any, *parameters: Any) -> Any:
    """The `size` of a standard draw that has one number for each of the result."""
    shape = np.broadcast_shapes(*[np.shape(each) for each in parameters])
    if size is None:
        return shape if len(shape) else None
    wanted = np.broadcast_to(0.0, size).shape
    if np.broadcast_shapes(wanted, shape) != wanted:
        raise ValueError("shape mismatch: the parameters cannot be broadcast to `size`")
    return size


def _as_drawn(values: Any, size: Any) -> Any:
    return float(values) if size is None else np.asarray(values, order="C")


def _location_and_scale(name: str) -> Callable[..., Any]:
    def draw(generator: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        loc, scale = as_float64(loc), _non_negative(scale, "scale")
        size = _size(size, loc, scale)
        return _as_drawn(loc + scale * getattr(generator, name)(size=size), size)

    return draw


def _scale(name: str) -> Callable[..., Any]:
    def draw(generator: Any, scale: Any = 1.0, size: Any = None) -> Any:
        scale = _non_negative(scale, "scale")
        size = _size(size, scale)
        return _as_drawn(scale * getattr(generator, name)(size=size), size)

    return draw


def _uniform(generator: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    low = as_float64(low)
    width = as_float64(high) - low
    if not np.all(np.isfinite(width)):
        raise OverflowError("Range exceeds valid bounds")
    if isinstance(generator, np.random.Generator):
        _non_negative(width, "high - low")
    size = _size(size, width)
    return _as_drawn(low + width * generator.uniform(size=size), size)


def _lognormal(generator: Any, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    mean, sigma = as_float64(mean), _non_negative(sigma, "sigma")
    size = _size(size, mean, sigma)
    return _as_drawn(np.exp(mean + sigma * generator.normal(size=size)), size)


def _gamma(generator: Any, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
    scale = _non_negative(scale, "scale")
    size = _size(size, shape, scale)
    return _as_drawn(scale * generator.standard_gamma(shape, size), size)


NUMPY_DRAWS: dict[str, Callable[..., Any]] = {
    **{name: _location_and_scale(name) for name in ("normal", "laplace", "logistic", "gumbel")},
    **{name: _scale(name) for name in ("exponential", "rayleigh")},
    "uniform": _uniform,
    "lognormal": _lognormal,
    "gamma": _gamma,
}

PYTHON_DRAWS: dict[str, Callable[..., Any]] = {
    "uniform": lambda generator, a, b: a + (b - a) * generator.random(),
    "gauss": lambda generator, mu=0.0, sigma=1.0: mu + generator.gauss() * sigma,
    "normalvariate": lambda generator, mu=0.0, sigma=1.0: mu + generator.normalvariate() * sigma,
    "lognormvariate": lambda generator, mu, sigma: math.exp(mu + generator.normalvariate() * sigma),
    "expovariate": lambda generator, lambd: generator.expovariate(1.0) / lambd,
}
