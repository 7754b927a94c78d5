"""Hold `jvp` against finite differences, and `vjp` against `jvp` by the dot-product test."""

import copy
import warnings

import numpy as np

import tostatic


def parts(result):
    if isinstance(result, tuple | list):
        return [part for item in result for part in parts(item)]
    return [result]


def is_inexact(value):
    return isinstance(value, float | complex | np.inexact | np.ndarray) and np.issubdtype(
        np.result_type(value), np.inexact
    )


def random_like(value, rng):
    """The same structure with random numbers; None in the place of what has no derivative."""
    if isinstance(value, tuple | list):
        return (list if type(value) is list else tuple)(random_like(item, rng) for item in value)
    if not is_inexact(value):
        return None
    numbers = rng.standard_normal(np.shape(value))
    if np.iscomplexobj(value):
        numbers = numbers + 1j * rng.standard_normal(np.shape(value))
    if isinstance(value, np.ndarray):
        return np.asarray(numbers, value.dtype)
    return type(value)(numbers)


def dot(left, right):
    pairs = zip(parts(left), parts(right), strict=True)
    return sum(np.sum(a * b).real for a, b in pairs if a is not None)


def assert_derivatives(function, *args, backend="reference", step=1e-6, tolerance=1e-5):
    """With respect to all the inexact arguments at once."""
    rng, before = np.random.default_rng(0), copy.deepcopy(args)
    compiled = tostatic.to_static(function, backend=backend)
    line = random_like(args, rng)

    def shifted(h):
        moved = copy.deepcopy(args)
        return function(*(a if t is None else _moved(a, h * t) for a, t in zip(moved, line)))

    result, tangent = tostatic.jvp(compiled, args, line)
    for got, slope, plain, up, down in zip(
        *map(parts, (result, tangent, shifted(0), shifted(step), shifted(-step))), strict=True
    ):
        np.testing.assert_allclose(got, plain, rtol=tolerance, atol=tolerance)
        if is_inexact(plain):
            expected = (up - down) / (2 * step)
            np.testing.assert_allclose(slope, expected, rtol=tolerance, atol=tolerance)

    argnums = tuple(k for k, t in enumerate(line) if t is not None)
    weights = random_like(result, rng)
    gradients = tostatic.vjp(compiled, *args, argnums=argnums)[1](weights)
    backward = dot([line[k] for k in argnums], gradients)
    np.testing.assert_allclose(
        backward, dot(weights, tangent), rtol=tolerance**2, atol=tolerance**2
    )
    for given, original in zip(args, before):
        np.testing.assert_array_equal(given, original)


def _moved(value, change):
    value += change  # In place, so that an array keeps its layout.
    return value


def gradient_status(function, args):
    """For a table: "yes", "no", or "" if no inexact argument leads to an inexact result."""
    argnums = tuple(k for k, arg in enumerate(args) if is_inexact(arg))
    with warnings.catch_warnings(action="ignore"):
        if not argnums or not any(map(is_inexact, parts(function(*copy.deepcopy(args))))):
            return ""
        try:
            compiled = tostatic.to_static(function, backend="reference")
            result, pullback = tostatic.vjp(compiled, *args, argnums=argnums)
            pullback(random_like(result, np.random.default_rng(0)))
        except tostatic.ConversionError:
            return "no"
    return "yes"


def assert_second_derivatives(function, *args, backend="reference", step=1e-5, tolerance=1e-5):
    """Hold the derivative of a gradient, by both modes, against finite differences of it."""
    rng = np.random.default_rng(1)
    line, weights = random_like(args, rng), parts(random_like(function(*copy.deepcopy(args)), rng))
    argnums = tuple(k for k, t in enumerate(line) if t is not None)

    def scalar(*args):
        total = 0.0
        for part, weight in zip(parts(function(*args)), weights):
            if weight is not None:
                total += np.sum(part * weight).real
        return total

    compiled = tostatic.to_static(scalar, backend=backend)
    gradient = tostatic.grad(compiled, argnums)
    up, down = (
        gradient(*(a if t is None else _moved(a, h * t) for a, t in zip(copy.deepcopy(args), line)))
        for h in (step, -step)
    )
    by_reverse = tostatic.hvp(compiled, args, line)
    for found in (tostatic.jvp(gradient, args, line)[1], by_reverse):
        for got, above, below in zip(parts(found), parts(up), parts(down), strict=True):
            expected = (above - below) / (2 * step)
            scale = max(1, np.abs(expected).max(initial=0))
            np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance * scale)


def assert_jacobians(function, *args, backend="reference", tolerance=1e-8):
    """Hold each mode of `jacobian` that takes these dtypes against `jvp`, along a random line."""
    compiled = tostatic.to_static(function, backend=backend)
    line = random_like(args, np.random.default_rng(2))
    argnums = tuple(k for k, t in enumerate(line) if t is not None)
    result, tangent = tostatic.jvp(compiled, args, line)
    directions = parts([line[k] for k in argnums])
    for mode, reals in (("forward", directions), ("reverse", parts(result))):
        if any(map(np.iscomplexobj, reals)):
            continue
        blocks = iter(parts(tostatic.jacobian(compiled, argnums, mode=mode)(*args)))
        for expected in parts(tangent):
            found = sum(np.tensordot(next(blocks), each, np.ndim(each)) for each in directions)
            found = found if mode == "forward" else found.real
            expected = 0 if expected is None else expected
            np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
