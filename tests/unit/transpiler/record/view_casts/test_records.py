"""What is refused of structured arrays, where a silent answer would be wrong."""

import numpy as np
import pytest

import tostatic

PACKED = np.dtype([("id", "i4"), ("x", "f8")])


def through_an_unaligned_field(x):
    p = np.zeros(len(x), PACKED)
    p["x"] = x
    return p[::-1].copy()["x"].sum()


def test_no_derivative_is_lost_in_the_words_of_a_record():
    with pytest.raises(tostatic.ConversionError, match="no derivative"):
        tostatic.grad(through_an_unaligned_field)(np.ones(3))
    with pytest.raises(tostatic.ConversionError, match="structured array is differentiated"):
        tostatic.grad(lambda table: table["p"]["x"].sum())({"p": np.ones(3, PACKED)})


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (through_an_unaligned_field, np.ones(3)),
        (lambda p: p["x"].sum(), np.ones(3, PACKED)),
        (lambda n: np.zeros(n, "f8,f8"), 3),
    ],
)
def test_what_a_file_cannot_hold_is_not_saved(function, argument, tmp_path):
    with pytest.raises(tostatic.ConversionError, match="cannot be saved"):
        tostatic.save(function, tmp_path / "f.tsp", argument)
