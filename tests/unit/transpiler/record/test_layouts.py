"""Whether a result is a view depends on layouts, which the recording must foresee or refuse."""

import numpy as np
import pytest

import tostatic
from chain_writer import ODD_LAYOUTS, arranged
from oracle import assert_gradients, assert_same
from outcome import LAYOUTS, assert_same_outcome, outcome
from program_check import loaded

WRITE = "    y += 100\n    return x, y\n"


def numbered(*shape):
    return np.arange(np.prod(shape), dtype=float).reshape(shape)


def compare(function, compiled, layout, shape, k):
    seen = (outcome(f, (arranged(numbered(*shape), layout), k)) for f in (compiled, function))
    assert_same_outcome(*seen)


def test_a_view_with_gaps_is_copied_to_make_it_contiguous(backend):
    def packed(x, j):
        flipped = np.ascontiguousarray(x[::-1])
        flipped[...] = -1
        return flipped, np.ascontiguousarray(x[1:-1, 1:-1]), np.ascontiguousarray(x[:, j : j + 1])

    assert_same(packed, lambda: (np.arange(100.0)[:36].reshape(6, 6), 2), backend=backend)


def test_a_gradient_flows_through_a_reshape_into_a_block(backend):
    def loss(x, weights):
        wide = np.concatenate([x.transpose(1, 0, 2).reshape(6, 12), weights[:, :3]], axis=1)
        return (np.sin(wide) * weights).sum()

    assert_gradients(loss, lambda: (numbered(6, 6, 2) / 9, numbered(6, 15)), backend=backend)


def test_the_length_of_an_input_may_be_guarded_to_equal_a_computed_one():
    weights = {"late": numbered(6, 5)}

    def scaled(x, k):
        corner = x[:k, :k]
        return weights["late"][::-1] * corner

    assert_same(scaled, lambda: (numbered(6, 5), 9), lambda: (numbered(7, 5), 6))


def test_a_tangent_flows_through_a_reshape_of_an_array_with_gaps():
    def rows(x):
        return x.reshape(len(x), -1) + 1

    x = numbered(10, 12, 12)[::2, ::2, ::2]
    result, tangent = tostatic.jvp(tostatic.to_static(rows, backend="native"), (x,), (2 * x,))
    np.testing.assert_equal((result, tangent), (rows(x), 2 * x.reshape(5, 36)))


def test_a_recording_for_a_strided_array_does_not_copy_a_contiguous_one(backend):
    def bump(x):
        np.ascontiguousarray(x)[0] += 1
        np.asfortranarray(x)[1] += 1
        np.asarray(x, order="C")[2] += 1
        x.astype(float, order="C", copy=False)[3] += 1

    assert_same(bump, lambda: (numbered(20)[::2],), lambda: (numbered(10),), backend=backend)


def test_a_copy_of_a_read_only_view_is_writeable_and_a_view_of_it_is_not(backend):
    def reshaped(x):
        rows = np.broadcast_to(x[0], (3, 6))
        return rows.reshape(-1), np.diagonal(x).ravel(), rows.reshape(3, 2, 3), rows[0].ravel()

    assert_same(reshaped, lambda: (numbered(8, 6),), backend=backend)


@pytest.mark.parametrize(
    "body",
    [
        "return x.flags.c_contiguous, x.flags.f_contiguous",
        "return x.flags.writeable",
        "return x.strides",
        "return np.array(x, copy=False, order='F') + 1",
        "return x.copy('A').ravel('K')",
        "return x.flatten('K')",
        "return x.reshape(-1, order='A') + 0",
        "return np.lib.stride_tricks.as_strided(x, (3,), (8,)) + 1",
    ],
)
@pytest.mark.parametrize("first", ["c", "fortran", "padded", "read-only"])
def test_no_layout_is_taken_for_that_of_an_earlier_call(body, first, tmp_path):
    function = loaded(f"import numpy as np\ndef program(x, k):\n    {body}\n")
    compiled = tostatic.to_static(function, backend="reference")
    layouts = [
        each for each in (*LAYOUTS, *ODD_LAYOUTS) if each != "reversed" or "as_s" not in body
    ]
    for layout in (first, *layouts):
        compare(function, compiled, layout, (5, 6), 0)
    try:
        tostatic.save(function, tmp_path / "f.tsp", arranged(numbered(5, 6), first), 0)
    except tostatic.ConversionError:
        return
    saved = tostatic.load(tmp_path / "f.tsp", backend="reference")
    for layout in layouts:
        error = outcome(saved, (arranged(numbered(5, 6), layout), 0))["raised"]
        if layout == first or not any(word in str(error) for word in ("was saved", "not aligned")):
            compare(function, saved, layout, (5, 6), 0)


