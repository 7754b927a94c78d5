"""What a write records: no copy, no write-back, and no index array for a mask."""

import numpy as np

import tostatic
from tostatic.runtime.loops import schedule


def combined(x, v):
    x[1, [0, 1]] = v


def masked(x):
    x[x < 0] = 0.0


def public(x, rows, v):
    tostatic.index_put_(x, rows, v, accumulate=True)
    return tostatic.index_put(x, (rows,), 0.0)


def recorded(function, golden, *args):
    program = tostatic.to_static(function, full_graph=True).program(*args)
    text = str(program).rstrip() + "\n"
    assert text == golden(f"writes/{function.__name__}.txt", text)
    return program, [node.op.name for node in program.walk()]


def test_a_combined_key_is_a_view_and_one_index_put(golden):
    program, _ = recorded(combined, golden, np.zeros((6, 7)), np.ones(2))
    (write,) = [node for node in program.walk() if "v" in {u.name for u in node.uses()}]
    window = write.operands[0].node
    assert (write.op.name, window.op.name) == ("index_put", "view")
    assert window.operands[0] is program.inputs[0] and write is program.body.nodes[-1]


def test_a_scalar_under_a_mask_is_one_loop_with_no_index_array(golden):
    program, names = recorded(masked, golden, np.zeros((6, 7)))
    assert {"nonzero", "index_put"}.isdisjoint(names)
    assert len(schedule(program).kernels()) == 1


def test_the_public_functions_are_one_index_put_each(golden):
    _, names = recorded(public, golden, np.zeros(9), np.arange(6), np.ones(6))
    assert names.count("index_put") == 2 and "host" not in names
