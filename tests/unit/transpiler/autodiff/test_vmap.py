"""`vmap`, held against a plain loop."""

import math
import pickle
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tostatic
from tostatic import FallbackWarning, grad, jacobian, jvp, to_static, vmap
from tostatic.runtime.loops.scheduler import schedule

RNG = np.random.default_rng(0)
ROWS, WEIGHTS = RNG.uniform(0.1, 2, (5, 3)), RNG.standard_normal((4, 3))
Pair = namedtuple("Pair", "left right")


@dataclass(frozen=True)
class Body:
    position: np.ndarray
    mass: float


def slow(function):
    return to_static(function, backend="reference", full_graph=True)


@pytest.fixture(params=["compiled", "plain"])
def made(request, monkeypatch):
    """What makes a function to map; in one run, `vmap` itself is plain Python."""
    if request.param == "plain":
        monkeypatch.setenv("TOSTATIC_DISABLE", "1")
    return slow


def escape(row):
    steps = 0
    while row.sum() < 20:
        row *= 1.5 if steps % 2 else row[0] + 1
        steps += 1
    return steps, row[0]


def test_a_mapped_function_may_branch_loop_and_write(backend):
    given, expected = ROWS.copy(), ROWS.copy()
    steps, firsts = vmap(to_static(escape, backend=backend, full_graph=True))(given)
    assert_array_equal(steps, [escape(row)[0] for row in expected])
    assert_allclose(given, expected)
    assert_allclose(firsts, expected[:, 0])
    assert steps.dtype == np.int64


def test_axes_may_be_trees(made):
    def function(body, pair, table, *, shift):
        moved = body.position * body.mass + shift
        return {
            "moved": Body(moved, pair.left),
            "both": [np.outer(pair.right, table["w"]), 7],
        }, None

    in_axes = [Body(1, None), Pair(0, None), {"w": -1, "name": None}]
    mapped = vmap(made(function), in_axes, ({"moved": 0, "both": [-1, None]}, 0))
    args = Body(ROWS.T, 2.0), Pair(np.arange(5), np.ones(2)), {"w": ROWS.T, "name": "table"}
    found, nothing = mapped(*args, shift=ROWS)
    assert_allclose(found["moved"].position, 3 * ROWS)
    assert_array_equal(found["moved"].mass, np.arange(5))
    assert_allclose(found["both"][0], [ROWS.T] * 2)
    assert found["both"][1] == 7 and nothing is None


def test_lengths_may_come_from_the_data_if_they_agree(made):
    def large(row, limit):
        halves = []
        while limit > 0.3:
            limit /= 2
            halves.append(row * limit)
        return row[row > limit], halves

    mapped = vmap(made(large), (0, None))
    kept, halves = mapped(np.array([[1.0, 0, 2], [0, 3, 4]]), 1.0)
    assert kept.tolist() == [[1, 2], [3, 4]]
    assert type(halves) is list and halves[1].tolist() == [[0.25, 0, 0.5], [0, 0.75, 1]]
    with pytest.raises(ValueError, match="results of different shapes"):
        mapped(np.array([[1.0, 0, 2], [0, 0, 4]]), 1.0)


def test_effects_come_in_order(made, capsys):
    rng, seen = np.random.default_rng(3), []

    def function(k):
        print(k)
        seen.append(k * 2)
        return rng.random()

    assert_array_equal(vmap(made(function))(np.arange(3)), np.random.default_rng(3).random(3))
    assert capsys.readouterr().out == "0\n1\n2\n" and seen == [0, 2, 4]


def test_a_handler_gets_the_error_of_the_first_call_that_fails():
    def guarded(rows, table):
        try:
            return vmap(lambda row: math.sqrt(row[0]) + table[int(row[1])])(rows).sum()
        except ValueError:
            return -1.0
        except IndexError:
            return -2.0

    compiled, table = slow(guarded), np.arange(3.0)
    assert compiled(np.array([[4.0, 1], [9, 2]]), table) == 8
    assert compiled(np.array([[4.0, 7], [-9, 2]]), table) == -2


