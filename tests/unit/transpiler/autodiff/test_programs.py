"""`jvp` and `vjp` of finished programs, held against finite differences."""

import random
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import special

import tostatic
from tostatic import ConversionError
from tostatic.program.ops import HostCall
from tostatic.program.verify import verify
from tostatic.runtime.boundary import MISS, Stats
from tostatic.runtime.reference import Reference
from tostatic.transpiler import autodiff
from tostatic.transpiler.autodiff.core.context import Context
from tostatic.transpiler.autodiff.frontend.tracing import StandaloneTracer
from tostatic.transpiler.autodiff.programs import jvp, vjp

WITH_RULES = Context(StandaloneTracer())


def numbers(*shape, seed=0):
    return np.random.default_rng(seed).uniform(0.2, 1.0, shape)


def program_of(function, *args):
    return tostatic.to_static(function).program(*args)


def run(program, *inputs):
    verify(program)
    return Reference(program, Stats())(*inputs)


def copied(args):
    return [np.copy(arg) if isinstance(arg, np.ndarray) else arg for arg in args]


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def random_like(value, rng):
    found = rng.standard_normal(np.shape(value))
    if np.iscomplexobj(value):
        found = found + 1j * rng.standard_normal(np.shape(value))
    return found if isinstance(value, np.ndarray) else found.item()


def differences(function, args, tangents, step=1e-6):
    """The slope of each result along `tangents`, which are given by position."""

    def at(h):
        moved = [a + h * tangents[k] if k in tangents else a for k, a in enumerate(copied(args))]
        return as_tuple(function(*moved))

    return [(up - down) / (2 * step) for up, down in zip(at(step), at(-step))]


def dot(left, right):
    return sum(np.sum(a * b).real for a, b in zip(left, right, strict=True))


def assert_close(found, expected):
    for a, b in zip(as_tuple(found), expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-6)


def assert_both_modes(program, function, args, argnums, context=Context()):
    rng, text, before = np.random.default_rng(1), str(program), copied(args)
    plain = as_tuple(function(*copied(args)))
    tangents = {k: random_like(args[k], rng) for k in argnums}
    slopes = differences(function, args, tangents)

    result, found = run(jvp(program, argnums, context), *args, *tangents.values())
    assert_close(result, plain)
    assert_close(found, slopes)

    cotangents = [random_like(each, rng) for each in plain]
    result, gradients = run(vjp(program, argnums, context), *args, *cotangents)
    assert_close(result, plain)
    assert dot(gradients, tangents.values()) == pytest.approx(dot(cotangents, slopes), rel=1e-5)

    assert str(program) == text
    for arg, original in zip(args, before):
        np.testing.assert_array_equal(arg, original)
    assert_close(run(program, *copied(args)), plain)


def scalars(a, b):
    return np.sin(a * b) + a / b


def diffusion(u, rate, steps):
    for _ in range(steps):
        u[1:-1] += rate * rate * (u[2:] - 2 * u[1:-1] + u[:-2]) * u[1:-1]
        u[0] = 0.0
    return u, (u * u).sum()


def recurrence(x, y):
    for i in range(1, len(x)):
        x[i] = x[i - 1] * y[i] if y[i] > 0.5 else np.tanh(x[i] + x[i - 1])
    return np.cumprod(x)


def until_small(x):
    history = []
    while np.sum(x * x) > 0.1:
        x = 0.7 * np.sin(x)
        history.append(x.sum())
    return np.array(history).sum() + x


def masked(x):
    x[x > 0.5] **= 3
    return x[np.argmax(x)] * x


def rotation(z, angle):
    return z * z * np.exp(1j * angle), np.abs(z).sum()


