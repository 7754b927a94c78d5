"""The plain function runs the calls whose data cost more to move than compiling saves."""

import fractions
import json
import warnings

import numpy as np
import pytest

from tostatic import FallbackWarning, grad, to_static


class Particle:
    def __init__(self, x):
        self.x, self.v = x, 1.0


def advance(particles, steps):
    for _ in range(steps):
        for each in particles:
            each.x += each.v * 0.5


def first_above(values, limit):
    for position, value in enumerate(values):
        if value * value + value > limit:
            return position
    return -1


def ran_plain(compiled, *args):
    before = compiled.stats.fallbacks
    compiled(*args)
    return compiled.stats.fallbacks > before


def test_the_choice_follows_the_sizes_of_each_call():
    compiled, particles = to_static(advance), [Particle(0.0) for _ in range(2000)]
    steps = [1, 1, 200, 1, 200]
    assert [ran_plain(compiled, particles, n) for n in steps] == [False, True, False, True, False]
    assert (compiled.stats.recordings, particles[7].x) == (1, sum(steps) / 2)
    assert "runs as plain Python" in repr(compiled.explain(particles, 1))
    assert "runs as plain Python" not in repr(compiled.explain(particles, 200))


def test_the_program_is_tried_again_as_the_data_may_decide_its_work():
    compiled, early, late = to_static(first_above), [9.0] * 50_000, [0.0] * 50_000
    assert [ran_plain(compiled, early, 5.0) for _ in range(2)] == [False, True]
    assert [ran_plain(compiled, late, 5.0) for _ in range(9)] == [True] * 7 + [False] * 2
    assert not ran_plain(compiled, early, 5.0)  # What like calls have gained pays for this one.
    assert not ran_plain(compiled, late, 5.0)


def test_trials_that_keep_losing_become_rare():
    compiled, values = to_static(first_above), [9.0] * 5000
    assert sum(not ran_plain(compiled, values, 5.0) for _ in range(500)) == 3


def test_a_call_with_other_constants_is_not_bypassed():
    @to_static
    def pick(values, how):
        return values[0] if how == "first" else sum(v * v * v + v * v + v for v in values)

    values = [1.0] * 20_000
    hows = ["first", "first", "all", "all", "first"]
    assert [ran_plain(pick, values, how) for how in hows] == [False, True, False, False, True]


def test_a_program_that_ends_in_a_graph_break_is_bypassed_too():
    @to_static
    def report(particles):
        advance(particles, 1)
        return json.dumps(particles[0].x)

    particles = [Particle(0.0) for _ in range(2000)]
    assert [report(particles) for _ in range(3)] == ["0.5", "1.0", "1.5"]
    assert "has not paid" in repr(report.explain(particles))


@pytest.mark.parametrize("options", [{"full_graph": True}, {"backend": "reference"}])
def test_a_function_that_has_to_be_compiled_is_never_bypassed(options):
    compiled = to_static(first_above, **options)
    assert not any(ran_plain(compiled, [9.0] * 50_000, 5.0) for _ in range(3))


def test_a_gradient_is_never_bypassed():
    slope = grad(lambda x, weights: x.sum() * weights[3])
    for _ in range(3):
        assert slope(np.ones(2), [2.0] * 50_000).tolist() == [2.0, 2.0]


def count_words(words):
    counts = {}
    for word in words:
        counts[word] = counts.get(word, 0) + 1
    return counts


def log_records(count, log):
    for k in range(count):
        log.append({"step": k})


def squares(count):
    return {k: k * k for k in range(count)}


def norms(rows):
    return [np.sqrt(row @ row) for row in rows]


def join_often(n):
    words = [str(k) for k in range(n)]
    return sum(len(",".join(words[k:])) for k in range(30))


@pytest.mark.parametrize(
    ("function", "args", "loses"),
    [
        (count_words, ([str(k) for k in range(2000)],), True),
        (log_records, (1000, [None] * 5000), True),
        (squares, (5000,), True),
        (join_often, (500,), True),
        (norms, ([np.ones(3) for _ in range(500)],), False),
    ],
)
def test_text_calls_back_and_results_are_counted(function, args, loses):
    compiled = to_static(function)
    assert [ran_plain(compiled, *args) for _ in range(2)] == [False, loses]


def test_a_call_that_python_runs_whole_is_bypassed_however_many_calls_it_makes():
    compiled = to_static(lambda rows: [json.dumps(row) for row in rows])
    with pytest.warns(FallbackWarning):
        compiled([1.0] * 1000)
    assert compiled.is_bypassed(([1.0] * 1000,), {})


class Cell:
    def __init__(self, k):
        self.value, self.neighbours, self.log = float(k), [], []


def spread(cells, days):
    for _ in range(days):
        fractions.Fraction(1, 3).limit_denominator(cells.__len__())
        for cell in cells:
            for other in cell.neighbours:  # The estimate takes these loops to be far longer.
                for third in other.neighbours:
                    cell.value += third.value * 0.5 + other.value * 0.25 - 1.0


def test_a_region_whose_loops_prove_short_is_set_aside():
    def cells():
        made = [Cell(k) for k in range(300)]
        made[0].neighbours.append(made[0])
        return made

    compiled, got, expected = to_static(spread), cells(), cells()
    with warnings.catch_warnings(action="ignore"):
        compiled(got, 60)
    spread(expected, 60)
    assert [each.value for each in got] == [each.value for each in expected]
    assert 0 < compiled.tier.shared.programs_run < 15
