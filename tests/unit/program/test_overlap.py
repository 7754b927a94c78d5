"""The dependence tests, held against enumeration."""

import itertools

from tostatic.program.ir import AXIS_RANGE, Region
from tostatic.program.overlap import never_equal
from tostatic.program.types import INT
from tostatic.program.values import Affine, Value

I_, J_, N_ = (Value(INT, Region()) for _ in range(3))
N_.limits = AXIS_RANGE
i, j, n = map(Affine.of, (I_, J_, N_))


def test_parity_and_ranges_separate_subscripts():
    assert never_equal(i * 2, j * 2 + 1, {I_: n, J_: n})
    assert never_equal(i, n + j, {I_: n, J_: n})
    assert not never_equal(i, n + j - 1, {I_: n, J_: n})


def test_a_value_that_varies_does_not_cancel():
    assert never_equal(j, j + 1, {})
    assert not never_equal(j, j + 1, {}, varying={J_})


def test_no_proof_is_wrong_in_a_triangular_nest():
    extents = {J_: i + 1, I_: Affine(4)}
    points = [{I_: a, J_: b} for a in range(4) for b in range(a + 1)]
    rows = itertools.product([-4, -1, 0, 1, 2, 4], [0, 1, 2], [0, 1, 4])
    subscripts = {i * a + j * b + c: [] for a, b, c in rows}
    for subscript, touched in subscripts.items():
        touched += [(point[I_], subscript.substitute(point).known) for point in points]
    for (first, ours), (second, theirs) in itertools.product(subscripts.items(), repeat=2):
        distances = {k - m for k, a in ours for m, b in theirs if a == b}
        assert not (distances and never_equal(first, second, extents))
