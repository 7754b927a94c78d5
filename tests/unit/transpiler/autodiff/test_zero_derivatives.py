"""The warning for an argument that is only compared."""

import dataclasses
import functools
import warnings

import numpy as np
import pytest

import tostatic
from tostatic.transpiler.autodiff.frontend import api

X = np.array([0.2, 0.9, 0.5])


def on(function):
    return tostatic.to_static(function, backend="reference")


def warnings_of(call):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call()
    return [str(each.message) for each in caught]


def bisection(target):
    low, high = 0.0, 4.0
    while high - low > 1e-3:
        middle = (low + high) / 2
        if middle**3 < target:
            low = middle
        else:
            high = middle
    return low


def test_a_bisection_warns_once_with_its_argument_its_line_and_the_remedies():
    gradient = tostatic.grad(on(bisection))
    (text,) = warnings_of(lambda: [gradient(2.0), gradient(3.0), gradient(np.float32(3))])
    assert text.startswith(f"{__file__}:{bisection.__code__.co_firstlineno + 4}: ")
    assert all(word in text for word in ("`target`", "brentq", "custom_vjp", "stop_gradient"))


def marks(x):
    found = np.zeros(3)
    view = found[1:]
    for k in range(len(x) - 1):
        if x[k] > 0.4:
            view[k] = 1
    return found.sum()


def stops_early(x):
    steps = 0.0
    while steps < x[0] * 10:
        steps += 1
    return steps


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x > 0.4).mean(),
        lambda x: np.arange(3.0)[np.argmin((x - 0.4) ** 2)],
        lambda x: np.arange(3.0)[np.argsort(x)] @ X,
        lambda x: X[x > 0.4].sum(),
        lambda x: 1.0 * len(x[x > 0.4]),
        lambda x: np.histogram(x, [0, 0.6, 1])[0][0] * 0.5,
        marks,
        stops_early,
    ],
)
def test_each_way_of_comparing_warns(function):
    (text,) = warnings_of(lambda: tostatic.grad(on(function))(X))
    assert "by `x` is zero" in text


def validated(x):
    if x[0] < 0:
        raise ValueError("negative")
    return X.sum()


def through_an_alias(x):
    first, second = np.zeros(3), np.zeros(3)
    chosen = first if x[0] > 0 else second
    chosen[:] = x
    return first.sum()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: X.sum(),
        lambda x: np.where(x > 0.4, x, 0).sum(),
        lambda x: (tostatic.stop_gradient(x) > 0.4).mean(),
        lambda x: tostatic.stop_gradient(bisection(x[0])),
        lambda x: tostatic.grad(lambda y: np.where(y > 0.4, y, 0).sum())(x).sum(),
        validated,
        through_an_alias,
    ],
)
def test_nothing_else_warns(function):
    assert not warnings_of(lambda: tostatic.grad(on(function))(X))


@dataclasses.dataclass
class Settings:
    gain: float
    limits: dict


def clipped(data, settings):
    return settings.gain * (data > settings.limits["low"]).sum()


@pytest.mark.parametrize(
    "derive",
    [
        lambda f, at: tostatic.vjp(f, at),
        lambda f, at: tostatic.jvp(f, [at], [at]),
        lambda f, at: tostatic.jacobian(f)(at),
    ],
)
def test_every_transform_names_the_part_of_a_nested_argument(derive):
    function = on(functools.partial(clipped, X))
    (text,) = warnings_of(lambda: derive(function, Settings(2.0, {"low": 0.4})))
    assert "`settings.limits['low']`" in text


@pytest.mark.stored
def test_a_program_from_the_cache_warns_too(caplog):
    caplog.set_level("INFO", "tostatic")
    for _ in range(2):
        api._compiled.cache_clear()
        assert len(warnings_of(lambda: tostatic.grad(on(bisection))(2.0))) == 1
    assert sum(each.startswith("recorded") for each in caplog.messages) == 1
