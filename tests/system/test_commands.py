"""Every command but `convert`, run on `golden/commands/solver.py`."""

import re
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import tostatic
from tostatic.cli import main
from tostatic.runtime.cpu.toolchains import find_compiler

SOLVER = Path(__file__).parents[1] / "golden" / "commands" / "solver.py"
PLAIN = runpy.run_path(str(SOLVER))
DIFFUSE = ("solver.py:diffuse", "--args", "f64[:], i64[:], int")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copy(SOLVER, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


def command(*args, code=0):
    result = CliRunner().invoke(main, args, prog_name="tostatic", catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def untimed(text):
    return re.sub(r"[\d.]+(x| [mu]?s)\b", "#", text)


@pytest.mark.parametrize(
    ("name", "code", "args"),
    [
        ("show-source", 0, ("show", "solver.py:halve", "--stage", "source")),
        (
            "show-program",
            0,
            ("show", "solver.py:ranked", "--args", "f32[:], float", "--stage", "program"),
        ),
        ("show-optimized", 0, ("show", "solver.py:halve", "--args", "f64[:,3]")),
        ("show-c", 0, ("show", "solver.py:halve", "--args", "f64[:]", "--stage", "c")),
        ("explain", 0, ("explain", *DIFFUSE)),
        ("explain-numpy", 0, ("explain", "solver.py:ranked", "--args", "f64[:], float=2")),
        ("explain-blocked", 1, ("explain", "solver.py:blocked", "--args", "f64[:]")),
        ("check", 0, ("check", "solver.py:diffuse", "--args", "inputs", "--grad")),
        ("check-raises", 1, ("check", "solver.py:fails", "--args", "f64[:]")),
        ("save-refused", 1, ("save", "solver.py:blocked", "--args", "f64[:]", "-o", "f.tsp")),
        ("export-refused", 1, ("export", "solver.py:ranked", "--args", "f64[:], float")),
    ],
)
def test_the_output_is_golden(golden, name, code, args):
    text = untimed(command(*args, code=code))
    assert text == golden(f"commands/{name}.txt", text)


def test_show_gives_cuda_without_a_gpu():
    assert "__global__" in command("show", *DIFFUSE, "--stage", "cuda")


def test_arguments_come_from_types_a_file_or_a_function():
    np.savez("in.npz", steps=5, u=np.ones(12), sensors=[3, 7])
    ways = ["f64[12], int64[2], int=5", "in.npz", "inputs", "solver.py:inputs()"]
    assert len({command("show", "solver.py:diffuse", "--args", way) for way in ways}) == 1


@pytest.mark.parametrize(
    ("code", "text", "args"),
    [
        (2, "neither FILE:FUNC", ("show", "solver.py")),
        (2, "neither a type", ("show", "solver.py:halve", "--args", "f65[:]")),
        (2, "does not suit halve(x)", ("show", "solver.py:halve")),
        (2, "--update needs --golden", ("check", *DIFFUSE, "--update")),
        (2, "takes no --tolerance", ("check", *DIFFUSE, "--exact", "--tolerance", "0.1")),
        (2, "only ASCII", ("export", *DIFFUSE, "-o", 'a"b')),
        (1, "solver.py:1:1: there is no function `nope`", ("show", "solver.py:nope")),
        (1, "gone.py: No such file", ("show", "gone.py:f")),
        (1, "syntax.py:1:7: ", ("show", "syntax.py:f")),
        (1, "raises.py:2:5: ZeroDivisionError", ("show", "raises.py:f")),
        (1, "solver.py: it is not a saved program", ("run", "-o", "out.npz", "solver.py")),
        (1, "text.npz: it is no .npz file", ("show", "solver.py:halve", "--args", "text.npz")),
    ],
)
def test_a_mistake_gets_one_clear_message(code, text, args):
    Path("syntax.py").write_text("def f(:\n")
    Path("raises.py").write_text("if True:\n    1 / 0\n")
    Path("text.npz").write_text("text")
    assert text in command(*args, code=code)


def test_the_profile_finds_the_line_that_does_the_work():
    text = command(
        "explain", "solver.py:diffuse", "--args", "f64[20000], i64[2], int=200", "--profile"
    )
    shares = {line: int(share) for share, line in re.findall(r"(\d+)% +(\d+) \|", text)}
    assert max(shares, key=shares.get) == "13"


def test_the_page_is_self_contained_and_source_stays_text():
    command("explain", "solver.py:ranked", "--args", "f64[:], float", "--html", "page.html")
    page = Path("page.html").read_text()
    assert "&lt;b&gt;is text &amp; stays text&lt;/b&gt;" in page
    assert not re.search(r"<script|src=|href=|url\(", page)
    explanation = tostatic.to_static(PLAIN["ranked"]).explain(np.ones(16), 0.5)
    assert explanation._repr_html_().replace(str(SOLVER), "solver.py") in page


def test_explain_says_why_each_call_was_recorded_anew():
    settings = {"power": True}

    @tostatic.to_static(backend="reference")
    def f(x, axis):
        return (x * x if settings["power"] else x).sum(axis)

    x = np.ones((5, 5))
    f(x, 0), f(x, 1), f(x.astype("f4"), 1)
    settings["power"] = False
    f(x.astype("f4"), 1)
    assert f.explain(x, 0).reasons == [
        f"axis == 0 no longer holds, for line {f.__wrapped__.__code__.co_firstlineno + 2}",
        "`x` is a contiguous 2-d float32 array, not a contiguous 2-d float64 array",
        "`settings['power']` has another type, length or constant value",
    ]
    assert "Recorded anew because\n  axis == 0" in str(f.explain(x, 0))


def test_golden_outputs_catch_a_change(golden):
    check = ("check", "solver.py:smooth", "--args", "f64[8]", "--golden", "expected")
    text = command(*check, code=1) + command(*check, "--update") + command(*check)
    Path("solver.py").write_text(SOLVER.read_text().replace("0.25]", "0.26]"))
    text = untimed(text + command(*check, code=1))
    assert text == golden("commands/check-golden.txt", text)
    command(*check, "--tolerance", "0.1")


def test_an_exact_check_compares_bits():
    source = "import numpy as np\n\ndef f(x):\n    return np.sin(x).sum(), x * 0.0 + 0.0\n"
    check = ("check", "waves.py:f", "--args", "f64[999]", "--golden", "expected")
    Path("waves.py").write_text(source)
    assert "agree with plain Python, bit for bit" in command(*check, "--exact", "--update")
    with np.load("expected/f.npz") as stored:
        np.savez("expected/f.npz", **{k: -v if v.ndim else v for k, v in stored.items()})
    assert "0.0, not -0.0" in command(*check, "--exact", code=1)


def test_check_notices_a_compiled_result_that_differs():
    Path("open.py").write_text("def f(x):\n    x[::2] = x[:8]\n")  # NumPy leaves this open.
    assert "FAIL  `x` differs from plain Python" in command(
        "check", "open.py:f", "--args", "f64[16]", code=1
    )


def test_save_then_run(golden):
    u, sensors, steps = PLAIN["inputs"]()
    np.savez("in.npz", u=u, sensors=sensors, steps=steps)
    np.savez("few.npz", u=u)
    np.savez("bad.npz", u, sensors + 99, steps)
    text = command("save", *DIFFUSE, "-o", "f.tsp")
    Path("solver.py").unlink()
    for name, code in [("few", 1), ("bad", 1), ("in", 0)]:
        text += command("run", "f.tsp", "--inputs", f"{name}.npz", "-o", "out.npz", code=code)
    assert text == golden("commands/run.txt", text)
    with np.load("out.npz") as found:
        assert found["result"] == pytest.approx(PLAIN["diffuse"].__wrapped__(u, sensors, steps))
        np.testing.assert_array_equal(found["u"], u)


MAIN = r"""
#include <stdio.h>
#include "diffuse.h"
#include "slope.h"
#include "smooth.h"

int main(void) {
    double u[12];
    int64_t n = 12, count = 2, sensors[] = {3, 7}, outside[] = {3, 12}, one = 1;
    for (int k = 0; k < n; k++) u[k] = (k / 11.0) * (k / 11.0);
    tostatic_slope_result slope;
    tostatic_smooth_result smooth;
    tostatic_diffuse_result result;
    if (tostatic_slope(u, &n, sensors, &count, 5, &slope)) return 1;
    if (tostatic_diffuse(u, &n, sensors, &count, 5, &result)) return 2;
    if (tostatic_smooth(u, &n, &smooth)) return 3;
    printf("%.17g %.17g ", result.value, slope.value_0);
    for (int k = 0; k < n; k++) printf("%.17g ", slope.value_1_0.data[k]);
    for (int k = 0; k < smooth.value.shape[0]; k++) printf("%.17g ", smooth.value.data[k]);
    tostatic_slope_free(&slope), tostatic_smooth_free(&smooth);
    if (tostatic_diffuse(u, &one, sensors, &count, 5, &result) != 1) return 4;
    if (tostatic_diffuse(u, &n, (int64_t *)u, &count, 5, &result) != 1) return 5;
    if (tostatic_diffuse(u, &n, outside, &count, 5, &result) != 2) return 6;
    printf("\n%s", result.error);
}
"""


def test_exported_functions_link_into_a_c_program_and_agree_with_numpy(golden):
    assert command("export", *DIFFUSE) == "diffuse.c\ndiffuse.h\n"
    command("export", *DIFFUSE, "--grad", "0", "-o", "slope")
    command("export", "solver.py:smooth", "--args", "f64[:]")
    header = Path("diffuse.h").read_text()
    assert header == golden("commands/diffuse.h", header)
    Path("main.c").write_text(MAIN)
    flags, sources = header.splitlines()[1].split(), map(str, Path().glob("*.c"))
    subprocess.run(
        [*find_compiler(), "-std=c11", *flags, *sources, "-lm", "-o", "main"], check=True
    )
    numbers, error = subprocess.check_output(["./main"], text=True).splitlines()

    u, sensors, steps = PLAIN["inputs"]()
    plain = PLAIN["diffuse"].__wrapped__
    moved = [[plain(u + h * e, sensors, steps) for h in (1e-3, -1e-3)] for e in np.eye(12)]
    value = plain(u, sensors, steps)
    expected = [value, value, *((up - down) / 2e-3 for up, down in moved), *PLAIN["smooth"](u)]
    np.testing.assert_allclose(np.array(numbers.split(), float), expected, atol=1e-10)
    assert error.startswith("solver.py:14: IndexError")


def test_the_cache_is_shown_and_cleared(golden, monkeypatch, tmp_path):
    monkeypatch.setenv("TOSTATIC_CACHE_DIR", str(tmp_path))
    tostatic.to_static(PLAIN["halve"], backend="native")(np.ones(5))
    assert "files:  0" not in command("cache", "info")
    text = command("cache", "clear") + command("cache", "info").replace(str(tmp_path), "DIR")
    text = re.sub(r"(kernels-|removed: )\d+", r"\1N", text)
    assert text == golden("commands/cache.txt", text)


@pytest.mark.parametrize(
    ("content", "start"),
    [
        (b"def f(x):\n    return x\0\n", "bad.py:2:13: source code cannot contain null bytes"),
        (b"\nexec('\\0')\n", "bad.py:2:1: "),
        (b"# coding: nonsense\n", "bad.py:1:1: unknown encoding"),
    ],
)
def test_a_file_that_python_refuses_is_reported_with_a_position(content, start):
    Path("bad.py").write_bytes(content)
    assert start in command("show", "bad.py:f", "--args", "float", code=1)
