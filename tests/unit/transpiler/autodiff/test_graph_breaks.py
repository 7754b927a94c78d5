"""A derivative passes the statements of Python's that its result does not need."""

import io
import json
import logging

import numpy as np
import pytest
from matplotlib.figure import Figure
from tqdm import tqdm

from tostatic import ConversionError, grad, jvp, to_static

X = np.linspace(0.5, 1.5, 4)


def quiet_loss(x):
    for _ in range(5):
        x = np.sin(x) * x
    return x.sum()


def reporting_loss(x, axes, file):
    for step in tqdm(range(5), file=file):
        x = np.sin(x) * x
        logging.getLogger("fit").debug("step %d", step)
        if step % 2 == 0:
            axes.plot(x)
        if not np.isfinite(x).all():
            raise RuntimeError(json.dumps(x.tolist()))
    return x.sum()


def test_each_plot_and_progress_bar_runs_once(backend):
    axes, plain_axes, file = Figure().subplots(), Figure().subplots(), io.StringIO()
    got = grad(to_static(reporting_loss, backend=backend))(X, axes, file)
    np.testing.assert_allclose(got, grad(to_static(quiet_loss, backend="reference"))(X))
    reporting_loss(X, plain_axes, io.StringIO())
    curves = [[line.get_ydata() for line in each.lines] for each in (axes, plain_axes)]
    np.testing.assert_allclose(*curves)
    assert "5/5" in file.getvalue()


def test_a_bar_may_be_over_an_iterator_and_write_to_a_new_file():
    def loss(x):
        for k, weight in tqdm(enumerate(X), total=4, file=io.StringIO()):
            x = x * weight + k
        return x.sum()

    np.testing.assert_allclose(grad(to_static(loss, backend="reference"))(X), X.prod())


def repaired(x):
    return np.array(json.loads(json.dumps(x.tolist())))


def rebinds(x):
    if x.sum() > 100:
        x = repaired(x)
    return (x * x).sum()


def writes(x):
    y = x.copy()
    if y.sum() > 100:
        y[:] = repaired(y)
    return (y * y).sum()


def returns(x):
    if x.sum() > 100:
        return repaired(x)[0]
    return (x * x).sum()


@pytest.mark.parametrize("loss", [rebinds, writes, returns])
def test_a_break_on_the_path_is_an_error_only_when_it_is_reached(loss):
    gradient = grad(to_static(loss, backend="reference"))
    np.testing.assert_allclose(gradient(X), 2 * X)
    with pytest.raises(ConversionError, match=f"py:{repaired.__code__.co_firstlineno + 1}:"):
        gradient(X * 100)


def test_a_closure_that_python_calls_cannot_rebind_a_variable_unnoticed():
    def loss(x):
        def square(item):
            nonlocal x
            x = x * x

        json.dumps(1j, default=square)
        return x.sum()

    with pytest.raises(RuntimeError, match="rebound a value"):
        grad(to_static(loss, backend="reference"))(X)


def test_an_error_path_that_is_taken_raises_its_own_error():
    compiled = grad(to_static(reporting_loss, backend="reference"))
    with pytest.raises(RuntimeError, match="NaN"):
        compiled(X * np.nan, Figure().subplots(), io.StringIO())


@pytest.mark.parametrize("derive", [lambda f: grad(f)(X), lambda f: jvp(f, (X,), (X,))])
def test_a_break_on_the_differentiated_path_is_an_error_at_its_line(derive):
    def loss(x):
        scale = json.loads(json.dumps(x[0]))
        return (scale * x).sum()

    with pytest.raises(ConversionError, match=f"py:{loss.__code__.co_firstlineno + 1}:"):
        derive(loss)
