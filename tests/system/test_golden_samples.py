"""The samples' rewritten source, program text and results match the files in golden/samples/.

After an intended change, run this file with `--update-golden` and read the diff.
"""

import json

import numpy as np
import pytest

import tostatic
from catalogue import SAMPLES
from state import leaves

WITH_TEXT = ["acoustic_wave", "cholesky", "edit_distance", "escape_time", "redblack_sor"]
WITH_RESULTS = [*WITH_TEXT, "american_option", "cloud_microphysics", "pic_plasma", "soft_dtw"]


def compiled(name):
    return tostatic.to_static(SAMPLES[name].run, full_graph=True, backend="native")


def digest(value):
    """An array's or a number's type, its norm and four of its elements."""
    array = np.asarray(value)
    flat = np.ravel([array.real, array.imag] if np.iscomplexobj(array) else array).astype(float)
    figures = [np.linalg.norm(flat), *flat[np.linspace(0, flat.size - 1, 6, dtype=int)[1:-1]]]
    return [f"{array.dtype}{list(array.shape)}", *(float(f"{x:.10g}") for x in figures)]


@pytest.mark.parametrize("name", WITH_TEXT)
def test_rewritten_source(name, golden):
    text = compiled(name).code.rstrip() + "\n"
    assert text == golden(f"samples/{name}.source.txt", text)


@pytest.mark.parametrize("name", WITH_TEXT)
def test_program_text(name, golden):
    text = str(compiled(name).program(*SAMPLES[name].inputs("small"))).rstrip() + "\n"
    assert text == golden(f"samples/{name}.program.txt", text)


@pytest.mark.parametrize("name", WITH_RESULTS)
def test_results(name, golden):
    args = SAMPLES[name].inputs("small")
    outcome = leaves(compiled(name)(*args), "result") | leaves(args, "args")
    rows = [[p, *digest(v)] for p, v in outcome.items() if isinstance(v, (np.ndarray, np.generic))]
    text = golden(f"samples/{name}.results.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    for row, line in zip(rows, text.splitlines(), strict=True):
        path, kind, *figures = json.loads(line)
        assert row[:2] == [path, kind]
        assert row[2:] == pytest.approx(figures, rel=1e-7, abs=1e-12)
