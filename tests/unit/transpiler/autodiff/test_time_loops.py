"""The backward passes of time loops on grids: their shape, and their values against NumPy."""

import os
import random

import numpy as np
import pytest

import tostatic
from program_check import loaded
from tostatic.program.ops import ListAppend, Loop
from tostatic.runtime.loops import Action, Kernel, schedule
from tostatic.runtime.loops.expressions import Apply
from tostatic.transpiler.passes import optimize

COUNT = int(os.environ.get("RANDOM_PROGRAMS", 48 if os.environ.get("EVERY_NATIVE_CASE") else 8))


@pytest.fixture(autouse=True)
def threads(monkeypatch):
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", "3")


def grids(shape=(70, 70), dtype=float):
    rng = np.random.default_rng(0)
    return tuple(rng.uniform(0.5, 1, shape).astype(dtype) for _ in range(3))


def loops_of(loss, *args, **options):
    """The bodies of the outermost loops of the gradient by the first argument."""
    plan = schedule(optimize(tostatic.grad(loss, **options).program(*args)))
    actions = [step for step in plan.body.steps if isinstance(step, Action)]
    return [each.blocks[0] for each in actions if isinstance(each.node.op, Loop)]


def sweeps(block):
    return [step for step in block.walk() if isinstance(step, Kernel) and len(step.loop_vars) == 2]


def products(kernel):
    applied = [expr.function for expr in kernel.expressions if isinstance(expr, Apply)]
    return applied.count("multiply") + applied.count("scale")


def neighbours(u):
    return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]


def add_in_place(u, dt, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] += dt * (0.5 * (neighbours(u) - 4 * u[1:-1, 1:-1]))
    return (u * u).sum()


def assign_from_a_copy(u, dt, steps):
    for _ in range(steps):
        old = u.copy()
        u[1:-1, 1:-1] = dt * neighbours(old) / 4
    return (u * u).sum()


def periodic(u, dt, steps):
    for _ in range(steps):
        u -= dt * (np.roll(u, 1, 0) - np.roll(u, -1, 0) + np.roll(u, 1, 1) - np.roll(u, -1, 1)) / 2
    return (u * u).sum()


def transposed(u, dt, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] += dt * neighbours(u.T).T
    return (u * u).sum()


@pytest.mark.parametrize("loss", [add_in_place, assign_from_a_copy, periodic, transposed])
def test_the_adjoint_of_a_stencil_is_one_sweep_with_its_coefficients_factored_out(loss):
    (sweep,) = sweeps(loops_of(loss, grids()[0], np.float64(0.1), 3)[-1])
    assert len(sweep.writes) == 1 and products(sweep) <= 2


@pytest.mark.parametrize(
    ("function", "x", "k", "cotangent", "slope"),
    [
        (lambda x, k: x * k * k, 1e30, 1e-25, 1e30, 1e-20),
        (lambda x, k: x * k * k, 1e-30, 1e25, 1e-30, 1e20),
        (lambda x, k: np.exp(x) * k * np.exp(x), 50, 1e-30, 1, 2e-30 * np.exp(100)),
        (lambda x, k: np.exp(x) * 1e-30 * np.exp(x), 50, 1.0, 1, 2e-30 * np.exp(100)),
    ],
)
def test_factoring_keeps_a_float32_gradient_in_range(function, x, k, cotangent, slope):
    compiled = tostatic.to_static(function, backend="reference")
    _, pullback = tostatic.vjp(compiled, np.full(100, x, np.float32), k, argnums=(0,))
    (found,) = pullback(np.full(100, cotangent, np.float32))
    np.testing.assert_allclose(found, slope, rtol=1e-5)


def test_the_adjoint_of_a_stencil_on_one_slab_of_a_history_is_one_sweep():
    def loss(first, steps):
        u = np.zeros((steps + 1, *first.shape))
        u[0] = first
        for n in range(steps):
            u[n + 1, 1:-1, 1:-1] = neighbours(u[n]) / 4
        return (u * u).sum()

    stencil, clearing = sweeps(loops_of(loss, grids()[0], 3)[-1])
    assert stencil.writes[0].value.has_pieces and clearing.clears


