"""Floating-point errors that are set to raise. NumPy is the judge of where, and of the text."""

import functools
import itertools
import math
import operator

import numpy as np
import pytest

import tostatic
from tostatic.program.editing import captures
from tostatic.transpiler.passes import optimize

KINDS = ("divide", "over", "under", "invalid")
SPECIAL = [0, 1, -2.5, 1e308, 1e-308, np.inf, -np.inf, np.nan, -1000]


def compiled(function, backend="reference", **options):
    return tostatic.to_static(function, backend=backend, full_graph=True, **options)


def outcome(function, *args, **modes):
    """NumPy's part of the error's text, or else the result; and then the arguments."""
    args = [np.copy(each) if isinstance(each, np.ndarray) else each for each in args]
    with np.errstate(**{"all": "ignore", **modes}):
        try:
            return function(*args), args
        except FloatingPointError as error:
            return str(error).partition(", at ")[0], args


def assert_alike(function, ours, *args, **modes):
    (expected, after), (found, left) = (outcome(f, *args, **modes) for f in (function, ours))
    if isinstance(expected, str | None) or isinstance(found, str):
        assert found == expected, args
    else:
        assert np.allclose(found, expected, atol=0, equal_nan=True), args
    assert np.array_equal(left, after, equal_nan=True), args
    return expected


@pytest.mark.parametrize(
    "operation",
    [
        *(np.sqrt, np.log, np.exp, np.arctanh, np.sin, np.maximum, np.logaddexp),
        *(operator.sub, operator.mul, operator.truediv, operator.floordiv),
    ],
    ids=lambda operation: operation.__name__,
)
def test_an_operation_raises_where_numpys_does(operation):
    def function(*args):
        return operation(*args)

    ours, makers = compiled(function), (np.float64, functools.partial(np.full, 3, dtype=float))
    for kind, make in itertools.product(KINDS, makers):
        for values in itertools.product(SPECIAL, repeat=getattr(operation, "nin", 2)):
            assert_alike(function, ours, *map(make, values), **{kind: "raise"})


def in_place(x):
    x[0] = 7
    x[1:] /= x[:-1]
    x[0] = 8


def guarded_quotient(x):
    return np.divide(1, x, out=np.zeros_like(x), where=x != 0)


def scatter(x):
    np.add.at(x, np.array([0, 0, 1]), x[[2, 2, 1]])


def stored_as_float32(x):
    narrow = np.zeros(3, np.float32)
    narrow[:] = x
    return narrow


def python_floats(x):
    a = float(x[2])
    return a * a - a * a + math.exp(-abs(float(x[1])))


def silenced(x):
    with np.errstate(divide="ignore", under=None):
        y = np.log(abs(x))
    return y - y[::-1]


class Decorated:
    @np.errstate(divide="ignore", invalid="raise")
    def logarithm(self, x):
        return np.log(x)


def by_elements(x):
    total = 0.0
    for value in x:
        total += np.sqrt(value) / value
        x[0] += 1
    return total


def unused(x):
    np.log(x)


FUNCTIONS = {
    **{f.__name__: f for f in (in_place, guarded_quotient, scatter, stored_as_float32)},
    **{f.__name__: f for f in (python_floats, silenced, by_elements, unused)},
    "decorated": lambda x: 1 / Decorated().logarithm(x),
    "chain": lambda x: np.sum(np.exp(-x * x) / x + x**0.5),
    "mean": lambda x: x.mean() + np.cumsum(x) + x.prod(),
    "norm": lambda x: x / np.linalg.norm(x),
    "product": lambda x: np.outer(np.resize(x, 20), np.ones(20)) @ np.resize(x, (20, 20)),
    "solve": lambda x: np.linalg.solve(np.diag(abs(x) + 1), x).shape,
    "fft": lambda x: np.fft.rfft(x).shape,
    "cast": lambda x: x.astype(int) * 0,
    "integers": lambda x: np.arange(3) // (x > 0) + np.int8(100) * np.int8(1 + (x[0] > 1)),
    "builtin_sum": lambda x: sum(x),
    "constants": lambda x: np.log(0.0) if x[0] > 1 else np.float64(0) / 0 if x[1] == 0 else x[0],
    "no_native_form": lambda x: np.spacing(x),
}
POINTS = [[1, 2, 3], [0, 0, 1], [2, -1, 0], [1e308] * 3, [1e-200] * 3]
POINTS += [[np.inf, -np.inf, 1], [np.nan, 1, 2]]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_raises_and_writes_as_numpy_does(name):
    ours = compiled(function := FUNCTIONS[name])
    for modes in ({"all": "raise"}, {"invalid": "raise"}, {"over": "raise", "divide": "raise"}):
        for point in POINTS:
            assert_alike(function, ours, np.array(point, float), **modes)


