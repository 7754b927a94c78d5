"""What a cached function from outside may do, and what stays in its cache."""

import functools
import random

import numpy as np
import pytest

from tostatic import ConversionError, to_static

SETTINGS = {"scale": 2.0, "calls": 0}
compiled = functools.partial(to_static, full_graph=True, backend="reference")


@functools.cache
def scaled(n):
    return n * SETTINGS["scale"]


@functools.cache
def squared(n):
    return n * n


def total(function, x):
    return sum(function(int(v)) for v in x)


def test_a_result_stays_stale_and_is_fetched_once(monkeypatch):
    run = compiled(total)
    assert run(scaled, np.array([1, 2, 1, 1, 1])) == 12.0
    monkeypatch.setitem(SETTINGS, "scale", 100.0)
    assert (run(scaled, np.array([1, 2, 3, 3, 3])), scaled(1)) == (906.0, 2.0)
    assert run.stats.host_calls == 5


def test_a_self_contained_function_needs_no_python():
    run = compiled(total)
    assert (run(squared, np.arange(9)), run.stats.host_calls) == (204, 0)


def counts(n):
    SETTINGS["calls"] += 1
    return n


def draws(n):
    return random.random()


def writes(n, scratch=np.zeros(1)):  # noqa: B008 (it is the outside array)
    scratch[0] = n
    return n


@pytest.mark.parametrize("function", [counts, draws, writes])
def test_a_function_with_effects_is_left_to_python(function):
    with pytest.raises(ConversionError, match="is cached, and has effects"):
        compiled(total)(functools.cache(function), np.arange(9))


def rescaled(n):
    SETTINGS["scale"] = 3.0
    return scaled(n)


def test_a_function_that_reads_what_the_program_changes_is_left_to_python():
    with pytest.raises(ConversionError, match="uses state that the program changes"):
        compiled(rescaled)(7)