def solved(a, b):
    for _ in range(len(b) // 8):
        b[:] = np.linalg.solve(a @ a.T + np.eye(len(a)), np.sort(b))
    return b


def spectral(a):
    values, vectors = np.linalg.eigh(a + a.T)
    return (vectors * np.tanh(values)) @ vectors.T, np.linalg.cond(a)


def with_scipy(x):
    return special.betaln(x, x[::-1] + 1), special.logsumexp(x)


NATIVE = [
    (scalars, (0.3, 1.7), (0, 1)),
    (scalars, (0.3, 1.7), (1,)),
    (diffusion, (numbers(9), 0.4, 5), (0, 1)),
    (recurrence, (numbers(7), numbers(7, seed=1)), (1, 0)),
    (until_small, (numbers(6),), (0,)),
    (masked, (numbers(8),), (0,)),
    (rotation, (numbers(5) + 1j * numbers(5, seed=1), 0.3), (0, 1)),
]
HOSTED = [
    (solved, (numbers(16, 16), numbers(16)), (0, 1)),
    (spectral, (numbers(6, 6),), (0,)),
    (with_scipy, (numbers(6),), (0,)),
]


def name(value):
    return getattr(value, "__name__", "")


@pytest.mark.parametrize(("function", "args", "argnums"), NATIVE, ids=name)
def test_both_modes_agree_with_finite_differences(function, args, argnums):
    assert_both_modes(program_of(function, *args), function, args, argnums)


@pytest.mark.parametrize(("function", "args", "argnums"), HOSTED, ids=name)
def test_host_calls_are_differentiated_by_the_rules_of_a_tracer(function, args, argnums):
    program = program_of(function, *args)
    assert any(isinstance(node.op, HostCall) for node in program.walk())
    assert_both_modes(program, function, args, argnums, WITH_RULES)


def test_without_a_tracer_a_host_call_is_refused_at_its_line():
    program = program_of(with_scipy, numbers(6))
    with pytest.raises(ConversionError, match="`betaln` has no derivative") as caught:
        jvp(program, [0])
    assert caught.value.at.line == with_scipy.__code__.co_firstlineno + 1


def test_a_loaded_program_is_differentiated(tmp_path):
    args = numbers(9), 0.4, 5
    tostatic.save(diffusion, tmp_path / "diffusion.tsp", *args)
    program = tostatic.load(tmp_path / "diffusion.tsp").program(*args)
    assert_both_modes(program, diffusion, args, (0, 1))


def test_the_derivative_serves_the_calls_that_the_program_serves_and_no_others():
    assert_both_modes(
        program_of(diffusion, numbers(9), 0.4, 5), diffusion, (numbers(20), 0.3, 2), [0]
    )
    short = program_of(masked, numbers(3))  # A guard holds so short an axis to its length.
    assert run(short, numbers(8)) is MISS
    assert run(jvp(short, [0]), numbers(8), numbers(8)) is MISS


def test_a_write_is_seen_through_an_input_that_overlaps():
    def shifted(a, b):
        a *= a
        return a * b

    x = numbers(7)
    program = program_of(shifted, x[1:], x[:-1])
    expected = tostatic.grad(lambda a, b: shifted(a, b).sum(), (0, 1))(x[1:], x[:-1])
    result, gradients = run(vjp(program, [0, 1]), x[1:], x[:-1], np.ones(6))
    np.testing.assert_array_equal(x, numbers(7))
    assert_close(gradients, expected)
    assert_close(result, [shifted(x[1:], x[:-1])])


def test_checkpoints_do_not_change_the_gradient():
    args, cotangents = (numbers(9), 0.4, 40), (numbers(9), 1.0)
    program = program_of(diffusion, *args)
    _, expected = run(vjp(program, [0, 1]), *args, *cotangents)
    _, found = run(vjp(program, [0, 1], memory=200), *args, *cotangents)
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_array_equal(a, b)


@pytest.mark.parametrize(("function", "args", "argnums"), [*NATIVE[2:5], HOSTED[0]], ids=name)
def test_jvp_of_vjp_is_the_slope_of_the_gradient(function, args, argnums):
    rng, program = np.random.default_rng(2), program_of(function, *args)
    cotangents = [random_like(each, rng) for each in as_tuple(function(*copied(args)))]
    tangents = {k: random_like(args[k], rng) for k in argnums}
    gradient = vjp(program, argnums, WITH_RULES)
    expected = differences(lambda *at: run(gradient, *at, *cotangents)[1], args, tangents)
    for inner in (gradient, vjp(program, argnums, WITH_RULES._replace(depth=1))):
        _, slopes = run(jvp(inner, argnums, WITH_RULES), *args, *cotangents, *tangents.values())
        assert_close(slopes[-len(argnums) :], expected)


def test_depth_keeps_the_curvature_of_a_squared_magnitude_at_zero():
    program = program_of(lambda x: np.abs(x) ** 2, 0.0)
    _, (_, curvature) = run(jvp(vjp(program, [0], Context(depth=1)), [0]), 0.0, 1.0, 1.0)
    assert curvature == 2.0


def test_a_derivative_of_the_wrong_shape_raises():
    program = program_of(masked, numbers(8))
    with pytest.raises(ValueError, match=r"a tangent has the shape \(7,\), not \(8,\)"):
        run(jvp(program, [0]), numbers(8), numbers(7))
    with pytest.raises(ValueError, match=r"the cotangent has the shape \(7,\), not \(8,\)"):
        run(vjp(program, [0]), numbers(8), numbers(7))


def test_argnums_must_name_distinct_inexact_inputs():
    program = program_of(diffusion, numbers(9), 0.4, 5)
    with pytest.raises(TypeError, match="float or complex"):
        vjp(program, [2])
    with pytest.raises(ValueError, match="twice"):
        vjp(program, [0, -3])


class Control:
    running = True


def watching(x, control):
    while control.running and x < 5:
        x = x * 2
    return x


@pytest.mark.parametrize(
    ("function", "args", "problem"),
    [
        (lambda x, n: [x * k for k in range(n)], (0.5, 50), "a list of run-time length"),
        (lambda x: random.gauss(x, 1.0), (0.5,), "a call into Python"),
        (watching, (0.5, Control()), "a stop flag"),
    ],
)
def test_what_only_the_front_end_can_differentiate_is_refused(function, args, problem):
    with pytest.raises(ConversionError, match=problem):
        vjp(program_of(function, *args), [0], WITH_RULES)


def test_the_core_imports_neither_the_recorder_nor_what_does():
    root = Path(autodiff.__file__).parent
    outer = {root / "frontend", root / "rules"}
    core = [p for p in root.rglob("*.py") if p.parent not in outer and p != root / "__init__.py"]
    pattern = re.compile(r"^\s*(from|import) .*\b(record|frontend|rules)\b", re.MULTILINE)
    assert core and not [path for path in core if pattern.search(path.read_text())]
