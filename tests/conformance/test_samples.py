"""Every sample compiles whole, does what NumPy does and has the right gradients."""

import numpy as np
import pytest

import measure
import run
from catalogue import SCRIPTS, load
from corpus import LOSSES, SAMPLES, natively
from eagerness import compiling_everything
from oracle import assert_gradients, assert_same


@pytest.mark.parametrize("case", SAMPLES, ids=str)
def test_a_sample_does_what_numpy_does(case, backend):
    assert_same(case.function, *case.calls, backend=backend, exact=False)


@pytest.mark.filterwarnings("error::tostatic.FallbackWarning")
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_does_what_numpy_does_with_its_loop_compiled(name):
    script = load("whole_scripts", name)
    with compiling_everything():
        compiled = assert_same(
            script.run, lambda: script.inputs("small"), exact=False, full_graph=False
        )
    assert compiled.stats.recordings


@pytest.mark.parametrize(
    ("backend", "case"),
    [*(("reference", c) for c in LOSSES), *(("native", c) for c in natively(LOSSES, 3))],
    ids=str,
)
def test_gradients_of_a_loss_match_finite_differences(backend, case):
    assert_gradients(case.function, *case.calls, argnums=case.grad, backend=backend)


def test_the_runner_reports_agreement_and_a_speed_up(capsys):
    run.main(["acoustic_wave", "--size", "small"])
    printed = capsys.readouterr().out
    assert "x NumPy" in printed
    assert "agrees with NumPy" in printed


@pytest.mark.parametrize(
    "wrong",
    [
        (np.array([1.001, np.inf]), 3),
        (np.array([np.nan, np.inf]), 3),
        (np.array([1.0, 0.0]), 3),
        (np.array([[1.0, np.inf]]), 3),
        (np.array([1.0, np.inf]), 4),
        (np.array([1.0, np.inf]),),
    ],
)
def test_the_runner_accepts_rounding_and_nothing_more(wrong):
    expected = (np.array([1.0, np.inf]), 3)
    assert 0 < measure.verify((np.array([1 + 1e-12, np.inf]), 3), expected) < 1e-11
    with pytest.raises(ValueError):
        measure.verify(wrong, expected)