@pytest.mark.parametrize(
    ("name", "exact"), [("in_place", False), ("chain", False), ("product", True)]
)
def test_native_code_raises_too(name, exact):
    ours = compiled(function := FUNCTIONS[name], "native", exact=exact)
    found = [assert_alike(function, ours, np.array(x, float), all="raise") for x in POINTS]
    assert any(isinstance(each, str) for each in found)


def shifted_root(x):
    shifted = x - 1
    return np.sqrt(shifted)


def test_the_error_names_the_line_and_each_state_has_its_program():
    ours, line = compiled(shifted_root), shifted_root.__code__.co_firstlineno + 2
    for _ in range(2):
        assert np.isnan(outcome(ours, np.zeros(9))[0]).all()
        with np.errstate(invalid="raise"), pytest.raises(FloatingPointError) as caught:
            ours(np.zeros(9))
        assert str(caught.value) == f"invalid value encountered in sqrt, at {__file__}:{line}"
    assert (ours.stats.recordings, ours.stats.fallbacks) == (2, 0)


def test_numpy_is_not_asked_about_a_nan_that_flows_on():
    ours = compiled(lambda x: np.exp(x) * x + np.divide(1, x, out=x * 0, where=x != 0))
    outcome(ours, np.array([np.nan, 0, 1]), all="raise")
    assert ours.stats.host_calls == 0


def checked_chain(x):
    with np.errstate(all="raise"):
        return np.sqrt(np.exp(x) + 1) / x


def test_the_tests_do_not_keep_temporaries_in_memory():
    program = optimize(compiled(checked_chain).program(np.ones(99)))
    (branch,) = (node for node in program.body.nodes if node.regions)
    assert [value for value in captures(*branch.regions) if value.shape] == [program.inputs[0]]


def test_a_program_that_raises_is_not_saved(tmp_path):
    with pytest.raises(tostatic.ConversionError, match=r"test_traps\.py"):
        tostatic.save(checked_chain, tmp_path / "f.tsp", np.ones(2))


def halves_the_step(x, step):
    halvings = 0
    while True:
        try:
            with np.errstate(invalid="raise"):
                return np.log(x - step).sum(), halvings
        except FloatingPointError as error:
            print(error)
            halvings, step = halvings + 1, step / 2


def test_a_handler_gets_numpys_error(capsys):
    x = np.array([1.0, 0.3])
    expected, printed = halves_the_step(x, 2.2), capsys.readouterr().out
    assert compiled(halves_the_step)(x, 2.2) == pytest.approx(expected)
    assert capsys.readouterr().out == printed


def test_a_frozen_distribution_raises_as_scipys_does():
    stats = pytest.importorskip("scipy.stats")

    def density(x):
        return stats.norm(0, x[0]).logpdf(x)

    found = assert_alike(density, compiled(density), np.arange(3.0), all="raise")
    assert found == "divide by zero encountered in divide"


def test_no_draw_is_repeated():
    stats = pytest.importorskip("scipy.stats")

    def drawn(x):
        return stats.norm.rvs(0, 1), stats.norm.rvs(x, 1e308, 9), np.random.random()

    found = []
    for function in (drawn, compiled(drawn)):
        np.random.seed(0)
        found.append(outcome(function, np.nan, invalid="raise")[0][::2])
    assert found[0] == found[1]


def test_a_call_into_python_keeps_the_state():
    @tostatic.not_to_static(returns=np.zeros(1))
    def logarithm(x):
        return np.log(x)

    def function(x, mode):
        with np.errstate(divide=mode):
            return logarithm(x)

    ours, x = compiled(function), np.zeros(2)
    assert outcome(ours, x, "raise")[0] == "divide by zero encountered in log"
    assert np.isinf(outcome(ours, x, "ignore", all="raise")[0]).all()