def test_an_empty_axis_gives_an_empty_result():
    assert vmap(slow(lambda row: np.outer(row, row)))(ROWS[:0]).shape == (0, 3, 3)


@pytest.mark.parametrize(
    ("in_axes", "out_axes", "text"),
    [
        ((0,), 0, "`in_axes` has 1 entries, but there are 2 arguments"),
        ((0, 2), 0, "the axis 2 for a value with 2 axes"),
        ((0, 1), 0, "the lengths 5 and 3"),
        (None, 0, "at least one mapped array"),
        ((0, (0, 0)), 0, "where the value has no container"),
        (0, 1, "`out_axes` has the axis 1"),
        (0, None, "differs between the calls"),
    ],
)
def test_axes_that_do_not_fit(made, in_axes, out_axes, text):
    with pytest.raises(ValueError, match=text):
        vmap(made(lambda a, b: (a * b).sum()), in_axes, out_axes)(ROWS, ROWS)


def test_axes_are_integers():
    with pytest.raises(TypeError, match="must be integers"):
        vmap(escape, 0.5)


def loss(weights, row, label):
    scores = np.tanh(weights @ row)
    return np.log(np.exp(scores).sum()) - scores[label]


def test_it_composes_with_derivatives():
    labels, compiled = np.array([0, 3, 1, 1, 2]), slow(loss)
    each = np.stack([grad(compiled)(WEIGHTS, *sample) for sample in zip(ROWS, labels)])
    losses = vmap(compiled, (None, 0, 0))
    assert_allclose(vmap(grad(compiled), (None, 0, 0))(WEIGHTS, ROWS, labels), each)
    assert_allclose(jacobian(losses)(WEIGHTS, ROWS, labels), each)
    total = slow(lambda weights: vmap(loss, [None, 0, 0])(weights, ROWS, labels).sum())
    assert_allclose(grad(total)(WEIGHTS), each.sum(0))
    slopes = jvp(losses, (WEIGHTS, ROWS, labels), (WEIGHTS, None, None))[1]
    assert_allclose(slopes, (each * WEIGHTS).sum((1, 2)))


def test_maps_nest_inside_a_compiled_function(backend):
    def distances(a, b):
        return vmap(vmap(lambda p, q: np.sqrt(((p - q) ** 2).sum()), (None, 0)), (0, None), 1)(a, b)

    found = to_static(distances, backend=backend, full_graph=True)(ROWS, WEIGHTS)
    assert_allclose(found, np.linalg.norm(ROWS - WEIGHTS[:, None], axis=-1))


@pytest.mark.filterwarnings("ignore", category=FallbackWarning)
def test_what_cannot_be_compiled_runs_as_python():
    def function(row):
        return float(eval("row[0] + 1"))

    assert_allclose(vmap(function)(ROWS), ROWS[:, 0] + 1)
    assert_allclose(to_static(lambda a: vmap(function)(a) * 2)(ROWS), 2 * ROWS[:, 0] + 2)


def test_it_is_cached_pickled_and_saved(tmp_path):
    mapped = vmap(escape, [0])
    assert vmap(escape, (0,)) is mapped is pickle.loads(pickle.dumps(mapped))
    tostatic.save(vmap(slow(lambda row: row / row.sum())), tmp_path / "mapped", ROWS)
    assert_allclose(tostatic.load(tmp_path / "mapped")(ROWS.T.copy()).sum(1), 1)


def orbit(row, start):
    for _ in range(len(start) + 7):
        start = start + 0.1 * np.array([row[0] * start[1], -np.sin(start[0]) / row[1]])
    return start, row[2] > 1


def test_scalar_code_runs_a_chunk_of_iterations_at_a_time(backend):
    rows, start = RNG.uniform(0.5, 2, (70, 3)), np.ones(2)
    mapped = vmap(to_static(orbit, backend=backend), (0, None))
    assert "minimum" in str(mapped.program(rows, start))  # The length of a chunk.
    for count in (70, 64, 1, 0):
        ends, flags = mapped(rows[:count], start)
        assert_allclose(ends, np.reshape([orbit(row, start)[0] for row in rows[:count]], (-1, 2)))
        assert_array_equal(flags, rows[:count, 2] > 1)