def conduct(u, k, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] += 0.1 * k[1:-1, 1:-1] * (neighbours(u) - 4 * u[1:-1, 1:-1])
    return (u * u).sum()


def test_a_product_that_many_points_of_a_stencil_read_is_computed_once_with_a_halo():
    halo, stencil = sweeps(loops_of(conduct, *grids()[:2], 3)[-1])
    assert halo.writes[0].value.has_pieces and not stencil.writes[0].value.has_pieces


def tapes(block):
    """How many lists each iteration appends to, whatever its branches do."""
    actions = [step for step in block.steps if isinstance(step, Action)]
    return sum(isinstance(action.node.op, ListAppend) for action in actions)


def react(u, k, steps):
    for _ in range(steps):
        u = u + 0.1 * k * u * (1 - np.roll(u, 1, 0))
    return (u * u).sum()


def settle(u, k, steps):
    while u.mean() < steps:
        u = u + 0.1 * k * u * np.roll(u, 1, 0)
    return (u * u).sum()


@pytest.mark.parametrize(
    ("loss", "memory", "tapes_at_first"),
    [(react, None, True), (react, 10**6, False), (settle, 10**6, True)],
)
def test_a_loop_that_is_sure_to_be_replayed_tapes_nothing_at_first(loss, memory, tapes_at_first):
    forward, _ = loops_of(loss, *grids()[:2], 1000, memory=memory)
    assert bool(tapes(forward)) == tapes_at_first


def test_a_replay_and_the_backward_pass_are_sweeps_in_spite_of_the_tape():
    _, backward = loops_of(react, *grids()[:2], 1000, memory=10**6)
    blocks = [
        block for step in backward.walk() if isinstance(step, Action) for block in step.blocks
    ]
    (replay,) = filter(tapes, blocks)
    assert all(block.sweeps[0].spans_iterations for block in (replay, backward))


def test_fixed_intervals_serve_any_later_trip_count(backend):
    compiled = tostatic.to_static(react, backend=backend)
    plain, replayed = (tostatic.grad(compiled, (0, 1), memory=m) for m in (10**10, 20_000))
    for steps in (50, 0, 1, 7, 8, 9, -1):
        args = *grids((9, 11))[:2], steps
        np.testing.assert_allclose(replayed(*args), plain(*args), rtol=1e-12)
    assert replayed.stats.recordings == 1


def test_other_transforms_see_through_fixed_intervals(monkeypatch):
    u, k, direction = grids((3, 4))

    def derivatives():
        loss = tostatic.to_static(lambda u: react(u, k, 9), backend="reference")
        gradient, pullback = tostatic.grad(loss), tostatic.vjp(loss, u)[1]
        return [
            pullback(1.0),
            pullback(2.0),
            tostatic.hvp(loss, (u,), (direction,)),
            tostatic.grad(lambda u: (gradient(u) * direction).sum())(u),
            tostatic.hessian(loss)(u),
            tostatic.jacobian(loss, mode="reverse")(u),
            tostatic.vmap(gradient)(np.stack([u, k])),
        ]

    expected = derivatives()
    monkeypatch.setattr("tostatic.transpiler.autodiff.reverse.gradient.DEFAULT_BUDGET", 100)
    for found, wanted in zip(derivatives(), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-11)


def test_constants_whose_product_leaves_the_range_stay_apart():
    def loss(x, weights):
        return (x * 1e200 * 1e200 * weights).sum()

    gradient = tostatic.grad(loss)(np.full(3, 1e-300), np.full(3, 1e-300))
    np.testing.assert_allclose(gradient, 1e100)


def test_two_gradients_never_share_one_term():
    def loss(x, y, steps):
        for _ in range(steps):
            x, y = np.sin(x + y), 0.5 * y
        return ((x + y) ** 2).sum()

    for steps in (0, 2):
        assert not np.shares_memory(*tostatic.grad(loss, (0, 1))(*grids()[:2], steps))
    assert not np.shares_memory(
        *tostatic.grad(lambda x, y: np.sin(x + y).sum(), (0, 1))(*grids()[:2])
    )


