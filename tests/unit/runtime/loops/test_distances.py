"""Distance vectors, held against enumeration."""

import itertools
import random
from types import SimpleNamespace

import pytest

from tostatic.program.ir import AXIS_RANGE, Affine, Region, Value
from tostatic.program.types import INT
from tostatic.runtime.loops.distances import Access, dependence

N_, I_, J_, K_, L_ = (Value(INT, Region()) for _ in range(5))
N_.limits = AXIS_RANGE
i, j, k, n = map(Affine.of, (I_, J_, K_, N_))
ARRAY = object()
GRAPH = SimpleNamespace(needs=lambda arrays: ())
SQUARE = ((I_, n), (J_, n))


def between(first, second, loops=SQUARE, others=None, depth=2, varying=()):
    accesses = Access(ARRAY, first, loops, None), Access(ARRAY, second, others or loops, None)
    return dependence(GRAPH, *accesses, depth, varying)


def test_a_stencil_has_constant_distances():
    found = between((i + 1, j), (i, j + 2))
    assert [distance.known for distance in found.vector] == [1, -2]
    assert found.is_carried_by(0) and not found.is_carried_by(1)


def test_a_distance_may_be_a_size_or_a_range():
    found = between((i + k,), (i,))
    assert found.vector == ((k, k), (-n + 1, n - 1))


def test_two_kernels_are_paired_by_position():
    found = between((i,), (k + 1,), ((I_, n),), ((K_, n - 2),), depth=1)
    assert found.distance(0).known == -1


def test_iterations_that_take_strips_keep_apart():
    strip = i * 4 + j
    assert not between((strip + n,), (strip + n,), ((I_, n), (J_, Affine(4)))).is_carried
    assert between((strip,), (strip + 1,), ((I_, n), (J_, Affine(4)))).is_carried_by(0)
    assert between((strip,), (strip,), ((I_, n), (J_, Affine(5)))).is_carried_by(0)


def test_a_triangle_is_apart_from_its_mirror_image():
    assert not between((i, j), (j, i), ((I_, n), (J_, i))).is_carried
    assert between((i, j), (j, i)).is_carried


def test_a_value_that_varies_does_not_cancel():
    assert not between((i + k,), (i + k,), depth=1).is_carried
    assert between((i + k,), (i + k,), depth=1, varying={K_}).is_carried


def touched(index, loops):
    """Each point of the loops, with the element that it accesses."""
    points = [{N_: 4}]
    for var, extent in loops:
        points = [{**p, var: at} for p in points for at in range(extent.substitute(p).constant)]
    return [(p, [axis.substitute(p).constant for axis in index]) for p in points]


@pytest.mark.parametrize("seed", range(4))
def test_no_answer_is_wrong_in_random_nests(seed):
    rng = random.Random(seed)

    def subscript(own):
        terms = (each * rng.choice([0, 0, 0, 1, 1, -1, 2]) for each in (i, j, Affine.of(own), n))
        return sum(terms, Affine(rng.randint(-1, 2)))

    for _ in range(60):
        common = (I_, n), (J_, rng.choice([n, i, i + 1, n - i, Affine(2)]))
        loops = [(*common, (own, rng.choice([n, i, j, n - j - 1]))) for own in (K_, L_)]
        rank = rng.randint(1, 2)
        first, second = (tuple(subscript(own) for _ in range(rank)) for own in (K_, L_))
        pairs = itertools.product(touched(first, loops[0]), touched(second, loops[1]))
        vectors = {(q[I_] - p[I_], q[J_] - p[J_]) for (p, a), (q, b) in pairs if a == b}
        found = between(first, second, *loops)
        for vector in vectors:
            assert found.allows({level: (d, d) for level, d in enumerate(vector)})
        for level, (low, high) in enumerate(found.vector if vectors else ()):
            seen = [vector[level] for vector in vectors]
            assert low is None or low.substitute({N_: 4}).constant <= min(seen)
            assert high is None or high.substitute({N_: 4}).constant >= max(seen)
