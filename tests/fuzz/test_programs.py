"""Generated programs do what NumPy does, on both back ends. `scripts/fuzz` tries many more."""

from unittest import mock

import numpy as np
import pytest

import dual
from batching import Batch
from program_check import check_seeds, fault, loaded
from program_writer import Program, Statement, generate, shrink
from tostatic.program.ops import Reshape

COUNTS = {"programs": 10, "chains": 40, "hostile": 6, "program-gradients": 2, "chain-gradients": 8}
COUNTS["rounding"] = 3
COUNTS["handlers"] = 3  # Their gradients take too long to compile, and are left to long runs.


@pytest.mark.parametrize("kind", COUNTS)
def test_generated_programs_do_what_numpy_does(kind):
    counts = check_seeds(kind, range(COUNTS[kind]))
    assert counts["programs native"] >= 0.75 * COUNTS[kind]
    judged = ("returned", "differentiated", *["fell back"] * (kind == "hostile"))
    assert sum(counts[f"calls {way}"] for way in judged) >= 2 * COUNTS[kind]


def written(*lines, smooth=False):
    return Program(0, smooth, tuple(map(Statement, lines)), ("d",) * 6)


def test_a_fault_in_the_c_alone_is_found():
    def miscompile(batch, build=Batch.build):
        for member in batch.programs:
            member.units = [u._replace(text=u.text.replace("1.25", "1.5")) for u in member.units]
        build(batch)

    program = written("state.table += 1.25")
    assert fault(program) is None
    with mock.patch.object(Batch, "build", miscompile):
        assert "call 0, native back end" in fault(program).__notes__[-1]


def test_a_lost_derivative_is_found():
    program = written("return (u.ravel() * 0.001, v)", smooth=True)
    with mock.patch.object(Reshape, "adjoint", lambda *_: None):
        assert "dual numbers" in str(fault(program))


def test_dual_numbers_keep_slopes_that_finite_differences_lose():
    function = loaded("def program(x):\n    return 8e4 + np.tanh(x)\n")
    function.__globals__.update(dual.NAMES)
    slopes = dual.slopes(function(dual.paired(np.array([0.0, 12.0]), 1.0)))
    np.testing.assert_allclose(slopes, [1, 4 * np.exp(-24)], rtol=1e-9)


def test_dual_numbers_give_no_verdict_at_a_kink():
    with pytest.raises(dual.NoVerdict):
        np.maximum(dual.paired(np.ones(1), 1.0), 1.0)


def test_a_failure_shrinks_to_the_statement_that_causes_it():
    program = next(p for p in map(generate, range(999)) if "        np.add.at(" in p.source())
    small = shrink(program, lambda candidate: "np.add.at(" in candidate.source())
    (statement,) = small.body
    assert statement == Statement(statement.line) and statement.line.startswith("np.add.at(")
    assert callable(loaded(small.source()))