class Writer:
    """Writes a time loop over five grids. A complex step differentiates such a polynomial."""

    CUTS = ("1:-1", ":-2", "2:")

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def pick(self, *options):
        return self.rng.choice(options)

    def grid(self):
        return self.pick("u", "u", "v", "w", "s[step % 2]", "s[1]")

    def shifted(self, grid=None):
        grid, rows, columns = grid or self.grid(), self.pick(*self.CUTS), self.pick(*self.CUTS)
        return self.pick(*[f"{grid}[{rows}, {columns}]"] * 3, f"{grid}.T[{columns}, {rows}].T[:]")

    def whole(self):
        rolled = f"np.roll({self.grid()}, {self.pick(1, -1, 2, 'step')}, {self.pick(0, 1)})"
        flat = f"({self.grid()}.ravel() * 0.5).reshape(u.shape)"
        return self.pick(self.grid(), rolled, rolled, flat, f"{self.grid()}[::-1]")

    def expression(self, leaf):
        text = f"0.5 * {leaf()}"
        for _ in range(self.rng.randint(0, 3)):
            term = self.pick(leaf(), leaf(), f"{leaf()} * {leaf()}", f"({leaf()} - {leaf()})")
            text += f" {self.pick('+', '-')} {self.pick('dt', '0.125', '0.5 * dt')} * {term}"
        return self.pick(text, text, f"dt * ({text})", f"({text}) / 2")

    def statement(self, depth):
        name, assign = self.grid(), self.pick("=", "=", "+=", "-=")
        inner = [f"{name}[1:-1, 1:-1] {assign} {self.expression(self.shifted)}"]
        source = self.grid()
        points = (self.shifted(source) for _ in range(7))
        options = [
            inner,
            inner,
            [f"{name}[1:-1, 1:-1] {assign} dt * {self.shifted()} * ({' - '.join(points)})"],
            [f"{self.shifted()} {assign} {self.expression(self.shifted)}"],
            [f"{name} {assign} {self.expression(self.whole)}"],
            [f"{name}[...] = {self.expression(self.whole)}"],
            [f"{name}[:1] {assign} 0.5 * {self.grid()}[-1:]", f"{name}[:, -1:] = 0.25"],
            [f"old = {name}.copy()", f"{name}[1:-1, 1:-1] = 0.5 * old[2:, :-2] * old[1:-1, 2:]"],
            [self.pick("u, v = v, u", f"{name} *= 0.75", f"total += ({name} * w)[::2].sum()")],
        ]
        if depth < 2 and self.rng.random() < 0.2:
            head = self.pick("if step % 2:", "for _ in range(step % 3):")
            lines = [head, *self.block(depth + 1, 2)]
            return lines + ["else:", *self.block(depth + 1, 2)] * head.startswith("if")
        return self.pick(*options)

    def block(self, depth, most):
        count = self.rng.randint(1, most)
        return ["    " + line for _ in range(count) for line in self.statement(depth)]

    def source(self):
        head = self.pick(["for step in range(steps):"], ["while step < steps:", "    step += 1"])
        lines = ["u, v, w, total, step = u.copy(), v.copy(), w.copy(), 0.0 * dt, 0"]
        lines += ["s = np.stack([v, w])", *head]
        lines += [*self.block(0, 4), "return total + (u * u).sum() + (v * w).sum() + (s * s).sum()"]
        head = "import numpy as np\ndef program(u, v, w, dt, steps):\n"
        return head + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_time_loops_agree_with_a_complex_step(seed):
    source = Writer(seed).source()
    loss = loaded(source)
    backend = "reference" if seed % 8 else "native"
    compiled = tostatic.to_static(loss, backend=backend)
    gradient = tostatic.grad(compiled, (0, 1, 2, 3), memory=(None, 1, 3000)[seed % 3])
    shapes = [(7, 9), (7, 9), (3, 3), (2, 5)] + [(301, 263)] * (backend == "native")
    for shape, steps in zip(shapes, (9, 0, 1, 3, 5), strict=False):
        args = *grids(shape), np.float64(0.1)
        for k, found in enumerate(gradient(*args, steps)):
            direction = np.random.default_rng(k).normal(size=np.shape(found))
            moved = [a + 1e-100j * (direction if j == k else 0) for j, a in enumerate(args)]
            expected, terms = loss(*moved, steps).imag * 1e100, found * direction
            assert abs(terms.sum() - expected) <= 1e-10 * np.abs(terms).sum() + 1e-12, source