@pytest.mark.parametrize(
    ("layout", "shape", "steps"),
    [
        ("fortran", (2, 1), "np.pad(x + x[:1], 1); y = np.asfortranarray(x)"),
        ("c", (5, 6), "np.delete(np.flip(x.T), 0, 0); y = np.ascontiguousarray(x)"),
        ("rolled", (3, 5, 3), "x.reshape(3, -1); y = x.ravel('K')"),
        ("c", (6, 2), "np.broadcast_to(x[:1], x.shape).astype('d'); y = x.ravel('A')"),
        ("fortran", (5, 6), "np.fft.fft2(x); y = x.ravel()"),
        ("fortran", (5, 6), "np.sort(x if x.sum() else x.copy(), 0); y = x.ravel()"),
        ("fortran", (5, 6), "np.sort(x, 0); y = np.reshape(x, -1, order='A')"),
        ("fortran", (5, 6), "np.sort(x, 0); y = np.reshape(x, -1, copy=None)"),
        ("fortran", (5, 6), "np.dot(x, 2); y = x.ravel()"),
        ("misaligned", (3, 6), "np.delete(x, 0, 0); y = np.asarray(x, order='C')"),
        ("c", (5, 6), "np.nonzero(x)[0]; y = np.ascontiguousarray(x)"),
        ("c", (5, 6), "np.unravel_index(np.arange(9), x.shape)[0]; y = x.ravel()"),
        ("c", (5, 6), "np.histogram2d(x[0], x[1])[0]; y = x.ravel()"),
        ("c", (5, 6, 3, 3), "x.swapaxes(0, 1) @ np.eye(3); y = x.ravel()"),
        ("c", (9, 9), "np.einsum('ij,jk->ki', x, x); y = x.ravel()"),
        ("c", (5, 5), "np.einsum('ji,k->ik', x, x[0]); y = x.ravel()"),
    ],
)
def test_a_layout_that_is_in_doubt_is_not_guessed(layout, shape, steps):
    function = loaded(f"import numpy as np\ndef program(x, k):\n    x = {steps}\n{WRITE}")
    compare(function, tostatic.to_static(function, backend="reference"), layout, shape, 0)


def test_a_reshape_in_doubt_may_be_written_if_nothing_else_shows_its_memory():
    def counts(x):
        flat = np.histogram2d(x[0], x[1])[0].ravel()
        flat += 1
        return flat

    assert_same(counts, lambda: (numbered(5, 6),), backend="reference")


def test_a_reshape_in_doubt_may_be_written_in_the_next_iteration_of_a_loop():
    def iterates(x, k):
        table, flat = np.broadcast_to(x, (2, len(x))).astype(float), np.zeros(2 * len(x))
        for _ in range(k):
            flat[0] = 9
            flat = table.ravel()
        return table

    compare(iterates, tostatic.to_static(iterates, backend="reference"), "c", (6,), 3)


def test_an_empty_view_from_a_host_call_stays_read_only():
    def inner(x, k):
        return x[:, 1:-1].ravel("A")

    compare(inner, tostatic.to_static(inner, backend="reference"), "read-only", (3, 2), 0)


def test_python_gets_no_guessed_layout_from_a_compiled_loop():
    def sorts(x, k):
        for _ in range(k):
            x = np.sort(x, 0)
        x.ravel()[0] = 100
        return x

    compare(sorts, tostatic.to_static(sorts, backend="reference"), "fortran", (5, 6), 1)


def test_a_doubt_that_only_a_later_attempt_meets_keeps_the_loops_in_python_too():
    def widens(x, k):
        for _ in range(k):
            x = np.sort(x, 0)[None]
        x.ravel()[0] = 100
        return x

    compare(widens, tostatic.to_static(widens, backend="reference"), "fortran", (5, 6), 1)


def test_refusing_an_array_with_gaps_does_not_refuse_the_next_one_without(tmp_path):
    def bump(x):
        x += x.strides[0]

    tostatic.save(bump, tmp_path / "bump.tsp", np.zeros(9))
    compiled = tostatic.to_static(bump, full_graph=True, backend="reference")
    for function in (compiled, tostatic.load(tmp_path / "bump.tsp", backend="reference")):
        x = np.zeros(18)
        with pytest.raises((tostatic.ConversionError, ValueError), match="layout"):
            function(x[::2])
        function(x)
        assert (x == 8).all()


@pytest.mark.parametrize(
    "body",
    [
        "np.broadcast_arrays(x[0], x)[0][0, 0] = 9",
        "return np.broadcast_arrays(x[0], x)[0].flags.c_contiguous",
        "np.lib.stride_tricks.as_strided(x, (3,), (16,))[1] = 9",
        "a = np.broadcast_arrays(x[0], x)[0]; np.broadcast_arrays(a[0], x)[0][0, 0] = 9",
        "return np.tile(np.broadcast_to(x[:0], (0, 6)), 2), np.tile(np.diagonal(x), 2)",
        "y = x[::k]; return np.ascontiguousarray(y) is y",
        "return np.asarray(np.int64(300) + k, np.int8), np.array(np.int64(300), np.int8)",
        "return np.array([k], copy=False)",
        "return np.reshape(x[0, 1], ()), x[0, 1].reshape(()), x[0, 1].reshape(1, 1)",
    ],
)
def test_numpy_decides_what_is_a_copy_and_what_is_writeable(body):
    function = loaded(f"import numpy as np\ndef program(x, k):\n    {body}\n")
    compare(function, tostatic.to_static(function, backend="reference"), "c", (5, 6), 1)


def test_take_checks_no_index_if_an_earlier_axis_is_empty():
    def first(x):
        return np.take(x, [0], -1)

    calls = [lambda shape=shape: (np.ones(shape),) for shape in [(5, 6), (0, 0), (5, 0)]]
    assert_same(first, *calls, backend="reference")


def test_setting_the_shape_of_an_array_that_is_held_elsewhere_falls_back(backend):
    def argument(x):
        x.shape = (2, 3)

    def merged(x):
        new = x + 1
        either = new if x[0] < 1 else x
        new.shape = (2, 3)
        return either

    for function in (argument, merged):
        with pytest.raises(tostatic.ConversionError, match="held elsewhere"):
            tostatic.to_static(function, full_graph=True, backend=backend)(np.arange(6.0))
