"""The samples that optimise by gradients make progress."""

import os
import re

import numpy as np
import pytest

import sparse_embedding
from tostatic import to_static, value_and_grad


def test_the_embedding_finds_the_topics(capsys):
    sparse_embedding.main(["--words", "5000", "--steps", "500"])
    shares = [int(share) for share in re.findall(r"(\d+)%", capsys.readouterr().out)]
    assert shares[0] < 20 and shares[-1] > 90


def test_the_inversion_lowers_the_misfit(capsys):
    pytest.importorskip("scipy")
    import waveform_inversion

    waveform_inversion.main(["--iterations", "2"])
    misfits = [float(share) for share in re.findall(r"misfit +([\d.]+)%", capsys.readouterr().out)]
    assert len(misfits) == 2 and misfits[1] < misfits[0] < 100


def test_the_bridge_gets_stiffer_with_the_same_material(monkeypatch):
    pytest.importorskip("scipy")
    import topology_optimisation

    def uncompiled(function):
        return value_and_grad(to_static(function, backend="reference"))

    monkeypatch.setattr(topology_optimisation, "value_and_grad", uncompiled)
    history = topology_optimisation.optimise(12, shape=(8, 24))
    assert history[-1][1] < history[1][1] / 2
    assert history[-1][0].mean() == pytest.approx(topology_optimisation.FRACTION, abs=0.03)


@pytest.mark.skipif(not os.environ.get("EVERY_NATIVE_CASE"), reason="slow to compile")
def test_the_epidemic_gives_away_the_day_of_the_cut():
    pytest.importorskip("scipy")
    import ode_fit

    found = np.exp(ode_fit.fit(ode_fit.reports()).x)
    np.testing.assert_allclose(found[:3], ode_fit.TRUTH[:3], rtol=0.05)
