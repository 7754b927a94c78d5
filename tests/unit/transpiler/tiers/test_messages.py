"""A warning is for lost speed, and `explain` shows what runs in Python."""

import inspect
import io
import os
import time

import numpy as np
import pytest
from matplotlib.figure import Figure

from tostatic import ConversionError, FallbackWarning, to_static

pytestmark = pytest.mark.filterwarnings("error::tostatic.FallbackWarning")


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(k for k, line in enumerate(lines) if text in line)


def smooths_and_plots(x, steps):
    axes = Figure().subplots()
    for step in range(steps):
        x[1:-1] = 0.5 * (x[2:] + x[:-2])
        if step % 500 == 0:
            axes.plot(x.copy())
    axes.set_title(f"{x.sum():.3f}")
    return len(axes.lines), axes.get_title()


def test_plots_around_and_in_a_compiled_loop_cost_no_warning():
    compiled = to_static(smooths_and_plots, backend="reference")
    assert compiled(np.arange(9.0) ** 2, 600) == smooths_and_plots(np.arange(9.0) ** 2, 600)
    assert compiled.stats.recordings


def test_an_error_names_the_users_call_of_a_package():
    with pytest.raises(ConversionError, match="`Figure` of matplotlib") as raised:
        to_static(smooths_and_plots, full_graph=True)(np.ones(9), 3)
    assert f"{__file__}:{line_of(smooths_and_plots, 'Figure()')}:" in str(raised.value)


def test_a_hot_loop_that_stays_python_is_reported_once_at_its_line():
    def seeks_each(x, file):
        x *= 2
        for k in range(len(x)):
            file.seek(k)

    compiled = to_static(seeks_each, backend="reference")
    with pytest.warns(FallbackWarning, match="runs as plain Python") as caught:
        for _ in range(3):
            compiled(np.ones(2000), io.StringIO())
    (warning,) = caught
    assert (warning.filename, warning.lineno) == (__file__, line_of(seeks_each, "file.seek"))


def test_a_short_loop_in_python_beside_a_long_compiled_one_costs_no_warning():
    def reads_and_relaxes(x, file, steps):
        for k in range(400):
            file.seek(k)
        for _ in range(steps):
            x *= 0.5

    x = np.ones(100)
    to_static(reads_and_relaxes, backend="native")(x, io.StringIO(), 10**6)
    assert not x.any()


def sleeps_beside_a_loop(x):
    for _ in range(300):
        x *= 0.5
    os.getpid()
    time.sleep(0.01)


def test_explain_lists_each_graph_break_without_running_anything():
    x = np.ones(5)
    explanation = to_static(sleeps_beside_a_loop).explain(x)
    lines = [line_of(sleeps_beside_a_loop, text) for text in ("getpid", "time.sleep")]
    assert [error.at.line for error in explanation.blockers] == lines
    assert "^ loop runs in C" in str(explanation)
    assert (x == 1).all()


def test_a_profile_gives_the_time_of_a_line_in_python():
    explanation = to_static(sleeps_beside_a_loop).explain(np.ones(5)).profile(0.05)
    assert line_of(sleeps_beside_a_loop, "time.sleep") in {at.line for at in explanation.seconds}
    assert "; Python takes " in str(explanation)
