"""Operators and ufuncs on arrays, NumPy scalars and Python numbers, with promotion and errors.

ALL_OPERAND_KINDS=1 tries every pair of kinds on the reference executor, and more of them natively.
"""

import itertools
import os

import pytest

from arithmetic import KINDS, OPERATORS, differences

PYTHON = [kind for kind in KINDS if kind[0] == "python"]
PAIRS = {
    "reference": [
        (("python", "D"), ("scalar", "d")),
        (("array", "B"), ("python", "l")),
        (("array", "l"), ("array", "L")),
        (("python", "d"), ("array", "e")),
        (("scalar", "f"), ("array", "h")),
    ],
    "native": [(("python", "d"),) * 2, (("scalar", "b"), ("scalar", "e"))],
}
SINGLES = {"reference": KINDS, "native": [("scalar", "i")]}
if os.environ.get("ALL_OPERAND_KINDS"):
    SINGLES["native"], PAIRS["reference"] = KINDS, itertools.product(KINDS, KINDS)
    PAIRS["native"] += [*zip(KINDS, KINDS), *zip(KINDS, itertools.cycle(PYTHON[1:]))]
CASES = [
    pytest.param(kinds, backend, id="-".join([backend, *map("_".join, kinds)]))
    for backend in PAIRS
    for kinds in dict.fromkeys([*zip(SINGLES[backend]), *PAIRS[backend]])
]


@pytest.mark.parametrize(("kinds", "backend"), CASES)
def test_every_function_gives_what_plain_python_gives(kinds, backend):
    assert list(differences(kinds, backend))[:5] == []


def test_operators_on_python_ints_give_what_plain_python_gives(backend):
    assert list(differences([("python", "l")] * 2, backend, OPERATORS))[:5] == []