def test_a_shared_matrix_is_applied_to_all_the_rows_by_one_product(backend, tmp_path):
    weights, rows = RNG.standard_normal((20, 30)), RNG.standard_normal((300, 30))
    labels, compiled = RNG.integers(-20, 20, 300), to_static(loss, backend=backend)
    each = vmap(grad(compiled), (None, 0, 0))
    assert "matmul" in str(each.program(weights, rows, labels))
    scores = np.tanh(rows @ weights.T)
    slopes = np.exp(scores) / np.exp(scores).sum(1, keepdims=True) - np.eye(20)[labels]
    expected = (slopes * (1 - scores**2))[:, :, None] * rows[:, None]
    assert_allclose(each(weights, rows, labels), expected, atol=1e-12)
    with pytest.raises(IndexError, match="index 20 is out of bounds"):
        each(weights, rows, np.append(labels[1:], 20))
    if backend == "reference":
        total = slow(lambda weights: vmap(loss, (None, 0, 0))(weights, rows, labels).sum())
        assert_allclose(grad(total)(weights), expected.sum(0))
        tostatic.save(each, tmp_path / "each", weights, rows, labels)
        assert_allclose(
            tostatic.load(tmp_path / "each")(weights, rows, labels), expected, atol=1e-12
        )


def recurrent(weights, rows):
    state = np.zeros(20)
    for row in rows:
        state = np.tanh(weights @ state + row)
        state[0] = 0
    return np.outer(state, state)


def overwritten(weights, row):
    row = row.copy()
    kept, changed = weights * row, weights * row
    row[:], changed[0] = 0, 1
    return kept.sum(1) + changed.sum(1)


@pytest.mark.parametrize(
    ("function", "shared", "each"),
    [
        (lambda a, x: np.einsum("ijk,jk->i", a, x), (12, 5, 6), (5, 6)),
        (lambda a, x: np.einsum("bij,bj->ib", a, x), (4, 12, 15), (4, 15)),
        (lambda a, x: x @ a, (20, 30), (2, 14, 20)),
        (lambda a, x: a @ x, (3, 20, 30), (30, 14)),
        (recurrent, (20, 20), (3, 20)),
        (overwritten, (20, 30), (30,)),
    ],
)
def test_batched_products_keep_their_axes_and_their_factors(function, shared, each):
    a, xs = RNG.standard_normal(shared), RNG.standard_normal((9, *each))
    mapped = vmap(slow(function), (None, 0))
    assert "matmul" in str(mapped.program(a, xs))
    assert_allclose(mapped(a, xs), [function(a, x) for x in xs], atol=1e-10)


def test_chunks_are_threaded_and_outer_products_are_stored_along_rows():
    chunks = vmap(orbit, (0, None)).program(np.ones((70, 3)), np.ones(2))
    assert "parallel loop" in str(schedule(chunks))
    each = vmap(grad(loss), (None, 0, 0))
    program = each.program(np.ones((20, 30)), np.ones((50, 30)), np.ones(50, int))
    notes = [note for step in schedule(program).body.walk() for note in getattr(step, "notes", ())]
    assert any("transposed copy" in note for note in notes)


def test_exact_gives_the_bits_of_a_loop():
    def function(row):
        return np.tanh(WEIGHTS @ row).sum()

    mapped = vmap(to_static(function, backend="reference", exact=True))
    assert_array_equal(mapped(ROWS), [*map(function, ROWS)])


def test_on_a_gpu(cupy):
    def function(row):
        return np.sin(row) * row.sum()

    rows = cupy.asarray(ROWS)
    assert_allclose(vmap(function)(rows).get(), [*map(function, ROWS)])
    assert_allclose(jacobian(function)(rows[0]).get(), jacobian(slow(function))(ROWS[0]))
