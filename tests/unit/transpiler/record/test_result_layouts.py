"""Where a decomposition claims to know the layout of its result, that layout is NumPy's."""

import numpy as np
import pytest

import tostatic
from chain_writer import arranged
from corpus import natively
from library_calls import EXACT, ROUNDED
from numpy_calls import arguments, as_functions, single_calls
from outcome import outcome
from tostatic.program.values import is_array
from tostatic.transpiler.record.numpy.contiguity import is_certain

CALLS = single_calls(EXACT + ROUNDED)


@pytest.fixture(scope="module")
def functions(tmp_path_factory):
    return as_functions(CALLS, tmp_path_factory.mktemp("calls"))


def steps(array):
    """The strides that matter: those of the axes longer than 1."""
    return [step for step, length in zip(array.strides, array.shape) if length > 1 and array.size]


def is_misjudged(function, args):
    numpys = outcome(function, args).get("result[0]")
    if not isinstance(numpys, np.ndarray) or steps(numpys) in ([], [numpys.itemsize]):
        return False
    compiled = tostatic.to_static(function, backend="reference")
    if steps(outcome(compiled, args)["result[0]"]) == steps(numpys):
        return False
    return is_certain(next(filter(is_array, compiled.program(*args).body.results)))


@pytest.mark.parametrize("layout", ["c", "fortran"])
def test_a_certain_layout_is_the_one_that_numpy_gives(layout, functions):
    def turned(arg):
        return arranged(arg, layout) if isinstance(arg, np.ndarray) and arg.ndim else arg

    misjudged = [
        call
        for call, function in natively([*functions.items()], 3)
        if is_misjudged(function, [*map(turned, arguments(call, "float64"))])
    ]
    assert not misjudged, "\n".join(misjudged)
