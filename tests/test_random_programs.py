"""Random programs do what NumPy does. RANDOM_PROGRAMS says how many to try."""

import os
from collections import Counter

from program_check import check_seed, loaded
from program_writer import Statement, generate, shrink

COUNT = int(os.environ.get("RANDOM_PROGRAMS", "22"))
STEPS = {"reference": 1, "native": 7}  # Native code takes about that much longer to make.


def test_random_programs_do_what_numpy_does(backend):
    tally = sum((check_seed(seed, backend) for seed in range(0, COUNT, STEPS[backend])), Counter())
    print(backend, dict(tally))
    assert tally["recorded"] >= 0.95 * tally["programs"]
    assert tally["gradients"] and tally["raising"] < tally["calls"] / 3


def test_a_failure_shrinks_to_the_statement_that_causes_it():
    program = next(p for p in map(generate, range(99)) if "        np.add.at(" in p.source())
    small = shrink(program, lambda candidate: "np.add.at(" in candidate.source())
    (statement,) = small.body
    assert statement == Statement(statement.line) and statement.line.startswith("np.add.at(")
    assert callable(loaded(small.source()))
