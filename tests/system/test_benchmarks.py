"""The benchmarks run. No time is judged here."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

RUN = Path(__file__).parents[2] / "benchmarks" / "run.py"


def test_rows_are_timed_tiny_and_large_however_they_run(tmp_path):
    native, host_call, fallback, variant = "np.eye", "np.polyfit", "np.isfortran", "m.cumsum(1)"
    pattern = rf"^({native}|{host_call}|{fallback}|m.cumsum\(1\): float32)$"
    options = ["--suite", "support", "variants", "--size", "small", "-k", pattern]
    subprocess.run([sys.executable, RUN, *options, "--out", tmp_path], check=True)
    tables = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))
    rows = {item: row for table in tables.values() for item, row in table.items()}
    assert set(rows) == {native, host_call, fallback, f"{variant}: float32"}
    assert "flagged" in (tmp_path / "results.md").read_text(encoding="utf-8")
    for row in rows.values():
        assert row["tiny (x)"] > 0 and row["large (x)"] > 0
        assert int(row["elements"].replace(",", "")) >= 2000


@pytest.mark.skipif(not (RUN.parents[1] / ".git").exists(), reason="there is no history")
def test_a_kind_of_loop_is_measured_beside_another_commit(tmp_path):
    options = ["--suite", "kinds", "--size", "small", "-k", "^diffuse$", "--against", "HEAD"]
    subprocess.run([sys.executable, RUN, *options, "--out", tmp_path], check=True)
    tables = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))
    assert tables["Kinds of loops"]["diffuse"]["GB/s"] > 0
    row = tables["Kinds of loops, against HEAD"]["diffuse"]
    assert row["then / now (ratio)"] == pytest.approx(row["then (ms)"] / row["now (ms)"])
